"""A network as a chain of stages with a ring buffer before each, so that a live update computes little twice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from har.models.running import Engine

Heads = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Stage:
    """A part of a network whose output depends on `back` earlier and `ahead` later steps of its input.

    The first takes the streams' samples, and each later one the outputs of the one before.
    """

    engine: Engine
    back: int
    ahead: int

    def at(self, inputs: Heads, step: int) -> Heads:
        """One step's outputs as (1, 1, ...)."""
        return {name: head[:, step : step + 1] for name, head in self.engine(inputs).items()}


class Chain:
    """Passes steps of the first stage's outputs through the later `stages`, of which there may be none."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.stages = stages
        self._rings: list[Heads] = [{} for _ in stages]
        self._waiting = [0] * len(stages)

    def push(self, heads: Heads, first: int = 0) -> Iterator[Heads]:
        """The last stage's outputs for the step that this one completes, if any."""
        for number, stage in enumerate(self.stages[first:], first):
            ring, kept = self._rings[number], stage.back + 1 + stage.ahead
            self._rings[number] = {n: np.concatenate([ring[n], heads[n]], 1)[:, -kept:] for n in ring} or heads
            self._waiting[number] += 1
            if self._waiting[number] <= stage.ahead:
                return
            heads = self._next(number)
        yield heads

    def flush(self) -> Iterator[Heads]:
        """The steps that still wait for later ones, as at the end of a file."""
        for number in range(len(self.stages)):
            while self._waiting[number]:
                yield from self.push(self._next(number), number + 1)

    def _next(self, number: int) -> Heads:
        ring, waiting = self._rings[number], self._waiting[number]
        self._waiting[number] -= 1
        return self.stages[number].at(ring, ring["present"].shape[1] - waiting)
