"""The LARa network run window by window on its authors' weight layout: the baseline, and the tests' reference."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LIMBS = {
    "LA": [(12, 24), (36, 42), (54, 66)],
    "LL": [(24, 36), (42, 54)],
    "N": [(0, 12), (120, 126)],
    "RA": [(66, 78), (90, 96), (108, 120)],
    "RL": [(78, 90), (96, 108)],
}


def columns(config: dict[str, Any]) -> dict[str, list[int]]:
    if config["network"] == "cnn":
        return {"": list(range(config["NB_sensor_channels"]))}
    if config["NB_sensor_channels"] == 30:
        return {limb: list(range(6 * place, 6 * place + 6)) for place, limb in enumerate(LIMBS)}
    return {limb: [c for span in spans for c in range(*span)] for limb, spans in LIMBS.items()}


def published(
    network: str = "cnn",
    output: str = "attribute",
    channels: int = 126,
    reshape: bool = False,
    frames: int = 24,
    filters: int = 3,
    seed: int = 0,
) -> dict[str, Any]:
    """What the authors' training code saves, with random weights."""
    config: dict[str, Any] = {
        "network": network,
        "output": output,
        "NB_sensor_channels": channels,
        "reshape_input": reshape,
    }
    config |= {"sliding_window_length": frames, "num_filters": filters, "filter_size": 5}
    planes, shapes = 3 if reshape else 1, dict[str, tuple[int, ...]]()
    for limb, own in columns(config).items():
        for layer in ("1_1", "1_2", "2_1", "2_2"):
            shapes[f"conv_{limb}_{layer}" if limb else f"conv{layer}"] = (
                filters,
                filters if layer != "1_1" else planes,
                5,
                1,
            )
        shapes[f"fc3_{limb}" if limb else "fc3"] = (256, filters * (frames - 16) * len(own) // planes)
    shapes |= {"fc4": (256, 256 * len(columns(config))), "fc5": (19 if output == "attribute" else 7, 256)}
    generator, state = torch.Generator().manual_seed(seed), {}
    for name, shape in shapes.items():
        limit = (6 / np.prod(shape[1:])) ** 0.5
        state[f"{name}.weight"] = torch.empty(shape).uniform_(-limit, limit, generator=generator)
        state[f"{name}.bias"] = torch.rand(shape[0], generator=generator) / 10
    table = np.c_[np.arange(16) % 8, np.random.default_rng(seed).integers(2, size=(16, 19))].astype(float)
    return {"state_dict": state, "network_config": config, "att_rep": table}


def plain(content: dict[str, Any], windows: Tensor) -> Tensor:
    """Logits for scaled windows (batch, time, channels)."""
    state, config = content["state_dict"], content["network_config"]

    def layer(function: Callable[..., Tensor], name: str, values: Tensor) -> Tensor:
        return function(values, state[f"{name}.weight"], state[f"{name}.bias"])

    towers = []
    for limb, own in columns(config).items():
        maps = windows[:, None, :, own] if limb else windows[:, None]
        if config["reshape_input"]:
            maps = maps[:, 0].unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
        for name in ("1_1", "1_2", "2_1", "2_2"):
            owner = "LA" if name == "1_1" and config["NB_sensor_channels"] == 126 else limb
            maps = F.relu(layer(F.conv2d, f"conv_{owner}_{name}" if limb else f"conv{name}", maps))
        towers.append(F.relu(layer(F.linear, f"fc3_{limb}" if limb else "fc3", maps.flatten(1))))
    return layer(F.linear, "fc5", F.relu(layer(F.linear, "fc4", torch.cat(towers, 1))))
