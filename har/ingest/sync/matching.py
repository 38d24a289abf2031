"""Finding how two devices' clocks relate: by marks, by a gesture or by all motion.

All times here are seconds from the start of a file: its first sample, or for labels their time 0.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from har.errors import HarError, check_version, listing, unknown
from har.ingest.sync.correlation import SURE, best_lag
from har.ingest.sync.gestures import gesture_ends
from har.ingest.sync.traces import Signal, first_time, motion_signals, overall_motion, turning_speed
from har.io.contents import Contents
from har.settings import Settings, check, read_yaml

VERSION = 1
MARK_NAMES = "align|sync"
MARK_ERROR = 0.25  # Seconds by which a mark may miss the moment that it stands for.
MAX_DRIFT = 0.01
MIN_DRIFT_SPAN = 30.0  # Marks closer than this say more about their own error than about drift.


@dataclass(frozen=True)
class Clock:
    """Time `t` of device B is `offset + (1 + drift) * t` of device A. A call converts times."""

    offset: float = 0.0
    drift: float = 0.0

    def __call__(self, times: Any) -> Any:
        return self.offset + (1 + self.drift) * times

    def inverse(self) -> "Clock":
        """From A's times to B's."""
        return Clock(-self.offset / (1 + self.drift), -self.drift / (1 + self.drift))

    def then(self, other: "Clock") -> "Clock":
        """This conversion followed by `other`."""
        return Clock(other(self.offset), self.drift + other.drift + self.drift * other.drift)


@dataclass(frozen=True)
class Match:
    """The best clock found, however poor, and what it rests on.

    Attributes:
        confidence: From 0 to 1; below `SURE` the clock is not to be used.
        doubt: What to tell the user in that case.
        signals: What was compared, for A and for B, each on its own clock. None for a side that
            gave only marks.
        marks: The times of gestures or marks, for A and for B.
        scores: How well the signals agree at each offset.
        candidate: The clock is not sure, but is worth checking by eye.
    """

    clock: Clock
    confidence: float
    method: str
    doubt: str = ""
    signals: tuple[Signal | None, Signal | None] = (None, None)
    marks: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    scores: Signal | None = None
    candidate: bool = False

    def trusted(self) -> Clock:
        """The clock, or a `HarError` if it is not sure."""
        if self.confidence >= SURE:
            return self.clock
        message = f"No sure offset (confidence {self.confidence:.2f}, {SURE} needed): {self.doubt}"
        if self.candidate:
            offset = f"{self.clock.offset:.3f}"
            message += (
                f" The likely offset is {offset} s. Look at it with `har sync FIRST SECOND --plot "
                f"sync.png`. If it is right, give the manifest `clock: {{offset: {offset}}}`, or "
                f"save it with `har sync FIRST SECOND --offset {offset} --out sync.json`."
            )
        raise HarError(message)

    def to_dict(self) -> dict[str, Any]:
        """The result as `har sync --out` saves it."""
        return {
            "offset": round(self.clock.offset, 4),
            "confidence": round(self.confidence, 3),
            "drift": round(self.clock.drift, 9),
            "method": self.method,
            "version": VERSION,
        }


class _Saved(Settings, allow_inf_nan=False):
    offset: float
    drift: float = 0.0
    confidence: float = 1.0
    method: str = ""
    version: int = VERSION


def read_clock(path: Path | str) -> Clock:
    """The clock in a file written by `har sync --out`."""
    saved = check(_Saved, read_yaml(Path(path)), path)
    check_version(path, "clock", saved.version, VERSION)
    return Clock(saved.offset, saved.drift)


def find_clock(a: Contents, b: Contents, mark: str | None = None) -> Clock:
    """The clock that turns B's times into A's, or a `HarError` that says why none is sure.

    If both sides have alignment marks, those are paired. If one has, they are paired with the ends
    of the gestures in the other's gyroscope. Two or more marks also give the drift. With no marks,
    the motion of the streams is matched.

    Args:
        mark: The behaviour that marks the end of the gesture. By default, in a label file, any with
            `align` or `sync` in its name.
    """
    return match_clocks(a, b, mark).trusted()


def match_clocks(a: Contents, b: Contents, mark: str | None = None) -> Match:
    """As `find_clock`, but with the evidence, and an unsure result is returned."""
    marks_a = _marks(a, mark)
    marks_b = _marks(b, mark)
    if marks_a and marks_b:
        return Match(_through(marks_a, marks_b), 1.0, "marks", marks=(marks_a, marks_b))
    if marks_b:
        return _by_gesture(a, marks_b)
    if marks_a:
        found = _by_gesture(b, marks_a)
        return replace(
            found, clock=found.clock.inverse(), signals=found.signals[::-1], marks=found.marks[::-1]
        )
    labels = sorted({event.label for event in (*a.marks, *a.segments, *b.marks, *b.segments)})
    if mark:
        raise unknown("mark", mark, labels)
    if not a.streams or not b.streams:
        raise HarError(
            f"The labels have no alignment mark. Name the one that ends the gesture: "
            f"{listing(labels)}."
        )
    return _by_motion(a, b)


def given_offset(a: Contents, b: Contents, offset: float) -> Match:
    """A known offset, with each side's marks and clearest trace of motion, to check by eye."""
    signals = (overall_motion(a.streams), overall_motion(b.streams))
    marks = (_marks(a, None), _marks(b, None))
    return Match(Clock(offset), 1.0, "given", signals=signals, marks=marks)


