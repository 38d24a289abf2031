"""A trained model, from a checkpoint or a bundle, ready to label recordings and live samples."""

import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from har.data.excerpt import Excerpt
from har.deploy.bundle import CARD, GRAPH, Bundle
from har.deploy.result import Result
from har.deploy.stages import Stage
from har.errors import HarError, listing
from har.models.card import Card, check_fits
from har.models.centring import check_centring
from har.models.predicting import check_input, predict, predict_unchecked
from har.models.running import Engine
from har.recording import Recording

if TYPE_CHECKING:
    import torch

    from har.deploy.streaming.live import Live

log = logging.getLogger(__name__)

File = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Model:
    """What `har.load` returns.

    Attributes:
        card: All about the model but its weights.
        engine: Runs the whole network on prepared samples.
        stages: Makes the parts that a live stream runs.
        path: Where it was loaded from.
        ignore_faults: Whether it takes its input as it is, and withholds nothing.
    """

    card: Card
    engine: Engine
    stages: Callable[[], list[Stage]]
    path: Path
    ignore_faults: bool = False

    def __repr__(self) -> str:
        card = self.card
        encoders = " + ".join(encoder["type"] for encoder in card.network["encoders"].values())
        data = f"simulated {card.origin.name}" if card.origin.simulated else card.origin.name
        lines = [f"Model {self.path}: {encoders} -> {card.network['head']['type']}, from {data}"]
        for name, info in card.schema.streams.items():
            channels = listing(info.channels, 6)
            lines.append(f"  reads {name!r} ({info.kind}, {info.rate:g} Hz): {channels}")
        for output, names in card.outputs.items():
            lines.append(f"  {output}: {listing(names, 8)}")
        lines.append(f"  an answer every {card.grid.step:g} s, {card.delay:.3g} s late when live")
        if "macro_f1" in card.scores:
            scored_on = card.scores.get("on", "held-out data")
            lines.append(f"  macro-F1 {card.scores['macro_f1']:.3f} on {scored_on}")
        return "\n".join(lines)

    def read(
        self,
        source: Any,
        *,
        rate: float | Mapping[str, float] | None = None,
        times: ArrayLike | Mapping[str, ArrayLike] | None = None,
        channels: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        units: Mapping[str, str] | str | None = None,
        up: str | None = None,
    ) -> Recording:
        """Prepare one recording as the training data was.

        `rate`, `times` and `channels` are each one value for all streams, or a dictionary by
        stream. Files take none of the keyword arguments.

        Args:
            source: The recording's raw file, or a list of its files. Or a pandas or polars data
                frame, whose columns mean what they would in a training file. Or a NumPy array
                (samples, channels) in the model's channel order and units, with Z up and NaN in
                gaps. Or a dictionary with a frame or an array for each stream.
            rate: Hertz of evenly spaced samples.
            times: (samples,) seconds or date-times, on one clock for all streams. A data frame's
                time column or index needs neither this nor `rate`.
            channels: The names of an array's columns, if not the model's own in order.
            units: Of channels that state none: by channel, sensor or pattern as in a manifest, or
                one for all.
            up: The axis of positions that points up.
        """
        from har.deploy.tables import is_table, recording_from
        from har.ingest.reading import read_files

        if is_table(source) or isinstance(source, Mapping):
            return recording_from(self.card, source, rate, times, channels, units, up)
        if any(option is not None for option in (rate, times, channels, units, up)):
            raise HarError(
                "`rate`, `times`, `channels`, `units` and `up` describe arrays and data frames. "
                "For files that differ from the training files, write a manifest."
            )
        files = list(source) if isinstance(source, list | tuple) else [source]
        if not all(isinstance(file, str | PathLike) for file in files):
            raise HarError(
                "Give file names, a NumPy array, a data frame, or a dictionary of those."
            )
        if not self.card.origin.reading:
            raise HarError(
                f"{self.path} does not say how its raw files were read. Give a store, a "
                "`Recording` or arrays."
            )
        return read_files(self.card.origin.reading, list(map(Path, files)))

    def predict(self, source: Any, optional: Collection[str] = (), **description: Any) -> Result:
        """Label one recording.

        Args:
            source: A prepared `Recording`, or files, data frames or arrays as `read` takes them.
            optional: Streams that it may lack, besides those that were optional in training.
            description: The keyword arguments of `read`, such as `rate`.
        """
        if isinstance(source, Recording) and not description:
            recording = source
        else:
            recording = self.read(source, **description)
        self.check(recording, optional)
        excerpt = Excerpt(recording, self.card.schema, self.card.grid, 0.0, recording.duration)
        bar = tqdm(
            desc=recording.id, total=excerpt.steps, unit="step", leave=False, disable=None, delay=2
        )
        label = predict_unchecked if self.ignore_faults else predict
        with bar:
            prediction = label(self.card, partial(self._run_chunk, bar), excerpt)
        return Result(self.card, prediction, recording.rate)

    def stream(
        self,
        wait: float = 0.0,
        timeout: float = 1.0,
        attributes: bool = False,
        start: float | None = None,
    ) -> "Live":
        """Open a live stream. `har.deploy.streaming.Live` explains the arguments."""
        from har.deploy.streaming.live import Live

        live = Live(self.card, self.stages(), wait, timeout, attributes, start)
        if self.ignore_faults:
            live.unchecked.update(self.card.schema.streams)
        return live

    def check(self, recording: Recording, optional: Collection[str] = ()) -> None:
        """Stop unless a recording has the model's streams and channels, at its units and rates."""
        schema = self.card.schema
        excused = self._excused_streams(recording, optional)
        expected = schema.with_streams([name for name in schema.streams if name not in excused])
        infos = {name: stream.info for name, stream in recording.streams.items()}
        check_fits(expected, replace(schema, streams=infos), self.path, f"Recording {recording.id}")
        if recording.origin:
            check_centring(self.card, recording.origin, self.path, "The store")
        for name in expected.streams:
            if recording.streams[name].times is not None:
                raise HarError(
                    f"Stream {name!r} of {recording.id} is not on a regular grid yet. Give its "
                    "files, or its values with `times`."
                )
        check_input(self.card.network["encoders"], recording)
        if excused:
            log.warning(
                "%s has no stream %s, so it is labelled from the rest.",
                recording.id,
                listing(excused),
            )

    def _excused_streams(self, recording: Recording, optional: Collection[str]) -> list[str]:
        """The model's streams that the recording lacks and may lack. It may not lack them all."""
        streams, reading = self.card.schema.streams, self.card.origin.reading
        if recording.streams.keys().isdisjoint(streams):
            return []
        excused = []
        for name in streams:
            is_optional = name in optional or reading.get(name, {}).get("optional")
            if is_optional and name not in recording.streams:
                excused.append(name)
        return excused

    def _run_chunk(self, bar: tqdm, samples: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = dict(self.engine(samples))
        steps = outputs["present"].shape[1]
        bar.update(max(0, steps - self.card.look_back - self.card.look_ahead))
        # A network of attributes alone gets one nameless class, which shows where there is data.
        if not self.card.schema.classes:
            outputs["classes"] = np.ones((1, steps, 1), np.float32)
        return outputs


def load(
    path: File,
    hop: float | None = None,
    allow: Collection[str] = (),
    device: "str | torch.device | None" = None,
    ignore_faults: bool = False,
) -> Model:
    """Load a bundle's folder or a checkpoint. Only a checkpoint needs torch.

    Args:
        path: The folder that `har export` wrote, or a `.ckpt` file.
        hop: Seconds between outputs, for a checkpoint that classifies each window alone.
        allow: Classes from outside har that a checkpoint may build.
        device: Where a checkpoint runs, such as `cpu` or `cuda:1`; by default on a GPU if there is
            one. A bundle runs on the CPU.
        ignore_faults: Label all input as it is, even from dead, turned or unfamiliar sensors.
    """
    path = Path(path)
    if not path.exists():
        raise HarError(
            f"There is no model at {path}. Give a checkpoint, or the folder that `har export` "
            "wrote."
        )
    if path.is_dir() or path.name in (CARD, GRAPH):
        model = _from_bundle(path, hop, device)
    else:
        model = _from_checkpoint(path, hop, allow, device)
    if model.card.origin.simulated:
        log.warning(
            "%s was trained on simulated data. Its labels say nothing about real work.", path
        )
    return replace(model, ignore_faults=ignore_faults)


def _from_bundle(path: Path, hop: float | None, device: object) -> Model:
    if device is not None and str(device) != "cpu":
        raise HarError(f"A bundle runs on the CPU. To run on {device}, load its checkpoint.")
    bundle = Bundle(path if path.is_dir() else path.parent)
    step = bundle.card.grid.step
    if hop is not None and not abs(hop - step) < 1e-6:
        raise HarError(
            f"The hop of {path} was fixed at {step:g} s when it was exported. Leave out --hop, use "
            f"the checkpoint, or run `har export --hop {hop:g}`."
        )
    return Model(bundle.card, bundle.engine(), cache(bundle.stages), path)


def _from_checkpoint(
    path: Path, hop: float | None, allow: Collection[str], wanted: "str | torch.device | None"
) -> Model:
    from har.models.checkpoint import Checkpoint
    from har.models.engine import best_device, torch_engine

    device = best_device() if wanted is None else _usable_device(wanted)
    checkpoint = Checkpoint.load(path, allow)
    if hop is not None:
        checkpoint = checkpoint.at_hop(hop)
    card = checkpoint.card
    engine = torch_engine(checkpoint.network.to(device).answer, device)
    whole = Stage(engine, card.look_back, card.look_ahead)
    return Model(card, engine, lambda: [whole], path)


def _usable_device(name: "str | torch.device") -> "torch.device":
    import torch

    from har.models.engine import check_usable, has_gpu

    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(name)):
        raise HarError(f"{name!r} is not a device that har runs on. Use cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and not (
        has_gpu() and (device.index or 0) < torch.cuda.device_count()
    ):
        raise HarError(f"Torch sees no device {name}. Use cpu, or see what `nvidia-smi` says.")
    check_usable(device)
    return device
