"""The figures of a time study: how long each activity takes, and how sure that is."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from har.errors import HarError, listing, unknown
from har.ingest.patterns import compiled
from har.report.time_study_cycles import (
    Cycles,
    cycles_from_step,
    measure_cycles,
    mostly_inside,
    unbroken,
)
from har.report.time_study_gaps import Withheld, time_without_data, withheld_time
from har.report.time_study_input import Labels
from har.report.time_study_intervals import Estimate, Units, ratio
from har.report.time_study_spans import (
    EMPTY,
    Activities,
    Spans,
    all_lengths,
    by_label,
    extent,
    gaps,
    intersection,
    lengths,
    spans_of,
    union,
    without,
)
from har.report.time_study_truth import Comparison, compare_with_truth, paired

POSTURE_WORDS = {
    "bent": "bend bending bent stoop stooping squat squatting downwards floor low",
    "overhead": "overhead upwards top high",
}
MAX_ACTIVITIES = 100


@dataclass(frozen=True)
class Choices:
    """What the user may decide.

    Attributes:
        cycle: The activity with whose start each cycle begins.
        shortest_cycle: Seconds after a cycle's start in which that activity begins no other.
        bent, overhead: The activities done in each posture. None takes those whose names say so.
        background: A name for the time between segments. Without one, that time is left out.
        cycle_per_recording: Each recording is one cycle, from its first label to its last.
        workers: A pattern of recordings' names with `{subject}` for the worker, such as
            `{subject}/*`. By default the workers are the subjects of a store.
    """

    cycle: str | None = None
    shortest_cycle: float = 0.0
    bent: Sequence[str] | None = None
    overhead: Sequence[str] | None = None
    background: str | None = None
    cycle_per_recording: bool = False
    workers: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.shortest_cycle < np.inf or (self.shortest_cycle and not self.cycle):
            raise HarError(
                "--shortest-cycle must be a number of seconds from 0 up, and needs --cycle."
            )
        if self.cycle and self.cycle_per_recording:
            raise HarError("Give either --cycle or --cycle-per-recording.")
        if self.workers is not None and "subject" not in compiled(self.workers).groupindex:
            raise HarError("--workers needs {subject} for the worker's name, as in '{subject}/*'.")


@dataclass(frozen=True)
class Total:
    """An activity or posture: its `share` of the labelled time, and each occurrence's seconds."""

    labels: Sequence[str]
    share: Estimate
    durations: np.ndarray


@dataclass(frozen=True)
class Work:
    """The figures of some recordings: everyone's, or one worker's.

    Attributes:
        seconds: The labelled time.
        resampled: What the intervals rest on, such as "12 recordings".
        totals: By activity, the longest first.
    """

    activities: Activities
    seconds: float
    resampled: str
    totals: dict[str, Total]
    postures: dict[str, Total]
    cycles: Cycles | None


@dataclass(frozen=True)
class TimeStudy(Work):
    """The figures of all recordings, and of each worker if several are known.

    Attributes:
        unlabelled: The seconds between segments, other than those withheld.
        withheld: The time to which a model gave no label because of a fault.
        cycles_left_out: The number of cycles that hold time without data, or withheld time.
    """

    labels: Labels
    choices: Choices
    classes: list[str]
    unlabelled: float
    withheld: Withheld
    cycles_left_out: int
    workers: dict[str, Work]
    comparison: Comparison | None
    simulated: bool


def time_study(
    labels: Labels, truth: Labels | None = None, choices: Choices | None = None
) -> TimeStudy:
    """Measure `labels`, and with a `truth` the error of each total."""
    choices = choices or Choices()
    found = {name: by_label(segments) for name, segments in labels.recordings.items()}
    true = paired(truth, list(found)) if truth else {}
    background = bool(choices.background)
    missing = time_without_data(labels, _labelled(found), _cycle_spans(found, choices), background)
    withheld = withheld_time(labels, _labelled(found))
    missing = {name: union(missing[name], withheld.spans.get(name, EMPTY)) for name in missing}
    true_missing = missing
    if choices.background:
        _fill_gaps(found, true, missing, choices.background)
    elif truth:
        true_missing = time_without_data(truth, _labelled(true), _cycle_spans(true, choices))

    classes = _classes(labels.classes or (truth or labels).classes, found, true)
    if choices.cycle:
        _check_known([choices.cycle], classes)
    postures = _postures(classes, choices)
    all_cycles = _cycle_spans(found, choices)
    cycles = unbroken(all_cycles, missing)
    workers = {}
    for worker, own in _by_worker(found, labels, truth, choices.workers).items():
        workers[worker] = _measure(own, cycles, classes, postures)
    comparison = None
    if truth:
        compared_cycles = _compared_cycles(found, true, missing, true_missing, choices)
        comparison = compare_with_truth(found, true, *compared_cycles, classes)
    return TimeStudy(
        **vars(_measure(found, cycles, classes, postures)),
        labels=labels,
        choices=choices,
        classes=classes,
        unlabelled=_unlabelled(found, withheld.spans),
        withheld=withheld,
        cycles_left_out=len(all_lengths(all_cycles)) - len(all_lengths(cycles)),
        workers=workers,
        comparison=comparison,
        simulated=labels.simulated or bool(truth and truth.simulated),
    )


