"""How far a time study's totals are from those of the true labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from har.errors import HarError, listing
from har.report.time_study_cycles import Cycles, measure_cycles
from har.report.time_study_input import Labels
from har.report.time_study_intervals import Estimate, Units, ratio
from har.report.time_study_spans import (
    TOUCHING,
    Activities,
    Spans,
    by_label,
    intersection,
    lengths,
    overlaps,
    spans_of,
    union,
)


@dataclass(frozen=True)
class Deviation:
    """An activity in the compared time.

    Attributes:
        true, found: Its seconds.
        error: Found minus true seconds.
        true_durations: The seconds of each true occurrence that reaches into that time.
        found_durations: The same of the found ones.
    """

    true: float
    found: float
    error: Estimate
    true_durations: np.ndarray
    found_durations: np.ndarray

    @property
    def true_count(self) -> int:
        """The number of true occurrences."""
        return len(self.true_durations)

    @property
    def found_count(self) -> int:
        """The number of found occurrences."""
        return len(self.found_durations)


@dataclass(frozen=True)
class Comparison:
    """Against the truth, over the `seconds` that both label, of which they agree on a share.

    Attributes:
        cycles: The true cycles in the compared time.
        found_cycles: The found ones there.
    """

    truth: Activities
    seconds: float
    agreement: float
    deviations: dict[str, Deviation]
    cycles: Cycles | None
    found_cycles: Cycles | None


def paired(truth: Labels, names: Sequence[str]) -> Activities:
    """The truth of each named recording that has any. A lone one goes with a lone truth."""
    recordings = dict(truth.recordings)
    if len(recordings) == len(names) == 1:
        recordings = dict(zip(names, recordings.values(), strict=True))
    if not recordings.keys() & set(names):
        raise HarError(
            f"The truth has the recordings {listing(recordings, 4)}, but the segments are of "
            f"{listing(names, 4)}. Give the truth of those recordings, under the same names."
        )
    return {name: by_label(recordings[name]) for name in names if name in recordings}


def compare_with_truth(
    found: Activities,
    true: Activities,
    found_cycles: Spans,
    true_cycles: Spans,
    classes: Sequence[str],
) -> Comparison:
    """Compare each activity's time where both sides have labels, and measure each side's cycles."""
    shared = _shared_time(found, true)
    units = Units.of(shared, true_cycles)
    compared = units.seconds(shared)
    deviations = {}
    agreed: dict[str, list[np.ndarray]] = {name: [] for name in shared}
    for label in classes:
        true_spans = spans_of(true, [label])
        found_spans = spans_of(found, [label])
        true_seconds = units.seconds(_within(true_spans, shared))
        found_seconds = units.seconds(_within(found_spans, shared))
        deviations[label] = Deviation(
            true=true_seconds.sum(),
            found=found_seconds.sum(),
            error=ratio(found_seconds - true_seconds, compared).times(compared.sum()),
            true_durations=_durations_reaching_into(true_spans, shared),
            found_durations=_durations_reaching_into(found_spans, shared),
        )
        for name in shared:
            agreed[name].append(intersection(true_spans[name], found_spans[name]))
    agreed_seconds = sum(lengths(union(*parts)).sum() for parts in agreed.values())
    return Comparison(
        truth=true,
        seconds=compared.sum(),
        agreement=agreed_seconds / compared.sum(),
        deviations=deviations,
        cycles=measure_cycles(true, true_cycles, classes),
        found_cycles=measure_cycles({name: found[name] for name in true}, found_cycles, classes),
    )


def _shared_time(found: Activities, true: Activities) -> dict[str, np.ndarray]:
    shared = {}
    for name in true:
        spans = intersection(union(*found[name].values()), union(*true[name].values()))
        if len(spans):
            shared[name] = spans
    if not shared:
        raise HarError(
            "The truth and the segments share no time. "
            "Both must count seconds from the recording's start."
        )
    return shared


def _within(spans: Spans, shared: Spans) -> dict[str, np.ndarray]:
    return {name: intersection(spans[name], shared[name]) for name in shared}


def _durations_reaching_into(occurrences: Spans, shared: Spans) -> np.ndarray:
    """An occurrence that spans a gap in the shared time still counts once, and whole."""
    durations = []
    for name, spans in shared.items():
        reaches = overlaps(spans, occurrences[name]) > TOUCHING
        durations.append(lengths(occurrences[name][reaches]))
    return np.concatenate(durations)
