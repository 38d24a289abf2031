"""Stretches of time as (n, 2) arrays of starts and ends in seconds, in order and apart from one another."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from har.recording import Segment

EMPTY = np.zeros((0, 2))
TOUCHING = 1e-4  # Seconds. A gap below this is rounding.


def union(*parts: np.ndarray) -> np.ndarray:
    """The time in any of the parts, which may be in any order and overlap."""
    spans = np.concatenate([EMPTY, *parts])
    if not len(spans):
        return EMPTY
    spans = spans[spans[:, 0].argsort()]
    ends = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] > ends[:-1] + TOUCHING
    return np.c_[spans[np.r_[True, apart], 0], ends[np.r_[apart, True]]]


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    edges = np.union1d(a, b)
    pieces = np.c_[edges[:-1], edges[1:]]
    inside = [np.searchsorted(spans.ravel(), pieces[:, 0], side="right") % 2 == 1 for spans in (a, b)]
    return pieces[inside[0] & inside[1] & (lengths(pieces) > TOUCHING)]


def gaps(spans: np.ndarray, start: float, end: float) -> np.ndarray:
    """The time from `start` to `end` that is not in `spans`, which lie within it."""
    pieces = np.r_[start, spans.ravel(), end].reshape(-1, 2)
    return pieces[lengths(pieces) > TOUCHING]


def lengths(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def before(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many seconds of `spans` lie before each of the `times`."""
    if not len(spans):
        return np.zeros(np.shape(times))
    return np.interp(times, spans.ravel(), np.repeat(np.r_[0, np.cumsum(lengths(spans))], 2)[1:-1])


def by_label(segments: Iterable[Segment]) -> dict[str, np.ndarray]:
    """Each label's occurrences. Segments of one label that touch or overlap are one occurrence."""
    found = defaultdict(list)
    for segment in segments:
        found[segment.label].append((segment.start, segment.end))
    return {label: union(np.array(spans)) for label, spans in found.items()}