def _measure(
    activities: Activities,
    cycles: Spans,
    classes: Sequence[str],
    postures: Mapping[str, Sequence[str]],
) -> Work:
    labelled = _labelled(activities)
    units = Units.of(labelled, cycles)
    labelled_seconds = units.seconds(labelled)

    def total(labels: Sequence[str]) -> Total:
        spans = spans_of(activities, labels)
        return Total(labels, ratio(units.seconds(spans), labelled_seconds), all_lengths(spans))

    totals = {label: total([label]) for label in classes}
    return Work(
        activities,
        seconds=all_lengths(labelled).sum(),
        resampled=units.description,
        totals=dict(sorted(totals.items(), key=lambda item: -item[1].share.value)),
        postures={posture: total(labels) for posture, labels in postures.items()},
        cycles=measure_cycles(activities, cycles, classes),
    )


def _labelled(activities: Activities) -> dict[str, np.ndarray]:
    return {name: union(*found.values()) for name, found in activities.items()}


def _unlabelled(activities: Activities, withheld: Spans) -> float:
    seconds = 0.0
    for name, labelled in _labelled(activities).items():
        seconds += lengths(without(gaps(labelled), withheld.get(name, EMPTY))).sum()
    return seconds


def _cycle_spans(activities: Activities, choices: Choices) -> dict[str, np.ndarray]:
    cycles = {}
    for name, found in activities.items():
        if choices.cycle_per_recording:
            cycles[name] = extent(union(*found.values()))
        elif choices.cycle in found:
            cycles[name] = cycles_from_step(found[choices.cycle], choices.shortest_cycle)
        else:
            cycles[name] = EMPTY
    return cycles


def _compared_cycles(
    found: Activities, true: Activities, missing: Spans, true_missing: Spans, choices: Choices
) -> tuple[Spans, Spans]:
    """The found cycles and the true ones, in the time that both sides cover."""
    extents = {}
    covered = {}
    for name in true:
        sides = union(*found[name].values()), union(*true[name].values())
        extents[name] = intersection(*map(extent, sides))
        covered[name] = without(extents[name], union(missing[name], true_missing[name]))
    if choices.cycle_per_recording:
        cycles = unbroken(unbroken(extents, missing), true_missing)
        return cycles, cycles
    found_cycles = unbroken(_cycle_spans(found, choices), missing)
    true_cycles = unbroken(_cycle_spans(true, choices), true_missing)
    return mostly_inside(found_cycles, covered), mostly_inside(true_cycles, covered)


def _fill_gaps(found: Activities, true: Activities, missing: Spans, background: str) -> None:
    """Give both sides the `background` wherever they have no label and data is not `missing`."""
    for name in found:
        sides = [found[name]]
        if name in true:
            sides.append(true[name])
        either = union(*found[name].values(), *true.get(name, {}).values())
        with_data = without(extent(either), missing[name])
        for side in sides:
            filling = without(with_data, union(*side.values()))
            if len(filling):
                side[background] = union(side.get(background, EMPTY), filling)


def _classes(order: Sequence[str], found: Activities, true: Activities) -> list[str]:
    """The activities on either side: those of `order` first."""
    present = set[str]().union(*found.values(), *true.values())
    if len(present) > MAX_ACTIVITIES:
        raise HarError(
            f"A time study takes at most {MAX_ACTIVITIES} activities, and these are "
            f"{len(present)}: {listing(sorted(present), 5)}. Is the right column read as the label?"
        )
    return [label for label in order if label in present] + sorted(present - set(order))


def _postures(classes: Sequence[str], choices: Choices) -> dict[str, Sequence[str]]:
    """The activities of each posture that has any."""
    postures = {}
    for posture, labels in (("bent", choices.bent), ("overhead", choices.overhead)):
        if labels is None:
            labels = [label for label in classes if _names_posture(label, posture)]
        _check_known(labels, classes)
        if labels:
            postures[posture] = labels
    return postures


def _names_posture(label: str, posture: str) -> bool:
    words = set(re.findall("[a-z]+", label.lower()))
    return not words.isdisjoint(POSTURE_WORDS[posture].split())


def _check_known(labels: Sequence[str], classes: Sequence[str]) -> None:
    for label in labels:
        if label not in classes:
            raise unknown("activity", label, classes)


def _by_worker(
    found: Activities, labels: Labels, truth: Labels | None, pattern: str | None
) -> dict[str, Activities]:
    """Each worker's recordings; empty if there is only one, or a recording's is unknown."""
    subjects = {**(truth or labels).subjects, **labels.subjects}
    if pattern:
        for name in found:
            match = compiled(pattern).fullmatch(name)
            if not match:
                raise HarError(f"The recording {name!r} does not fit --workers {pattern!r}.")
            subjects[name] = match["subject"]
    if not found.keys() <= subjects.keys():
        return {}
    workers: dict[str, Activities] = defaultdict(dict)
    for name in found:
        workers[subjects[name]][name] = found[name]
    if len(workers) < 2:
        return {}
    return dict(sorted(workers.items()))
