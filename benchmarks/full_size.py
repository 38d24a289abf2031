"""Whole commands at the sizes of real use: a shift, LARa's network, and CAARL's recordings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.commands import measure
from benchmarks.plain_lara import published
from har.simulation import caarl, lara

RATE = 50
SHIFT_SECONDS = 8 * 3600
MANIFEST = """
streams:
  watch: {files: "people/{subject}.csv", kind: imu}
labels: {files: "people/{subject}.csv"}
"""

Rows = Iterator[dict[str, Any]]


def _har(work: str, *words: object) -> dict[str, Any]:
    return {"work": work, **measure("-m", "har", *words)}


def _write_watch(path: Path, seconds: int, seed: int) -> None:
    """A wrist that shakes for four seconds in ten."""
    times = np.arange(RATE * seconds) / RATE
    picking = times % 10 < 4
    samples = np.random.default_rng(seed).normal([0, 0.6, 0.8, 0, 0, 0], 0.02, (len(times), 6))
    samples += np.outer(picking * np.sin(times * 15), [0.5, 0, 0, 2, 0, 0])
    names = ["ax (g)", "ay (g)", "az (g)", "gx (rad/s)", "gy (rad/s)", "gz (rad/s)"]
    table = {"time (s)": times, **dict(zip(names, samples.T, strict=True))}
    table["label"] = np.where(picking, "pick", "walk")
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame(table).write_csv(path, float_precision=4)


def _shift(folder: Path) -> Rows:
    for person in range(3):
        _write_watch(folder / "people" / f"p{person}.csv", 120, person)
    _write_watch(folder / "shift.csv", SHIFT_SECONDS, 9)
    (folder / "watch.yaml").write_text(MANIFEST, encoding="utf-8")
    store, run, bundle = folder / "watch.h5", folder / "run", folder / "bundle"
    _har("", "prepare", folder / "watch.yaml", "--out", store)
    _har("", "train", "--config", "sequence", "--data.store", store, "--out", run)
    _har("", "export", run / "model.ckpt", "--out", bundle)
    segments, page = folder / "segments.csv", folder / "study.html"
    yield _har("predict a shift", "predict", bundle, folder / "shift.csv", "--out", segments)
    yield _har("report on it", "report", segments, "--cycle", "pick", "--out", page)


def _lara_network(folder: Path) -> Rows:
    lara.write(folder / "lara", subjects=1, recordings=1, seconds=120)
    store, weights, model = folder / "lara.h5", folder / "full.pt", folder / "full.ckpt"
    _har("", "prepare", "lara", "--root", folder / "lara", "--out", store)
    torch.save(published(frames=200, filters=64), weights)
    yield _har("import LARa's network", "import-lara", weights, "--out", model)
    yield _har("embed two minutes", "embed", model, store, "--out", folder / "embedded.h5")


def _caarl(folder: Path) -> Rows:
    caarl.write(folder / "caarl", 2, 35, 120)
    store = folder / "caarl.h5"
    yield _har(
        "prepare 70 recordings", "prepare", "caarl", "--root", folder / "caarl", "--out", store
    )


def full_size_times(folder: Path) -> Rows:
    """Seconds and peak megabytes of each."""
    for part in (_shift, _lara_network, _caarl):
        yield from part(folder)
