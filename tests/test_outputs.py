"""Every command's outputs against every other kind of file."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from benchmarks.plain_lara import published
from har.cli import COMMANDS, main
from har.file_kinds import kind_of

RELEASED = Path(__file__).parent / "released" / "0.1.0.zip"
PREDICT = "predict bundles/forest store.h5"
SYNC = "sync raw/p0/watch.csv raw/p1/watch.csv --offset 1"
# Where each command writes a file, by the name of that output in the workspace. `{}` is its path.
FILES = {
    "made.h5": "prepare manifest.yaml --out {}",
    "features.h5": "embed forest store.h5 --out {}",
    "refit.ckpt": "refit compared --model forest --out {}",
    "adapted.ckpt": "adapt runs/sequence/model.ckpt store.h5 --out {}",
    "imported.ckpt": "import-lara network.pt --out {}",
    "qda.ckpt": "baseline statistics.h5 --model qda --features raw --out {}",
    "scores.csv": "baseline statistics.h5 --model qda --features raw --scores {}",
    "segments.csv": PREDICT + " --out {}",
    "probabilities.csv": PREDICT + " --out spare.csv --probabilities {}",
    "time.html": "report raw/p0/labels.csv --out {}",
    "signals.png": "inspect raw/p0/labels.csv --plot {}",
    "signals.svg": "inspect raw/p0/labels.csv --plot {}",
    "view.rrd": "view store.h5 --out {}",
    "offset.json": SYNC + " --out {}",
    "match.png": SYNC + " --plot {}",
    "match.svg": SYNC + " --plot {}",
    "match.pdf": SYNC + " --plot {}",
}
TRAINING = "--config forest --data.store store.h5 --data.folds.by subject --data.fold 0"
TRAINING += " --model.network.head.trees 2 --wandb.mode disabled"
# Each command that writes a folder, with the files that it writes there.
FOLDERS = {
    "compared": (
        "compare study.yaml --models forest --jobs 1 --out {}",
        "study.json store.h5 results.csv report.html tables/scores.csv forest/seed-0/segments.csv "
        "forest/seed-0/review.csv",
    ),
    "swept": (
        "sweep study.yaml --model forest --search search.yaml --trials 1 --jobs 1 --out {}",
        "journal.log store.h5 trials.csv best.yaml",
    ),
    "trained": (f"train {TRAINING} --out {{}}", "config.yaml model.ckpt"),
    "evaluated": (
        f"eval {TRAINING} --checkpoint trained/model.ckpt --out {{}}",
        "scores.csv segments.csv",
    ),
    "selected": (
        "select-context statistics.h5 --by object --count 2 --set trees=2 --out {}",
        "selection.html selection.csv objects.tex",
    ),
    "exported": ("export models/qda.ckpt --out {}", "model.json model.onnx"),
    "simulated": (
        "simulate caarl --subjects 1 --recordings 1 --seconds 10 --out {}",
        "SIMULATED S17/L01_S17_R01.c3d",
    ),
}
# Files of one kind: ours of today, and those of release 0.1.0. Any other file is of its own kind.
SAME_KIND = [
    {"made.h5", "store.h5", "compared/store.h5", "swept/store.h5"},
    {"features.h5", "embeddings.h5"},
    {"imported.ckpt", "models/lara_mocap.ckpt"},
    {"qda.ckpt", "models/svm.ckpt"},
    {
        "trained/model.ckpt",
        "runs/sequence/best.ckpt",
        "runs/sequence/model.ckpt",
        "study/forest/seed-0/fold-0/model.ckpt",
    },
    {
        "segments.csv",
        "evaluated/segments.csv",
        "compared/forest/seed-0/segments.csv",
        "study/forest/seed-0/segments.csv",
    },
    {"signals.png", "signals.svg"},
    {"match.png", "match.svg", "match.pdf"},
    {"compared/report.html", "study/report.html"},
]
USERS_FILES = {
    "notes.txt": "mine",
    "own.html": "<!DOCTYPE html>\n<h1>Time per activity</h1>",
    "own.json": '{"offset": 1.5}',
    "own_results.csv": "model,accuracy\nforest,0.9\n",
    "typed.csv": "recording,start,end,label\np0,0.0,2.5,wave\n",
    "added_row.csv": "recording,start,end,label,confidence\np0,2.5,4.0,rest,\n",
    "resaved.csv": "recording,start,end,label,confidence\np0,0,2.5,wave,0.9\n",
    "windows.csv": "recording,start,end,label,confidence\r\np0,0.0,2.5,wave,0.9\r\n",
    "flags.csv": "start,end,moving,still\n0.0,2.5,1,0\n",
}
OTHER_FILES = [
    *("raw/p0/watch.csv", "raw/p0/labels.csv", "raw/p0/camera.mp4", "manifest.yaml", "network.pt"),
    *("time.csv", "project.boris", "figure.png", "figure.svg", "figure.pdf", "cut.ckpt", "cut.h5"),
    "study/tables/headline.svg",
]


def words(command, path):
    return command.format(path).split()


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def brief_adaptation():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("har.training.adaptation.STEPS", 1)
        yield


@pytest.fixture(scope="module")
def made(tmp_path_factory, brief_adaptation):
    """A folder with every command's output, the release's, and files of a user's own."""
    folder = tmp_path_factory.mktemp("outputs")
    shutil.unpack_archive(RELEASED, folder)
    with contextlib.chdir(folder):
        torch.save(published(frames=20, filters=2), "network.pt")
        Path("search.yaml").write_text("model.network.head.depth: [2, 3]")
        for name, (command, _) in FOLDERS.items():
            if name == "exported":  # An export takes many seconds.
                shutil.copytree("bundles/forest", name)
            else:
                assert main(words(command, name)) == 0, name
        for name, command in FILES.items():
            assert main(words(command, name)) == 0, name
        assert main(words(PREDICT + " --out spare.csv --boris {}", "project.boris")) == 0
        for name, text in USERS_FILES.items():
            Path(name).write_bytes(text.encode())
        for suffix in ("png", "svg", "pdf"):
            Figure().add_subplot().figure.savefig(f"figure.{suffix}")
        Path("cut.ckpt").write_bytes(Path("refit.ckpt").read_bytes()[:2000])
        Path("cut.h5").write_bytes(Path("store.h5").read_bytes()[:2000])
    return folder


