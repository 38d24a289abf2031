"""A person's movements as key poses in time, with labels, and the smooth tracks that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from har.recording import Segment

EASING = 0.4  # Seconds over which a movement starts and stops.
Tracks = dict[str, np.ndarray]


@dataclass(frozen=True)
class Person:
    """Height in metres; pace, stride and stoop are their habits, the first two relative to the average."""

    height: float
    pace: float
    stride: float
    stoop: float

    @classmethod
    def draw(cls, seed: int, subject: int) -> "Person":
        rng = np.random.default_rng([seed, subject])
        return cls(*rng.uniform([1.58, 0.85, 0.9, 0.0], [1.82, 1.2, 1.1, 0.12]))

    @property
    def rest(self) -> dict[str, Any]:
        """Upright with the arms hanging.

        Angles are radians: `lean` and the head's `nod` forwards, `twist` and the head's `turn` to the left. `squat`
        lowers the hips, in metres. Hands are metres forwards, left and up from the floor between the feet. `swing`
        and `busy` run from 0 to 1: how freely the arms swing, and how much the hands work on something.
        """
        hands = {
            side: (0.04, sign * 0.14 * self.height, 0.49 * self.height) for side, sign in (("left", 1), ("right", -1))
        }
        return {"lean": 0.0, "squat": 0.0, "twist": 0.0, "nod": 0.1, "turn": 0.0, "swing": 1.0, "busy": 0.0, **hands}


class Script:
    """Poses are those of `Person.rest`, plus `place` (x, y) in metres and `heading` in radians from the x axis."""

    def __init__(self, person: Person, rng: np.random.Generator, **start: Any) -> None:
        self.person, self.rng = person, rng
        self._times = [0.0]
        self._poses = [person.rest | start]
        self._labels: list[tuple[float, str, tuple[int, ...]]] = []

    @property
    def now(self) -> float:
        return self._times[-1]

    @property
    def pose(self) -> dict[str, Any]:
        return self._poses[-1]

    def move(self, seconds: float, **changes: Any) -> None:
        """Reach a changed pose in about `seconds`, at this person's pace."""
        self._times.append(self.now + seconds * self.rng.uniform(0.85, 1.15) / self.person.pace)
        self._poses.append(self.pose | changes)

    def label(self, name: str, attributes: tuple[int, ...] = ()) -> None:
        """Name what happens from now until the next label."""
        self._labels.append((self.now, name, attributes))

    def segments(self) -> list[Segment]:
        ends = [start for start, _, _ in self._labels[1:]] + [self.now]
        return [
            Segment(start, end, name, 1.0, flags) for (start, name, flags), end in zip(self._labels, ends, strict=True)
        ]

    def tracks(self, rate: float, frames: int) -> Tracks:
        """Each part of the pose at every frame, as (frames,) or (frames, axes)."""
        times = np.arange(frames) / rate

        def track(keys: np.ndarray) -> np.ndarray:
            return eased(np.interp(times, self._times, keys), rate)

        keys = {name: np.array([pose[name] for pose in self._poses], float) for name in self.pose}
        return {name: np.apply_along_axis(track, 0, values) for name, values in keys.items()}


def eased(values: np.ndarray, rate: float) -> np.ndarray:
    """(frames,) values with their corners rounded."""
    half = round(EASING * rate / 2)
    kernel = np.hanning(2 * half + 1)
    return np.convolve(np.pad(values, half, "reflect", reflect_type="odd"), kernel / kernel.sum(), "valid")


def wobble(rng: np.random.Generator, times: np.ndarray, hertz: float, axes: int = 1) -> np.ndarray:
    """(frames, axes) smooth random motion near `hertz`, with a standard deviation of about 1."""
    rates, phases = hertz * rng.uniform(0.5, 1.5, (axes, 4)), rng.random((axes, 4))
    return np.sin(2 * np.pi * (times[:, None, None] * rates + phases)).sum(axis=2) / np.sqrt(2)
