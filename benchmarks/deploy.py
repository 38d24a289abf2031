"""`stream_step`: one update of the causal `sequence` model, against eager PyTorch on its receptive field."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

import har
from benchmarks.timing import Row, require, share_of, timed
from har.deploy.agreement import example_inputs
from har.deploy.export import export
from har.deploy.model import Model
from har.deploy.stages import Chain
from har.evaluation.decoding import Decoder
from har.models.checkpoint import Checkpoint
from har.models.network import masked
from har.models.spec import NetworkSpec
from har.recording import Kind, Origin, Schema, StreamInfo
from har.settings import find_config, read_yaml

RATE, LOOK_AHEAD, UPDATES, REPEATS = 100.0, 0.5, 500, 5
# The markers of `box_lifting`: the kind and width of input that the model is meant for.
BODY = ("RMET", "RHEE", "RANK", "RKNE", "RGTR", "BACK", "RSHO", "RELB", "RWRI")
OBJECTS = ("BOX:A", "BOX:B", "BOX:C", "BOX:D", "TABLE:A", "TABLE:B", "TABLE:C")


def stream_step() -> Row:
    """Updates a second at the 99th percentile. Ours includes taking raw samples, resampling and deciding the label."""
    checkpoint = _causal_sequence()
    card = checkpoint.card
    steps = card.look_back + 1 + card.look_ahead
    samples = {name: np.nan_to_num(one[0]) for name, one in example_inputs(card, 1, steps + UPDATES).items()}
    with tempfile.TemporaryDirectory() as folder:
        export(checkpoint, Path(folder))
        model = har.load(folder)
    ours, baseline = [], []
    for _ in range(REPEATS):
        (seconds, answer), (eager, expected) = _streamed(model, samples, steps), _eager(checkpoint, samples, steps)
        require(np.abs(answer - expected).max() < 1e-4, "the probabilities of the updates")
        ours.append(np.quantile(seconds, 0.99))
        baseline.append(np.quantile(eager, 0.99))
    ceiling = share_of(_graphs_alone(model, samples), float(np.median(ours)), "running its graphs")
    return Row("stream_step", 1 / float(np.median(ours)), 1 / float(np.median(baseline)), "updates/s", ceiling)


def _causal_sequence() -> Checkpoint:
    def points(kind: Kind, names: tuple[str, ...]) -> StreamInfo:
        channels = tuple(f"{name}.{axis}" for name in names for axis in "xyz")
        return StreamInfo(kind, channels, ("m",) * len(channels), RATE)

    torch.manual_seed(0)
    network = read_yaml(find_config("sequence", "models"))["model"]["network"] | {"look_ahead": LOOK_AHEAD}
    schema = Schema({"body": points("body", BODY), "objects": points("objects", OBJECTS)}, tuple("abcdefghijk"))
    checkpoint = Checkpoint.create(NetworkSpec(**network), schema, Origin("benchmark"))
    labels = np.arange(600) // 10 % len(schema.classes)
    return checkpoint.noting(decoder=Decoder.fit([labels], len(schema.classes), checkpoint.card.grid.step))


def _streamed(model: Model, samples: dict[str, np.ndarray], steps: int) -> tuple[list[float], np.ndarray]:
    """Seconds and probabilities of each update once the buffer is full."""
    live, hop = model.stream(), model.card.grid.hop(RATE)
    seconds, answers = [], []
    for step in range(steps + UPDATES):
        times = np.arange(step * hop, (step + 1) * hop) / RATE
        chunk = {name: (times, values[step * hop : (step + 1) * hop]) for name, values in samples.items()}
        start = perf_counter()
        live.push(chunk)
        if step >= steps:
            seconds.append(perf_counter() - start)
            answers.append(live.latest["classes"])
    return seconds, np.array(answers)


def _graphs_alone(model: Model, samples: dict[str, np.ndarray]) -> float:
    """Median seconds of one update's calls to ONNX Runtime, on samples that are already prepared."""
    first, *later = model.stages()
    count, chain = model.card.grid.samples(first.back + 1 + first.ahead, RATE), Chain(later)
    inputs = {name: values[None, :count] for name, values in samples.items()}
    return timed(lambda: list(chain.push(first.at(inputs, first.back))), 2 * UPDATES)[0]


def _eager(checkpoint: Checkpoint, samples: dict[str, np.ndarray], steps: int) -> tuple[list[float], np.ndarray]:
    """The same from the network alone, on samples that are already prepared."""
    network, hop = checkpoint.network.eval(), checkpoint.card.grid.hop(RATE)
    seconds, answers = [], []
    for first in range(1, UPDATES + 1):
        start = perf_counter()
        with torch.inference_mode():
            field = {name: values[None, first * hop : (first + steps) * hop] for name, values in samples.items()}
            heads = network.answer({name: masked(torch.from_numpy(values)) for name, values in field.items()})
        answers.append(heads["classes"][0, checkpoint.card.look_back].numpy())
        seconds.append(perf_counter() - start)
    return seconds, np.array(answers)
