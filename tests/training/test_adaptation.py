"""`har adapt`, on workers whose data a small model gets wrong."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from har.data import Folds, Store, WindowDataModule
from har.data.provenance import seen_by
from har.data.store import write_store
from har.errors import HarError
from har.evaluation.decoding import Decoder
from har.files import digest
from har.models.checkpoint import Checkpoint
from har.recording import Origin, frame_labels
from har.training import ActivityTask, RunOptions, adapt, fit
from har.training.new_classes import with_classes
from har.training.pseudo_labels import decoder_shares
from tests.stores import CLASSES, recording, tiny_store

SMALL = {
    "model.network.head": {"channels": 16, "reach": 0.4},
    "model.recipe.extend": 0,
    "data.batching": {"per_epoch": 40, "size": 4, "crop": 3},
}


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    for name in ("STEPS", "NEW_CLASS_STEPS", "UNLABELLED_STEPS"):
        monkeypatch.setattr(f"har.training.adaptation.{name}", 25)
    monkeypatch.setattr("har.training.fine_tuning.LR_SHARE", 2)


def stored(path, *recordings):
    marked = [(one, digest(one.id, one.segments)) for one in recordings]
    write_store(path, marked, Origin("new", terms="Ask first."))
    return path


def renamed(one, **names):
    segments = []
    for segment in one.segments:
        label = names.get(segment.label, segment.label)
        if label:
            segments.append(replace(segment, label=label, attributes=()))
    return replace(one, segments=segments)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It takes `near` for `rest`."""
    folder = tmp_path_factory.mktemp("model")
    store = stored(folder / "old.h5", renamed(recording("old", "p0", 0), near="rest"))
    data = WindowDataModule(store, folds=Folds(validation_share=0))
    torch.manual_seed(0)
    task = ActivityTask.from_config("sequence", data, overrides=SMALL)
    fit(task, data, RunOptions(folder, {"max_epochs": 1})).save(folder / "model.ckpt")
    return folder / "model.ckpt"


def accuracy(path, one, folder):
    task = ActivityTask.load_from_checkpoint(path)
    data = WindowDataModule(stored(folder / "scored.h5", one))
    task.connect(data, torch.device("cpu"))
    (excerpt,) = data.predict_dataloader()
    found = task.predict_excerpt(excerpt).segments(task.card.schema.classes)
    answers, truth = (frame_labels(own, CLASSES, 20, 600) for own in (found, one.segments))
    return (answers == truth).mean()


def same_weights(one, other):
    theirs = Checkpoint.load(other).network.state_dict()
    ours = Checkpoint.load(one).network.state_dict()
    return all(torch.equal(ours[key], theirs[key]) for key in ours)


def test_a_class_is_added_and_the_leak_guard_follows(har, model, tmp_path):
    new, out = stored(tmp_path / "new.h5", renamed(recording("new", "p1", 1))), tmp_path / "a.ckpt"
    assert "New classes: near." in har("adapt", model, new, "--out", out).out
    later = renamed(recording("later", "p1", 2))
    assert accuracy(model, later, tmp_path) < 0.8 < 0.9 < accuracy(out, later, tmp_path)

    card = Checkpoint.load(out).card
    assert card.schema.classes == ("rest", "wave", "near") and len(card.decoder.durations) == 3
    evidence = card.provenance["adaptation"]
    assert evidence["after"]["macro_f1"] > evidence["before"]["macro_f1"] + 0.2
    assert card.provenance["recipe"] == Checkpoint.load(model).card.provenance["recipe"]
    assert seen_by(card.provenance, Store(model.parent / "old.h5"))
    scoring = ("eval", "--checkpoint", out, "--data.store", new, "--out", tmp_path / "scores")
    assert "has learned from all" in har(*scoring, status=1).err


def test_labels_that_cannot_be_learned_leave_the_weights_alone(model, tmp_path, monkeypatch):
    monkeypatch.setattr("har.training.fine_tuning.LR_SHARE", 1000)
    new = stored(tmp_path / "new.h5", renamed(recording("new", "p1", 1), near="rest"))
    adaptation = adapt(model, new, tmp_path / "a.ckpt")
    assert "keeps its old weights" in str(adaptation)
    assert same_weights(model, tmp_path / "a.ckpt")


def test_one_example_of_a_class_moves_the_weights_half_of_the_way_at_most(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr("har.training.adaptation._Adapter._best_share", lambda _, __, by: max(by))
    one = renamed(recording("new", "p1", 1), near="rest")
    waves = [segment for segment in one.segments if segment.label == "wave"]
    few = replace(one, segments=[segment for segment in one.segments if segment not in waves[1:]])
    assert adapt(model, stored(tmp_path / "all.h5", one)).evidence.share == 1
    assert adapt(model, stored(tmp_path / "few.h5", few)).evidence.share == 0.5


def test_with_no_labels_it_claims_no_accuracy(model, tmp_path):
    new = stored(tmp_path / "new.h5", replace(recording("new", "p1", 1), segments=[]))
    adaptation = adapt(model, new, tmp_path / "a.ckpt")
    assert "nothing shows whether it is better" in str(adaptation)
    assert not same_weights(model, tmp_path / "a.ckpt")
    assert (
        accuracy(tmp_path / "a.ckpt", renamed(recording("new", "p1", 1), near="rest"), tmp_path)
        > 0.9
    )
    assert seen_by(adaptation.model.card.provenance, Store(new)) == [("new", 0, 30)]


@pytest.mark.parametrize(
    ("names", "count", "message"),
    [
        ({"wave": "Wave", "near": "rest"}, 99, "looks like the model's class 'wave'"),
        ({"rest": None, "wave": None}, 99, "none of the model's classes"),
        ({"near": None}, 2, "It takes 3 labelled segments"),
        ({"near": "rest", "wave": "lift"}, 2, "one segment is too few"),
    ],
)
def test_labels_that_would_do_harm_are_refused(model, tmp_path, names, count, message):
    one = renamed(recording("new", "p1", 1), **names)
    new = stored(tmp_path / "new.h5", replace(one, segments=one.segments[:count]))
    with pytest.raises(HarError, match=message):
        adapt(model, new, tmp_path / "a.ckpt")
    assert not (tmp_path / "a.ckpt").exists()


@pytest.mark.parametrize("config", ["sequence", "ms_tcn"])
def test_a_new_class_starts_as_the_one_it_is_taken_for(config, tmp_path):
    data = WindowDataModule(tiny_store(tmp_path / "store.h5", subjects=1, seconds=10.0))
    old = ActivityTask.from_config(config, data).eval().model
    new = with_classes(old, ["lift"], np.array([[0.0, 1.0, 0.0]]))
    inputs = next(iter(data.train_dataloader()))["inputs"]
    logits = new.network(inputs)["classes"]
    assert torch.allclose(logits[..., 3], logits[..., 1], atol=1e-5)


def test_a_decoder_tells_how_the_time_was_divided():
    labels = np.tile([0] * 30 + [1] * 10 + [0] * 30 + [2] * 30, 200)
    shares = decoder_shares(Decoder.fit([labels], 3, 0.1))
    assert shares == pytest.approx([0.6, 0.1, 0.3], abs=0.01)
