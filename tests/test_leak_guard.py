"""No command scores a model on data that it has seen, however that data is saved and described."""

import shutil
from pathlib import Path

import pytest

from har.cli import main
from tests.guides.pages import write_watch

MANIFEST = "streams: {imu: {kind: imu, files: '{subject}.csv'}}\nlabels: {column: label}\n"
STUDY = """
data: manifest.yaml
folds: {test: [[ben]]}
models: {frozen: {data.batching.per_epoch: 1, trainer.max_epochs: 1, model.recipe.extend: 0}}
wandb: {mode: disabled}
"""
CHECKPOINTS = ["model.ckpt", "best.ckpt", "last.ckpt"]
PEOPLE = ("anna", "ben", "chloe")


def run(line):
    assert main(line.split()) == 0


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A backbone that learned from ben and was validated on chloe, and the files edited since."""
    folder = tmp_path_factory.mktemp("leak")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        for seed, name in enumerate(PEOPLE):
            write_watch(Path(f"{name}.csv"), seed)
        Path("manifest.yaml").write_text(MANIFEST)
        Path("study.yaml").write_text(STUDY)
        run("prepare manifest.yaml --out before.h5")
        run(
            "train --config pretrain --data.store before.h5 --out run --data.fold 0 "
            "--data.folds.test [[anna]] --data.folds.validation [chloe] --trainer.max_epochs 1 "
            "--data.batching.per_epoch 2 --wandb.mode disabled"
        )
        for name in PEOPLE:
            path = Path(f"{name}.csv")
            edited = path.read_text().replace("Picking", "Walking", 20)
            path.write_bytes(edited.replace("\n", "\r\n").encode())
        Path("manifest.yaml").write_text(MANIFEST + "classes: [Walking, Picking]\nname: other\n")
        run("prepare manifest.yaml --out after.h5")
    return folder


@pytest.fixture(autouse=True)
def here(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_eval_scores_only_the_person_who_was_held_out(har, name):
    words = ("eval", "--checkpoint", f"run/{name}", "--data.store", "after.h5", "--out", "scores")
    for person in ("ben", "chloe"):
        fold = ("--data.fold", 0, "--data.folds.test", f"[[{person}]]")
        assert "would leak" in har(*words, *fold, status=1).err
    har(*words)
    rows = Path("scores/segments.csv").read_text().splitlines()[1:]
    assert {row.partition(",")[0] for row in rows} == {"anna"}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_compare_refuses_such_a_backbone_before_any_job(har, name):
    words = ("compare", "study.yaml", "--backbone", f"run/{name}", "--out", "out")
    assert "would leak" in har(*words, status=1).err
    assert not Path("out/frozen").exists()
    har(*words, "--set", "folds.test=[[anna]]")


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_baseline_refuses_windows_that_the_network_has_seen(har, name):
    Path("anna.csv").unlink()
    har("prepare", "manifest.yaml", "--out", "seen.h5")
    har("embed", f"run/{name}", "seen.h5", "--hop", 1, "--out", "seen.emb.h5")
    assert "learned from every" in har("baseline", "seen.emb.h5", "--model", "qda", status=1).err


def test_refit_and_compare_after_a_label_has_changed(har):
    words = ("compare", "study.yaml", "--out", "out", "--models")
    har(*words, "qda")
    before = Path("out/results.csv").read_text()
    Path("anna.csv").write_text(Path("anna.csv").read_text().replace("Picking", "Walking", 20))
    refit = ("refit", "out", "--model", "svm", "--out", "model.ckpt")
    assert "have changed since" in har(*refit, status=1).err
    assert "kept in" in har(*words, "svm").err
    assert "kept in" not in har(*words, "svm").err
    (archive,) = Path("out/superseded").iterdir()
    assert (archive / "results.csv").read_text() == before and (archive / "tables").is_dir()
    assert "qda" not in Path("out/results.csv").read_text()
    har(*refit)


def test_recordings_are_not_taken_for_people_unless_the_study_says_so(har, tmp_path):
    for seed, day in enumerate(("monday", "tuesday", "wednesday")):
        write_watch(tmp_path / f"{day}.csv", seed)
    (tmp_path / "manifest.yaml").write_text(MANIFEST.replace("subject", "day"))
    study = tmp_path / "study.yaml"
    study.write_text("{data: manifest.yaml, folds: {count: 2}, models: {qda: }}")
    words = ("compare", study, "--out", tmp_path / "out", "--jobs", 1, "--wandb", "disabled")
    assert "who is who" in har(*words, status=1).err
    train = ("train", "--config", "qda", "--data.store", tmp_path / "out/store.h5")
    assert "who is who" in har(*train, "--data.fold", 0, "--out", tmp_path / "run", status=1).err
    har(*words, "--set", "folds.by=recording")
