"""The inertial features of Diete et al. (2017), "Recognizing Grabbing Actions", Table 1: 14 for each sensor axis."""

import math
import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from har.errors import HarError, listing, unknown
from har.features.contract import Encoder, Inputs, exporting, windows
from har.grid import Grid
from har.recording import Schema, StreamInfo

TIME = ("mean", "variance", "std", "median", "mad", "iqr", "kurtosis", "entropy", "correlation", "gravity", "tilt")
FREQUENCY = ("energy", "spectral_entropy", "dc_mean")
# All, and the subsets of the paper's Table 5.
GROUPS = {
    "all": TIME + FREQUENCY,
    "mean_sd_var": ("mean", "variance", "std"),
    "gravity": ("gravity", "tilt"),
    "time": TIME,
    "frequency": FREQUENCY,
    "mad_iqr_sd_var": ("variance", "std", "mad", "iqr"),
}
BINS = 10
LEAST_KNOWN = 0.5  # Share of a window's samples.
FEWEST_SAMPLES = 4
BLOCK = 1 << 17  # Values worked on at a time, so that they stay in the processor's cache.


class Inertial(Encoder):
    """Statistics of each window, named `STREAM/CHANNEL/FEATURE`. NaN where under half of a window is known.

    Args:
        streams: By default, all IMU streams.
        sensors: Words that pick sensors by name: `acc`, `gyro`, `mag`. None takes every channel.
        group: One of `GROUPS`.
    """

    def __init__(
        self,
        schema: Schema,
        grid: Grid,
        streams: Sequence[str] | None = None,
        sensors: Sequence[str] | None = ("acc",),
        group: str = "all",
    ) -> None:
        super().__init__()
        if group not in GROUPS:
            raise unknown("feature group", group, GROUPS)
        infos = {name: schema.stream(name) for name in streams or schema.of_kind("imu")}
        if not infos:
            raise HarError(f"Inertial features need an IMU stream, or `streams` from: {listing(schema.streams)}.")
        chosen = _choose(infos, sensors)
        self.streams = list(chosen)
        self.devices = nn.ModuleList(_Device(infos[name], axes, grid, GROUPS[group]) for name, axes in chosen.items())
        self.features = [
            f"{name}/{infos[name].channels[column]}/{feature}"
            for name, sensor_axes in chosen.items()
            for axes in sensor_axes
            for column in axes
            for feature in GROUPS[group]
        ]

    def forward(self, inputs: Inputs) -> Tensor:
        return torch.cat([device(*inputs[name]) for name, device in zip(self.streams, self.devices, strict=True)], -1)


def _choose(infos: dict[str, StreamInfo], words: Sequence[str] | None) -> dict[str, list[list[int]]]:
    """For each stream that has any of the sensors, the columns of each one's axes."""
    sensors: dict[tuple[str, str], list[int]] = {}
    for stream, info in infos.items():
        for column, channel in sorted(enumerate(info.channels), key=lambda entry: entry[1][-1]):
            sensors.setdefault((stream, re.sub(r"[._ ][xyz]$", "", channel.lower())), []).append(column)
    for word in words or ():
        if not any(word.lower() in sensor for _, sensor in sensors):
            raise unknown("sensor", word, dict.fromkeys(sensor for _, sensor in sensors))
    chosen: dict[str, list[list[int]]] = {}
    for (stream, sensor), axes in sensors.items():
        if not words or any(word.lower() in sensor for word in words):
            chosen.setdefault(stream, []).append(axes)
    return chosen


