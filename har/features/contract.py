"""What every encoder takes and gives, and the few operations that most of them share."""

from collections.abc import Collection, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from har.grid import Grid

# Per stream: values (batch, time, channels), zero in gaps, and a bool mask of that shape, True where known.
# Video is (batch, time, height, width, 3) uint8, with a mask (batch, time, 1).
Inputs = Mapping[str, tuple[Tensor, Tensor]]


class Encoder(nn.Module):
    """Turns streams into a row of features per step of a grid. Built as `cls(schema, grid, **settings)`.

    `forward(inputs)` takes `grid.samples(steps, rate)` samples of each stream and returns (batch, steps, features).
    An encoder with no parameters may return NaN for what it cannot know: the network scales its features and puts
    the training mean there. Masked samples beyond either end must give the same result as no samples.

    Attributes:
        streams: The streams that it reads.
        features: A name for each output.
        look_back: Steps before its own window on which an output depends.
        look_ahead: Steps after it.
        averages: The streams that it reads only through `stream_mean`. Training may then serve just those means.
    """

    streams: list[str]
    features: list[str]
    look_back: int = 0
    look_ahead: int = 0
    averages: Collection[str] = ()

    def initialise(self) -> None:
        """Draw any random weights that are too many to draw in vain. It is not called when weights are loaded."""

    def outputs(self, inputs: Inputs) -> dict[str, Tensor]:
        """`features`, and for a backbone with outputs of its own, those too."""
        return {"features": self(inputs)}


def exporting() -> bool:
    """Whether the network is being traced, so that nothing may depend on its input's values or sizes."""
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


def window_mean(values: Tensor, grid: Grid, rate: float) -> Tensor:
    """(batch, time, channels) to (batch, steps, channels)."""
    return F.avg_pool1d(values.transpose(1, 2), grid.size(rate), grid.hop(rate)).transpose(1, 2)


def known_mean(values: Tensor, mask: Tensor, grid: Grid, rate: float) -> Tensor:
    """Each window's mean over its known samples, NaN where there is none."""
    known = mask.to(values.dtype)
    return window_mean(values * known, grid, rate) / window_mean(known, grid, rate)


def averaged(stream: str) -> str:
    """The name of an input that holds a stream's mean over each step, and stands in for its samples."""
    return f"~{stream}"


def stream_mean(inputs: Inputs, stream: str, grid: Grid, rate: float) -> Tensor:
    """The `known_mean` of a stream, from its samples or from what stands in for them."""
    if averaged(stream) in inputs:
        values, mask = inputs[averaged(stream)]
        return torch.where(mask, values, torch.nan)
    return known_mean(*inputs[stream], grid, rate)


def windows(values: Tensor, grid: Grid, rate: float) -> Tensor:
    """(batch, time, ...) to (batch, steps, window, ...). Unlike `unfold`, this leaves time free in an ONNX graph."""
    starts = torch.arange(0, values.shape[1] - grid.size(rate) + 1, grid.hop(rate), device=values.device)
    return values[:, starts[:, None] + torch.arange(grid.size(rate), device=values.device)]


class Standardise(nn.Module):
    """Scales the last axis to mean 0 and deviation 1 on the training data. NaN and masked values become 0.

    Between `start_fitting` and `stop_fitting`, it learns from all that passes through.
    """

    mean: Tensor
    scale: Tensor
    fitted: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("fitted", torch.tensor(False))
        self.sums: Tensor | None = None

    def start_fitting(self) -> None:
        self.sums = torch.zeros(3, len(self.mean), dtype=torch.float64)

    def stop_fitting(self) -> None:
        self.sums = None
        self.fitted.fill_(True)

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        known = ~values.isnan() if mask is None else mask & ~values.isnan()
        if self.sums is not None:
            self._learn(self.sums, values.detach().flatten(0, -2).cpu().double(), known.flatten(0, -2).cpu())
        return torch.where(known, (values - self.mean) * self.scale, 0.0)

    def _learn(self, sums: Tensor, rows: Tensor, known: Tensor) -> None:
        rows = torch.where(known, rows, 0.0)
        sums += torch.stack([known.sum(0), rows.sum(0), rows.square().sum(0)])
        mean, square = sums[1:] / sums[0].clamp(min=1)
        deviation = (square - mean.square()).clamp(min=0).sqrt()
        self.mean.copy_(mean)
        # A constant channel keeps its scale, or its rounding noise would be blown up.
        self.scale.copy_(torch.where(deviation > 1e-5 * mean.abs() + 1e-12, 1 / deviation, 1.0))
