"""Faults in a trained model's input: in files, in live streams, in scores and in time studies."""

import csv
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import har as package
from har.data.datamodules import WindowDataModule
from har.data.excerpt import Excerpt
from har.data.folds import Piece
from har.data.store import write_store
from har.deploy.streaming import replay
from har.evaluation.scores import Scoring, metrics, tally
from har.faults.wearing import turnings
from har.models.card import Card
from har.models.predicting import predict_unchecked
from har.recording import Origin, Recording, Segment
from har.studies.prediction_files import load_predictions, save_predictions
from har.training import ActivityTask
from har.training.preparation import describe_training, fit_headings, fit_statistics
from tests import stores
from tests.deploy.families import SEQUENCE, from_events, spans
from tests.wrists import at_rest, changed, turned, worn, wrist

LEFT, RIGHT = wrist(10), wrist(11)
UNLIKE = "movement unlike any in training"


def stored(path, recordings, classes=("a", "b")):
    write_store(path, [(one, one.id) for one in recordings], Origin("made up"), classes)
    return path


def ready(store, network=SEQUENCE, start=None, **augmentation):
    """A task as it is before its first gradient: with random weights, but a card and scaling."""
    torch.manual_seed(0)
    data = WindowDataModule(store, folds={"validation_share": 0})
    batching = {"crop": 2, "size": 2, "augmentation": augmentation}
    config = {"model": {"network": network}, "data": {"batching": batching}}
    task = ActivityTask.from_config(config, data, checkpoint=start)
    fit_headings(task.network, data)
    task.connect(data, torch.device("cpu"))
    task.card = describe_training(task.model, task.recipe, data, data.targets(data.split.train))
    fit_statistics(task.network, data, torch.device("cpu"))
    return task.eval()


def loaded(task, path):
    task.save(path)
    return package.load(path)


@pytest.fixture(scope="module")
def wrists(tmp_path_factory):
    """Makes a model of two wrists."""
    folder = tmp_path_factory.mktemp("wrists")
    recordings = [worn(f"r{n}", left=wrist(n, 150), right=wrist(5 + n, 150)) for n in range(3)]
    store = stored(folder / "store.h5", recordings)

    @cache
    def make(look_ahead=None, drop_sensor=None):
        network = {**SEQUENCE, "step": 0.25, "look_ahead": look_ahead}
        task = ready(store, network, drop_sensor=drop_sensor)
        return loaded(task, folder / f"{look_ahead}-{drop_sensor}.ckpt")

    return make


def found(result):
    return [(one.fault.cause, one.fault.action, one.start, one.end) for one in result.findings]


def labelled(result, start, end):
    return sum(max(0, min(one.end, end) - max(one.start, start)) for one in result.segments)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda part: part[0], "stuck"),
        (lambda part: np.c_[0 * part[:, :1] + 7, part[:, 1:]], "stuck"),
        (lambda part: part * [1, 1, 1, 0, 0, 0], "gyroscope stuck"),
        (lambda _: at_rest([0, 0, 9.8], 20), "not worn"),
        (lambda _: at_rest([0, -9.8, 0], 20), UNLIKE),
        (lambda part: part * 4, UNLIKE),
        (lambda _: np.nan, "no data"),
    ],
)
def test_time_that_a_model_cannot_vouch_for_has_no_segment(wrists, change, cause):
    result = wrists().predict(worn(left=changed(LEFT, 20, 40, change), right=RIGHT))
    assert found(result) == [(cause, "withheld", 20, 40)]
    assert (labelled(result, 20, 40), labelled(result, 0, 60), result.withheld) == (0, 40, 20)
    assert f"left: {cause} for 20 s from 20 s (withheld)" in repr(result)


@pytest.mark.parametrize(
    ("start", "change", "cause"),
    [
        (0, lambda part: turned(part, [1, 0, 0]), "about x"),
        (30, lambda part: turned(part, [0, 0, 1]), "about z"),
        (0, lambda part: turned(part, [0, 1, 0], 90), "its axes are -z y x"),
        (0, lambda part: part * np.repeat([1, np.pi / 180], 3), "57 times too small"),
        (0, lambda part: turned(part, [0, 1, 0]) * np.repeat([1, 180 / np.pi], 3), "too large"),
    ],
)
def test_what_can_be_put_right_gives_the_clean_answer(wrists, start, change, cause):
    clean = wrists().predict(worn(left=LEFT, right=RIGHT))
    result = wrists().predict(worn(left=LEFT, right=changed(RIGHT, start, 60, change)))
    assert not clean.findings and result.findings[0].fault.cause.endswith(cause)
    np.testing.assert_allclose(result.probabilities, clean.probabilities, atol=1e-4)


