"""Every `har` command that a page shows is run, in its order, on small stand-ins for the files
that it names.
"""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
import yaml

from benchmarks.plain_lara import published
from har.cli import _parse, main
from har.download import PUBLIC
from har.settings import merge, read_yaml
from tests import recorded
from tests.guides.pages import PAGES, ROOT, SHORT, all_commands, blocks, write_watch
from tests.stores import tiny_store, tiny_study
from tests.turning import write_panning_camera

BRIEF = SHORT | {"model.recipe.extend": 0}
SMALL_VIDEO = {"models.frozen.model.network.encoders.video.network": "small"}
SMALL_FOREST = {"models.forest.model.network.head.trees": 3}
# One fold of each shipped study, and a few of its models. Between them they have every kind.
CUTS = {
    "box": {"folds": {"count": None, "test": [["S2"]]}},
    "box_lifting": {"folds.test": [["S2"]]},
    "uw_iom": {"folds.test": [["01"]], **SMALL_FOREST},
    "actrectut": {"folds.test": [["subject1"]]},
    "openpack_grab": {
        "folds.count": 2,
        "paper.stratified": None,
        "models.mlp.model.network.head.iterations": 3,
        **SMALL_FOREST,
    },
    "openpack_operations": {"folds.count": 2, **SMALL_FOREST},
    "box_lifting_context": {"folds": {"by": "subject", "count": 2}, "paper.selection": None},
    "caarl": {"folds.count": 2, "paper.selection": None},
    "grabbing": {"folds.count": 2, "paper.stratified": None, **SMALL_VIDEO},
    "utd_mhad_rgb": {
        "common.model.network.encoders.video": {
            "pretrained": False,
            "region": [0.35, 0.2, 0.65, 0.5],
        }
    },
}
KEPT = {
    "box_lifting_context": ["qda"],
    "caarl": ["qda"],
    "grabbing": ["svm", "frozen"],
    "openpack_grab": ["svm", "forest", "mlp", "frozen"],
    "openpack_operations": ["end_to_end", "sequence_no_context"],
    "box_lifting": ["frozen", "sequence"],
    "uw_iom": ["frozen", "sequence"],
}
SMALLER = {"--seeds": "0", "--trials": "2", "--wandb": "offline"}
SIMULATION = ["--subjects", 2, "--recordings", 1, "--seconds", 25]
NEED_PUBLIC = re.compile(r"(?m)--root (DATA|OPENPACK)|^har download")
# Their Python has a test of its own, or is a file that their commands import.
OTHER_PYTHON = ("README", "python", "models")


def brief(path):
    content = read_yaml(path)
    if "models" in content:
        models = {name: content["models"][name] for name in KEPT.get(path.stem, content["models"])}
        return merge(
            merge(content | {"models": models}, CUTS.get(path.stem, {})), {"common": BRIEF}
        )
    if "trainer" not in content:
        return content
    if path.stem == "sequence":
        content = merge(content, {"model.network.head.reach": 0.1})  # Each layer slows an export.
    return merge(content, BRIEF | {"data.batching.size": 2})


def shorten(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setattr("har.training.adaptation.STEPS", 1)
    for module in ("har.settings", "har.studies.study"):
        monkeypatch.setattr(f"{module}.read_yaml", brief)


def copy_bundle(checkpoint, out):
    """An export takes seconds, so the bundle that `watches` exported stands in for the others."""
    shutil.copytree("model", out, dirs_exist_ok=True)
    return 0.0


def run(line):
    assert main(line.split()) == 0


def watches():
    """A reader's own recordings, and models of them."""
    for seed, name in enumerate(("anna", "ben", "chloe")):
        write_watch(Path("shifts", name, "monday.csv"), seed)
    for seed, name in enumerate(
        ("new_shift", "shift", "monday", "tuesday", "watch", "new_data/S2/lift")
    ):
        write_watch(Path(f"{name}.csv"), 5 + seed, seconds=6 if name == "shift" else 12)
    for name, columns in (("acc", "^a.*$"), ("gyro", "^g.*$")):
        pl.read_csv("watch.csv").select("time (s)", columns, "label").write_csv(f"{name}.csv")
    shutil.copytree("new_data", "recordings")
    whole = {"kind": "imu", "files": "{subject}/{recording}.csv"}
    joined = {"kind": "imu", "join": {name: {"files": f"{name}.csv"} for name in ("acc", "gyro")}}
    for name, stream in (("manifest", whole), ("joined", joined)):
        Path(f"{name}.yaml").write_text(
            yaml.safe_dump({"streams": {"imu": stream}, "labels": {"column": "label"}})
        )
    run("prepare manifest.yaml --root new_data --out store.h5")
    run("prepare joined.yaml --out joined.h5")
    for store, out in (("store", "model"), ("joined", "two_file_bundle")):
        run(
            f"train --config sequence --data.store {store}.h5 --data.batching.per_epoch 40 "
            f"--out trained/{store}"
        )
        run(f"export trained/{store}/model.ckpt --out {out}")
    shutil.copy("trained/store/model.ckpt", "model.ckpt")
    Path("project.boris").write_text(
        recorded.boris_project(**{"shift 1": [(1, "", "grab"), (2, "", "grab")]})
    )


def papers():
    """The papers' data, simulated, and a small network in the published layout."""
    for kind, folder in (("lara", "lara"), ("caarl", "CAARL"), ("grabbing", "picking")):
        run(f"simulate {kind} --out {folder} {' '.join(map(str, SIMULATION))}")
    run("prepare caarl --root CAARL --out caarl.h5")
    run("prepare grabbing --root picking --out grabbing.h5")
    shutil.copy(next(Path("lara/OMoCap data").rglob("L01_S07_R01.csv")), ".")
    Path("checkpoints").mkdir()
    torch.save(published(frames=200, filters=1), "lara_network.pt")
    for name in ("network", "attr_network"):
        Path(f"checkpoints/{name}.pt").symlink_to(Path("lara_network.pt").resolve())


@pytest.fixture(scope="module")
def brought(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brought")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        shorten(monkeypatch)
        watches()
        papers()
    return folder


def add_public(shared):
    links = {"OPENPACK": shared / "data/openpack"}
    links |= {
        f"utd_mhad/{path.name}": path for path in (shared / "data/utd_mhad").rglob("a[12]_s*_t1_*")
    }
    for name, target in links.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).symlink_to(target)


def fetch_from(shared):
    """Stands in for the hosts of `har download`, whose other work is done as usual."""

    def fetch(url, name, checksum, path, bar):
        own = next(key for key, public in PUBLIC.items() if public.url == url)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shared / "data" / own / name, path)

    return fetch


