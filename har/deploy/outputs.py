"""The files that `har predict` writes besides the segments table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from har.deploy.result import Result
from har.errors import HarError, listing
from har.files import write_csv
from har.io import lara
from har.io.table import key
from har.models.card import Card
from har.recording import frame_at

# The annotator and pass of labels for a raw mocap file, whose own name has neither.
MODEL_PASS = "_A00_N01"


def write_probabilities(path: Path, results: Sequence[Result]) -> None:
    """A row per window: its extent and its probabilities, after the recording's name if there are several."""
    named = len(results) > 1
    rows = ([result.recording] * named + row for result in results for row in _rows(result))
    write_csv(path, ["recording"] * named + ["start", "end", *results[0].columns], rows)


def _rows(result: Result) -> Iterator[list[object]]:
    for window, shares in zip(result.windows.round(6), result.probabilities.astype(float).round(7), strict=True):
        yield [*window.tolist(), *(share if share == share else "" for share in shares.tolist())]


def check_lara(card: Card) -> None:
    """Stop unless LARa's annotation tool knows the model's classes."""
    known = {key(name) for name in lara.CLASSES}
    if foreign := [name for name in card.schema.classes if key(name) not in known]:
        raise HarError(f"A LARa label file cannot hold the classes {listing(foreign)}. Use --boris instead.")


def lara_path(folder: Path, result: Result) -> Path:
    """The name under which the LARa manifests look for this recording's labels."""
    name = result.recording.replace("/", "_").removesuffix("_norm_data")
    raw_mocap = re.fullmatch(r"(?i)L\d+_S\d+_R\d+", name) and _lara_rate(result.card) == lara.MOCAP_RATE
    return folder / f"{name}{MODEL_PASS if raw_mocap else ''}_labels.csv"


def write_lara(path: Path, result: Result) -> None:
    """A class per frame, `none` for a model without classes, and the attributes if they are LARa's."""
    card, rate = result.card, _lara_rate(result.card)
    attributed = tuple(card.outputs.get("attributes", ())) == lara.ATTRIBUTES
    if card.schema.classes:
        segments = result.with_attributes() if attributed else result.segments
    else:
        segments = [replace(segment, label="none") for segment in result.segments]
    lara.write_labels(path, segments, int(frame_at(result.prediction.end, rate)), rate)


def _lara_rate(card: Card) -> float:
    mocap = card.schema.of_kind("body", "objects") or not card.schema.of_kind("imu")
    return lara.MOCAP_RATE if mocap else lara.IMU_RATE
