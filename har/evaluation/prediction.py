"""A model's answers for part of a recording, and the segments that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from har.evaluation.decoding import Decoder, boundaries
from har.files import write_csv
from har.grid import Grid
from har.recording import UNLABELLED, Segment, runs


@dataclass(frozen=True)
class Prediction:
    """Attributes:
    first: The number of the first step on the whole recording's grid.
    heads: `classes` (steps, classes) and perhaps `attributes` (steps, attributes), as probabilities.
    labels: (steps,) the class decided on, `UNLABELLED` where there was no data.
    edges: (runs + 1,) seconds at which the runs of `labels` begin, and the end.
    """

    recording: str
    grid: Grid
    first: int
    heads: Mapping[str, np.ndarray]
    labels: np.ndarray
    edges: np.ndarray

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def starts(self) -> np.ndarray:
        """(steps,) seconds at which each step's window begins."""
        return (self.first + np.arange(len(self.labels))) * self.grid.step

    def nearest(self, times: np.ndarray) -> np.ndarray:
        """The step whose window is centred nearest to each time."""
        steps = np.floor((times - self.grid.margin) / self.grid.step + 1e-6).astype(np.int64) - self.first
        return np.clip(steps, 0, len(self.labels) - 1)

    def segments(self, classes: Sequence[str]) -> list[Segment]:
        """Each one's confidence is the mean probability of its class."""
        first, last = runs(self.labels)
        if not len(classes):
            return []
        own = np.take_along_axis(self.heads["classes"], self.labels[:, None], 1)[:, 0]
        confidences = np.add.reduceat(own.astype(float), first) / (last - first)
        found = zip(
            self.edges[:-1].tolist(), self.edges[1:].tolist(), self.labels[first], confidences.tolist(), strict=True
        )
        return [Segment(a, b, classes[label], p) for a, b, label, p in found if label != UNLABELLED and b > a]


def decide(
    probabilities: np.ndarray, present: np.ndarray, decoder: Decoder | None, causal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(steps,) labels from (steps, classes) probabilities, and the (runs + 1,) edges of their runs in steps.

    Decoding starts afresh after each stretch with no data.
    """
    labels, beliefs = np.full(len(present), UNLABELLED), probabilities.copy()
    for first, last in zip(*runs(present), strict=True):
        part = beliefs[first:last]
        if not present[first] or not part.size:
            continue
        if decoder and causal:
            state = None
            for step, row in enumerate(part, first):
                state, labels[step] = decoder.advance(state, row)
            continue
        if decoder:
            part[:] = decoder.smooth(part)
        labels[first:last] = part.argmax(1)
    return labels, _edges(labels, beliefs, causal)


def _edges(labels: np.ndarray, probabilities: np.ndarray, causal: bool) -> np.ndarray:
    """Only an offline model may look at the next step to place an edge more finely."""
    whole = np.r_[runs(labels)[0], len(labels)].astype(float)
    if causal or len(whole) == 2:
        return whole
    known = labels[runs(labels)[0]] != UNLABELLED
    return np.where(np.r_[False, known[:-1] & known[1:], False], boundaries(labels, probabilities), whole)


def write_segments(path: Path, segments: Iterable[tuple[str, Sequence[Segment]]]) -> None:
    """The segments table, from pairs of a recording's name and its segments."""
    rows = (
        (name, round(s.start, 6), round(s.end, 6), s.label, round(s.confidence, 4))
        for name, own in segments
        for s in own
    )
    write_csv(path, ("recording", "start", "end", "label", "confidence"), rows)
