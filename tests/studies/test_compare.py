import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain_lara import published
from har.cli import main
from har.data.provenance import seen_by
from har.models.checkpoint import Checkpoint
from har.studies.backbones import build_task
from har.studies.experiment import Experiment
from har.studies.study import load_study
from har.training import RunOptions, fit
from tests.browser import render
from tests.stores import CLASSES, QUICK, clip_store, recording, tiny_store, tiny_study, write

MODELS = ["frozen", "frozen_no_context", "end_to_end", "sequence"]
SHORT = QUICK | {"data.batching.crop": 5, "model.recipe.extend": 1}
ONE_FOLD = {"by": "subject", "test": [["p0"]]}


def scores(out, metric="macro_f1"):
    with (out / "results.csv").open() as file:
        rows = csv.DictReader(file)
        return {
            r["model"]: float(r["value"])
            for r in rows
            if r["fold"] == "pooled" and r["metric"] == metric
        }


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    common = SHORT | {"data.batching.per_epoch": 25}
    store = tiny_store(folder / "s.h5", 6)
    study = tiny_study(
        folder / "s.yaml", store, MODELS, folds={"test": [["p0", "p1"]]}, common=common
    )
    assert main(["compare", str(study), "--out", str(folder / "out")]) == 0
    return folder / "out"


def test_models_learn_and_context_tells_what_the_body_cannot(out):
    found = scores(out)
    assert min(found["frozen"], found["end_to_end"], found["sequence"]) > 0.85
    assert found["frozen_no_context"] < 0.75


