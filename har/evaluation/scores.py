"""Scores. Each prediction gives counts that add up, so that folds are pooled before any ratio is taken."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from pydantic import Field

from har.errors import unknown
from har.evaluation import segments
from har.evaluation.prediction import Prediction
from har.evaluation.windows import Rule, framed, hard_labels, window_shares
from har.grid import Grid
from har.recording import UNLABELLED, Recording, Schema, frame_at, frame_labels, runs
from har.settings import Settings

OVERLAPS = {"segment_f1_10": 0.1, "segment_f1_25": 0.25, "segment_f1": 0.5}
CONFIDENCE_BINS = 15
Tally = dict[str, np.ndarray]


class Scoring(Settings):
    """What a study counts: clips if the data has them, else frames at the recording's own rate, or else windows.

    Attributes:
        window: Seconds in the windows to count instead of frames. They lie on one grid from each recording's start.
        step: Seconds between those windows; by default they do not overlap.
        rule: How a window gets its label.
        positive: The class to detect. It gets event scores, and its F1 is the headline.
    """

    window: float | None = Field(None, gt=0)
    step: float | None = Field(None, gt=0)
    rule: Rule = "majority"
    positive: str | None = None

    def headline(self, schema: Schema) -> str:
        return f"f1/{self.positive}" if self.positive else "accuracy" if schema.clips else "macro_f1"

    def positive_in(self, schema: Schema) -> int | None:
        if self.positive is not None and self.positive not in schema.classes:
            raise unknown("positive class", self.positive, schema.classes)
        return None if self.positive is None else schema.classes.index(self.positive)


def tally(prediction: Prediction, recording: Recording, schema: Schema, scoring: Scoring) -> Tally:
    """The counts of one prediction."""
    rate, classes = recording.rate, len(schema.classes)
    truth, predicted, times = _frames(prediction, recording, schema)
    known = truth != UNLABELLED
    counted = compared(prediction, recording, schema, scoring)
    steps = prediction.nearest(times[known] + 0.5 / rate)
    counts = {"confusion": confusion(*counted, classes)}
    if schema.clips:
        return counts | {"calibration": _calibration(prediction.heads["classes"][:1], counted[0])}
    counts["calibration"] = _calibration(prediction.heads["classes"], truth[known], steps)
    predicted = np.where(known, predicted, UNLABELLED)
    orders = segments.order(truth), segments.order(predicted)
    found = [segments.matches(truth, predicted, overlap) for overlap in OVERLAPS.values()]
    counts["segments"] = np.array([*found, len(orders[0]) + len(orders[1])])
    counts["edit"] = np.array([segments.edit_score(*orders), 1]) * known.any()
    if (positive := scoring.positive_in(schema)) is not None:
        events = segments.event_counts(truth == positive, predicted == positive, rate)
        counts["events"] = np.r_[events, known.sum() / rate]
    if "attributes" in prediction.heads and prediction.heads["attributes"].shape[1] == len(schema.attributes):
        counts["attributes"] = _attribute_counts(prediction.heads["attributes"][steps] > 0.5, recording, times[known])
    return counts


def compared(
    prediction: Prediction, recording: Recording, schema: Schema, scoring: Scoring
) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted class of each clip, frame or window that `scoring` counts."""
    if schema.clips:
        return np.array([schema.classes.index(recording.segments[0].label)]), prediction.labels[:1]
    truth, predicted, _ = _frames(prediction, recording, schema)
    if scoring.window is None:
        return truth, predicted
    rate = recording.rate
    grid = Grid.nearest(scoring.step or scoring.window, scoring.window, [rate])
    skipped = int(-frame_at(prediction.start, rate) % grid.hop(rate))
    if len(truth) - skipped < grid.size(rate):
        return truth[:0], predicted[:0]

    def by_window(frames: np.ndarray) -> np.ndarray:
        windows = framed(frames[skipped:], grid.size(rate), grid.hop(rate), scoring.rule)
        return hard_labels(window_shares(windows, len(schema.classes), scoring.rule, scoring.positive_in(schema)))

    truth = by_window(truth)
    # A classifier of these very windows is scored on its own answers, and any other model through the same rule.
    if np.allclose((grid.step, grid.window), (prediction.grid.step, prediction.grid.window)):
        return truth[: len(prediction.labels)], prediction.labels[: len(truth)]
    return truth, by_window(predicted)


