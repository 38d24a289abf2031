"""A bundle: a folder with a network as `model.onnx` and its card as `model.json`. Nothing here imports torch."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from har.deploy.stages import Stage
from har.errors import HarError
from har.models.card import Card
from har.models.predicting import KEPT
from har.models.running import Engine

GRAPH, CARD = "model.onnx", "model.json"
WEIGHTS = "model.onnx.data"  # Only for weights over the 2 GB that an ONNX file can hold.
# Both files carry the same mark under this key, so that halves of two exports are never used together.
MARK = "bundle"
# In the graph's metadata: the outputs at which it can be cut, with the look-back and look-ahead of what follows each.
CUTS = "cuts"
HEADS = (*KEPT, "embedding")


class Bundle:
    def __init__(self, folder: Path) -> None:
        for name in (CARD, GRAPH):
            if not (folder / name).is_file():
                raise HarError(f"{folder} is not a bundle: it has no {name}. Make one with `har export`.")
        content = read_json(folder / CARD)
        self.card = Card.from_dict(content, folder / CARD)
        try:
            self._session = _session(folder / GRAPH, _threads())
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise HarError(f"Cannot load {folder / GRAPH} ({error}). Copy it again, or export again.") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        if MARK not in metadata or metadata[MARK] != content.get(MARK):
            raise HarError(f"{GRAPH} and {CARD} in {folder} come from different exports. Copy both, or export again.")
        self._cuts: dict[str, list[int]] = json.loads(metadata.get(CUTS, "{}"))
        # Read now, since the folder may hold another export by the time that a stream is opened.
        self._graph = (folder / GRAPH).read_bytes() if self._cuts else b""
        self._streams = dict(zip(input_names(self.card), self.card.schema.streams, strict=True))

    def engine(self, heads: Collection[str] = KEPT) -> Engine:
        """An engine that gives those of `heads` that the graph has."""
        return _engine(self._session, self._streams, self._found(heads))

    def stages(self) -> list[Stage]:
        """The graph in as many parts as it has cuts for."""
        back = self.card.look_back - sum(reach[0] for reach in self._cuts.values())
        ahead = self.card.look_ahead - sum(reach[1] for reach in self._cuts.values())
        if not self._cuts:
            return [Stage(self.engine(), back, ahead)]
        import onnx

        graph = onnx.utils.Extractor(onnx.load_from_string(self._graph))

        def part(inputs: Mapping[str, str], outputs: list[str], threads: int) -> Engine:
            source = graph.extract_model(list(inputs), outputs).SerializeToString()
            return _engine(_session(source, threads), inputs, outputs)

        names = list(self._cuts)
        stages = [Stage(part(self._streams, [names[0], "present"], _threads()), back, ahead)]
        ends = [*([name, "present"] for name in names[1:]), self._found(KEPT)]
        for name, outputs in zip(names, ends, strict=True):
            stages.append(Stage(part({name: name, "present": "present"}, outputs, 1), *self._cuts[name]))
        return stages

    def _found(self, heads: Collection[str]) -> list[str]:
        return [output.name for output in self._session.get_outputs() if output.name in heads]


def input_names(card: Card) -> list[str]:
    """The graph's name for each stream: its own, unless an output or an inner value may have that."""
    return [f"{name}_input" if name in HEADS or name.isdigit() else name for name in card.schema.streams]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise HarError(f"{path} is damaged ({error}). Export the model again.") from None


def _engine(session: onnxruntime.InferenceSession, inputs: Mapping[str, str], outputs: list[str]) -> Engine:
    """`inputs` maps the graph's names to those that the engine is given."""

    def engine(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = session.run(outputs, {own: arrays[given] for own, given in inputs.items()})
        return dict(zip(outputs, found, strict=True))

    return engine


def _threads() -> int:
    """The setting that limits torch, and so a checkpoint, limits a bundle too. 0 is ONNX Runtime's default."""
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return int(threads) if threads.isdecimal() else 0


def _session(source: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    options.intra_op_num_threads = threads
    # Between the updates of a live stream, spinning threads would keep whole cores busy.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
