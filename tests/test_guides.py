"""The commands that the docs show, and every shipped study, with training cut short."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import har as package
from har.cli import OWN_PARSER, _parser
from har.settings import CONFIGS, merge, read_yaml
from har.studies.study import load_study
from tests.browser import render
from tests.stores import tiny_store

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "checkpoints/README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORT = {"trainer.max_epochs": 1, "data.batching.per_epoch": 3}


def blocks(page, language="sh", heading=None):
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(heading) :] if heading else text, re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    found = (shlex.split(line, comments=True) for line in lines if re.match(r"(\.venv/bin/)?har ", line))
    return [words[1 : words.index("<")] if "<" in words else words[1:] for words in found]


@pytest.fixture
def follow(har, tmp_path, monkeypatch):
    """Run a page's first block after a heading, in an empty folder."""

    def brief(path):
        content = read_yaml(path)
        extended = {"model.recipe.extend": 1} if content.get("model", {}).get("recipe", {}).get("extend") else {}
        return (
            merge(content, {"trainer.max_epochs": 1, "data.batching.per_epoch": 30} | extended)
            if "trainer" in content
            else content
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setattr("har.training.config.read_yaml", brief)

    def run(page, heading, block=0):
        words = commands(blocks(page, heading=heading)[block])
        assert words
        return [har(*command) for command in words]

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_parse_and_links_lead_somewhere(page):
    for words in (words for block in blocks(page) for words in commands(block) if words[0] not in OWN_PARSER):
        assert _parser(words[0]).parse_args(words).command == words[0]
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def write_watch(path, seed, labelled=True):
    """A minute in which the wrist shakes while packing."""
    random, times = np.random.default_rng(seed), np.arange(3000) / 50
    packing = (times + seed) % 10 < 4
    samples = random.normal([0, 0, 1, 0, 0, 0], 0.02, (3000, 6)) + np.outer(
        packing * np.sin(times * 15), [0.5, 0, 0, 2, 0, 0]
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["time (s)", "ax (g)", "ay (g)", "az (g)", "gx (rad/s)", "gy (rad/s)", "gz (rad/s)"] + ["label"] * labelled
        )
        for time, row, flag in zip(times, samples.round(4), packing, strict=True):
            writer.writerow([time, *row] + ["Picking" if flag else "Walking"] * labelled)


def test_from_a_folder_of_watch_files_to_a_time_study(follow, har):
    for seed, name in enumerate(("anna", "ben", "chloe")):
        write_watch(Path("shifts", name, "monday.csv"), seed)
    follow("docs/own-data.md", "## From a folder to a time study")
    with Path("runs/first/results.csv").open() as file:
        scores = {row[0]: float(row[4]) for row in csv.reader(file) if row[2:4] == ["pooled", "macro_f1"]}
    assert set(scores) == {"sequence", "forest"} and min(scores.values()) > 0.9
    assert "Picking" in Path("time_study.csv").read_text()

    write_watch(Path("shift.csv"), 5, labelled=False)
    Path("bundle").rename("model")
    har("prepare", "shifts/manifest.yaml", "--out", "store.h5")
    har(*commands(blocks("docs/time-study.md")[0])[0])
    har(*commands(blocks("docs/time-study.md")[0])[1])
    with Path("segments.csv").open() as file:
        picking = sum(float(r["end"]) - float(r["start"]) for r in csv.DictReader(file) if r["label"] == "Picking")
    assert picking == pytest.approx(24, abs=2)
    assert Path("study.html").exists()


def test_one_model_is_trained_and_scored(follow):
    tiny_store(Path("store.h5"))
    scored = follow("docs/clusters.md", "## One model")[-1]
    assert float(re.search(r"macro_f1 +(\S+)", scored.out)[1]) > 0.8


def test_a_backbone_of_ones_own_serves_other_data(follow):
    tiny_store(Path("store.h5")), tiny_store(Path("other.h5"), seed=1)
    follow("docs/models.md", "## Backbones")
    backbone, head = (package.load(f"runs/{name}/model.ckpt").card for name in ("backbone", "head"))
    assert backbone.outputs == {"attributes": ["moving", "still"]}
    assert head.provenance["backbones"]["body"].endswith("runs/backbone/model.ckpt")


def test_an_encoder_of_ones_own_is_trained_and_exported(follow, monkeypatch):
    tiny_store(Path("store.h5"))
    Path("my_parts.py").write_text(blocks("docs/models.md", "python")[0])
    monkeypatch.syspath_prepend(Path.cwd())
    follow("docs/models.md", "## Your own encoder")
    assert json.loads(Path("runs/mine/bundle/model.json").read_text())["network"]["encoders"]["mine"]


@pytest.mark.parametrize("track", ["warehouse", "grabbing"])
def test_the_demo(har, tmp_path, track):
    out, changes = tmp_path / "demo", SHORT | {"model.recipe.extend": 0, "data.batching.size": 2}
    words = [word for key, value in changes.items() for word in ("--set", f"common.{key}={value}")]
    har(
        "demo",
        "--out",
        out,
        "--track",
        track,
        "--set",
        "folds.test=[[" + {"warehouse": "S17", "grabbing": "P1"}[track] + "]]",
        *words,
    )
    har("predict", out / "model", out / "example.yaml", "--out", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == (out / "example/segments.csv").read_text()
    assert list(out.glob("wandb/offline-run-*"))
    for page in ("report.html", "time_study.html"):
        assert "imulated" in " ".join(render(out / page)["notices"])


def test_the_demo_leaves_other_folders_alone(har, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "did not write" in har("demo", "--out", tmp_path, status=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("studies/*.yaml")), ids=lambda path: path.stem)
def test_every_model_of_a_shipped_study_is_valid(path):
    study = load_study(path.stem)
    assert all(study.config(name).model.network.encoders for name in study.models)


def run_study(har, name, root, out, *changes):
    """Every model on the validation data of the first fold."""
    brief = SHORT | {"model.recipe.extend": 0}
    words = [
        word for change in (*changes, *(f"common.{k}={v}" for k, v in brief.items())) for word in ("--set", change)
    ]
    har("compare", name, "--root", root, "--out", out, "--validate", "--wandb", "disabled", *words)
    with (out / "results.csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file)} == set(load_study(name).models)


@pytest.mark.parametrize("name", ["lara", "lara_imu"])
def test_lara_studies_run_on_simulated_files(har, tmp_path, name):
    har("simulate", "lara", "--out", tmp_path / "data", "--subjects", 9 if name == "lara" else 2, "--seconds", 12)
    run_study(har, name, tmp_path / "data", tmp_path / "out")


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "folder", "folds"),
    [
        ("box_lifting", "box_lifting", "folds.test=[[S2]]"),
        ("uw_iom", "uw_iom", "folds.test=[['01']]"),
        ("actrectut", "actrectut", "folds.count=2"),
        ("openpack_operations", "openpack", "folds.count=2"),
    ],
)
def test_studies_run_on_the_real_files(har, shared, tmp_path, name, folder, folds):
    run_study(har, name, shared / "data" / folder, tmp_path, folds)


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["utd_mhad", "utd_mhad_rgb"])
def test_clip_studies_run_on_some_real_files(har, shared, tmp_path, name):
    (tmp_path / "data").mkdir()
    for path in (shared / "data/utd_mhad").rglob("a[12]_s*_t1_*"):
        (tmp_path / "data" / path.name).symlink_to(path)
    offline = "common.model.network.encoders.video={pretrained: false, region: [0.35, 0.2, 0.65, 0.5]}"
    run_study(har, name, tmp_path / "data", tmp_path / "out", offline, "common.data.batching.size=2")
