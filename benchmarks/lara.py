"""The full-size LARa network, embedding and in training, and LARa's files."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from lightning.pytorch.callbacks import LambdaCallback
from torch import Tensor

from benchmarks.plain_lara import plain, published
from benchmarks.timing import Row, require, timed
from har.data.folds import Split, whole
from har.data.module import WindowData
from har.data.store import Store
from har.datasets.manifest import load_manifest
from har.datasets.prepare import prepare
from har.datasets.published import import_lara
from har.io.lara import CHANNELS
from har.models import lara_bounds
from har.models.checkpoint import Checkpoint
from har.models.engine import torch_engine
from har.models.network import masked
from har.models.running import Excerpt, run
from har.settings import merge
from har.simulation import lara as simulated
from har.training.config import ModelConfig, read_config
from har.training.fit import Session, fit
from har.training.task import Task
from har.training.trainer import new_trainer, quietly

WINDOW, HOP, EPOCHS, STEP_WINDOWS = 200, 25, 30, 256
BATCH_SIZES = (4, 8, 16, 32)
# Floating-point operations per window when overlapping windows share their convolutions.
FLOP = 2 * 126 * 64 * (HOP * 5 * (1 + 3 * 64) + 184 * 256)


class Bench:
    """A simulated two-minute recording, and a full-size network with random weights in both layouts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path, self.weights = folder, folder / "lara.h5", folder / "full.ckpt"
        simulated.write(folder / "lara", subjects=1, recordings=1, seconds=120)
        prepare(load_manifest("lara"), folder / "lara", self.path)
        (self.recording,) = Store(self.path).recordings.values()
        self.theirs = published(frames=WINDOW, filters=64)
        torch.save(self.theirs, folder / "full.pt")
        import_lara(folder / "full.pt").save(self.weights)
        (folder / "full.pt").unlink()
        body = self.recording.streams["body"]
        relative = (
            body.select(lara_bounds.CHANNELS).values[:]
            - body.values[:][:, body.info.columns(lara_bounds.ROOT_CHANNELS)]
        )
        scaled = (relative - lara_bounds.LOW) / (lara_bounds.HIGH - lara_bounds.LOW)
        frames = torch.tensor(np.where(scaled > 1, 0.99, np.maximum(scaled, 0)), dtype=torch.float32)
        self.windows = frames.unfold(0, WINDOW, HOP).transpose(1, 2)

    def plain_rate(self) -> tuple[float, Tensor]:
        """Windows per second at the best batch size, and the attributes of the first windows."""

        @torch.no_grad()
        def embed(size: int) -> Tensor:
            return torch.cat([plain(self.theirs, part).sigmoid() for part in self.windows[:64].split(size)])

        best = min(BATCH_SIZES, key=lambda size: timed(partial(embed, size), 1, False)[0])
        seconds, attributes = timed(partial(embed, best), 3, False)
        return len(attributes) / seconds, attributes

    def embed(self, name: str, baseline: float, expected: Tensor, bf16: bool) -> Row:
        model = Checkpoint.load(self.weights)
        excerpt = Excerpt(self.recording, model.card.schema, model.card.grid, 0, self.recording.duration)
        engine = torch_engine(model.network.answer, torch.device("cpu"), bf16)
        seconds, found = timed(lambda: np.concatenate([c["attributes"] for c in run(engine, excerpt, ["body"], 0, 0)]))
        require(np.abs(found[: len(expected)] - expected.numpy()).max() < (1e-2 if bf16 else 1e-5), "the attributes")
        return Row(name, len(found) / seconds, baseline, "windows/s", _ceiling(len(found) / seconds * FLOP, bf16))

    def parts(self, config: str, changes: dict[str, Any]) -> tuple[Task, WindowData]:
        settings = ModelConfig.model_validate(merge(read_config(config), changes))
        data = WindowData(self.path, cache=self.folder / "cache", **dict(settings.data))
        data.split = Split(tuple(whole(data.store)))
        return Task(self.path, settings.model.network.model_dump(), settings.model.recipe), data

    def frozen_head(self, baseline: float) -> Row:
        """The baseline is charged for the backbone alone, as if its head cost nothing."""
        changes = {
            "model.network": {"step": HOP / 200, "window": 1.0, "encoders.body.weights": str(self.weights)},
            "data.batching": {"crop": 1.0, "size": STEP_WINDOWS // 8, "per_epoch": None},
        }
        start = time.perf_counter()
        task, data = self.parts("frozen", changes)
        fit(task, data, Session(self.folder / "head", {"max_epochs": EPOCHS, "accelerator": "cpu"}))
        rate = EPOCHS * len(self.windows) / (time.perf_counter() - start)
        return Row("frozen_head", rate, baseline, "windows/s", f"{EPOCHS} times the rate of tcnn_embed")

    def train(self) -> Row:
        task, data = self.parts("lara_cnn", {"model.network.encoders.body.weights": str(self.weights)})
        self._check_gradients(task)
        ends: list[float] = []
        clock = LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.perf_counter()))
        settings = {"max_steps": 4, "accelerator": "cpu", "enable_checkpointing": False, "limit_val_batches": 0}
        with quietly():
            new_trainer(settings, False, [clock], []).fit(task, datamodule=data)
        del task, data
        rate = STEP_WINDOWS / float(np.median(np.diff(ends)))
        return Row("tcnn_train", rate, self._plain_training_rate(), "windows/s", _ceiling(3 * rate * FLOP, False))

    def _check_gradients(self, task: Task) -> None:
        first = self.theirs["state_dict"]["conv1_1.weight"].requires_grad_()
        (theirs,) = torch.autograd.grad(plain(self.theirs, self.windows[:4]).square().mean(), first)
        samples = torch.from_numpy(self.recording.streams["body"].values[: WINDOW + 3 * HOP])[None]
        loss = task.network.eval()({"body": masked(samples)})["attributes"].square().mean()
        (ours,) = torch.autograd.grad(loss, task.network.get_parameter("encoders.body.towers.0.convolutions.0.weight"))
        require((ours - theirs).norm() < 1e-3 * theirs.norm(), "the first layer's gradient")
        task.train()

    def _plain_training_rate(self) -> float:
        """Gradients add up over batches of the best size, and the same optimiser steps once per 256 windows."""
        weights = [weight.requires_grad_() for weight in self.theirs["state_dict"].values()]

        def learn(size: int) -> None:
            logits = plain(self.theirs, self.windows[:size])
            F.binary_cross_entropy_with_logits(logits, torch.zeros_like(logits)).backward()

        learn(1)
        per_window = min(timed(partial(learn, size), 1, False)[0] / size for size in (16, 32, 64, 128))
        stepping = timed(torch.optim.AdamW(weights, 1e-6, fused=True).step, 1)[0]
        return STEP_WINDOWS / (STEP_WINDOWS * per_window + stepping)


