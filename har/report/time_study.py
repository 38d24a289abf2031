"""The figures of a time study: how long each activity takes, how sure that is, and how far it is from the truth."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, stdtrit

from har.errors import HarError, listing, unknown
from har.report.time_study_input import Labels
from har.report.time_study_spans import EMPTY, TOUCHING, before, by_label, gaps, intersection, lengths, union

POSTURE_WORDS = {
    "bent": {"bend", "bending", "bent", "stoop", "stooping", "squat", "squatting", "downwards", "floor", "low"},
    "overhead": {"overhead", "upwards", "top", "high"},
}
MOST_ACTIVITIES = 100
FEWEST_RECORDINGS, FEWEST_CYCLES, BLOCKS = 5, 10, 20
RESAMPLES, MOST_UNITS = 2000, 200
Spans = Mapping[str, np.ndarray]  # By recording.
Activities = dict[str, dict[str, np.ndarray]]  # By recording, then by label.


@dataclass(frozen=True)
class Choices:
    """What the user may decide.

    Attributes:
        cycle: The activity with whose start each cycle begins.
        shortest_cycle: Seconds after a cycle's start in which that activity does not begin another.
        bent, overhead: The activities done in each posture. None takes those whose names say so.
        background: A name for the time between segments. Without one, that time is left out.
    """

    cycle: str | None = None
    shortest_cycle: float = 0.0
    bent: Sequence[str] | None = None
    overhead: Sequence[str] | None = None
    background: str | None = None


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95 % interval, which is NaN where there is none."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Total:
    """An activity or posture: its `share` of the labelled time, and the seconds that each occurrence took."""

    labels: Sequence[str]
    share: Estimate
    durations: np.ndarray


@dataclass(frozen=True)
class Cycles:
    """The seconds of each whole cycle by recording, their mean, and each activity's mean seconds in a cycle."""

    durations: dict[str, np.ndarray]
    mean: Estimate
    parts: dict[str, float]

    @property
    def all(self) -> np.ndarray:
        return np.concatenate(list(self.durations.values()))


@dataclass(frozen=True)
class Deviation:
    """An activity's seconds and occurrences in the compared time. `error` is found minus true seconds."""

    true: float
    found: float
    error: Estimate
    true_count: int
    found_count: int


@dataclass(frozen=True)
class Comparison:
    """Against the truth, over the `seconds` that both label. `agreement` is the share on which they agree."""

    truth: Activities
    seconds: float
    agreement: float
    deviations: dict[str, Deviation]
    cycles: Cycles | None


@dataclass(frozen=True)
class TimeStudy:
    """`seconds` is the labelled time, `unlabelled` that between segments, and `resampled` what intervals rest on."""

    labels: Labels
    choices: Choices
    classes: list[str]
    activities: Activities
    seconds: float
    unlabelled: float
    resampled: str
    totals: dict[str, Total]
    postures: dict[str, Total]
    cycles: Cycles | None
    comparison: Comparison | None
    simulated: bool


def time_study(labels: Labels, truth: Labels | None = None, choices: Choices | None = None) -> TimeStudy:
    choices = choices or Choices()
    found = {name: by_label(segments) for name, segments in labels.recordings.items()}
    true = _paired(truth, list(found)) if truth else {}
    if choices.background:
        _fill_gaps(found, true, choices.background)
    classes = _classes(labels.classes or (truth or labels).classes, found, true)
    labelled = _spans(found, classes)
    cycles = _cycles(found, choices, classes) if choices.cycle else None
    sample = _Sample.of(labelled, _cycle_starts(found, choices))
    totals = {name: _total(found, [name], sample, labelled) for name in classes}
    postures = {name: _total(found, group, sample, labelled) for name, group in _postures(classes, choices).items()}
    return TimeStudy(
        labels,
        choices,
        classes,
        found,
        seconds=sum(lengths(spans).sum() for spans in labelled.values()),
        unlabelled=sum((spans[1:, 0] - spans[:-1, 1]).sum() for spans in labelled.values()),
        resampled=sample.description,
        totals=dict(sorted(totals.items(), key=lambda item: -item[1].share.value)),
        postures=postures,
        cycles=cycles,
        comparison=_compare(found, true, classes, choices) if truth else None,
        simulated=labels.simulated or bool(truth and truth.simulated),
    )