def add_for(page):
    """What one page has its reader write, or means by a name that others use too."""
    if page.stem == "tutorial":
        Path("box.yaml").write_text(blocks(page, "yaml")[0])
    if page.stem in ("README", "studies", "tutorial"):
        Path("model.ckpt").unlink()  # These pages make their own with `har refit`.
    if page.stem == "few-labels":
        write_watch(Path("new_worker/dana/monday.csv"), 3, seconds=20)
        shutil.copy("manifest.yaml", "new_worker.yaml")
        tiny_study(Path("study.yaml"), tiny_store("tiny.h5"), ["qda"], folds={"test": [["p0"]]})
    if page.stem == "video-and-sync":
        write_panning_camera(Path.cwd())
    if page.stem == "files":
        Path("labels.txt").write_text("1 1 5 250 1232\n1 1 7 1233 1392\n2 1 5 251 1226\n")
    if page.stem == "corrections":
        shutil.copytree("model", "bundle")
        shutil.copy("manifest.yaml", shutil.copytree("new_data", "data"))
        torch.save(published(output="softmax", frames=200, filters=1), "class_network.pt")
        run("import-lara class_network.pt --out lara_model.ckpt")
    if page.stem in ("models", "clusters"):
        tiny_store(Path("store.h5")), tiny_store(Path("other.h5"), seed=1)
        Path("my_parts.py").write_text(blocks("docs/models.md", "python")[0])
        Path("search.yaml").write_text(blocks("docs/clusters.md", "yaml", "## Sweeps")[0])


def smaller(words, shared):
    words = [SMALLER.get(before, word) for before, word in zip(["", *words], words, strict=False)]
    more = {
        "simulate": SIMULATION,
        "select-context": ["--set", "most=1", "--set", "trees=2", "--set", "shortlist=1"],
    }
    more |= {"stream": ["--speed", "inf"], "compare": ["--jobs", 1], "sweep": ["--jobs", 1]}
    more |= {"view": ["--out", "view.rrd"]}  # Instead of opening a window.
    if "DATA" in words:
        words[words.index("DATA")] = shared / "data" / words[1].removesuffix("_context")
    return words + more.get(words[0], [])


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, marks=[pytest.mark.realdata] * bool(NEED_PUBLIC.search(page.read_text()))
        )
        for page in PAGES
        if all_commands(page) or blocks(page, "python")
    ],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_commands_run(har, brought, tmp_path, monkeypatch, request, page):
    monkeypatch.chdir(shutil.copytree(brought, tmp_path / "reader", symlinks=True))
    monkeypatch.syspath_prepend(Path.cwd())
    shorten(monkeypatch)
    shared = (
        request.getfixturevalue("shared") if request.node.get_closest_marker("realdata") else None
    )
    if shared:
        add_public(shared)
        monkeypatch.setattr("har.download.fetch._fetch", fetch_from(shared))
    add_for(page)
    if page.stem != "tutorial":
        monkeypatch.setattr("har.deploy.export.export", copy_bundle)
    for words in all_commands(page):
        if "--slurm" in words:  # tests/studies/test_launch.py has a stand-in for a cluster.
            assert _parse(words).slurm
            continue
        har(*smaller(words, shared))
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).exists()
    if page.stem not in OTHER_PYTHON:
        for block in blocks(page, "python"):
            exec(block, {})


@pytest.mark.filterwarnings("ignore")
def test_the_python_page_runs(brought, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(brought, tmp_path / "reader", symlinks=True))
    shorten(monkeypatch)
    monkeypatch.setattr(
        "har.training.ActivityTask.export", lambda task, out: Path(out).mkdir()
    )  # It takes ten seconds, and examples/export.py has it.
    run("import-lara lara_network.pt --out checkpoints/lara.ckpt")
    assert blocks("README.md", "python")[0] == blocks("docs/python.md", "python")[0]
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["values"].shape[:2] == (4, 1000) and names["comparison"].report.exists()