def _frames(prediction: Prediction, recording: Recording, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edges = frame_at(prediction.edges, recording.rate)
    truth = frame_labels(recording.segments, schema.classes, recording.rate, edges[-1])[edges[0] :]
    edges = np.maximum.accumulate(np.minimum(edges, edges[-1]))
    predicted = np.repeat(prediction.labels[runs(prediction.labels)[0]], np.diff(edges))
    return truth, predicted, np.arange(edges[0], edges[-1]) / recording.rate


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(true, predicted + 1) counts. The last column is labelled data that got no answer."""
    known = truth != UNLABELLED
    cells = truth[known].astype(np.int64) * (classes + 1) + predicted[known] % (classes + 1)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def _calibration(probabilities: np.ndarray, truth: np.ndarray, steps: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Per band of confidence: the count, and the summed confidence less the number that were right."""
    confidence, answer = probabilities.max(1)[steps], probabilities.argmax(1)[steps]
    band = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    return np.stack([np.bincount(band, weights, CONFIDENCE_BINS) for weights in (None, confidence - (answer == truth))])


def _attribute_counts(predicted: np.ndarray, recording: Recording, times: np.ndarray) -> np.ndarray:
    """Per attribute: frames where it is rightly predicted, where it is true, and where it is predicted."""
    blank = (0,) * predicted.shape[1]
    starts = frame_at([segment.start for segment in recording.segments], recording.rate)
    table = np.array([segment.attributes or blank for segment in recording.segments], bool)
    truth = table[np.searchsorted(starts, frame_at(times, recording.rate), side="right") - 1]
    return np.stack([(truth & predicted).sum(0), truth.sum(0), predicted.sum(0)])


def pooled(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for counts in tallies:
        total = {name: total.get(name, 0) + count for name, count in counts.items()}
    return total


def metrics(counts: Mapping[str, np.ndarray], schema: Schema) -> dict[str, float]:
    """Every score that the counts allow. A class or attribute that is absent from the truth has none."""
    found = class_metrics(counts["confusion"], schema.classes)
    if "calibration" in counts:
        found["calibration_error"] = _ratio(np.abs(counts["calibration"][1]).sum(), counts["calibration"][0].sum())
    if "segments" in counts:
        found |= {
            name: _ratio(2 * n, counts["segments"][-1]) for name, n in zip(OVERLAPS, counts["segments"], strict=False)
        }
        found["edit"] = _ratio(*counts["edit"])
    if "events" in counts:
        events, detected, errors, delays, false, seconds = counts["events"]
        found |= {"event_recall": _ratio(detected, events), "onset_error": _ratio(errors, detected)}
        found |= {"detection_delay": _ratio(delays, detected), "false_alarms_per_hour": _ratio(3600 * false, seconds)}
    if "attributes" in counts:
        columns = zip(schema.attributes, *counts["attributes"], strict=True)
        each = {f"attribute_f1/{name}": _ratio(2 * right, true + given) for name, right, true, given in columns if true}
        found |= {"attribute_f1": _ratio(sum(each.values()), len(each)), **each}
    return found


def class_metrics(matrix: np.ndarray, classes: Iterable[str]) -> dict[str, float]:
    """Macro-F1, accuracy, and the scores of each class that is present in the truth, from `confusion`."""
    right, true, given = matrix.diagonal(), matrix.sum(1), matrix.sum(0)[:-1]
    scores = {"f1": _f1(matrix), "precision": right / np.maximum(given, 1), "recall": right / np.maximum(true, 1)}
    present = [(place, name) for place, name in enumerate(classes) if true[place]]
    return {
        "macro_f1": float(macro_f1(matrix)) if present else float("nan"),
        "accuracy": _ratio(right.sum(), true.sum()),
        **{f"{score}/{name}": float(values[place]) for score, values in scores.items() for place, name in present},
    }


def macro_f1(confusions: np.ndarray) -> np.ndarray:
    """Of (..., true, predicted + 1) counts, over the classes that are present in the truth."""
    return _f1(confusions).sum(-1) / np.maximum(np.count_nonzero(confusions.sum(-1), axis=-1), 1)


def _f1(confusions: np.ndarray) -> np.ndarray:
    true, given = confusions.sum(-1), confusions.sum(-2)[..., :-1]
    return 2 * confusions.diagonal(axis1=-2, axis2=-1) / np.maximum(true + given, 1)


def in_classes(prediction: Prediction, own: Iterable[str], classes: tuple[str, ...]) -> Prediction:
    """A prediction in a model's `own` classes, restated in the data's. A class that the data lacks is no answer."""
    places = np.array([classes.index(name) if name in classes else UNLABELLED for name in own] + [UNLABELLED])
    probabilities = prediction.heads["classes"] @ (places[:-1, None] == np.arange(len(classes))).astype(np.float32)
    labels = places[prediction.labels]
    kept = np.r_[np.isin(runs(prediction.labels)[0], runs(labels)[0]), True]
    heads = {**prediction.heads, "classes": probabilities}
    return replace(prediction, heads=heads, labels=labels, edges=prediction.edges[kept])


def _ratio(part: float, total: float) -> float:
    return float(part / total) if total else float("nan")