@dataclass(frozen=True)
class _Sample:
    """The units that intervals resample, as the times at which each recording is cut."""

    description: str
    cuts: Spans

    @classmethod
    def of(cls, labelled: Spans, cycle_starts: Spans) -> "_Sample":
        """Recordings if there are enough, else cycles if there are enough, else equal blocks of labelled time."""
        if len(labelled) >= FEWEST_RECORDINGS:
            unit, cuts = "recordings", dict.fromkeys(labelled, np.zeros(0))
        elif sum(len(cycle_starts[name][1:]) for name in labelled) >= FEWEST_CYCLES:
            unit, cuts = "cycles", {name: cycle_starts[name][1:-1] for name in labelled}
        else:
            block = sum(lengths(spans).sum() for spans in labelled.values()) / BLOCKS
            unit, cuts = "blocks of time", {name: _even_cuts(spans, block) for name, spans in labelled.items()}
        count = sum(len(times) + 1 for times in cuts.values())
        return cls(f"{count} {unit}", cuts)

    def seconds(self, spans: Spans) -> np.ndarray:
        """(units,) seconds of `spans` in each unit."""
        return np.concatenate(
            [np.diff(before(spans[name], np.r_[-np.inf, cuts, np.inf])) for name, cuts in self.cuts.items()]
        )


def _even_cuts(spans: np.ndarray, block: float) -> np.ndarray:
    passed = before(spans, spans.ravel())
    return np.interp(np.linspace(0, passed[-1], round(passed[-1] / block) + 1)[1:-1], passed, spans.ravel())