def network_rows(folder: Path) -> Iterator[Row]:
    bench = Bench(folder)
    baseline, expected = bench.plain_rate()
    yield bench.embed("tcnn_embed", baseline, expected, False)
    if torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported():
        yield bench.embed("tcnn_embed_bf16", baseline, expected, True)
    yield bench.frozen_head(baseline)
    yield bench.train()


def lara_ingest(folder: Path) -> Iterator[Row]:
    """All of `har prepare` for one annotated recording, against parsing alone."""
    simulated.write(folder / "all", subjects=1, recordings=1, seconds=120)
    (folder / "one").mkdir()
    source = next((folder / "all").rglob("*_norm_data.csv"))
    source = source.rename(folder / "one" / source.name)

    def ingest() -> None:
        (folder / "one.h5").unlink(missing_ok=True)
        prepare(load_manifest("lara"), folder / "one", folder / "one.h5")

    ours, _ = timed(ingest, 7)
    theirs, table = timed(lambda: np.loadtxt(source, delimiter=",", skiprows=1))
    (recording,) = Store(folder / "one.h5").recordings.values()
    stored = recording.streams["body"].select(CHANNELS).values[:] * np.tile(lara_bounds.DEGREES_AND_MM, 22)
    require(np.allclose(stored, table[:, 2:], atol=1e-2), "the samples")
    yield Row(
        "lara_ingest",
        len(table) / ours,
        len(table) / theirs,
        "frames/s",
        f"{source.stat().st_size / ours / 1e6:.0f} MB/s of text",
    )


def _ceiling(flops: float, bf16: bool) -> str:
    square = torch.randn(2048, 2048).to(torch.bfloat16 if bf16 else torch.float32)
    peak = 2 * 2048**3 / timed(lambda: square @ square, 5)[0]
    return f"{flops / peak:.0%} of the {peak / 1e9:.0f} GFLOP/s of a large matrix product"
