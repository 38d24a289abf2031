from functools import cache
from itertools import groupby

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from scipy.stats import ttest_1samp
from sklearn.metrics import f1_score
from torchmetrics.functional import classification as reference

from har.evaluation import segments
from har.evaluation.calibration import best_temperature
from har.evaluation.prediction import Prediction
from har.evaluation.scores import (
    Scoring,
    class_metrics,
    confusion,
    in_classes,
    macro_f1,
    metrics,
    pooled,
    tally,
)
from har.evaluation.statistics import interval, resampled
from har.grid import Grid
from har.recording import Recording, Schema, Segment, runs

CLASSES = ("a", "b", "c", "d")
SCHEMA = Schema({}, CLASSES)


def stretches(lowest):
    return st.lists(
        st.tuples(st.integers(lowest, 3), st.integers(1, 8)), min_size=1, max_size=12
    ).map(lambda parts: np.resize(np.repeat(*np.array(parts).T), 40))


def spans(labels):
    return [
        (label, {i for i, _ in run})
        for label, run in groupby(enumerate(labels), lambda x: x[1])
        if label >= 0
    ]


def counted(truth, predicted, scoring=None, grid=None, first=0):
    """Truth at 10 Hz against a prediction from frame `first`."""
    grid = grid or Grid(0.1, 0.1)
    labelled = [
        Segment(min(frames) / 10, (max(frames) + 1) / 10, CLASSES[label])
        for label, frames in spans(truth)
    ]
    inner = (first + runs(predicted)[0][1:]) * grid.step + grid.margin
    edges = np.r_[first * grid.step, inner, len(truth) / 10]
    prediction = Prediction(
        "r", grid, first, {"classes": np.eye(4)[predicted] * 0.8 + 0.05}, predicted, edges
    )
    return tally(prediction, Recording("r", "s", {}, 10.0, labelled), SCHEMA, scoring or Scoring())


@given(st.lists(st.tuples(stretches(-1), stretches(0)), min_size=1, max_size=3))
def test_pooled_frame_scores_equal_scikit_learns(pairs):
    truth, predicted = np.concatenate(pairs, axis=1)
    known = truth >= 0
    if known.any():
        found = metrics(pooled(counted(*pair) for pair in pairs), SCHEMA)
        expected = f1_score(
            truth[known], predicted[known], labels=np.unique(truth[known]), average="macro"
        )
        assert found["macro_f1"] == pytest.approx(expected)
        assert found["calibration_error"] == pytest.approx(
            abs(0.85 - (truth == predicted)[known].mean())
        )


@given(stretches(0), stretches(0))
def test_scores_of_a_torchmetrics_matrix_equal_torchmetrics_own(truth, predicted):
    pair = torch.tensor(predicted), torch.tensor(truth)
    square = reference.multiclass_confusion_matrix(*pair, 4)
    found, present = class_metrics(square, CLASSES), np.unique(truth)
    assert found == class_metrics(confusion(truth, predicted, 4), CLASSES)
    assert len(found) == 2 + 3 * len(present)
    functions = {
        "precision": reference.multiclass_precision,
        "recall": reference.multiclass_recall,
        "f1": reference.multiclass_f1_score,
    }
    for score, function in functions.items():
        expected = function(*pair, 4, None).numpy()[present]
        assert [found[f"{score}/{CLASSES[c]}"] for c in present] == pytest.approx(expected)
    assert macro_f1([square.numpy()] * 2) == pytest.approx([expected.mean()] * 2)
    assert found["accuracy"] == pytest.approx(reference.multiclass_accuracy(*pair, 4, "micro"))


def test_no_answer_counts_as_wrong():
    matrix = confusion(np.array([0, 0, 1, -1]), np.array([0, -1, 1, 0]), 2)
    assert matrix.tolist() == [[1, 0, 1], [0, 1, 0]]
    assert macro_f1(matrix) == pytest.approx((2 / 3 + 1) / 2)


def test_attribute_f1_and_calibration_error_equal_torchmetrics():
    random = np.random.default_rng(0)
    truth, flags = random.integers(4, size=300), random.integers(2, size=(300, 3))
    heads = {"classes": random.dirichlet([0.5] * 4, 300), "attributes": random.random((300, 3))}
    labels = heads["classes"].argmax(1)
    prediction = Prediction("r", Grid(1, 1), 0, heads, labels, np.r_[runs(labels)[0], 300.0])
    labelled = [Segment(i, i + 1, CLASSES[truth[i]], 1, tuple(flags[i])) for i in range(300)]
    schema = Schema({}, CLASSES, ("x", "y", "z"))
    counts = tally(prediction, Recording("r", "s", {}, 1.0, labelled), schema, Scoring())
    found = metrics(counts, schema)
    classes, attributes = map(torch.tensor, heads.values())
    f1 = reference.multilabel_f1_score(attributes, torch.tensor(flags), 3)
    error = reference.multiclass_calibration_error(classes, torch.tensor(truth), 4, n_bins=15)
    assert (found["attribute_f1"], found["calibration_error"]) == pytest.approx(
        (f1.item(), error.item()), 1e-5
    )


