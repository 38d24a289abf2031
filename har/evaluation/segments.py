"""Scores of whole segments and events, from (frames,) class numbers."""

from collections.abc import Iterator

import numpy as np

from har.recording import UNLABELLED, runs


def order(labels: np.ndarray) -> np.ndarray:
    """The class of each labelled segment."""
    classes = labels[runs(labels)[0]]
    return classes[classes != UNLABELLED]


def matches(truth: np.ndarray, predicted: np.ndarray, overlap: float) -> int:
    """The most pairs of a true and a predicted segment of one class, one to one, with an IoU of `overlap` or more."""
    count, last = 0, (-1, -1)
    # Overlapping pairs come in order of time and never cross, so taking each that is free takes the most.
    for pair, iou in _overlaps(truth, predicted):
        if iou >= overlap - 1e-12 and pair[0] > last[0] and pair[1] > last[1]:
            count, last = count + 1, pair
    return count


def _overlaps(truth: np.ndarray, predicted: np.ndarray) -> Iterator[tuple[tuple[int, int], float]]:
    first, last = runs(np.c_[truth, predicted])
    same = (truth[first] == predicted[first]) & (truth[first] != UNLABELLED)
    first, shared = first[same], (last - first)[same]
    numbers, union = [], -shared
    for starts, ends in (runs(truth), runs(predicted)):
        numbers.append(np.searchsorted(starts, first, side="right") - 1)
        union = union + (ends - starts)[numbers[-1]]
    return zip(zip(numbers[0].tolist(), numbers[1].tolist(), strict=True), (shared / union).tolist(), strict=True)


def edit_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    """One minus the Levenshtein distance between two orders of segments, over the longer one's length."""
    columns = np.arange(len(predicted) + 1)
    row = columns
    for label in truth:
        best = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (predicted != label))]
        row = np.minimum.accumulate(best - columns) + columns
    return float(1 - row[-1] / max(len(truth), len(predicted), 1))


def event_counts(truth: np.ndarray, predicted: np.ndarray, rate: float) -> np.ndarray:
    """From (frames,) booleans: events, those detected, their summed onset errors and delays in s, and false alarms.

    An event is detected by the first predicted stretch that overlaps it. The onset error is the distance between
    their starts, and the delay is that distance if the prediction is the later. A false alarm overlaps no event.
    """
    (starts, ends), (alarms, cleared) = (
        tuple(edge[flags[first]] for edge in (first, last))
        for flags, (first, last) in ((truth, runs(truth)), (predicted, runs(predicted)))
    )
    onsets = np.r_[alarms, len(truth)][np.searchsorted(cleared, starts, side="right")]
    late = (onsets - starts)[onsets < ends] / rate
    seen = np.r_[0, np.cumsum(truth)]
    false = (seen[cleared] == seen[alarms]).sum()
    return np.array([len(starts), len(late), np.abs(late).sum(), np.maximum(late, 0).sum(), false])
