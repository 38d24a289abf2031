"""A guard on samples as they come. Each second is treated as the one before it was judged."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from har.faults.fault import Fault
from har.faults.guard import Guard
from har.faults.sensors import Seconds, picked_frames
from har.recording import frame_at


class Change(NamedTuple):
    """A fault that `began`, or else ended, at a whole `second`."""

    second: int
    fault: Fault
    began: bool


class LiveGuard:
    """Passes prepared samples through a guard that has no hindsight, and delays none of them."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._faults: list[Fault] = []
        self._picked = {name: picked_frames(guard.streams[name]) for name in guard.sensors}
        self._second = -1
        self._begin_second()

    def push(self, samples: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Change]]:
        """The samples for the model, and the faults that began or ended.

        Args:
            samples: The next ones of every stream, which all end at the same time.
        """
        passed = dict(samples)
        changes: list[Change] = []
        rest = dict(samples)
        while True:
            for name, values in rest.items():
                own, rest[name] = values[: self._awaited[name]], values[self._awaited[name] :]
                self._awaited[name] -= len(own)
                if name in self._buffers:
                    self._buffers[name].append(own)
                if self._faults:
                    passed[name] = self._mended(name, passed[name], len(values), len(own))
            if any(self._awaited.values()):
                return passed, changes
            changes += self._judge_second()

    def _mended(self, stream: str, samples: np.ndarray, from_end: int, count: int) -> np.ndarray:
        samples = samples.copy()
        first = len(samples) - from_end
        for fault in self._faults:
            fault.apply(stream, samples[first : first + count])
        return samples

    def _judge_second(self) -> list[Change]:
        seen = {}
        for name, sensors in self.guard.sensors.items():
            picked = np.concatenate(self._buffers[name]).take(self._picked[name], axis=0)[None]
            for sensor in sensors:
                seen[sensor] = Seconds.of(sensor, picked)
        earlier = self._faults
        self._faults = [fault for fault, flags in self.guard.advance(seen).items() if flags[0]]
        self._begin_second()
        ended = [Change(self._second, one, False) for one in earlier if one not in self._faults]
        began = [Change(self._second, one, True) for one in self._faults if one not in earlier]
        return ended + began

    def _begin_second(self) -> None:
        self._second += 1
        self._buffers: dict[str, list[np.ndarray]] = {name: [] for name in self.guard.sensors}
        self._awaited = {}  # The samples of each stream that this second still lacks.
        for name, info in self.guard.streams.items():
            first, last = frame_at([self._second, self._second + 1], info.rate).tolist()
            self._awaited[name] = last - first
