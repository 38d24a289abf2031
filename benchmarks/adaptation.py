"""Scores `har adapt` with three labelled minutes of each person whom a model has not seen.

    python -m benchmarks.adaptation STORE CKPT [CKPT ...]

The minutes are the person's first. The rest of their data is scored, and never learned from.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from har.data import Piece, Store, WindowDataModule
from har.data.few_labels import first_seconds
from har.data.folds import clear_of, segments_in, whole
from har.data.provenance import seen_by
from har.data.store import write_store
from har.evaluation.scores import Scoring, Tally, in_classes, metrics, pooled, tally
from har.files import digest
from har.models.checkpoint import Checkpoint
from har.settings import read_config
from har.training import ActivityTask, RunOptions, adapt, fit

SECONDS = 180.0


def unseen_people(store: Store, model: Checkpoint) -> Iterator[tuple[str, list[Piece]]]:
    """Each such person, with their recordings."""
    seen = {store[piece.recording].subject for piece in seen_by(model.card.provenance, store)}
    people = defaultdict(list)
    for piece in whole(store):
        people[store[piece.recording].subject].append(piece)
    for person, pieces in people.items():
        if person not in seen:
            yield person, pieces


def cut_out(store: Store, pieces: Sequence[Piece], path: Path) -> Path:
    """A store with nothing but these pieces, each of which starts its recording."""
    recordings = []
    for piece in pieces:
        recording, streams = store[piece.recording], {}
        for name, stream in recording.streams.items():
            streams[name] = replace(stream, values=stream.values[: round(piece.end * stream.rate)])
        part = replace(
            recording, streams=streams, segments=segments_in(store, piece), signatures=()
        )
        recordings.append((part, digest(piece)))
    write_store(path, recordings, store.origin, store.schema.classes, store.schema.attributes)
    return path


def trained_alone(store: Path, folder: Path) -> Checkpoint:
    """`sequence` with its default settings."""
    data = WindowDataModule(store)
    torch.manual_seed(0)
    task = ActivityTask.from_config("sequence", data)
    return fit(task, data, RunOptions(folder, read_config("sequence")["trainer"]))


def counts(model: Checkpoint, store: Store, pieces: Sequence[Piece]) -> Tally:
    """The model's counts on these pieces."""
    task, data, tallies = ActivityTask(model).eval(), WindowDataModule(store), []
    task.connect(data, torch.device("cpu"))
    for excerpt in data.test_excerpts(pieces):
        own = task.predict_excerpt(excerpt)
        prediction = in_classes(own, model.card.schema.classes, store.schema.classes)
        tallies.append(tally(prediction, excerpt.recording, store.schema, Scoring()))
    return pooled(tallies)


def main(store_path: str, *checkpoints: str) -> None:
    """Print each person's macro-F1, and then the pooled one."""
    store, totals = Store(store_path), defaultdict(list)
    for checkpoint in checkpoints:
        unadapted = Checkpoint.load(checkpoint)
        for person, pieces in unseen_people(store, unadapted):
            labelled = first_seconds(store, pieces, SECONDS)
            rest = clear_of(store, pieces, labelled)
            with TemporaryDirectory() as folder:
                few = cut_out(store, labelled, Path(folder, "few.h5"))
                began = time.process_time()
                adaptation = adapt(checkpoint, few)
                line = f"{person}: {time.process_time() - began:.0f} s"
                line += f", share {adaptation.evidence.share:g}"
                alone = trained_alone(few, Path(folder, "alone"))
            models = {"unadapted": unadapted, "adapted": adaptation.model, "alone": alone}
            for name, model in models.items():
                totals[name].append(counts(model, store, rest))
                line += f", {name} {metrics(totals[name][-1], store.schema)['macro_f1']:.4f}"
            print(line, flush=True)
    for name, tallies in totals.items():
        print(f"{name}: {metrics(pooled(tallies), store.schema)['macro_f1']:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