@pytest.mark.parametrize(
    ("axis", "degrees"), [([1, -2, 0], 110), ([0, 1, -1], 75), ([1, 2, 3], 180)]
)
def test_any_wide_turn_is_undone_roughly_and_live_is_withheld_until_then(wrists, axis, degrees):
    recording = worn(left=LEFT, right=turned(RIGHT, axis, degrees))
    turn = turned(np.eye(3), axis, degrees).T
    (finding,) = wrists().predict(recording).findings
    assert (finding.fault.action, finding.start, finding.end) == ("corrected", 0, 60)
    assert Rotation.from_matrix(finding.fault.matrix @ turn).magnitude() < np.radians(40)

    live = wrists(look_ahead=0.5).predict(recording)
    put_right = 0
    for one in live.findings:
        if one.fault.action == "corrected":
            assert Rotation.from_matrix(one.fault.matrix @ turn).magnitude() < np.radians(40)
            put_right += labelled(live, one.start, one.end)
    assert labelled(live, 0, 60) - put_right <= 4


@pytest.mark.parametrize("degrees", [15, 35])
@pytest.mark.parametrize("axis", [[1, 0, 0], [0, -1, 0], [1, -1, -1]])
def test_a_slant_is_not_taken_for_a_turn(wrists, axis, degrees):
    recording = worn(left=LEFT, right=turned(RIGHT, axis, degrees))
    assert not wrists().predict(recording).findings


def test_judging_all_turns_at_once_gives_what_turning_each_does(wrists):
    usual = wrists().card.profile.sensors["right"].wearing
    described = np.random.default_rng(0).normal(usual.means[0], 0.3, (20, usual.width))
    likelihoods, distances = usual.judge(described @ turnings(usual.width))
    at_once, fits = usual.judge_turned(described)
    np.testing.assert_allclose(at_once, likelihoods.T, atol=0.01)
    assert fits.tolist() == (distances.min(0) < usual.far).tolist() and 0 < fits.sum() < 20


def test_a_model_that_learned_to_do_without_one_sensor_goes_on(wrists):
    model = wrists(drop_sensor=0.2)
    left = changed(LEFT, 10, 40, lambda part: part * [1, 1, 1, 0, 0, 0])
    right = changed(RIGHT, 30, 50, lambda part: part[0])
    result = model.predict(worn(left=left, right=right))
    assert (labelled(result, 10, 30), labelled(result, 30, 40), result.withheld) == (20, 0, 10)
    without = model.predict(worn(left=changed(LEFT, 10, 40, lambda _: np.nan), right=RIGHT))
    np.testing.assert_allclose(result.probabilities[:100], without.probabilities[:100])


def test_a_model_without_a_profile_has_the_checks_that_need_none(wrists):
    model = replace(wrists(), card=replace(wrists().card, profile=None))
    left = changed(changed(LEFT, 10, 20, lambda part: part[0]), 30, 40, lambda _: np.nan)
    result = model.predict(worn(left=left, right=RIGHT * np.repeat([1, np.pi / 180], 3)))
    assert [finding[1:] for finding in found(result)] == [
        ("corrected", 0, 60),
        ("withheld", 10, 20),
    ]


def test_a_stream_finds_the_faults_of_its_file_and_is_no_later(wrists):
    model = wrists(look_ahead=0.5)
    left = changed(LEFT, 40, 45, lambda part: part[0])
    recording = worn(left=left, right=turned(RIGHT, [0, 0, 1]))
    events, result = list(replay(model.stream(), recording, np.inf)), model.predict(recording)
    assert from_events(events) == spans(result.segments)
    faults = [(one.cause, one.action, one.time) for one in events if one.kind == "fault"]
    assert faults == [finding[:3] for finding in found(result)]
    assert [fault[:2] for fault in faults[-3:]] == [
        ("seems to be turned", "withheld"),
        ("turned by 180 degrees about z", "corrected"),
        ("stuck", "withheld"),
    ]
    assert [one.time for one in events if one.kind == "cleared"][-1] == 46
    assert max(event.delay for event in events if event.time) <= model.card.delay + 1e-6


