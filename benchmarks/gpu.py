"""Everything that needs a GPU: the demo, training on mocap and on video, and the full-size LARa network.

    python -m benchmarks.gpu [PART...] [--tiny]

The goals are 5 times the plain loop in training and embedding, and a GPU that waits under 5 % of the time.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.plain_lara import plain, published
from benchmarks.steps import now, one_epoch
from benchmarks.timing import Row, require, timed
from har.cli import main as har
from har.data.store import Store
from har.datasets.published import import_lara
from har.files import write_json
from har.models.engine import best_device, torch_engine
from har.models.network import masked
from har.models.running import Excerpt, run
from har.settings import CONFIGS, read_yaml

WINDOW, HOP, STEP_WINDOWS = 200, 25, 256
Rows = Iterator[dict[str, Any]]


def _command(*words: object) -> None:
    if status := har(list(map(str, words))):
        sys.exit(status)


def _simulated(kind: str, folder: Path, tiny: bool) -> Path:
    size = ("--subjects", 2, "--seconds", 20) if tiny else ("--subjects", 4, "--seconds", 120)
    _command("simulate", kind, "--out", folder / kind, "--recordings", 1, *size)
    _command("prepare", kind, "--root", folder / kind, "--out", folder / f"{kind}.h5")
    return folder / f"{kind}.h5"


def _settings(tiny: bool) -> dict[str, Any]:
    return {"data": read_yaml(CONFIGS / "presets" / "gpu.yaml")["data"], "data.batching.per_epoch": 5 if tiny else 100}


def demo(folder: Path, tiny: bool) -> Rows:
    for track in ("warehouse", "grabbing"):
        start = now()[0]
        _command("demo", "--track", track, "--out", folder / track, *["--set=common.data.batching.per_epoch=2"] * tiny)
        yield {"name": f"demo_{track}", "seconds": now()[0] - start}


def mocap(folder: Path, tiny: bool) -> Rows:
    store = _simulated("caarl", folder, tiny)
    kinds = {"held": {}, "lazy": {"data.memory": 0}} | ({} if tiny else {"compiled": {"model.recipe.compile": True}})
    for kind, changes in kinds.items():
        clock = one_epoch(store, "sequence", _settings(tiny) | changes, folder / kind)
        yield {"name": f"mocap_{kind}", "steps_per_second": 1 / clock.seconds[0], "waiting": clock.waiting}


def video(folder: Path, tiny: bool) -> Rows:
    """ResNet-18 trained from random weights, with frames decoded as they are needed."""
    encoder = {"frozen": False, "pretrained": False, "network": "small" if tiny else "resnet18"}
    changes = {"model.network.encoders.video": encoder, "data.memory": 0, "data.batching.crop": 1 if tiny else 4}
    clock = one_epoch(_simulated("grabbing", folder, tiny), "fusion", _settings(tiny) | changes, folder / "run")
    yield {"name": "video_lazy", "steps_per_second": 1 / clock.seconds[0], "waiting": clock.waiting}


def lara(folder: Path, tiny: bool) -> Rows:
    """Against the network run window by window in float32, at its best batch size, on the same device."""
    store, theirs = _simulated("lara", folder, tiny), published(frames=WINDOW, filters=1 if tiny else 64)
    torch.save(theirs, folder / "published.pt")
    model = import_lara(folder / "published.pt").at_hop(HOP / 200)
    model.save(folder / "lara.ckpt")
    network, recording = model.network.to(best_device()), next(iter(Store(store).recordings.values()))
    excerpt = Excerpt(recording, network.schema, network.grid, 0, recording.duration)
    samples = torch.from_numpy(excerpt.samples("body", 0, excerpt.length("body"))).to(best_device())
    windows = network.get_submodule("encoders.body.scaling")(*masked(samples)).unfold(0, WINDOW, HOP).transpose(1, 2)
    theirs["state_dict"] = {name: weight.to(best_device()) for name, weight in theirs["state_dict"].items()}
    with torch.no_grad():
        expected = plain(theirs, windows[:16]).sigmoid().cpu().numpy()
        baseline = _best_rate(lambda batch: plain(theirs, batch), windows)
    for name, bf16 in (("tcnn_embed", False), ("tcnn_embed_bf16", True)):
        seconds, found = timed(partial(_attributes, torch_engine(network.answer, best_device(), bf16), excerpt))
        require(np.abs(found[:16] - expected).max() < 1e-2, "the attributes")  # A GPU convolves in TensorFloat-32.
        yield asdict(Row(name, len(found) / seconds, baseline, "windows/s"))
    changes = _settings(tiny) | {"model.network.encoders.body.weights": str(folder / "lara.ckpt")}
    clock = one_epoch(store, "lara_cnn", changes, folder / "run")
    row = Row("tcnn_train", STEP_WINDOWS / clock.seconds[0], _plain_training(theirs, windows), "windows/s")
    yield asdict(row) | {"waiting": clock.waiting}


def _attributes(engine: Any, excerpt: Excerpt) -> np.ndarray:
    return np.concatenate([chunk["attributes"] for chunk in run(engine, excerpt, ["body"], 0, 0)])


def _seconds(work: Callable[[], object]) -> float:
    return timed(lambda: (work(), now()))[0]


def _best_rate(work: Callable[[Tensor], object], windows: Tensor) -> float:
    return max(len(batch) / _seconds(partial(work, batch)) for batch in (windows[:size] for size in (16, 64, 128)))


def _plain_training(theirs: dict[str, Any], windows: Tensor) -> float:
    """Gradients add up over batches of the best size, and the same optimiser steps once per 256 windows."""
    optimiser = torch.optim.AdamW([one.requires_grad_() for one in theirs["state_dict"].values()], 1e-6, fused=True)
    rate = _best_rate(lambda batch: F.softplus(plain(theirs, batch)).mean().backward(), windows)
    return STEP_WINDOWS / (STEP_WINDOWS / rate + _seconds(optimiser.step))


def main() -> None:
    parts = {part.__name__: part for part in (demo, mocap, video, lara)}
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)} (default: all)")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs, with or without a GPU")
    args, rows = parser.parse_args(), []
    if not set(args.parts) <= set(parts):
        parser.error(f"choose parts from {', '.join(parts)}")
    if not (args.tiny or torch.cuda.is_available()):
        parser.error("torch finds no GPU. --tiny checks this script on the processor.")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"
    for name in args.parts or parts:
        with TemporaryDirectory() as folder:
            for row in parts[name](Path(folder), args.tiny):
                print(row, flush=True)
                rows.append(row)
        if not args.tiny:
            write_json(Path(__file__).parent / "out" / "gpu.json", {"device": device, "rows": rows})


if __name__ == "__main__":
    main()
