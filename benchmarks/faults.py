"""The tables of docs/faults.md: what each fault does to a model's labels on held-out data.

    python -m benchmarks.faults DATA --out runs/faults

DATA has a folder for each public data set, named like its manifest or by its first word. Stores
and models are kept in the output folder.
"""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import torch
from scipy.spatial.transform import Rotation

import har
from har.data.datamodules import WindowDataModule
from har.data.excerpt import Excerpt
from har.data.folds import Folds, Split, splits
from har.data.store import Store
from har.deploy.export import export
from har.deploy.model import Model
from har.deploy.streaming import replay
from har.evaluation.scores import Scoring, macro_f1, pooled, tally
from har.faults.fault import withheld_seconds
from har.ingest import prepare_store, read_recordings
from har.models.card import Card
from har.models.checkpoint import Checkpoint
from har.models.guarding import find_faults
from har.models.predicting import predict, predict_unchecked
from har.recording import Recording, Stream
from har.settings import find_config, read_config, read_yaml
from har.training import ActivityTask
from har.training.fitting import RunOptions, fit
from har.training.profiling import fit_profile

FAULTED = ("openpack_operations", "hapt", "box_lifting")
SOUND = (*FAULTED, "uw_iom", "actrectut", "assembly", "utd_mhad")
GYRO = slice(3, 6)
REPEATS, LIVE_SECONDS = 15, 30
# Changes a stream's (frames, channels) samples in place.
Change = Callable[[np.ndarray], None]


def repeat(values: np.ndarray, columns: slice = slice(None)) -> None:
    values[:, columns] = values[0, columns]


def multiply(values: np.ndarray, factor: float, columns: slice = slice(None)) -> None:
    values[:, columns] *= factor


def turn(values: np.ndarray, axis: tuple[int, int, int], degrees: float = 180) -> None:
    rotation = Rotation.from_rotvec(np.radians(degrees) * np.array(axis) / np.linalg.norm(axis))
    values[:] = (values.reshape(-1, 3) @ rotation.as_matrix().T).reshape(values.shape)


def swap_axes(values: np.ndarray, matrix: np.ndarray) -> None:
    values[:] = (values.reshape(-1, 3) @ matrix.T).reshape(values.shape)


