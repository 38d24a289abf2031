"""Work cycles: where they are, and how long they take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from har.report.time_study_intervals import MIN_UNITS, Estimate, ratio
from har.report.time_study_spans import (
    EMPTY,
    TOUCHING,
    Activities,
    Spans,
    all_lengths,
    between,
    lengths,
    overlaps,
)

MIN_SHARE_INSIDE = 0.9  # The ends of a found cycle are never just those of the true one.


@dataclass(frozen=True)
class Cycles:
    """The whole cycles of some recordings.

    Attributes:
        durations: The seconds of each cycle, by recording.
        parts: Each activity's mean seconds in a cycle.
    """

    durations: dict[str, np.ndarray]
    mean: Estimate
    parts: dict[str, float]

    @property
    def all(self) -> np.ndarray:
        """The seconds of each cycle, one recording after the other."""
        return np.concatenate(list(self.durations.values()))


def cycles_from_step(occurrences: np.ndarray, min_seconds: float) -> np.ndarray:
    """The spans from one start of a step to the next that is at least `min_seconds` later."""
    starts: list[float] = []
    for start in occurrences[:, 0]:
        if not starts or start - starts[-1] >= min_seconds:
            starts.append(start)
    return between(np.array(starts))


def unbroken(cycles: Spans, missing: Spans) -> dict[str, np.ndarray]:
    """The cycles that hold none of the `missing` time."""
    kept = {}
    for name, spans in cycles.items():
        kept[name] = spans[overlaps(missing[name], spans) <= TOUCHING]
    return kept


def mostly_inside(cycles: Spans, time: Spans) -> dict[str, np.ndarray]:
    """The cycles that lie in `time`, but for a little, for each of its recordings."""
    kept = {}
    for name, spans in time.items():
        inside = overlaps(spans, cycles[name])
        kept[name] = cycles[name][inside >= MIN_SHARE_INSIDE * lengths(cycles[name])]
    return kept


def measure_cycles(activities: Activities, cycles: Spans, classes: Sequence[str]) -> Cycles | None:
    """The figures of the cycles in the recordings of `activities`; None if they have none."""
    cycles = {name: cycles[name] for name in activities if len(cycles[name])}
    if not cycles:
        return None
    durations = {name: lengths(spans) for name, spans in cycles.items()}
    counts = np.array(list(map(len, durations.values())))
    parts = dict.fromkeys(classes, 0.0)
    for name, spans in cycles.items():
        for label in classes:
            seconds = overlaps(activities[name].get(label, EMPTY), spans).sum()
            parts[label] += seconds / counts.sum()
    # Cycles of one recording are alike, so whole recordings are resampled where there are enough.
    if len(durations) >= MIN_UNITS:
        mean = ratio(np.array(list(map(np.sum, durations.values()))), counts)
    else:
        mean = ratio(all_lengths(cycles), np.ones(counts.sum()))
    return Cycles(durations, mean, parts)