class _Device(nn.Module):
    """The features of one stream. An axis's next is the one after it in its sensor, and the last's is the first."""

    columns: Tensor
    following: Tensor
    together: Tensor
    fourier: Tensor

    def __init__(self, info: StreamInfo, sensors: list[list[int]], grid: Grid, names: Sequence[str]) -> None:
        super().__init__()
        self.grid, self.rate, self.names, self.size = grid, info.rate, names, grid.size(info.rate)
        if self.size < FEWEST_SAMPLES:
            raise HarError(
                f"Inertial features need {FEWEST_SAMPLES} samples a window, and {grid.window:g} s at {info.rate:g} Hz "
                f"has {self.size}. Set a longer window; the paper's is 1 s."
            )
        columns = [column for axes in sensors for column in axes]
        following = [columns.index(column) for axes in sensors for column in axes[1:] + axes[:1]]
        together = torch.block_diag(*(torch.ones(len(axes), len(axes)) for axes in sensors))
        # A matrix product, because ONNX Runtime's own transform is slow at lengths other than powers of two.
        angles = 2 * np.pi * np.outer(np.arange(self.size), np.arange(1, self.size // 2 + 1)) / self.size
        fourier = torch.tensor(np.stack([np.cos(angles), np.sin(angles)]), dtype=torch.float32)
        buffers = {"columns": columns, "following": following, "together": together, "fourier": fourier}
        for name, buffer in buffers.items():
            self.register_buffer(name, torch.as_tensor(buffer), persistent=False)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        # In lower precision, variances and bin edges would be wrong.
        with torch.autocast(values.device.type, enabled=False):
            # A sample counts only if all axes of its sensor are known.
            known = ((~mask[..., self.columns]).float() @ self.together == 0).float().transpose(1, 2)
            values = values.detach()[..., self.columns].float().transpose(1, 2) * known
            if exporting() or values.device.type != "cpu":
                return self._features(values, known)
            steps = (values.shape[2] - self.size) // self.grid.hop(self.rate) + 1
            block = max(8, BLOCK // (len(values) * len(self.columns) * self.size))
            starts = [first * self.grid.hop(self.rate) for first in range(0, steps, block)]
            spans = [slice(start, start + self.grid.samples(block, self.rate)) for start in starts]
            return torch.cat([self._features(values[..., span], known[..., span]) for span in spans], 1)

    def _features(self, values: Tensor, known: Tensor) -> Tensor:
        """(batch, axes, time) to (batch, steps, features)."""
        values, known = (
            windows(part.flatten(0, 1), self.grid, self.rate).reshape(*part.shape[:2], -1, self.size)
            for part in (values, known)
        )
        found = self._statistics(values, known)
        enough = known.sum(-1, keepdim=True) >= LEAST_KNOWN * self.size
        return (
            torch.where(enough, torch.cat([found[name] for name in self.names], -1), math.nan)
            .transpose(1, 2)
            .flatten(2)
        )

    def _statistics(self, values: Tensor, known: Tensor) -> dict[str, Tensor]:
        """Each feature as (batch, axes, steps, 1), from windows (batch, axes, steps, samples) with zero in gaps."""
        count = known.sum(-1, keepdim=True).clamp(min=1)
        # In double precision the sum is exact in any order, so every runtime finds the same sign for the tilt.
        mean = values.double().sum(-1, keepdim=True).float() / count
        centred = (values - mean) * known
        variance = (centred * centred).sum(-1, keepdim=True) / count
        low, lower, median, upper, high = _quantiles(values, known, count).split(1, -1)
        varies = high - low > 1e-6 * torch.maximum(high, -low) + 1e-18
        scores = centred * torch.where(varies, variance.rsqrt(), 0.0)
        squares = scores * scores
        cosines, sines = scores @ self.fourier[0], scores @ self.fourier[1]
        others = (self.together - torch.eye(len(self.columns), device=mean.device)) @ (mean * mean).squeeze(-1)
        return {
            "mean": mean,
            "variance": variance,
            "std": variance.sqrt(),
            "median": median,
            "mad": centred.abs().sum(-1, keepdim=True) / count,
            "iqr": upper - lower,
            "kurtosis": torch.where(varies, (squares * squares).sum(-1, keepdim=True) / count - 3, 0.0),
            "entropy": _entropy(_histogram(values - low, known, torch.where(varies, BINS / (high - low), 0.0))),
            "correlation": (scores * scores.index_select(1, self.following)).sum(-1, keepdim=True) / count,
            "gravity": _angle(mean, others.sqrt().unsqueeze(-1)),
            "tilt": _angle(mean, mean.index_select(1, self.following)),
            "energy": (variance + mean * mean) * self.size,  # Parseval's theorem.
            "spectral_entropy": _entropy(cosines * cosines + sines * sines),
            "dc_mean": mean,
        }


def _quantiles(values: Tensor, known: Tensor, count: Tensor) -> Tensor:
    """Minimum, quartiles of type R-5 and maximum of the known values, along the last axis."""
    values = values + (1 - known) * 1e30
    if exporting() or values.device.type != "cpu":
        ordered = values.sort().values
    else:
        ordered = torch.from_numpy(np.sort(values.numpy()))  # Vectorised, and many times faster than torch's.
    places = torch.minimum((count * (torch.arange(5, device=count.device) / 4) - 0.5).clamp(min=0), count - 1)
    below, above = ordered.gather(-1, places.floor().long()), ordered.gather(-1, places.ceil().long())
    return below + (above - below) * (places - places.floor())


def _histogram(heights: Tensor, known: Tensor, scale: Tensor) -> Tensor:
    """Counts in equal bins. Quantised values fall right on edges: the nudge puts them above, however they round."""
    bins = (heights * scale + 1e-3).clamp(0, BINS - 1).long()
    return torch.zeros_like(scale).repeat(1, 1, 1, BINS).scatter_add(-1, bins, known)


def _entropy(weights: Tensor) -> Tensor:
    """Shannon entropy in bits along the last axis; 0 if all weights are."""
    shares = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)
    return (shares * shares.clamp(min=1e-30).log()).sum(-1, keepdim=True) / -math.log(2)


def _angle(y: Tensor, x: Tensor) -> Tensor:
    """`atan2`, which ONNX lacks, written so that runtimes agree where `x` or `y` is zero."""
    angle = torch.atan(y / x.abs().clamp(min=1e-20))
    return torch.where(x < 0, torch.where(y < 0, -math.pi, math.pi) - angle, angle)