def move(values: np.ndarray, metres: tuple[float, float, float]) -> None:
    values += np.tile(metres, values.shape[1] // 3)


def put_down(values: np.ndarray, gravity: tuple[float, float, float]) -> None:
    """With the noise of `hapt`'s phone where it does lie on a table."""
    noise = np.random.default_rng(0).normal(0, [0.05] * 3 + [0.0035] * 3, values.shape)
    values[:] = noise + np.r_[gravity, 0, 0, 0]


def swap(values: np.ndarray, one: int, other: int) -> None:
    points = values.reshape(len(values), -1, 3)
    points[:, [one, other]] = points[:, [other, one]]


def from_halfway(change: Change) -> Change:
    return lambda values: change(values[len(values) // 2 :])


def now_and_then(change: Change) -> Change:
    """In every other twentieth of the recording."""

    def changed(values: np.ndarray) -> None:
        for part in np.array_split(values, 20)[1::2]:
            change(part)

    return changed


IMU_FAULTS: dict[str, Change] = {
    "The last value repeats": repeat,
    "The same, on and off": now_and_then(repeat),
    "One axis sticks": partial(repeat, columns=slice(0, 1)),
    "Nothing is sent": partial(multiply, factor=np.nan),
    "The gyroscope goes to zero": partial(multiply, factor=0, columns=GYRO),
    "The gyroscope is 57 times too small": partial(multiply, factor=np.pi / 180, columns=GYRO),
    "The gyroscope is 57 times too large": partial(multiply, factor=180 / np.pi, columns=GYRO),
    "Turned by 180 degrees about x": partial(turn, axis=(1, 0, 0)),
    "The same about y": partial(turn, axis=(0, 1, 0)),
    "The same about z": partial(turn, axis=(0, 0, 1)),
    "The same about z, from halfway": from_halfway(partial(turn, axis=(0, 0, 1))),
    "The same about (1, 2, 3)": partial(turn, axis=(1, 2, 3)),
    "Turned by 90 degrees about z": partial(turn, axis=(0, 0, 1), degrees=90),
    "Turned by 110 degrees about (1, 2, 3)": partial(turn, axis=(1, 2, 3), degrees=110),
    "Slanted by 45 degrees about z": partial(turn, axis=(0, 0, 1), degrees=45),
    "Put on a table": partial(put_down, gravity=(0, 0, 9.81)),
    "Put on a table, on and off": now_and_then(partial(put_down, gravity=(0, 0, 9.81))),
    "Put down on its side": partial(put_down, gravity=(0, -9.81, 0)),
}
SCENE_FAULTS: dict[str, Mapping[str, Change]] = {
    "The scene is turned by 180 degrees": dict.fromkeys(
        ("body", "objects"), partial(turn, axis=(0, 0, 1))
    ),
    "The scene is moved by 10 m": dict.fromkeys(
        ("body", "objects"), partial(move, metres=(8, 6, 0))
    ),
    "The last frame repeats": dict.fromkeys(("body", "objects"), repeat),
    "The body freezes, on and off": {"body": now_and_then(repeat)},
    "The body goes to zero": {"body": partial(multiply, factor=0)},
    "Five of nine markers are hidden": {
        "body": partial(multiply, factor=np.nan, columns=slice(15))
    },
    "The wrist marker sticks": {"body": partial(repeat, columns=slice(24, 27))},
    "Wrist and knee are swapped": {"body": partial(swap, one=5, other=8)},
    "The objects freeze": {"objects": repeat},
    "The objects are lost": {"objects": partial(multiply, factor=np.nan)},
    "Only the objects are moved by 2 m": {"objects": partial(move, metres=(0, 2, 0))},
}


class DataSet:
    """A public data set: its store and folds, and its recordings as their files have them."""

    def __init__(self, study: str, args: Namespace) -> None:
        self.name, self.out = study, args.out
        root = args.data / study
        if not root.exists():
            root = args.data / study.partition("_")[0]
        self.store: Store = prepare_store(study, args.out / f"{study}.h5", root)
        folds = Folds(**read_yaml(find_config(study, "studies"))["folds"])
        self.splits = splits(self.store, folds, args.validate)
        self.suffix = "-validate" if args.validate else ""
        reading = {
            name: block for name, block in self.store.origin.reading.items() if name != "video"
        }
        self.raw = {one.id: one for one in read_recordings(study, root, reading, labels=False)}

    def task(self, split: Split) -> tuple[ActivityTask, WindowDataModule]:
        data = WindowDataModule(self.store, seed=0)
        data.split = split
        torch.manual_seed(0)
        return ActivityTask.from_config("sequence", data), data

    def checkpoint(self, fold: int) -> Path:
        """`sequence`, trained with its defaults."""
        path = self.out / f"{self.name}-{fold}{self.suffix}.ckpt"
        if not path.exists():
            options = RunOptions(path.with_suffix(""), read_config("sequence")["trainer"])
            fit(*self.task(self.splits[fold]), options).save(path)
        return path

    def held_out(self, fold: int, card: Card, fault: Mapping[str, Change]) -> Iterator[Excerpt]:
        """Each test piece, with the fault in it."""
        for name, start, end in self.splits[fold].test:
            streams: dict[str, Stream] = dict(self.raw[name].streams)
            for stream, change in fault.items():
                values, rate = np.array(streams[stream].values[:]), streams[stream].rate
                change(values[int(start * rate) : round(end * rate)])
                streams[stream] = replace(streams[stream], values=values)
            recording: Recording = replace(self.raw[name], streams=streams)
            yield Excerpt(recording, card.schema, card.grid, start, end)


def confusions(
    data: DataSet, models: Mapping[int, Model], fault: Mapping[str, Change]
) -> dict[str, np.ndarray]:
    """Pooled confusion matrices: with no checks, as a file is checked, and as a stream is."""
    tallies: dict[str, list] = {"unchecked": [], "file": [], "live": []}
    for fold, model in models.items():
        card = model.card
        for excerpt in data.held_out(fold, card, fault):
            truth = data.store[excerpt.recording.id]
            counted = {}
            for way, own in tallies.items():
                findings = () if way == "unchecked" else find_faults(card, excerpt, way == "file")
                key = tuple(findings)
                if key not in counted:
                    checked = replace(excerpt, findings=findings)
                    prediction = predict_unchecked(card, model.engine, checked)
                    counted[key] = tally(prediction, truth, data.store.schema, Scoring())
                own.append(counted[key])
    return {way: pooled(own)["confusion"] for way, own in tallies.items()}


def shares(confusion: np.ndarray) -> list[str]:
    """The labelled time with a wrong label, and that with none."""
    wrong = confusion[:, :-1].sum() - confusion.trace()
    return [f"{100 * count / confusion.sum():.0f}" for count in (wrong, confusion[:, -1].sum())]


def fault_table(data: DataSet, folds: int) -> None:
    models = {fold: har.load(data.checkpoint(fold)) for fold in range(len(data.splits))[:folds]}
    imus = data.store.schema.of_kind("imu")
    faults = SCENE_FAULTS
    if imus:
        faults = {name: {imus[0]: change} for name, change in IMU_FAULTS.items()}
    print(f"\n{data.name}\n")
    print(
        "| Input | Wrong, unchecked | Wrong | Withheld | Macro-F1 | Wrong, live | Withheld, live |"
    )
    for name, fault in {"As recorded": {}, **faults}.items():
        fault_row(name, confusions(data, models, fault))
    if imus:
        axis_swaps(data, models, imus[0])
        commonest_mistakes(data, models, "Turned by 90 degrees about z", imus[0])


def fault_row(name: str, found: Mapping[str, np.ndarray]) -> None:
    score = f"{macro_f1(found['file']):.3f}"
    cells = [shares(found["unchecked"])[0], *shares(found["file"]), score, *shares(found["live"])]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def axis_swaps(data: DataSet, models: Mapping[int, Model], stream: str) -> None:
    """One row for all turns that swap axes, and how often a file shows none."""
    each, noticed = [], []
    for matrix in Rotation.create_group("O").as_matrix().round():
        if np.abs(matrix.diagonal()).all():
            continue
        fault = {stream: partial(swap_axes, matrix=matrix)}
        each.append(confusions(data, models, fault))
        for fold, model in models.items():
            for excerpt in data.held_out(fold, model.card, fault):
                findings = find_faults(model.card, excerpt, hindsight=True)
                noticed.append(any(one.fault.cause.startswith("turned") for one in findings))
    together = {way: np.sum([found[way] for found in each], axis=0) for way in each[0]}
    fault_row(f"Each of the {len(each)} turns that swap axes", together)
    print(f"\nFiles in which such a turn goes unnoticed: {noticed.count(False)} of {len(noticed)}")


def commonest_mistakes(data: DataSet, models: Mapping[int, Model], name: str, stream: str) -> None:
    """Where a fault's wrong time lies in a live stream."""
    confusion = confusions(data, models, {stream: IMU_FAULTS[name]})["live"]
    percentages = 100 * confusion[:, :-1] / confusion.sum()
    np.fill_diagonal(percentages, 0)
    classes = data.store.schema.classes
    for place in np.argsort(-percentages, axis=None)[:3]:
        true, given = divmod(place, len(classes))
        print(
            f"{name}, live: {classes[true]} as {classes[given]}, {percentages[true, given]:.1f} %"
        )


def sound_row(data: DataSet) -> None:
    """The share of all folds' held-out time that is withheld. That needs no trained weights."""
    withheld, seconds = {True: 0.0, False: 0.0}, 0.0
    for fold, split in enumerate(data.splits):
        task, module = data.task(split)
        task.connect(module, torch.device("cpu"))
        card = replace(task.card, profile=fit_profile(task.model, module))
        for excerpt in data.held_out(fold, card, {}):
            seconds += excerpt.end - excerpt.start
            for hindsight in withheld:
                withheld[hindsight] += withheld_seconds(find_faults(card, excerpt, hindsight))
    cells = [f"{100 * own / seconds:.2f}" for own in withheld.values()]
    print(f"| `{data.name}` | {seconds / 60:.0f} | {' | '.join(cells)} |", flush=True)


def speed_row(data: DataSet) -> None:
    """The checks' share of a bundle's CPU time, on recordings in memory and in a live stream."""
    checkpoint = data.checkpoint(0)
    if not checkpoint.with_suffix(".bundle").exists():
        export(Checkpoint.load(checkpoint), checkpoint.with_suffix(".bundle"))
    model = har.load(checkpoint.with_suffix(".bundle"))
    excerpts = list(data.held_out(0, model.card, {}))[:5]
    recording = excerpts[0].recording
    streams = {}
    for name, stream in recording.streams.items():
        streams[name] = replace(stream, values=stream.values[: round(LIVE_SECONDS * stream.rate)])

    def label(checked: bool) -> None:
        for excerpt in excerpts:
            (predict if checked else predict_unchecked)(model.card, model.engine, excerpt)

    def play(checked: bool) -> None:
        live = replace(model, ignore_faults=not checked).stream()
        list(replay(live, replace(recording, streams=streams), np.inf))

    print(f"| `{data.name}` | {checks_share(label)} | {checks_share(play)} |", flush=True)


def checks_share(work: Callable[[bool], None]) -> str:
    """The median percentage of CPU time that `work(True)` needs beyond `work(False)`."""
    percentages = []
    for _ in range(REPEATS):
        seconds = []
        for checked in (False, True):
            start = process_time()
            work(checked)
            seconds.append(process_time() - start)
        percentages.append(100 * (1 - seconds[0] / seconds[1]))
    return f"{median(percentages):.0f}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of the data sets")
    add("--out", type=Path, required=True, help="the folder for stores and models")
    add("--sets", nargs="+", default=SOUND, choices=SOUND)
    add("--parts", nargs="+", default=["faults", "sound", "speed"])
    add("--folds", type=int, default=2, help="how many of each study's folds get a model")
    add("--validate", action="store_true", help="use validation data in place of test data")
    args = parser.parse_args()
    logging.getLogger("har").setLevel(logging.ERROR)
    sets = [DataSet(name, args) for name in args.sets]
    faulted = [data for data in sets if data.name in FAULTED]
    if "faults" in args.parts:
        for data in faulted:
            fault_table(data, args.folds)
    if "sound" in args.parts:
        print("\n| Data | Minutes | Withheld | Withheld, live |")
        for data in sets:
            sound_row(data)
    if "speed" in args.parts:
        print("\n| Data | Files | Live |")
        for data in faulted:
            speed_row(data)


if __name__ == "__main__":
    main()
