"""Context as in the context paper: window means of object positions, and of their distances to the body."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

import torch
from torch import Tensor, nn

from har.errors import HarError, unknown
from har.features.contract import Encoder, Inputs, known_mean
from har.grid import Grid
from har.recording import Kind, Schema, StreamInfo

_HAND = re.compile("wri|wr[ab]$|hand|fin|palm", re.IGNORECASE)


def named_like(pattern: re.Pattern[str], points: Sequence[str]) -> list[int]:
    """The places of the points whose own names, after any `PREFIX:`, match; or else of all."""
    found = [place for place, name in enumerate(points) if pattern.search(name.rpartition(":")[2])]
    return found or list(range(len(points)))


def hands(points: Sequence[str]) -> list[int]:
    return named_like(_HAND, points)


def choose(what: str, patterns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The names that match each pattern in turn, where `*` stands for any text."""
    known = list(names)
    chosen: dict[str, None] = {}
    for pattern in patterns:
        found = [name for name in known if name == pattern or fnmatchcase(name, pattern)]
        if not found:
            raise unknown(what, pattern, known)
        chosen.update(dict.fromkeys(found))
    return list(chosen)


class Centre(nn.Module):
    """Picks channels by name and, for a body, makes positions relative to one marker or to the mean of all."""

    axis_of: Tensor
    share: Tensor

    def __init__(self, info: StreamInfo, channels: Sequence[str], marker: str | None = None) -> None:
        super().__init__()
        self.columns = None if tuple(channels) == info.channels else info.columns(channels)
        chosen = StreamInfo(info.kind, tuple(channels), tuple(info.units[i] for i in info.columns(channels)), info.rate)
        points = chosen.vectors("m") if info.kind == "body" else {}
        origins = choose("marker", [marker], points) if marker else list(points)
        axis_of, share = torch.zeros(3, len(channels)), torch.zeros(len(channels), 3)
        for name, columns in points.items():
            axis_of[range(3), columns] = 1
            share[columns, range(3)] = float(name in origins)
        self.active = bool(points)
        self.register_buffer("axis_of", axis_of, persistent=False)
        self.register_buffer("share", share, persistent=False)

    def forward(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if self.columns is not None:
            values, mask = values[..., self.columns], mask[..., self.columns]
        if not self.active:
            return values, mask
        with torch.autocast(values.device.type, enabled=False):
            seen = mask.to(values.dtype) @ self.share  # (batch, time, 3)
            origin = values @ self.share / seen.clamp(min=1)
            return values - origin @ self.axis_of, mask & ((seen == 0).to(values.dtype) @ self.axis_of == 0)


class Means(Encoder):
    """Each channel's mean over the window: raw object positions, events, image features. A body is centred first.

    Args:
        streams: By default all streams of `kinds`.
        channels: Names or patterns; by default all.
        parts: Also give the change between this many equal parts of the window, so that a head sees movement.
    """

    def __init__(
        self,
        schema: Schema,
        grid: Grid,
        streams: Sequence[str] | None = None,
        kinds: Sequence[Kind] = ("objects", "events"),
        channels: Sequence[str] | None = None,
        parts: int = 1,
    ) -> None:
        super().__init__()
        infos = {name: schema.stream(name) for name in streams or schema.of_kind(*kinds)}
        available = [channel for info in infos.values() for channel in info.channels]
        wanted = set(choose("channel", channels, available) if channels and infos else available)
        picked = {name: [c for c in info.channels if c in wanted] for name, info in infos.items()}
        self.streams = [name for name in infos if picked[name]]
        self.centres = nn.ModuleList(Centre(infos[name], picked[name]) for name in self.streams)
        self.rates = [infos[name].rate for name in self.streams]
        self.grid, self.parts = grid, parts
        prefix = "{}/" if len(set(available)) < len(available) else ""
        self.features = [
            prefix.format(name) + feature for name in self.streams for feature in _names(picked[name], parts)
        ]

    def forward(self, inputs: Inputs) -> Tensor:
        summaries = []
        for stream, centre, rate in zip(self.streams, self.centres, self.rates, strict=True):
            values, mask = centre(*inputs[stream])
            summaries.append(_summary(values, mask, self.grid, rate, self.parts))
        return torch.cat(summaries, -1)


class Distances(Encoder):
    """Window means of the distance from each chosen body marker to each object marker, named `OBJECT|BODY`.

    Args:
        markers: Names or patterns of body markers; by default those called hand, finger or wrist, or else all.
        targets: Names or patterns of object markers; by default all.
        parts: As for `Means`.
    """

    def __init__(
        self,
        schema: Schema,
        grid: Grid,
        body: str | None = None,
        objects: str | None = None,
        markers: Sequence[str] | None = None,
        targets: Sequence[str] | None = None,
        parts: int = 1,
    ) -> None:
        super().__init__()
        bodies = [body] if body else schema.of_kind("body")
        things = [objects] if objects else schema.of_kind("objects")
        self.streams = [bodies[0], things[0]] if bodies and things else []
        if not self.streams:
            return
        person, scene = (schema.stream(name) for name in self.streams)
        if person.rate != scene.rate:
            raise HarError(f"Distances need {' and '.join(self.streams)} at one rate. Set it in the manifest.")
        own, other = person.vectors("m"), scene.vectors("m")
        sources = choose("body marker", markers, own) if markers else [[*own][place] for place in hands([*own])]
        ends = choose("object marker", targets, other) if targets else list(other)
        if not sources or not ends:
            raise HarError(f"Distances need positions in {' and '.join(self.streams)}. State `units` in the manifest.")
        self.own = [[own[name][axis] for name in sources] for axis in range(3)]
        self.other = [[other[name][axis] for name in ends] for axis in range(3)]
        self.grid, self.rate, self.parts = grid, person.rate, parts
        self.features = _names([f"{end}|{source}" for source in sources for end in ends], parts)

    def forward(self, inputs: Inputs) -> Tensor:
        (body, body_mask), (scene, scene_mask) = (inputs[name] for name in self.streams)
        x, y, z = (body[..., a, None] - scene[..., None, b] for a, b in zip(self.own, self.other, strict=True))
        distances = (x * x + y * y + z * z).sqrt()  # (batch, time, markers, targets)
        mask = body_mask[..., self.own[0], None] & scene_mask[..., None, self.other[0]]
        return _summary(distances.flatten(2), mask.flatten(2), self.grid, self.rate, self.parts)


def _names(channels: Sequence[str], parts: int) -> list[str]:
    return [*channels, *(f"{channel} change {part}" for part in range(1, parts) for channel in channels)]


def _summary(values: Tensor, mask: Tensor, grid: Grid, rate: float, parts: int) -> Tensor:
    mean = known_mean(values, mask, grid, rate)
    if parts == 1:
        return mean
    size = grid.size(rate)
    length = max(1, size // parts)
    starts = [round(part * (size - length) / (parts - 1)) for part in range(parts)]
    spans = [slice(start, start + length - size or None) for start in starts]
    means = [known_mean(values[:, span], mask[:, span], Grid(grid.step, length / rate), rate) for span in spans]
    return torch.cat([mean, *(later - earlier for earlier, later in pairwise(means))], -1)
