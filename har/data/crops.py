"""Batches of crops: runs of consecutive windows, with their labels."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch.utils.data import Dataset

from har.data.augment import Augmentation
from har.data.targets import Targets
from har.data.tracks import Track, positions_of
from har.evaluation.windows import Rule
from har.settings import Settings


class Batching(Settings):
    """How training data is served.

    Attributes:
        crop: Seconds of consecutive steps in a crop. A clip that is shorter is one crop.
        size: Crops in a batch, over all processes together.
        per_epoch: Batches in an epoch; by default as many as cover the training data once.
        rule: How a window gets its label: `centre`, `majority` or `any`.
        positive: The class that `any` looks for.
        augmentation: Null turns it off.
    """

    crop: float = Field(8.0, gt=0)
    size: int = Field(16, ge=1)
    per_epoch: int | None = Field(None, ge=1)
    rule: Rule = "centre"
    positive: str | None = None
    augmentation: Augmentation | None = None


class Crops(Dataset):
    """One pass over some excerpts. An item is a whole batch: `samples` by input, and the fields of `Targets.at`.

    Args:
        seed: Draws the crops, which then depend on nothing else. None walks through every step once, in order.
        rank: Which of `processes` equal shares of each batch to serve.
    """

    def __init__(
        self,
        tracks: Mapping[str, Track],
        targets: Targets,
        batching: Batching,
        seed: Sequence[int] | None,
        attributes: bool = False,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self.tracks, self.targets, self.attributes, self.rank = tracks, targets, attributes, rank
        self.seed, self.processes = seed, processes
        self.lengths = np.array([excerpt.steps for excerpt in targets.excerpts])
        self.steps = max(1, round(batching.crop / targets.grid.step))
        self.size = ceil(batching.size / processes) * processes
        self.speed = batching.augmentation.speed if batching.augmentation and seed is not None else 0.0
        self.plan = self._tiles(np.zeros_like(self.lengths)) if seed is None else self._drawn(batching.per_epoch, seed)

    def _tiles(self, phases: np.ndarray) -> np.ndarray:
        """Rows of excerpt and first step."""
        firsts = [np.arange(-phase, length, self.steps) for phase, length in zip(phases, self.lengths, strict=True)]
        return np.c_[np.repeat(np.arange(len(firsts)), list(map(len, firsts))), np.concatenate(firsts)]

    def _drawn(self, batches: int | None, seed: Sequence[int]) -> np.ndarray:
        random = np.random.default_rng(seed)
        wanted = self.size * (batches or ceil(np.ceil(self.lengths / self.steps).sum() / self.size))
        passes: list[np.ndarray] = []
        while sum(map(len, passes)) < wanted:
            phases = random.integers(self.steps, size=len(self.lengths)) * (self.lengths > self.steps)
            passes.append(random.permutation(self._tiles(phases)))
        plan = np.concatenate(passes)[:wanted]
        plan[:, 1] = np.clip(plan[:, 1], 0, np.maximum(self.lengths[plan[:, 0]] - self.steps, 0))
        return plan

    def __len__(self) -> int:
        return ceil(len(self.plan) / self.size)

    def __getitem__(self, batch: int) -> dict[str, Any]:
        if batch >= len(self):
            raise IndexError(batch)
        random = np.random.default_rng([*(self.seed or ()), batch])
        mine = slice(self.rank, None, self.processes)
        places, firsts = self.plan[batch * self.size : (batch + 1) * self.size][mine].T
        speeds = ((1 + self.speed) ** random.uniform(-1, 1, self.size))[mine][: len(places)]
        steps = min(self.steps, ceil(((self.lengths[places] - firsts) / speeds).max()))
        grid, rate = self.targets.grid, self.targets.rate
        frames = np.rint(positions_of(firsts, speeds, steps, grid.hop(rate), grid.size(rate))).astype(np.int64)
        found = self.targets.at(places, frames, self.attributes)
        # A window that runs over the end of its excerpt is not one of its windows.
        found["classes"] *= (firsts[:, None] + speeds[:, None] * np.arange(steps) < self.lengths[places, None])[
            ..., None
        ]
        return {
            "samples": {name: track.gather(places, firsts, speeds, steps) for name, track in self.tracks.items()},
            "seed": int(random.integers(1 << 60)) + self.rank,
            **{name: torch.from_numpy(values) for name, values in found.items()},
        }