@lru_cache(4)
def _draws(count: int) -> np.ndarray:
    """(resamples, count) how often each unit is drawn. The seed is fixed, so that a page can be made again."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)


def _ratio(above: np.ndarray, below: np.ndarray) -> Estimate:
    """The ratio of two sums over units, with its bootstrap interval.

    Plain percentiles are too narrow for few units, so they are widened as Student's t is against the normal. Beyond
    `MOST_UNITS`, neighbours are drawn together, which bounds the work.
    """
    count = min(len(above), MOST_UNITS)
    if count < FEWEST_RECORDINGS:
        return Estimate(above.sum() / below.sum(), np.nan, np.nan)
    groups, draws = np.arange(count) * len(above) // count, _draws(count)
    ratios = (draws @ np.add.reduceat(above, groups)) / (draws @ np.add.reduceat(below, groups))
    tail = ndtr(stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    return Estimate(above.sum() / below.sum(), *np.quantile(ratios, [tail, 1 - tail]))


def _spans(activities: Activities, labels: Sequence[str]) -> dict[str, np.ndarray]:
    """The time in any of the `labels`, by recording."""
    return {name: union(*(found[label] for label in labels if label in found)) for name, found in activities.items()}


def _total(found: Activities, labels: Sequence[str], sample: _Sample, labelled: Spans) -> Total:
    spans = _spans(found, labels)
    share = _ratio(sample.seconds(spans), sample.seconds(labelled))
    return Total(labels, share, lengths(np.concatenate(list(spans.values()))))


def _classes(order: Sequence[str], *sides: Activities) -> list[str]:
    present = {label for side in sides for found in side.values() for label in found}
    if len(present) > MOST_ACTIVITIES:
        raise HarError(
            f"A time study takes at most {MOST_ACTIVITIES} activities, and these are {len(present)}: "
            f"{listing(sorted(present), 5)}. Is the right column read as the label?"
        )
    return [label for label in order if label in present] + sorted(present - set(order))


def _postures(classes: Sequence[str], choices: Choices) -> dict[str, Sequence[str]]:
    groups = {}
    for posture, named in (("bent", choices.bent), ("overhead", choices.overhead)):
        telling = [label for label in classes if POSTURE_WORDS[posture] & set(re.findall("[a-z]+", label.lower()))]
        groups[posture] = telling if named is None else [_known(label, classes) for label in named]
    return {posture: labels for posture, labels in groups.items() if labels}


def _known(label: str, classes: Sequence[str]) -> str:
    if label not in classes:
        raise unknown("activity", label, classes)
    return label


def _fill_gaps(found: Activities, true: Activities, background: str) -> None:
    for name in found:
        sides = [side[name] for side in (found, true) if name in side]
        covered = [union(*side.values()) for side in sides]
        whole = union(*covered)
        for side, spans in zip(sides, covered, strict=True):
            if len(between := gaps(spans, whole[0, 0], whole[-1, 1])):
                side[background] = union(side.get(background, EMPTY), between)


def _cycle_starts(activities: Activities, choices: Choices) -> dict[str, np.ndarray]:
    starts = {}
    for name, found in activities.items():
        kept: list[float] = []
        for start in found.get(choices.cycle or "", EMPTY)[:, 0]:
            if not kept or start - kept[-1] >= choices.shortest_cycle:
                kept.append(start)
        starts[name] = np.array(kept)
    return starts


def _cycles(activities: Activities, choices: Choices, classes: Sequence[str]) -> Cycles | None:
    """None if no recording holds a whole cycle."""
    _known(choices.cycle or "", classes)
    starts = {name: times for name, times in _cycle_starts(activities, choices).items() if len(times) > 1}
    if not starts:
        return None
    durations = {name: np.diff(times) for name, times in starts.items()}
    counts = np.array([len(seconds) for seconds in durations.values()])
    parts = {
        label: sum(np.ptp(before(activities[name].get(label, EMPTY), times)) for name, times in starts.items())
        / counts.sum()
        for label in classes
    }
    # Cycles of one recording are alike, so whole recordings are resampled where there are enough.
    if len(durations) >= FEWEST_RECORDINGS:
        sums = np.array([seconds.sum() for seconds in durations.values()])
    else:
        sums, counts = np.concatenate(list(durations.values())), np.ones(counts.sum())
    return Cycles(durations, _ratio(sums, counts), parts)


def _paired(truth: Labels, names: Sequence[str]) -> Activities:
    """The truth of each recording that has any. A lone recording goes with a lone truth, whatever their names."""
    recordings = dict(truth.recordings)
    if len(recordings) == len(names) == 1:
        recordings = dict(zip(names, recordings.values(), strict=True))
    if not recordings.keys() & set(names):
        raise HarError(
            f"The truth has the recordings {listing(recordings, 4)}, but the segments are of {listing(names, 4)}. "
            "Give the truth of those recordings, under the same names."
        )
    return {name: by_label(recordings[name]) for name in names if name in recordings}


def _compare(found: Activities, true: Activities, classes: Sequence[str], choices: Choices) -> Comparison:
    both = {name: intersection(union(*found[name].values()), union(*true[name].values())) for name in true}
    both = {name: spans for name, spans in both.items() if len(spans)}
    if not both:
        raise HarError("The truth and the segments share no time. Both must count seconds from the recording's start.")
    found_there, true_there = (
        {name: {label: intersection(side[name].get(label, EMPTY), both[name]) for label in classes} for name in both}
        for side in (found, true)
    )
    sample = _Sample.of(both, _cycle_starts(true_there, choices))
    compared = sample.seconds(both)
    deviations = {}
    for label in classes:
        was, seen = (sample.seconds({name: side[name][label] for name in both}) for side in (true_there, found_there))
        error = _ratio(seen - was, compared).times(compared.sum())
        deviations[label] = Deviation(
            was.sum(), seen.sum(), error, _count(true, label, both), _count(found, label, both)
        )
    agreed = sum(
        lengths(union(*(intersection(found_there[name][label], spans) for label, spans in labels.items()))).sum()
        for name, labels in true_there.items()
    )
    cycles = _cycles(true, choices, classes) if choices.cycle else None
    return Comparison(true, compared.sum(), agreed / compared.sum(), deviations, cycles)


def _count(activities: Activities, label: str, within: Spans) -> int:
    """Occurrences that reach into `within`. One that spans a gap there still counts once."""
    shared = [np.diff(before(spans, activities[name].get(label, EMPTY))) for name, spans in within.items()]
    return int((np.concatenate(shared) > TOUCHING).sum())
