"""The head of the `sequence` model: residual dilated convolutions that label every step.

After Abu Farha and Gall, "MS-TCN: Multi-Stage Temporal Convolutional Network for Action Segmentation", CVPR 2019.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from har.grid import Grid
from har.models.heads import Head


class DilatedHead(Head):
    """Labels each step from the steps around it.

    Args:
        channels: Width of the layers, and of the embedding.
        reach: Seconds seen to either side, rounded to a whole number of layers. Layers that `max_ahead` keeps from
            looking ahead look further back instead.
        dropout: Share of each layer's channels that a training crop goes without.
        input_dropout: The same for the features.
    """

    def __init__(
        self,
        width: int,
        classes: int,
        grid: Grid,
        max_ahead: int | None,
        channels: int = 64,
        reach: float = 12.8,
        dropout: float = 0.1,
        input_dropout: float = 0.15,
    ) -> None:
        super().__init__()
        taps = _taps(round(reach / grid.step), max_ahead)
        self.look_back = -sum(offsets[0] for offsets in taps)
        self.look_ahead = sum(offsets[-1] for offsets in taps)
        self.embedding_width = channels
        self.input = nn.Sequential(_ChannelDropout(input_dropout), nn.Linear(width, channels))
        self.layers = nn.ModuleList(_Layer(channels, offsets, dropout) for offsets in taps)
        self.norm = nn.LayerNorm(channels)
        self.output = nn.Linear(channels, classes)

    def cuts(self) -> list[tuple[nn.Module, int, int]]:
        return [(layer, -layer.offsets[0], layer.offsets[-1]) for layer in self.modules() if isinstance(layer, _Layer)]

    def forward(self, features: Tensor, present: Tensor) -> dict[str, Tensor]:
        keep = present[..., None].to(features.dtype)
        hidden = self.input(features)
        for layer in self.layers:
            hidden = layer(hidden, keep)
        embedding = self.norm(hidden)
        return {"classes": self.output(embedding), "embedding": embedding}


def _taps(reach: int, max_ahead: int | None) -> list[tuple[int, int, int]]:
    """The three steps that each layer reads, relative to its own. The finest layers spend the look-ahead."""
    taps = []
    left = 2 * reach + 1 if max_ahead is None else max_ahead
    for level in range(max(1, (3 * reach // 2).bit_length() - 1)):
        dilation = 2**level
        ahead = min(dilation, left)
        left -= ahead
        taps.append((-dilation, 0, ahead) if ahead else (-2 * dilation, -dilation, 0))
    return taps


class _Layer(nn.Module):
    """A residual convolution on (batch, steps, channels), as a matrix product so that its taps can be uneven."""

    def __init__(self, channels: int, offsets: tuple[int, int, int], dropout: float) -> None:
        super().__init__()
        self.offsets = offsets
        self.norm = nn.LayerNorm(channels)
        self.mix = nn.Sequential(
            nn.Linear(3 * channels, channels), nn.ReLU(), _ChannelDropout(dropout), nn.Linear(channels, channels)
        )

    def forward(self, hidden: Tensor, keep: Tensor) -> Tensor:
        back, steps = -self.offsets[0], hidden.shape[1]
        padded = F.pad(self.norm(hidden) * keep, (0, 0, back, self.offsets[-1]))
        return hidden + self.mix(torch.cat([padded.narrow(1, back + offset, steps) for offset in self.offsets], 2))


class _ChannelDropout(nn.Dropout):
    """One draw per crop and channel. Neighbouring steps are too alike for a draw per step to hide anything."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.p:
            return values
        return values * super().forward(torch.ones_like(values[:, :1]))
