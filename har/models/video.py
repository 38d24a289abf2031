"""Video encoders: a network that sees one frame at a time, averaged over each window."""

from math import ceil
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from har.errors import HarError, unknown
from har.features.contract import Encoder, Inputs, exporting, window_mean
from har.grid import Grid
from har.recording import Schema

WEIGHTS = ("timm/resnet18.a1_in1k", "model.safetensors")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SMALL_SIDE = 64
LONG_CHANGE = 1.0  # Seconds.
PIXELS_AT_ONCE = 1 << 20


class VideoFrames(Encoder):
    """Features of each frame, averaged over the known frames of each window; zero where it has none.

    Args:
        network: `resnet18` (He et al., 2016) gives 512 features of a frame. `small` is cheap enough to train from
            scratch on a CPU. It sees brightness, its change over a frame and over a second, and where things are.
        pretrained: Whether `load_pretrained` gives `resnet18` its ImageNet weights. `small` has none.
        width: The number of features of `small`.
        region: The part of the picture to look at: left, top, right and bottom as shares from 0 to 1.
    """

    def __init__(
        self,
        schema: Schema,
        grid: Grid,
        stream: str = "video",
        network: Literal["resnet18", "small"] = "resnet18",
        pretrained: bool = True,
        width: int = 128,
        region: tuple[float, float, float, float] = (0, 0, 1, 1),
    ) -> None:
        super().__init__()
        if stream not in schema.of_kind("video"):
            raise unknown("video stream", stream, schema.of_kind("video"))
        if network not in ("resnet18", "small"):
            raise unknown("video network", network, ("resnet18", "small"))
        info, small = schema.stream(stream), network == "small"
        self.grid, self.rate, self.streams = grid, info.rate, [stream]
        self.pretrained = pretrained and not small
        lag = max(1, round(LONG_CHANGE * info.rate))
        self.look_back = ceil(lag / grid.hop(info.rate)) if small else 0
        self.features = [f"{stream}/{network}_{number}" for number in range(width if small else 512)]
        rows, columns = range(info.frame_shape[0]), range(info.frame_shape[1])
        left, top, right, bottom = region
        self.rows = slice(round(top * len(rows)), round(bottom * len(rows)))
        self.columns = slice(round(left * len(columns)), round(right * len(columns)))
        sides = len(rows[self.rows]), len(columns[self.columns])
        if min(sides) < 16:
            raise HarError(f"Video of {sides[1]} x {sides[0]} pixels is too small. It needs 16 or more on each side.")
        self.network: _Small | _ResNet = _Small(*sides, width, lag) if small else _ResNet()
        self.network.to(memory_format=torch.channels_last)

    def load_pretrained(self) -> None:
        """Take the ImageNet weights, which are downloaded once. A checkpoint has its own and needs no such call."""
        if self.pretrained:
            self.network.get_submodule("layers").load_state_dict(_imagenet_weights())

    def forward(self, inputs: Inputs) -> Tensor:
        frames, mask = inputs[self.streams[0]]
        pictures, known = self.network.pictures(frames[:, :, self.rows, self.columns], mask), mask.flatten()
        if exporting():
            rows = self.network(pictures) * known[:, None]
        else:
            # Padding is left out: it would cost time and skew batch normalisation.
            found = self._in_parts(pictures if known.all() else pictures[known])
            rows = found.new_zeros(len(known), found.shape[1]).index_put((known,), found)
        total = window_mean(rows.reshape(*mask.shape[:2], -1), self.grid, self.rate)
        return total / window_mean(mask.to(total.dtype), self.grid, self.rate).clamp(min=1e-4)

    def _in_parts(self, pictures: Tensor) -> Tensor:
        """Outside training, memory is bounded by working on a few frames at a time."""
        if self.training:
            return self.network(pictures)
        at_once = max(1, 3 * PIXELS_AT_ONCE // pictures.shape[1:].numel())
        return torch.cat([self.network(part) for part in pictures.split(at_once)])


class _ResNet(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        from torchvision.models import resnet18

        super().__init__()
        self.layers = resnet18()
        self.layers.fc = nn.Identity()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_STD), persistent=False)

    def pictures(self, frames: Tensor, mask: Tensor) -> Tensor:
        return frames.flatten(0, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        """(frames, height, width, 3) to (frames, 512). Permuting that layout gives channels-last with no copy."""
        return self.layers(((pictures - self.mean) / self.std).permute(0, 3, 1, 2))


class _Small(nn.Module):
    """Four convolutions down to a coarse map, all of which goes into one linear layer."""

    def __init__(self, height: int, width: int, features: int, lag: int) -> None:
        super().__init__()
        self.shrink, self.lags = max(1, min(height, width) // SMALL_SIDE), (1, lag)
        rows, columns = (-(-(side // self.shrink // 4) // 4) for side in (height, width))
        # Pooling, where a longer stride would be cheaper, keeps a thin arm from looking new at every position.
        layers: list[nn.Module] = [
            _convolution(3, 16, 4, 2),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
        ]
        for inputs, outputs, stride in ((16, 32, 2), (32, 32, 1), (32, 48, 2)):
            layers += [_convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)
        # Normalised, these features neither drown the other encoders' nor vanish beside them as they learn.
        self.out = nn.Sequential(nn.Linear(48 * rows * columns, features), nn.BatchNorm1d(features, affine=False))

    def pictures(self, frames: Tensor, mask: Tensor) -> Tensor:
        """(frames, 3, height, width): green, which stands for brightness, now and at each of the lags."""
        green = frames[..., 1].contiguous()
        crops = torch.arange(frames.shape[0], device=frames.device)[:, None]
        earlier = (green[crops, _earliest(mask[..., 0], lag)] for lag in self.lags)
        return torch.stack([green, *earlier], 2).flatten(0, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        now, *earlier = (plane.float() / 128 for plane in pictures.unbind(1))
        planes = torch.stack([now, *((now - before) * 2 for before in earlier)], -1).permute(0, 3, 1, 2)
        planes = F.avg_pool2d(planes, self.shrink) if self.shrink > 1 else planes
        return self.out(self.layers(planes).permute(0, 2, 3, 1).flatten(1))


def _earliest(known: Tensor, lag: int) -> Tensor:
    """For each frame of (batch, time), the number of the earliest known one that is at most `lag` before it."""
    own = torch.arange(known.shape[1], device=known.device)
    near = (own[:, None] - torch.arange(lag + 1, device=known.device)).clamp(min=0)
    return torch.where(known[:, near], near, own[:, None]).amin(-1)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    # This keeps the scale of features steady when the network is frozen untrained.
    nn.init.kaiming_normal_(layer.weight)
    return layer


def _imagenet_weights() -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.torch import load_file

    path = try_to_load_from_cache(*WEIGHTS)
    try:
        weights = load_file(path if isinstance(path, str) else hf_hub_download(*WEIGHTS))
    except Exception as error:  # The hub's errors and those of its HTTP clients share no narrower base.
        raise HarError(
            f"Cannot fetch the ImageNet weights {WEIGHTS[0]} ({type(error).__name__}). On a machine that is online, "
            f"run `hf download {' '.join(WEIGHTS)}` and copy its Hugging Face cache here, or set `pretrained: false`."
        ) from None
    return {name: tensor for name, tensor in weights.items() if not name.startswith("fc.")}
