"""Per-step features of any stream but video: posture, movement, and where the hands are among the objects."""

import re
from collections.abc import Iterable, Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from har.errors import HarError
from har.features.context import hands, named_like
from har.features.contract import Encoder, Inputs, known_mean, stream_mean
from har.grid import Grid
from har.recording import SPATIAL, Schema, StreamInfo

# Names of the features, and their values (batch, steps, ...) in that order.
Block = tuple[list[str], Tensor]

_TRUNK = re.compile("hip|pelvis|root|waist|gtr|[lr][ap]si$", re.IGNORECASE)
_MOST_HANDS = 4
_STILL = 0.02  # m/s. Speeds are compressed above this, so that the start of a movement shows as clearly as its peak.
_FAR = 1e6


class Motion(Encoder):
    """Describes each step by that step's samples and the one before. It has no parameters.

    - Points of a `body`: position from the trunk, velocity, speed, and distance from each hand.
    - `objects`, whose markers are named `OBJECT:MARKER`: position in the room and from the trunk, velocity, speed,
      and the distance from each hand to the nearest marker.
    - All other channels: mean, change since the last step, and spread within the step; and the length of vectors.

    Hands and trunk are told by their names. Without such names, points spread over the body stand in.

    Args:
        streams: The streams to read; by default all but video.
    """

    look_back = 1

    def __init__(self, schema: Schema, grid: Grid, streams: list[str] | None = None) -> None:
        super().__init__()
        if streams is None:
            streams = [name for name, info in schema.streams.items() if info.kind != "video"]
        self.grid, self.streams = grid, list(streams)
        self.infos = {name: schema.stream(name) for name in streams}
        if not streams or any(info.kind == "video" for info in self.infos.values()):
            raise HarError("The Motion encoder needs at least one stream and reads no video. Correct its `streams`.")
        self.points = {name: _points(info) for name, info in self.infos.items()}
        self.averages = [name for name, points in self.points.items() if points]
        blank = {name: torch.zeros(1, grid.size(info.rate), len(info.channels)) for name, info in self.infos.items()}
        blocks = self._blocks({name: (values, values == 0) for name, values in blank.items()})
        self.features = [name for names, _ in blocks for name in names]

    def forward(self, inputs: Inputs) -> Tensor:
        return torch.cat([values.flatten(2) for _, values in self._blocks(inputs)], 2)

    def _blocks(self, inputs: Inputs) -> Iterator[Block]:
        bodies: list[_Cloud] = []
        objects: list[_Cloud] = []
        for name, info in self.infos.items():
            means = stream_mean(inputs, name, self.grid, info.rate)
            if points := self.points[name]:
                positions = torch.stack([means[..., list(axis)] for axis in zip(*points.values(), strict=True)], 2)
                cloud = _Cloud(name, list(points), positions, self.grid.step)
                (objects if info.kind == "objects" else bodies).append(cloud)
            yield from self._signals(name, inputs, means)
        for body in bodies:
            yield from body.posture()
        for cloud in objects:
            yield from cloud.context(bodies)

    def _signals(self, name: str, inputs: Inputs, means: Tensor) -> Iterator[Block]:
        """The channels that are not positions."""
        info = self.infos[name]
        taken = {column for columns in self.points[name].values() for column in columns}
        columns = [column for column in range(len(info.channels)) if column not in taken]
        if not columns:
            return
        names = [f"{name}/{info.channels[column]}" for column in columns]
        level = means[..., columns] if taken else means
        yield names, level
        if info.kind in ("events", "features"):
            return
        yield _named("change", names), _change(level)
        if info.kind != "imu":
            return
        if self.grid.size(info.rate) > 1:
            values, mask = inputs[name]
            jumps, known = _change(values).abs(), _change(torch.where(mask, 0.0, torch.nan)) == 0
            yield (
                _named("roughness", names),
                known_mean(torch.where(known, jumps, 0.0), known, self.grid, info.rate).sqrt(),
            )
        if vectors := info.vectors():
            triples = torch.stack([means[..., list(axis)] for axis in zip(*vectors.values(), strict=True)], 2)
            yield _named("length", [f"{name}/{vector}" for vector in vectors]), _length(triples)


class _Cloud:
    """The points of one stream. `positions` is (batch, steps, 3, points), NaN where unknown."""

    def __init__(self, stream: str, points: list[str], positions: Tensor, step: float) -> None:
        self.stream, self.points, self.positions, self.step = stream, points, positions, step
        self.names = [f"{stream}/{point}" for point in points]
        self.velocities = _change(positions) / step
        self.hands = _spread(hands(points), _MOST_HANDS)

    def trunk(self) -> Tensor:
        return _mean(self.positions[..., named_like(_TRUNK, self.points)])

    def posture(self) -> Iterator[Block]:
        trunk = self.trunk()
        yield _axes("position", self.names), self.positions - trunk
        yield _named("radius", self.names), _length((self.positions - trunk)[:, :, :2])
        yield from _movement(self.names, self.velocities)
        for hand in self.hands:
            yield _named(f"from {self.names[hand]}", self.names), self._distances(self.positions[..., hand, None])

    def context(self, bodies: Sequence["_Cloud"]) -> Iterator[Block]:
        groups: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            groups.setdefault(name.rpartition(":")[0] or name, []).append(index)
        names = list(groups)
        centres = torch.cat([_mean(self.positions[..., members]) for members in groups.values()], 3)
        velocities = torch.cat([_mean(self.velocities[..., members]) for members in groups.values()], 3)
        yield _axes("location", names), centres
        yield from _movement(names, velocities)
        for body in bodies:
            yield _axes(f"place from {body.stream}", names), centres - body.trunk()
            for hand in body.hands:
                distances = self._distances(body.positions[..., hand, None])
                distances = torch.where(distances.isnan(), _FAR, distances)
                nearest = torch.stack([distances[..., members].amin(2) for members in groups.values()], 2)
                nearest = torch.where(nearest < _FAR, nearest, torch.nan)
                yield _named(f"gap to {body.names[hand]}", names), (nearest + 0.05).log()
                yield _named(f"approach to {body.names[hand]}", names), _compress(_change(nearest) / self.step)

    def _distances(self, point: Tensor) -> Tensor:
        return _length(self.positions - point)


def _points(info: StreamInfo) -> dict[str, list[int]]:
    return info.vectors() if info.kind in SPATIAL else {}


def _spread(indices: list[int], most: int) -> list[int]:
    return indices if len(indices) <= most else [indices[i * (len(indices) - 1) // (most - 1)] for i in range(most)]


def _movement(names: list[str], velocities: Tensor) -> Iterator[Block]:
    yield _axes("velocity", names), _compress(velocities)
    yield _named("speed", names), (_length(velocities) + _STILL).log()


def _change(values: Tensor) -> Tensor:
    """The difference from the entry before along time, NaN for the first."""
    before = F.pad(values, (0, 0) * (values.ndim - 2) + (1, 0), value=torch.nan)
    return values - before[:, :-1]


def _compress(velocities: Tensor) -> Tensor:
    return velocities / (velocities.abs() + _STILL).sqrt()


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(2).sqrt()


def _mean(points: Tensor) -> Tensor:
    """Over the known entries of the last axis, which is kept."""
    known = ~points.isnan()
    return torch.where(known, points, 0.0).sum(-1, keepdim=True) / known.to(points.dtype).sum(-1, keepdim=True)


def _named(what: str, names: Iterable[str]) -> list[str]:
    return [f"{name} {what}" for name in names]


def _axes(what: str, names: list[str]) -> list[str]:
    return [f"{name}.{axis} {what}" for axis in "xyz" for name in names]