def test_the_commands_say_how_much_was_withheld_and_why(har, wrists, tmp_path):
    dying = worn("dying", left=changed(LEFT, 45, 60, lambda part: part[0]), right=RIGHT)
    dead = worn("dead", left=LEFT[:200], right=at_rest([0, 0, 9.8], 10))
    store, out = stored(tmp_path / "new.h5", [dying, dead]), tmp_path / "segments.csv"
    printed = har("predict", wrists().path, store, "--out", out).out
    assert "(35.7 %) was withheld" in printed and "dying, left: stuck for 15 s from 45 s" in printed

    page = tmp_path / "study.html"
    har("report", *tmp_path.glob("*.csv"), "--background", "idle", "--out", page)
    with page.with_suffix(".csv").open() as file:
        seconds = {row["name"]: float(row["seconds"]) for row in csv.DictReader(file)}
    assert (seconds["all"], seconds["left: stuck"], seconds["right: not worn"]) == (25, 15, 10)
    assert "idle" not in seconds and "Withheld time" in page.read_text(encoding="utf-8")

    store = stored(tmp_path / "new.h5", [dead])
    assert (
        "withheld" not in har("predict", wrists().path, store, "--out", out, "--ignore-faults").out
    )
    playing = ("stream", wrists(look_ahead=0.5).path, "--replay", store, "--speed", "inf")
    assert "fault" not in har(*playing, "--ignore-faults").out
    lines = har(*playing).out
    events = [json.loads(line) for line in lines.splitlines()]
    expected = {"event": "fault", "time": 5, "stream": "right", "action": "withheld"}
    assert any(expected.items() <= event.items() for event in events)

    store = stored(tmp_path / "new.h5", [worn(left=LEFT, right=RIGHT)])
    assert "withheld" not in har("predict", wrists().path, store, "--out", out).out
    assert not (tmp_path / "segments.faults.csv").exists()
    (tmp_path / "segments.faults.csv").write_text("my notes")
    assert "left as it is" in har("predict", wrists().path, store, "--out", out, status=1).err


def test_withholding_raises_no_score(wrists, tmp_path):
    task = ActivityTask.load_from_checkpoint(wrists().path)
    recording = worn(left=changed(LEFT, 20, 40, lambda part: part * 4), right=RIGHT)
    excerpt = Excerpt(recording, task.card.schema, task.card.grid, 0.0, 60.0)
    bold = predict_unchecked(task.card, wrists().engine, excerpt)
    # The model is right but for the fault, where it is always wrong.
    truth = []
    for one in bold.segments(("a", "b")):
        for start, end, wrong in (0, 20, False), (20, 40, True), (40, 60, False):
            label = "ab"[(one.label == "b") != wrong]
            if max(start, one.start) < min(end, one.end):
                truth.append(Segment(max(start, one.start), min(end, one.end), label))
    recording = replace(recording, segments=truth)
    save_predictions(tmp_path / "p.npz", [task.predict_excerpt(excerpt)])
    (careful,) = load_predictions(tmp_path / "p.npz")
    assert found(careful) == [(UNLIKE, "withheld", 20, 40)]

    def macro_f1(prediction):
        counts = tally(prediction, recording, task.card.schema, Scoring())
        return metrics(counts, task.card.schema)["macro_f1"]

    assert macro_f1(careful) <= macro_f1(bold) + 0.01 < macro_f1(replace(careful, guesses=None))


def test_a_model_that_is_trained_on_knows_both_kinds_of_data(wrists, tmp_path):
    rough = [
        worn(f"r{n}", left=4 * wrist(n, 150), right=turned(wrist(5 + n, 150), [0, 0, 1]))
        for n in range(2)
    ]
    network = {**SEQUENCE, "step": 0.25}
    task = ready(stored(tmp_path / "rough.h5", rough), network, wrists().path)
    model = loaded(task, tmp_path / "model.ckpt")
    assert not model.predict(
        worn(left=changed(LEFT, 20, 40, lambda part: 4 * part), right=RIGHT)
    ).findings
    # The right wrist was turned back before it was learned from, and so still is.
    (finding,) = model.predict(rough[0]).findings
    assert (finding.fault.sensor, finding.fault.action) == ("right", "corrected")
    data = WindowDataModule(tmp_path / "rough.h5")
    task.connect(data, torch.device("cpu"))
    (served,) = data.excerpts([Piece("r0", 0.0, 150.0)])
    np.testing.assert_allclose(served.samples("right", 0, 3000), wrist(5, 150), atol=1e-4)


