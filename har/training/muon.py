"""Muon (Jordan et al., 2024) for hidden matrices and AdamW for all else, as the one optimiser that Lightning wants.

Torch's own Muon takes no convolutions, and works in bfloat16, which most processors only emulate.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, ITERATIONS = 0.9, 5
QUINTIC = (3.4445, -4.775, 2.0315)


class MuonAdamW(torch.optim.AdamW):
    """A parameter group with `muon: True` steps along its orthogonalised momentum."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in (group for group in self.param_groups if group.get("muon")):
                for weight in group["params"]:
                    self._descend(weight, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _descend(self, weight: Tensor, rate: float, decay: float) -> None:
        """Uses up the gradient, so that AdamW passes over this weight."""
        if weight.grad is None:
            return
        # AdamW expects a `step` in every state that it loads.
        state = self.state[weight] = self.state[weight] or {"step": torch.zeros(()), "momentum": 0 * weight}
        ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
        weight.mul_(1 - rate * decay).sub_(orthogonalised(ahead.flatten(1)).reshape(weight.shape), alpha=rate)
        weight.grad = None


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), matrix, beta=QUINTIC[0]
        )
    return matrix
