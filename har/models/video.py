"""Video encoders: a network that sees one frame at a time, averaged over each window."""

from math import ceil
from typing import Literal, cast, get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from har.errors import HarError, unknown
from har.features.contract import Encoder, Inputs, exporting, window_mean
from har.grid import Grid
from har.recording import Schema

WEIGHTS = ("timm/resnet18.a1_in1k", "model.safetensors")
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
NetworkName = Literal["resnet18", "resnet18_maps", "small"]
NETWORKS = get_args(NetworkName)
RESNET_FEATURES = 512
MAP_STRIDE = 8  # Pixels per place in the maps of its second stage.
MAP_GROUPS, MAP_CELLS = 8, 6  # Groups of those maps, and cells along each side.
MIN_SIDE = 16
SMALL_SIDE = 64  # The small network shrinks pictures by whole factors, to no less than this.
LONG_LAG = 1.0  # Seconds.
MAX_VALUES_AT_ONCE = 3 << 20


class VideoFrames(Encoder):
    """Features of each frame, averaged over the known frames of each window; zero if it has none.

    Args:
        stream: The video stream. By default it reads all, each with a network of its own.
        network: `resnet18` (He et al., 2016) gives 512 features of a whole frame. `resnet18_maps`
            stops after its second stage, and says where in the frame things are and move. `small`
            is cheap enough to train from scratch on a CPU. It sees brightness, its change over a
            frame and over a second, and where things are.
        pretrained: Whether `load_pretrained` gives a ResNet its ImageNet weights.
        width: The number of features of `small`.
        region: The part of the picture to look at: left, top, right and bottom, from 0 to 1.
    """

    def __init__(
        self,
        schema: Schema,
        grid: Grid,
        stream: str | None = None,
        network: NetworkName = "resnet18",
        pretrained: bool = True,
        width: int = 128,
        region: tuple[float, float, float, float] = (0, 0, 1, 1),
    ) -> None:
        super().__init__()
        stream, *others = [stream] if stream else schema.of_kind("video") or ["video"]
        if stream not in schema.of_kind("video"):
            raise unknown("video stream", stream, schema.of_kind("video"))
        if network not in NETWORKS:
            raise unknown("video network", network, NETWORKS)
        info = schema.stream(stream)
        self.streams = [stream, *others]
        self.grid = grid
        self.rate = info.rate

        left, top, right, bottom = region
        full_height, full_width = info.frame_shape[:2]
        self.rows = slice(round(top * full_height), round(bottom * full_height))
        self.columns = slice(round(left * full_width), round(right * full_width))
        rows = len(range(full_height)[self.rows])
        columns = len(range(full_width)[self.columns])
        if min(rows, columns) < MIN_SIDE:
            raise HarError(
                f"Video of {columns} x {rows} pixels is too small. It needs {MIN_SIDE} or more on "
                "each side."
            )

        self.network: _SmallNetwork | _ResNet
        if network == "small":
            lag = max(1, round(LONG_LAG * info.rate))
            self.network = _SmallNetwork(rows, columns, width, lag)
            self.look_back = ceil(lag / grid.hop(info.rate))
        elif network == "resnet18_maps":
            self.network = _ResNetMaps(rows, columns)
            self.look_back = 1
            width = self.network.width
        else:
            self.network = _ResNet()
            width = RESNET_FEATURES
        self.network.to(memory_format=torch.channels_last)
        self.pretrained = pretrained and network != "small"
        self.features = [f"{stream}/{network}_{number}" for number in range(width)]

        self.others = nn.ModuleList()
        for name in others:
            other = VideoFrames(schema, grid, name, network, pretrained, width, region)
            self.others.append(other)
            self.features += other.features
            self.look_back = max(self.look_back, other.look_back)

    def load_pretrained(self) -> None:
        """Take the ImageNet weights, which are downloaded once. A checkpoint has its own."""
        if self.pretrained:
            layers, weights = self.network.get_submodule("layers"), _imagenet_weights()
            layers.load_state_dict({name: weights[name] for name in layers.state_dict()})
        for other in self.others:
            cast(VideoFrames, other).load_pretrained()

    def fixed_settings(self) -> dict[str, str]:
        """The stream, if it reads only one."""
        return {} if self.others else {"stream": self.streams[0]}

    def forward(self, inputs: Inputs) -> Tensor:
        own = self._of_stream(*inputs[self.streams[0]])
        if not self.others:
            return own
        return torch.cat([own, *(other(inputs) for other in self.others)], -1)

    def _of_stream(self, frames: Tensor, mask: Tensor) -> Tensor:
        pictures = self.network.pictures(frames[:, :, self.rows, self.columns], mask)
        if exporting() or frames.device.type != "cpu":
            features = self._at_fixed_size(pictures, mask.flatten())
        else:
            features = self._without_gaps(pictures, mask.flatten())
        features = features.reshape(mask.shape[0], mask.shape[1], features.shape[1])
        if isinstance(self.network, _ResNetMaps):
            features = self.network.summarise(features, mask)
        total = window_mean(features, self.grid, self.rate)
        known_share = window_mean(mask.to(total.dtype), self.grid, self.rate)
        return total / known_share.clamp(min=1e-4)

    def _without_gaps(self, pictures: Tensor, known: Tensor) -> Tensor:
        """Each picture's features, or zeros. Gaps would cost time and skew batch normalisation."""
        if known.all():
            return self._embed(pictures)
        if self.training and known.sum() == 1:  # Batch normalisation needs more than one.
            return self._at_fixed_size(pictures, known)
        found = self._embed(pictures[known])
        return found.new_zeros(len(known), found.shape[1]).index_put((known,), found)

    def _at_fixed_size(self, pictures: Tensor, known: Tensor) -> Tensor:
        """The same without counting the gaps, for which a GPU would have to stop.

        In training, known pictures from all over the batch stand in for them.
        """
        if self.training:
            own = torch.arange(len(known), device=known.device)
            known_so_far = known.cumsum(0)
            ranks = own * known_so_far[-1] // len(known)
            stand_ins = torch.searchsorted(known_so_far, ranks, right=True)
            pictures = pictures[torch.where(known, own, stand_ins.clamp(max=len(known) - 1))]
        return self._embed(pictures) * known[:, None]

    def _embed(self, pictures: Tensor) -> Tensor:
        """Outside training, memory is bounded by working on a few frames at a time."""
        if self.training or exporting():
            return self.network(pictures)
        at_once = max(1, MAX_VALUES_AT_ONCE // pictures.shape[1:].numel())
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
        """(batch, time, height, width, 3) to (frames, height, width, 3)."""
        return frames.flatten(0, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        normalised = (pictures.float() - self.mean) / self.std
        return self.layers(normalised.permute(0, 3, 1, 2))  # Channels last, with no copy.


class _ResNetMaps(_ResNet):
    """The ResNet's early maps, which keep the places that its last layers pool away."""

    to_cells: Tensor
    width = (1 + MAP_GROUPS) * MAP_CELLS**2

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        for name in ("layer3", "layer4", "avgpool"):
            setattr(self.layers, name, nn.Identity())
        places = ceil(rows / MAP_STRIDE), ceil(columns / MAP_STRIDE)
        # As a matrix, pooling to cells of uneven size can be exported.
        each_place = torch.eye(places[0] * places[1]).unflatten(1, places)
        to_cells = F.adaptive_avg_pool2d(each_place, MAP_CELLS).flatten(1)
        self.register_buffer("to_cells", to_cells, persistent=False)

    def summarise(self, maps: Tensor, mask: Tensor) -> Tensor:
        """For each cell: how much is there, and how much groups of maps changed since a frame ago.

        What each map shows by itself would mostly tell people and rooms apart.

        Args:
            maps: (batch, time, channels * places), zero in gaps.
            mask: (batch, time, 1).
        """
        maps = maps.unflatten(2, (MAP_GROUPS, -1, len(self.to_cells)))
        change = (maps[:, 1:] - maps[:, :-1]).abs().mean(3)
        change = change * (mask[:, 1:] & mask[:, :-1])[..., None]
        change = F.pad(change, (0, 0, 0, 0, 1, 0))
        level = maps.mean((2, 3))[:, :, None]
        return (torch.cat([level, change], 2) @ self.to_cells).flatten(2)


class _SmallNetwork(nn.Module):
    """Four convolutions down to a coarse map, all of which goes into one linear layer."""

    own_factors: Tensor
    now_factors: Tensor

    def __init__(self, height: int, width: int, features: int, lag: int) -> None:
        super().__init__()
        self.lag = lag
        self.shrink = max(1, min(height, width) // SMALL_SIDE)
        # The planes are `now / 128`, and `(now - earlier) / 64` for each earlier frame.
        own_factors = torch.tensor([0, -1 / 64, -1 / 64])[:, None, None]
        now_factors = torch.tensor([1 / 128, 1 / 64, 1 / 64])[:, None, None]
        self.register_buffer("own_factors", own_factors, persistent=False)
        self.register_buffer("now_factors", now_factors, persistent=False)

        # A longer stride would be cheaper than pooling, but would make a thin arm look new at
        # every position.
        self.layers = nn.Sequential(
            _convolution(3, 16, 4, 2), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ReLU(inplace=True)
        )
        for inputs, outputs, stride in ((16, 32, 2), (32, 32, 1), (32, 48, 2)):
            self.layers.append(_convolution(inputs, outputs, 3, stride))
            self.layers.append(nn.BatchNorm2d(outputs))
            self.layers.append(nn.ReLU(inplace=True))
        rows = ceil(height // self.shrink // 4 / 4)
        columns = ceil(width // self.shrink // 4 / 4)
        # Normalised, these features neither drown the other encoders' nor vanish beside them.
        self.out = nn.Sequential(
            nn.Linear(48 * rows * columns, features), nn.BatchNorm1d(features, affine=False)
        )

    def pictures(self, frames: Tensor, mask: Tensor) -> Tensor:
        """(frames, 3, height, width): brightness now, a frame before, and `lag` frames before.

        Green stands for brightness. Where an earlier frame is unknown, the next known one serves.
        """
        own = torch.arange(frames.shape[1], device=frames.device)[:, None]
        recent = (own - torch.arange(self.lag + 1, device=frames.device)).clamp(min=0)
        recent = torch.where(mask[..., 0][:, recent], recent, own)  # (batch, time, lag + 1)
        wanted = torch.cat([recent[..., :2], recent.amin(-1, keepdim=True)], -1)
        crops = torch.arange(frames.shape[0], device=frames.device)[:, None, None]
        green = frames[..., 1].contiguous()
        return green[crops, wanted].flatten(0, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        planes = pictures.float()
        planes = torch.addcmul(planes * self.own_factors, planes[:, :1], self.now_factors)
        if self.shrink > 1:
            planes = F.avg_pool2d(planes, self.shrink)
        maps = self.layers(planes.contiguous(memory_format=torch.channels_last))
        return self.out(maps.permute(0, 2, 3, 1).flatten(1))


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(layer.weight)
    return layer


def _imagenet_weights() -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.torch import load_file

    cached = try_to_load_from_cache(*WEIGHTS)
    try:
        return load_file(cached if isinstance(cached, str) else hf_hub_download(*WEIGHTS))
    except Exception as error:  # The hub's and its HTTP clients' errors share no narrower base.
        raise HarError(
            f"Cannot fetch the ImageNet weights {WEIGHTS[0]} ({type(error).__name__}). On a "
            f"machine that is online, run `hf download {' '.join(WEIGHTS)}` and copy its Hugging "
            "Face cache here, or set `pretrained: false`."
        ) from None
