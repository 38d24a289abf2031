"""Batches of crops: runs of consecutive windows, gathered from excerpts in one indexing step."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.utils.data import Dataset

from har.data.augment import Augmentation
from har.data.targets import Targets
from har.evaluation.windows import Rule
from har.models.running import Excerpt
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


class Track:
    """One input of all excerpts. It is read as needed unless `hold` has put it on a device."""

    def __init__(self, name: str, excerpts: Sequence[Excerpt]) -> None:
        self.name, self.excerpts = name, excerpts
        self.hop, self.size = excerpts[0].sampling(name)
        self.lengths = np.array([excerpt.length(name) for excerpt in excerpts])
        self.bytes = int(self.lengths.sum()) * excerpts[0].samples(name, 0, 1).nbytes
        info = excerpts[0].schema.streams.get(name)
        # Pictures, events and angles that wrap cannot be mixed with their neighbours.
        self.smooth = info is None or (info.kind not in ("video", "events") and "rad" not in info.units)
        self.held: tuple[Tensor, np.ndarray] | None = None

    def hold(self, device: torch.device) -> None:
        rows, starts = self._read(np.arange(len(self.excerpts)), np.zeros_like(self.lengths), self.lengths)
        self.held = rows.to(device), starts

    def gather(self, places: np.ndarray, firsts: np.ndarray, speeds: np.ndarray, steps: int) -> Tensor:
        """(batch, time, ...) samples of each crop, given its excerpt, first step and speed."""
        positions = positions_of(firsts, speeds, steps, self.hop, self.size)
        blend = self.smooth and (speeds != 1).any()
        low = (np.floor(positions) if blend else np.rint(positions)).astype(np.int64)
        if self.held is None:
            rows, starts = self._read(places, low[:, 0], low[:, -1] + 2 - low[:, 0])
            starts = starts - low[:, 0]
        else:
            rows, starts = self.held[0], self.held[1][places]

        def take(samples: np.ndarray) -> Tensor:
            index = np.where(samples < self.lengths[places, None], samples + starts[:, None], len(rows) - 1)
            return rows.index_select(0, torch.from_numpy(index).flatten().to(rows.device)).unflatten(0, index.shape)

        if not blend:
            return take(low)
        weights = torch.from_numpy(positions - low).to(rows)[..., None]
        return take(low).lerp_(take(np.ceil(positions).astype(np.int64)), weights)

    def _read(self, places: np.ndarray, firsts: np.ndarray, counts: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The stretches one after another and then a gap, and where each begins."""
        gap = self.excerpts[0].samples(self.name, int(self.lengths[0]), 1)
        rows, starts = np.empty((counts.sum() + 1, *gap.shape[1:]), gap.dtype), np.cumsum(counts) - counts
        for place, first, count, start in zip(places, firsts.tolist(), counts.tolist(), starts, strict=True):
            rows[start : start + count] = self.excerpts[place].samples(self.name, first, count)
        rows[-1] = gap[0]
        return torch.from_numpy(rows), starts


def positions_of(firsts: np.ndarray, speeds: np.ndarray, steps: int, hop: int, size: int) -> np.ndarray:
    """(batch, time) fractional sample numbers."""
    return firsts[:, None] * hop + speeds[:, None] * np.arange((steps - 1) * hop + size)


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