def test_held_out_segments_cover_the_test_recordings(out):
    with (out / "sequence/seed-0/segments.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["recording", "start", "end", "label", "confidence"]
    assert {row["recording"] for row in rows} == {"r0", "r1"}
    assert sum(float(row["end"]) - float(row["start"]) for row in rows) == pytest.approx(60)


def test_the_page_shows_the_scores_and_where_the_backbone_came_from(out):
    text = (out / "report.html").read_text()
    assert f"{scores(out)['end_to_end']:.3f}" in text
    assert "Simulated data" in text and "not LARa" in text
    page = render(out / "report.html")
    assert len(page["figures"]) >= 5 and not page["links"] and page["overflow"] <= 0


def test_a_frozen_backbone_does_not_move_and_has_no_dropout(out, tmp_path):
    experiment = Experiment.load(out)
    task, data = build_task(experiment, experiment.study.config("frozen"), 0, experiment.splits[0])
    backbone = task.network.train().encoder("body")
    before = {name: tensor.clone() for name, tensor in backbone.state_dict().items()}
    assert not any(module.training for module in backbone.modules())
    head = task.network.head.output.weight.clone()
    fit(task, data, RunOptions(tmp_path, {"max_epochs": 1}))
    torch.testing.assert_close(backbone.state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(task.network.head.output.weight, head)
    tuned = Checkpoint.load(out / "end_to_end/seed-0/fold-0/model.ckpt").network.encoder("body")
    assert not torch.equal(tuned.fc4.weight, before["fc4.weight"])


def test_the_head_learns_from_backbones_that_have_not_seen_its_people(out):
    experiment = Experiment.load(out)
    config = experiment.study.config("frozen_window")
    task, data = build_task(experiment, config, 0, experiment.splits[0])
    for piece in data.split.train:
        source = Checkpoint.load(
            experiment.out / task.stand_ins[piece].spec.encoders["body"].weights
        )
        seen = {one.recording for one in seen_by(source.card.provenance, experiment.store)}
        assert seen and not seen & {piece.recording, "r0", "r1"}


def test_a_backbone_too_large_to_augment_has_not_seen_the_heads_people_either(out, monkeypatch):
    monkeypatch.setattr("har.models.network.MAX_AUGMENTED_WEIGHTS", 100)
    experiment = Experiment.load(out)
    task, data = build_task(experiment, experiment.study.config("frozen"), 0, experiment.splits[0])
    seen = {one.recording for one in seen_by(task.card.provenance, experiment.store)}
    learned = {piece.recording for piece in data.split.train}
    assert learned and seen and not learned & seen


def test_refit_learns_from_everything_and_carries_the_scores(har, out, tmp_path):
    har("refit", out, "--model", "sequence", "--out", tmp_path / "m.ckpt")
    card, store = Checkpoint.load(tmp_path / "m.ckpt").card, Experiment.load(out).store
    assert sum(
        piece.end - piece.start for piece in seen_by(card.provenance, store)
    ) == pytest.approx(180)
    assert card.scores["macro_f1"] == pytest.approx(scores(out)["sequence"])
    assert (
        "only: "
        in har("refit", out, "--model", "forest", "--out", tmp_path / "x.ckpt", status=1).err
    )


def test_a_backbone_that_saw_the_test_fold_is_refused(har, out, tmp_path):
    backbone = next((out / "backbones").glob("*/model.ckpt"))
    study = tiny_study(
        tmp_path / "s.yaml",
        out.parent / "s.h5",
        ["frozen"],
        folds={"test": [["p2", "p3", "p4", "p5"]]},
    )
    assert (
        "test data"
        in har("compare", study, "--out", tmp_path / "o", "--backbone", backbone, status=1).err
    )


def test_a_published_network_serves_as_the_backbone(har, tmp_path):
    har("simulate", "lara", "--out", tmp_path / "data", "--subjects", 2, "--seconds", 10)
    torch.save(published(), tmp_path / "net.pt")
    models = {"frozen": {"model.network.window": 0.5}, "end_to_end": {"model.network.window": 0.5}}
    study = tiny_study(
        tmp_path / "s.yaml", "lara", models, common=QUICK | {"model.recipe.extend": 0}
    )
    har(
        "compare",
        study,
        "--root",
        tmp_path / "data",
        "--out",
        tmp_path / "o",
        "--backbone",
        tmp_path / "net.pt",
    )
    assert "LARa network imported from net.pt" in (tmp_path / "o/tables/models.csv").read_text()
    assert not (tmp_path / "o/backbones").exists()
    frozen, tuned = (
        Checkpoint.load(tmp_path / "o" / name / "seed-0/fold-0/model.ckpt") for name in models
    )
    theirs = published()["state_dict"]["fc4.weight"]
    assert torch.equal(frozen.network.encoder("body").fc4.weight, theirs)
    assert 0 < (tuned.network.encoder("body").fc4.weight - theirs).abs().max() < 0.05


def test_clips_are_labelled_whole(har, tmp_path):
    common = SHORT | {"data.batching.per_epoch": 25}
    study = tiny_study(
        tmp_path / "s.yaml",
        clip_store(tmp_path / "s.h5"),
        ["sequence"],
        folds=ONE_FOLD,
        common=common,
    )
    har("compare", study, "--out", tmp_path / "o")
    assert scores(tmp_path / "o", "accuracy") == {"sequence": 1.0}
    assert len((tmp_path / "o/sequence/seed-0/segments.csv").read_text().splitlines()) == 1 + 6


def relabelled(one, seed):
    random = np.random.default_rng(seed)
    return replace(
        one, segments=[replace(s, label=CLASSES[random.integers(3)]) for s in one.segments]
    )


def run_on(har, folder, recordings, models, folds):
    folder.mkdir()
    store = write(folder / "s.h5", recordings)
    study = tiny_study(folder / "s.yaml", store, models, folds=folds, common=SHORT)
    har("compare", study, "--out", folder / "o")
    return folder / "o"


def test_a_test_folds_labels_change_none_of_its_predictions(har, tmp_path):
    made, models = [recording(f"r{n}", f"p{n}", n) for n in range(3)], ["sequence", "frozen"]
    one = run_on(har, tmp_path / "one", made, models, ONE_FOLD)
    other = run_on(har, tmp_path / "other", [relabelled(made[0], 0), *made[1:]], models, ONE_FOLD)
    for model in models:
        assert (one / model / "seed-0/segments.csv").read_text() == (
            other / model / "seed-0/segments.csv"
        ).read_text()
        assert scores(one)[model] != scores(other)[model]


def test_with_training_labels_shuffled_between_blocks_scores_fall_to_chance(har, tmp_path):
    made = [recording(f"r{n}", f"p{n}", n, 240.0) for n in range(4)]
    shuffled = [made[0], *(relabelled(one, seed) for seed, one in enumerate(made[1:]))]
    assert scores(run_on(har, tmp_path / "true", made, ["sequence"], ONE_FOLD))["sequence"] > 0.85
    assert (
        scores(run_on(har, tmp_path / "shuffled", shuffled, ["sequence"], ONE_FOLD))["sequence"]
        < 0.5
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--models", "frozn"], "Did you mean 'frozen'"),
        (["--set", "common.model.recipe.rate=1"], "model.recipe.rate: unknown key"),
        (["--set", "scoring.positive=grab"], "Unknown positive class"),
        (["--set", "data=nowhere.h5"], "no store"),
    ],
)
def test_mistakes_get_a_short_message(har, out, tmp_path, words, message):
    assert message in har("compare", out.parent / "s.yaml", "--out", tmp_path, *words, status=1).err


def test_an_ablation_is_its_model_with_less():
    study = load_study("uw_iom")
    full, less = (study.config(name).model_dump() for name in ("frozen", "frozen_no_context"))
    assert less["model"]["network"].pop("without") == ["objects", "events"]
    assert full["model"]["network"].pop("without") == []
    assert full == less
