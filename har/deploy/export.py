"""Writing a checkpoint as a bundle."""

import json
import shutil
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from har.deploy.agreement import check_agreement, example_inputs
from har.deploy.bundle import CARD, CUTS, GRAPH, MARK, WEIGHTS, input_names, read_json
from har.errors import HarError
from har.files import digest, file_digest, write_json
from har.models.card import Card
from har.models.checkpoint import Checkpoint
from har.models.network import Network, masked

OPSET = 18
TRACED_BATCH, TRACED_STEPS = 2, 3


def export(checkpoint: Checkpoint, out: Path) -> float:
    """Write the bundle into the folder `out`, and return the largest difference from the checkpoint that it showed.

    A bundle that is already there is replaced only once the new one has passed its check. Other files stay.
    """
    _check_replaceable(out)
    out.mkdir(parents=True, exist_ok=True)
    checkpoint.network.cpu().eval()
    with tempfile.TemporaryDirectory(".partial", ".model.", out) as temporary:
        folder = Path(temporary)
        cuts = _write_graph(checkpoint, folder / GRAPH)
        _gather_weights(folder)
        _describe(folder, checkpoint.card, {} if (folder / WEIGHTS).exists() else cuts)
        difference = check_agreement(checkpoint, folder)
        # In this order the two marks differ until the last file is in place, so a crash cannot leave a usable mixture.
        for name in (CARD, WEIGHTS, GRAPH):
            if (folder / name).exists():
                (folder / name).replace(out / name)
            else:
                (out / name).unlink(missing_ok=True)
    return difference


def _check_replaceable(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise HarError(f"{out} is a file, and a bundle is a folder. Choose another --out.")
    there = [name for name in (CARD, GRAPH, WEIGHTS) if (out / name).exists()]
    try:
        ours = not there or read_json(out / CARD)["format"] == "har-model"
    except (HarError, OSError, TypeError, KeyError):
        ours = False
    if not ours:
        raise HarError(f"{out / there[0]} is not part of a readable har bundle. Move it away, or choose another --out.")


class _Graph(nn.Module):
    """`Network.answer` from one array per stream, with NaN in gaps, and the values at the head's cuts."""

    def __init__(self, network: Network, card: Card) -> None:
        super().__init__()
        self.network = network
        self.wanted = [*(["classes"] if card.schema.classes else []), *card.outputs, "embedding", "present"]
        self.cuts = {f"layer_{number}": cut for number, cut in enumerate(network.head.cuts())}

    def heads(self, *samples: Tensor) -> dict[str, Tensor]:
        passed: list[Tensor] = []
        with ExitStack() as hooks:
            for layer, _, _ in self.cuts.values():
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, given: passed.append(given[0])))
            answers = self.network.answer(dict(zip(self.network.schema.streams, map(masked, samples), strict=True)))
        heads = {name: answers[name] for name in self.wanted if name in answers}
        return heads | dict(zip(self.cuts, passed, strict=True))

    def forward(self, *samples: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.heads(*samples).values())


def _write_graph(checkpoint: Checkpoint, path: Path) -> dict[str, list[int]]:
    """Returns the look-back and look-ahead that follow each cut."""
    graph, names = _Graph(checkpoint.network, checkpoint.card).eval(), input_names(checkpoint.card)
    example = tuple(map(torch.from_numpy, example_inputs(checkpoint.card, TRACED_BATCH, TRACED_STEPS).values()))
    # Tracing takes a second where `torch.export` takes half a minute. It warns of all that it may have frozen to the
    # example's sizes; the check at other sizes tells whether it has.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        heads = list(graph.heads(*example))
        axes = {name: {0: "batch", 1: f"{name}_samples"} for name in names}
        axes |= {name: {0: "batch", 1: "steps"} for name in heads}
        try:
            torch.onnx.export(
                graph,
                example,
                str(path),
                input_names=names,
                output_names=heads,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise HarError(
                f"This network cannot be written as ONNX: {str(error).splitlines()[0]} Use the checkpoint itself."
            ) from None
    return {name: [back, ahead] for name, (_, back, ahead) in graph.cuts.items()}


def _gather_weights(folder: Path) -> None:
    """Past 2 GB torch writes a file per tensor. Make those one."""
    if len(list(folder.iterdir())) > 1:
        onnx.save(onnx.load(folder / GRAPH), folder / GRAPH, save_as_external_data=True, location=WEIGHTS)
        shutil.copymode(folder / GRAPH, folder / WEIGHTS)  # It is made readable to its owner alone.


def _describe(folder: Path, card: Card, cuts: dict[str, list[int]]) -> None:
    """Write the card, and the graph's metadata."""
    files = [file_digest(folder / name) for name in (GRAPH, WEIGHTS) if (folder / name).exists()]
    mark = digest(files, card.to_dict())
    write_json(folder / CARD, {**card.to_dict(), MARK: mark})
    # Protocol buffers merge when joined, so the weights need not be read and written again.
    with (folder / GRAPH).open("ab") as file:
        metadata = onnx.ModelProto()
        onnx.helper.set_model_props(metadata, {MARK: mark, CUTS: json.dumps(cuts)})
        file.write(metadata.SerializeToString())