def _marks(contents: Contents, name: str | None) -> list[float]:
    """The times of a file's alignment marks. A gesture labelled as a state counts by its end."""
    # Among annotated samples such a name is a class, as in LARa, and the samples tell more.
    if contents.streams and not name:
        return []
    pattern = f"^{re.escape(name)}$" if name else MARK_NAMES
    start = first_time(contents.streams)
    times = set()
    for event in (*contents.marks, *contents.segments):
        if re.search(pattern, event.label, re.IGNORECASE):
            times.add(event.end - start)
    return sorted(times)


def _through(a: list[float], b: list[float]) -> Clock:
    """The clock that takes each of B's moments to A's."""
    if len(a) != len(b):
        raise HarError(
            f"One file has {len(a)} alignment marks and the other {len(b)}. Mark the same moments "
            "in both."
        )
    offsets = np.subtract(a, b)
    clock = Clock(float(offsets.mean()))
    if b[-1] - b[0] >= MIN_DRIFT_SPAN:
        drift, offset = np.polyfit(b, offsets, 1)
        clock = Clock(float(offset), float(drift))
    if abs(clock.drift) > MAX_DRIFT or np.abs(clock(np.array(b)) - a).max() > MARK_ERROR:
        raise HarError(
            f"Alignments at {_times(a)} s on one clock cannot be those at {_times(b)} s on the "
            "other. Check the marks, and that the files are of one recording."
        )
    return clock


def _times(seconds: list[float]) -> str:
    return listing(f"{time:.2f}" for time in seconds)


def _by_gesture(sensor: Contents, marks: list[float]) -> Match:
    speed = turning_speed(sensor.streams)
    ends, confidence = gesture_ends(speed, len(marks))
    doubt = (
        "the gyroscope shows no gesture that stands out from all other movement, once for each "
        "mark. Mark every alignment gesture, match the video itself, or give a known offset."
    )
    clock = Clock(ends[0] - marks[0])
    if confidence >= SURE:
        clock = _through(ends, marks)
    return Match(clock, confidence, "gesture", doubt, (speed, None), (ends, marks))


def _by_motion(a: Contents, b: Contents) -> Match:
    lag = best_lag(motion_signals(a.streams), motion_signals(b.streams))
    doubt = (
        "the motion in the two files agrees at no single offset. They may be unrelated, overlap "
        "too briefly or only repeat one movement. Use an alignment gesture and its mark, or give a "
        "known offset."
    )
    if lag.coarse:
        doubt = (
            "the two files agree only in their large turns, as a stabilised camera and its "
            "gyroscope do, but as unrelated files can too."
        )
    return Match(
        Clock(lag.offset),
        lag.confidence,
        "motion",
        doubt,
        lag.signals,
        scores=lag.scores,
        candidate=lag.coarse,
    )
