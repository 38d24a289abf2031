"""A bundle: a folder with a network as `model.onnx` and its card as `model.json`. Nothing here imports torch."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from har.errors import HarError
from har.models.card import Card
from har.models.running import Engine

GRAPH, CARD = "model.onnx", "model.json"
WEIGHTS = "model.onnx.data"  # Only for weights over the 2 GB that an ONNX file can hold.
# Both files carry the same mark under this key, so that halves of two exports are never used together.
MARK = "bundle"


def read_bundle(folder: Path, heads: Collection[str] | None = None) -> tuple[Card, Engine]:
    """The card, and an engine that gives those of `heads` that the graph has; by default all."""
    for name in (CARD, GRAPH):
        if not (folder / name).is_file():
            raise HarError(f"{folder} is not a bundle: it has no {name}. Make one with `har export`.")
    content = read_json(folder / CARD)
    card, session = Card.from_dict(content, folder / CARD), _session(folder / GRAPH)
    if session.get_modelmeta().custom_metadata_map.get(MARK) != content.get(MARK):
        raise HarError(f"{GRAPH} and {CARD} in {folder} come from different exports. Copy both, or export again.")
    inputs = dict(zip(input_names(card), card.schema.streams, strict=True))
    wanted = [output.name for output in session.get_outputs() if heads is None or output.name in heads]

    def engine(samples: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = session.run(wanted, {name: samples[stream] for name, stream in inputs.items()})
        return dict(zip(wanted, found, strict=True))

    return card, engine


def input_names(card: Card) -> list[str]:
    """The graph's name for each stream: its own, unless an output has that."""
    taken = ("classes", "attributes", "embedding", "present")
    return [f"{name}_input" if name in taken or name.isdigit() else name for name in card.schema.streams]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise HarError(f"{path} is damaged ({error}). Export the model again.") from None


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    # The setting that limits torch, and so a checkpoint, limits a bundle too.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # Between the updates of a live stream, spinning threads would keep whole cores busy.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [name for name in onnxruntime.get_available_providers() if name.startswith(("CUDA", "CPU"))]
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise HarError(f"ONNX Runtime cannot load {path} ({error}). Copy it again, or export again.") from None