def moved(recording: Recording, **changes):
    streams = dict(recording.streams)
    for name, change in changes.items():
        points = streams[name].values.reshape(streams[name].frames, -1, 3)
        values = change(points).reshape(len(points), -1).astype(np.float32)
        streams[name] = replace(streams[name], values=values)
    return replace(recording, streams=streams)


def test_a_scene_may_lie_anywhere_unless_the_model_reads_the_room(tmp_path):
    store, scene = stores.tiny_store(tmp_path / "store.h5"), stores.recording("new", "p", 7, 10.0)

    def elsewhere(points):
        return turned(points, [0, 0, 1], 150) + np.array([10, 0, 0])

    far = moved(scene, body=elsewhere, objects=elsewhere)
    model = loaded(ready(store), tmp_path / "model.ckpt")
    expected = model.predict(scene).probabilities
    np.testing.assert_allclose(model.predict(far).probabilities, expected, atol=2e-3)
    for changes, cause in (
        ({"objects": elsewhere}, "further from the body than in training"),
        ({"body": lambda points: points[:, [0, 2, 1]]}, "posture unlike any in training"),
        ({"body": lambda points: points * [[1], [np.nan], [np.nan]]}, "too many points hidden"),
    ):
        assert (cause, "withheld", 0, 10) in found(model.predict(moved(scene, **changes)))
    frozen = model.predict(moved(scene, objects=lambda points: points[[0] * len(points)]))
    assert found(frozen) == [("stuck", "left out", 0, 10)] and labelled(frozen, 0, 10) == 10

    in_room = {**SEQUENCE, "encoders": {"motion": {"type": "motion", "room": True}}}
    model = loaded(ready(store, in_room), tmp_path / "model.ckpt")
    assert not model.predict(scene).findings
    assert found(model.predict(far)) == [("far from its place in training", "withheld", 0, 10)]


def held(point, start=0, end=None, value=None):
    """A change that keeps one point where it is, or at `value`, between two frames."""

    def change(points):
        points = points.copy()
        points[start:end, point] = points[start, point] if value is None else value
        return points

    return change


def test_a_marker_that_sticks_is_hidden_unless_it_was_pinned_in_training(tmp_path):
    # The hips are the origin, as in a pose estimate.
    training = [moved(stores.recording(f"r{n}", f"p{n}", n), body=held(0)) for n in range(3)]
    store = stored(tmp_path / "store.h5", training, stores.CLASSES)
    task = ready(store)
    model = loaded(task, tmp_path / "model.ckpt")
    scene = moved(stores.recording("new", "p", 7, 20.0, clip="wave"), body=held(0))
    assert not model.predict(scene).findings
    assert not model.predict(moved(scene, objects=held(0))).findings

    stuck = moved(scene, body=held(2, 100, 300))
    result = model.predict(stuck)
    assert found(result) == [("head stuck", "left out", 5, 15)] and labelled(result, 0, 20) == 20
    hidden = model.predict(moved(scene, body=held(2, 100, 300, np.nan)))
    np.testing.assert_array_equal(result.probabilities, hidden.probabilities)

    causal = loaded(ready(store, {**SEQUENCE, "look_ahead": 0.5}), tmp_path / "causal.ckpt")
    events, result = list(replay(causal.stream(), stuck, np.inf)), causal.predict(stuck)
    assert found(result) == [("head stuck", "left out", 6, 16)]
    assert from_events(events) == spans(result.segments)

    # Nothing tells a stuck marker from a resting one while the whole body rests.
    resting = moved(stores.recording("new", "p", 7, 20.0, clip="near"), body=held(2))
    assert not model.predict(resting).findings

    earlier = task.card.to_dict()  # Release 0.2.0 did not note which points move.
    for usual in earlier["profile"]["sensors"].values():
        del usual["lively_points"]
    assert not replace(model, card=Card.from_dict(earlier, "card")).predict(stuck).findings
