"""Stretches of time as (n, 2) arrays of starts and ends in seconds, in order and apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from har.recording import Segment

EMPTY = np.zeros((0, 2))
TOUCHING = 1e-4  # Seconds. A gap below this is rounding.
Spans = Mapping[str, np.ndarray]  # By recording.
Activities = dict[str, dict[str, np.ndarray]]  # By recording, then by label.


def union(*parts: np.ndarray) -> np.ndarray:
    """The time in any of the parts, which may be in any order and overlap."""
    spans = np.concatenate([EMPTY, *parts])
    if not len(spans):
        return EMPTY
    spans = spans[spans[:, 0].argsort()]
    starts = spans[:, 0]
    ends = np.maximum.accumulate(spans[:, 1])
    apart = starts[1:] > ends[:-1] + TOUCHING
    return np.c_[starts[np.r_[True, apart]], ends[np.r_[apart, True]]]


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The time in both."""
    pieces = between(np.union1d(a, b))
    in_both = _contains(a, pieces[:, 0]) & _contains(b, pieces[:, 0])
    return pieces[in_both & (lengths(pieces) > TOUCHING)]


def without(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The time in `spans` that is not in `others`."""
    return intersection(spans, np.r_[-np.inf, others.ravel(), np.inf].reshape(-1, 2))


def _contains(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted(spans.ravel(), times, side="right") % 2 == 1


def between(edges: np.ndarray) -> np.ndarray:
    """The spans from each of the sorted `edges` to the next."""
    return np.c_[edges[:-1], edges[1:]]


def extent(spans: np.ndarray) -> np.ndarray:
    """The one span from the first start to the last end."""
    return np.array([[spans.min(), spans.max()]])


def gaps(spans: np.ndarray) -> np.ndarray:
    """The time from each span's end to the next one's start."""
    return np.c_[spans[:-1, 1], spans[1:, 0]]


def lengths(spans: np.ndarray) -> np.ndarray:
    """(n,) seconds in each span."""
    return spans[:, 1] - spans[:, 0]


def before(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many seconds of `spans` lie before each of the `times`."""
    if not len(spans):
        return np.zeros(np.shape(times))
    totals = np.r_[0, np.cumsum(lengths(spans))]
    return np.interp(times, spans.ravel(), between(totals).ravel())


def overlaps(spans: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(windows,) seconds of `spans` in each of the (windows, 2) stretches."""
    return lengths(before(spans, windows))


def by_label(segments: Iterable[Segment]) -> dict[str, np.ndarray]:
    """Each label's occurrences. Segments of one label that touch or overlap are one occurrence."""
    found = defaultdict(list)
    for segment in segments:
        found[segment.label].append((segment.start, segment.end))
    return {label: union(np.array(spans)) for label, spans in found.items()}


def spans_of(activities: Activities, labels: Iterable[str]) -> dict[str, np.ndarray]:
    """The time in any of the `labels`, by recording."""
    spans = {}
    for name, found in activities.items():
        parts = [found[label] for label in labels if label in found]
        spans[name] = union(*parts)
    return spans


def all_lengths(spans: Spans) -> np.ndarray:
    """The seconds in each span of every recording."""
    return lengths(np.concatenate([EMPTY, *spans.values()]))