@given(stretches(0), stretches(0), st.integers(-1, 3))
def test_an_unlabelled_gap_changes_no_score_whatever_is_predicted_there(truth, predicted, guess):
    def scores(frames, label):
        gap = np.insert(truth, 20, [-1] * frames), np.insert(predicted, 20, [label] * frames)
        return metrics(counted(*gap, Scoring(positive="b")), SCHEMA)

    assert scores(500, guess) == pytest.approx(scores(1, -1), nan_ok=True)


@given(stretches(-1), stretches(0))
def test_segment_f1_equals_the_best_assignment(truth, predicted):
    true, given_ = spans(truth), spans(np.where(truth >= 0, predicted, -1))
    if true:
        overlaps = np.array(
            [[(a == b) * len(x & y) / len(x | y) for b, y in given_] for a, x in true]
        )
        found = metrics(counted(truth, predicted), SCHEMA)
        for name, least in (("segment_f1", 0.5), ("segment_f1_25", 0.25), ("segment_f1_10", 0.1)):
            matched = (overlaps >= least)[
                linear_sum_assignment(overlaps >= least, maximize=True)
            ].sum()
            assert found[name] == pytest.approx(2 * matched / (len(true) + len(given_)))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=9), st.lists(st.integers(0, 3), max_size=9))
def test_edit_score_equals_the_recursive_definition(a, b):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        return min(
            distance(i - 1, j) + 1,
            distance(i, j - 1) + 1,
            distance(i - 1, j - 1) + (a[i - 1] != b[j - 1]),
        )

    expected = 1 - distance(len(a), len(b)) / max(len(a), len(b))
    assert segments.edit_score(np.array(a), np.array(b)) == pytest.approx(expected)


def test_events():
    truth = np.array([int(c) for c in "0011100001110000111000000"])
    found = np.array([int(c) for c in "0001100011000000000001100"])
    scores = metrics(counted(truth, found, Scoring(positive="b")), SCHEMA)
    assert scores["event_recall"] == pytest.approx(2 / 3)
    assert (scores["onset_error"], scores["detection_delay"]) == pytest.approx((0.1, 0.05))
    assert scores["false_alarms_per_hour"] == pytest.approx(3600 / 2.5)


def test_windows_lie_on_one_grid_and_a_window_classifier_gives_its_own_answers():
    truth, scoring = (
        np.array([0] * 9 + [1] + [0] * 10),
        Scoring(window=0.5, step=0.2, rule="any", positive="b"),
    )
    # From frame 3, the windows start at frames 4, 6, ... 14, and those at 6 and 8 hold frame 9.
    by_frame = counted(truth, np.array([0] * 7 + [1] + [0] * 9), scoring, first=3)["confusion"]
    assert by_frame[:2, :2].tolist() == [[3, 1], [0, 2]]
    own = counted(truth, np.array([0, 1, 0, 0, 0, 0]), scoring, Grid(0.2, 0.5), first=2)[
        "confusion"
    ]
    assert own[:2, :2].tolist() == [[4, 0], [1, 1]]


def test_a_models_classes_are_matched_by_name():
    labels = np.array([0, 1, 2, 3])
    one = Prediction("r", Grid(1, 1), 0, {"classes": np.eye(4)}, labels, np.arange(5.0))
    restated = in_classes(one, ("c", "x", "y", "a"), CLASSES)
    assert [(s.start, s.end, s.label) for s in restated.segments(CLASSES)] == [
        (0, 1, "c"),
        (3, 4, "a"),
    ]


def test_calibration_finds_the_temperature_that_was_applied():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20000, 4))
    drawn = np.eye(4)[(logits + random.gumbel(size=logits.shape)).argmax(1)]
    assert best_temperature(softmax(2 * logits, 1), drawn) == pytest.approx(2, rel=0.05)


def test_paired_intervals_see_a_small_steady_difference():
    def groups(better):
        return {
            str(group): {
                "confusion": np.array([[right + better, 100 - right - better, 0], [0, 0, 0]])
            }
            for group, right in enumerate(range(40, 90, 5))
        }

    one, other = (
        resampled([groups(gain)], Schema({}, ("a", "b")), ["accuracy"])["accuracy"]
        for gain in (2, 0)
    )
    students = ttest_1samp(np.arange(40, 90, 5) / 100, 0).confidence_interval()
    assert interval(other) == pytest.approx(students, abs=0.01)
    assert interval(other - one, difference=True) == pytest.approx((-0.02, -0.02))


def test_an_interval_is_not_raised_by_draws_that_lack_a_rare_hard_class():
    groups = {}
    for person in range(6):
        confusion = np.zeros((3, 4))
        confusion[0, :2], confusion[1, :2] = (90 + person, 10 - person), (10, 90)
        confusion[2, 0] = person == 0  # One person shows it once, and it is missed.
        groups[str(person)] = {"confusion": confusion}
    schema = Schema({}, ("a", "b", "c"))
    score = metrics(pooled([*groups.values()]), schema)["macro_f1"]
    low, high = interval(resampled([groups], schema, ["macro_f1"])["macro_f1"])
    assert score - 0.02 < low < score < high < score + 0.02