@pytest.fixture
def workspace(made):
    with contextlib.chdir(made):
        yield made


def same_kind(name):
    return next((group for group in SAME_KIND if name in group), {name})


def other_kinds(name):
    files = {*FILES, *USERS_FILES, *OTHER_FILES}.union(*SAME_KIND)
    for folder, (_, names) in FOLDERS.items():
        files |= {f"{folder}/{inside}" for inside in names.split()}
    return sorted(files - same_kind(name))


def assert_refused(har, command, out, target, others):
    """With each of `others` at `target`, the command stops, and writes nothing near it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for other in others:
        shutil.copy(other, target)
        before = snapshot(target.parent)
        message = har(*words(command, out), status=1).err
        assert "left as it is" in message or "did not write" in message, other
        assert snapshot(target.parent) == before, other
    target.unlink()


def test_every_command_that_writes_is_tried():
    commands = [*FILES.values(), *(command for command, _ in FOLDERS.values())]
    tried = {command.split()[0] for command in commands}
    # `init` and `download` replace nothing, `stream` writes nothing, and `demo` has its own test.
    assert set(COMMANDS) - tried <= {"init", "download", "stream", "demo"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_another_kind_is_left_alone(har, workspace, tmp_path, name):
    assert_refused(har, FILES[name], tmp_path / name, tmp_path / name, other_kinds(name))


def test_the_table_beside_a_page_is_left_alone(har, workspace, tmp_path):
    page, table = tmp_path / "time.html", tmp_path / "time.csv"
    assert_refused(har, FILES["time.html"], page, table, other_kinds("time.csv"))


def test_no_file_is_replaced_by_one_for_an_annotation_tool(har, workspace, tmp_path):
    target = tmp_path / "project.boris"
    assert_refused(har, PREDICT + " --out spare.csv --boris {}", target, target, other_kinds(None))


@pytest.mark.parametrize("name", FOLDERS)
def test_a_strangers_file_in_a_folder_is_left_alone(har, workspace, tmp_path, name):
    command, names = FOLDERS[name]
    for inside in names.split():
        out = tmp_path / inside.replace("/", "_")
        others = other_kinds(f"{name}/{inside}")
        if name in ("trained", "evaluated"):  # Their parser takes a tenth of a second each time.
            others = others[::8]
        assert_refused(har, command, out, out / inside, others)
    assert_refused(har, command, tmp_path / "file", tmp_path / "file", ["notes.txt"])


def test_the_demo_takes_no_folder_of_another_command(har, workspace):
    for name in FOLDERS:
        before = snapshot(workspace / name)
        har("demo", "--out", name, status=1)
        assert snapshot(workspace / name) == before


@pytest.mark.parametrize("name", FILES)
def test_a_command_replaces_its_own_kind(har, workspace, tmp_path, name):
    target = tmp_path / name
    shutil.copy(max(same_kind(name)), target)  # The release's, where it has one.
    old = target.stat().st_ino
    har(*words(FILES[name], target))
    assert target.stat().st_ino != old or name == "made.h5"  # A current store is not written again.
    assert kind_of(target) is kind_of(name)


# The tests of export replace a bundle.
@pytest.mark.parametrize("name", sorted(FOLDERS.keys() - {"exported"}))
def test_a_command_runs_again_in_its_own_folder(har, workspace, name):
    (workspace / name / "notes.txt").write_text("mine")
    har(*words(FOLDERS[name][0], name))
    assert (workspace / name / "notes.txt").read_text() == "mine"


def test_a_prediction_with_one_label_corrected_is_kept(har, workspace, tmp_path):
    table = tmp_path / "segments.csv"
    command = words(FILES["segments.csv"], table)
    har(*command)
    har(*command)
    corrected = table.read_text().replace("wave", "rest", 1)
    assert corrected != table.read_text()
    table.write_text(corrected)
    assert "may hold corrections" in har(*command, status=1).err
    assert table.read_text() == corrected


def test_a_corrected_copy_of_a_prediction_is_not_lost(har, workspace, tmp_path):
    table = tmp_path / "copy.csv"
    command = words(FILES["segments.csv"], table)
    predicted = Path("segments.csv").read_text()
    corrected = predicted.replace("wave", "rest", 1)
    table.write_text(corrected)
    assert "is kept as" in har(*command).err
    assert table.read_text() == predicted
    (tmp_path / ".copy.csv.digest").unlink()
    assert "is kept as" not in har(*command).err  # The same table again needs no copy.
    assert [path.read_text() for path in tmp_path.glob("*.bak")] == [corrected]


def test_a_label_corrected_in_a_study_without_its_notes_is_not_lost(har, workspace, tmp_path):
    out = shutil.copytree("compared", tmp_path / "out", ignore=shutil.ignore_patterns(".*"))
    table = out / "forest/seed-0/segments.csv"
    corrected = table.read_text().replace("wave", "rest", 1)
    table.write_text(corrected)
    har(*words(FOLDERS["compared"][0], out))
    assert [path.read_text() for path in out.rglob("*.bak")] == [corrected]


def test_a_label_corrected_in_a_studys_table_is_kept(har, workspace, tmp_path):
    out = shutil.copytree("compared", tmp_path / "out")
    table = out / "forest/seed-0/segments.csv"
    table.write_text(table.read_text().replace("wave", "rest", 1))
    assert "may hold corrections" in har(*words(FOLDERS["compared"][0], out), status=1).err


def test_a_forgotten_name_costs_no_recording(har, workspace):
    before = snapshot(workspace / "raw")
    har("predict", "bundles/causal", "--out", "raw/p0/mocap.csv", "raw/p0/watch.csv", status=1)
    assert snapshot(workspace / "raw") == before


def test_links_folders_and_pipes(har, workspace, tmp_path):
    (tmp_path / "link").symlink_to(workspace / "raw/p0/watch.csv")
    (tmp_path / "input").symlink_to(workspace / "store.h5")
    (tmp_path / "dangling").symlink_to(tmp_path / "unmounted")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    before = snapshot(tmp_path)
    messages = {
        "link": "is not a segments table",
        "input": "one of the inputs",
        "dangling": "link to something that is not there",
        "dangling/out.csv": "link to something that is not there",
        "folder": "is a folder",
        "pipe": "is not a segments table",
        "link/out.csv": "is a file",
    }
    for name, message in messages.items():
        assert message in har(*words(FILES["segments.csv"], tmp_path / name), status=1).err
    assert snapshot(tmp_path) == before


def test_telling_a_checkpoint_needs_no_torch_and_runs_no_code(workspace, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "trap.ckpt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"har": Trap()}))
    assert kind_of(tmp_path / "trap.ckpt") is None
    assert not (tmp_path / "ran").exists()
    code = "import sys; from har.outputs import *; check_output('refit.ckpt', Kind.REFITTED_MODEL)"
    code += "; assert not {'torch', 'numpy'} & set(sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(RELEASED.parents[2])}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


@given(st.sampled_from([b"", b"PK", b"\x89HDF\r\n\x1a\n", b"{", b"%PDF"]), st.binary())
def test_junk_is_of_no_kind(made, start, rest):
    (made / "junk").write_bytes(start + rest)
    assert kind_of(made / "junk") is None
