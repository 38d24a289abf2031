"""A torch function of `Inputs` as an `Engine` of NumPy arrays."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from har.features.contract import Inputs
from har.models.network import masked
from har.models.running import Engine


def best_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def torch_engine(
    function: Callable[[Inputs], Mapping[str, Tensor]], device: torch.device, bf16: bool = False
) -> Engine:
    """`bf16` trades about 1e-2 of accuracy for speed where bfloat16 is native."""

    def engine(samples: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            heads = function({name: masked(torch.tensor(array, device=device)) for name, array in samples.items()})
        return {
            name: (head.float() if head.is_floating_point() else head).cpu().numpy() for name, head in heads.items()
        }

    return engine
