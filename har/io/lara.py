"""The files of the LARa data set: raw and annotated motion capture, labels, and IMU recordings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from har.errors import HarError, listing
from har.files import write_csv
from har.io.contents import Contents
from har.io.labels import segments_from_frames
from har.io.table import Table, as_matrix, key
from har.io.timing import regular_or_timed
from har.io.units import to_si
from har.recording import Segment, Stream, frame_at

_LIMB = ("collar", "elbow", "femur", "foot", "humerus", "tibia", "toe", "wrist", "wrist_end")
SEGMENTS = ("head", "head_end", *(f"L_{s}" for s in _LIMB), "lower_back", *(f"R_{s}" for s in _LIMB), "root")
AXES = ("rx", "ry", "rz", "x", "y", "z")
CHANNELS = tuple(f"{segment}.{axis}" for segment in SEGMENTS for axis in AXES)
IMU_PLACES = ("LA", "LL", "N", "RA", "RL")
IMU_CHANNELS = tuple(f"{place}_{sensor}.{a}" for place in IMU_PLACES for sensor in ("acc", "gyro") for a in "xyz")
CLASSES = (
    "standing",
    "walking",
    "cart",
    "handling_upwards",
    "handling_centred",
    "handling_downwards",
    "synchronization",
    "none",
)
ATTRIBUTES = (
    "I-A_GaitCycle",
    "I-B_Step",
    "I-C_StandingStill",
    "II-A_Upwards",
    "II-B_Centred",
    "II-C_Downwards",
    "II-D_NoIntentionalMotion",
    "II-E_TorsoRotation",
    "III-A_Right",
    "III-B_Left",
    "III-C_NoArms",
    "IV-A_BulkyUnit",
    "IV-B_HandyUnit",
    "IV-C_UtilityAux",
    "IV-D_Cart",
    "IV-E_Computer",
    "IV-F_NoItem",
    "V-A_None",
    "VI-A_Error",
)
MOCAP_RATE, IMU_RATE = 200.0, 100.0
_RUN = r"(?i)L\d+_S\d+_R\d+"


def with_body(contents: Contents) -> Contents:
    """A Vicon export in which LARa's 22 segments, if it has them, are the stream `body` under their own names."""
    stream = contents.streams.get("segments")
    if stream is None:
        return contents
    found = {key(channel.rpartition(":")[2]): channel for channel in stream.channels}
    names = [found[key(channel)] for channel in CHANNELS if key(channel) in found]
    if len(names) < len(CHANNELS) or sum(key(name).endswith("lowerbackrx") for name in stream.channels) > 1:
        return contents
    streams = {"body": replace(stream.select(names), channels=CHANNELS, kind="body"), **contents.streams}
    del streams["segments"]
    if others := [channel for channel in stream.channels if channel not in names]:
        streams["segments"] = stream.select(others)
    return Contents("lara", streams)


def is_annotated(table: Table) -> bool:
    return bool(table.find("head_end_RX") and table.find("L_humerus_TX"))


def read_annotated(table: Table) -> Contents:
    """A `_norm_data.csv` file: the body relative to its lower back, and a class per frame."""
    headings = [table.column(f"{s}_{axis}") for s in SEGMENTS for axis in ("RX", "RY", "RZ", "TX", "TY", "TZ")]
    sample, label = table.find("sample"), table.find("classlabel", "label", "class")
    frame = table.load(dict.fromkeys(filter(None, (sample, label)), pl.Float64) | dict.fromkeys(headings, pl.Float32))
    rate = _rate(table, MOCAP_RATE)
    samples = (frame[sample] - frame[sample].min()).to_numpy() if sample and frame.height else np.arange(frame.height)
    values, times = regular_or_timed(table.path, as_matrix(frame, headings), samples / rate, rate)
    units = to_si(values, (["deg"] * 3 + ["mm"] * 3) * len(SEGMENTS))
    segments = []
    if label:
        rows = np.argsort(samples, kind="stable")[: len(values)]
        segments = segments_from_frames(_class_names(table, frame[label].to_numpy()[rows]), rate, times)
    return Contents("lara_annotated", {"body": Stream(values, CHANNELS, units, rate, "body", times)}, segments)


def is_labels(table: Table) -> bool:
    named = sum(bool(table.find(name)) for name in ATTRIBUTES) > len(ATTRIBUTES) / 2
    placed = len(table.names) == 1 + len(ATTRIBUTES) and re.search(rf"{_RUN}.*_labels", table.path.name)
    return bool(table.find("class") and (named or placed))


def read_labels(table: Table) -> Contents:
    """A `_labels.csv` file. Its rate is the IMU's if its name has no annotator and pass, and else the mocap's."""
    label = table.column("class")
    headings = [heading for name in ATTRIBUTES if (heading := table.find(name))]
    if len(headings) < len(ATTRIBUTES):
        headings = [name for name in table.names if name != label]
    if len(headings) != len(ATTRIBUTES):
        raise HarError(f"{table.path} should have a class and these 19 attributes: {listing(ATTRIBUTES, 19)}.")
    frame = table.load(dict.fromkeys([label, *headings], pl.Float32))
    flags = as_matrix(frame, headings)
    if len(wrong := np.argwhere((flags != 0) & (flags != 1))):
        raise HarError(f"{table.path}: {headings[wrong[0, 1]]!r} of frame {wrong[0, 0] + 1} is not 0 or 1. Correct it.")
    rate = _rate(table, IMU_RATE if re.fullmatch(rf"{_RUN}_labels", table.path.stem) else MOCAP_RATE)
    segments = segments_from_frames(
        _class_names(table, frame[label].to_numpy()), rate, attributes=flags.astype(np.int8)
    )
    return Contents("lara_labels", segments=segments, attributes=ATTRIBUTES)


def as_imu(contents: Contents, path: Path) -> Contents:
    """A table with LARa's IMU channel names, if it is one of its IMU recordings. Headings there vary."""
    (stream,) = contents.streams.values()
    if {key(channel) for channel in stream.channels} == {key(channel) for channel in IMU_CHANNELS}:
        spelling = {key(channel): channel for channel in stream.channels}
        stream = stream.select([spelling[key(channel)] for channel in IMU_CHANNELS])
    elif len(stream.channels) != len(IMU_CHANNELS) or not re.fullmatch(_RUN, path.stem):
        return contents
    return replace(contents, format="lara_imu", streams={"imu": replace(stream, channels=IMU_CHANNELS, kind="imu")})


def _rate(table: Table, usual: float) -> float:
    rate = table.options.rate
    return usual if rate is None or np.isnan(rate) else rate


def _class_names(table: Table, numbers: np.ndarray) -> np.ndarray:
    if len(wrong := np.flatnonzero(~np.isin(numbers, range(len(CLASSES))))):
        raise HarError(
            f"{table.path}: frame {wrong[0] + 1} has the class {numbers[wrong[0]]:g}, but LARa's classes are "
            f"0 to {len(CLASSES) - 1}. Correct it."
        )
    return np.array(CLASSES, object)[numbers.astype(int)]


def write_labels(
    path: Path,
    segments: Sequence[Segment],
    frames: int,
    rate: float = MOCAP_RATE,
    class_attributes: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Write a `_labels.csv` file for the LARa annotation tool: a class number and 19 attributes per frame.

    A segment without attributes takes those of its class in `class_attributes`, or else zeros. Frames outside all
    segments are `none`, with the attribute `V-A_None`.
    """
    numbers = {key(name): number for number, name in enumerate(CLASSES)}
    if foreign := sorted({segment.label for segment in segments if key(segment.label) not in numbers}):
        raise HarError(
            f"A LARa label file cannot hold the classes {listing(foreign)}, only {listing(CLASSES)}. "
            "Write a BORIS project or a segments table instead."
        )
    rows = np.zeros((frames, 1 + len(ATTRIBUTES)), int)
    rows[:, 0], rows[:, 1 + ATTRIBUTES.index("V-A_None")] = CLASSES.index("none"), 1
    for segment in segments:
        flags = segment.attributes or (class_attributes or {}).get(segment.label, (0,) * len(ATTRIBUTES))
        if len(flags) != len(ATTRIBUTES):
            raise HarError(f"A LARa label file needs 19 attributes, not {len(flags)}. Write a segments table instead.")
        first, last = np.maximum(frame_at([segment.start, segment.end], rate), 0)
        rows[first:last] = (numbers[key(segment.label)], *flags)
    write_csv(path, ("class", *ATTRIBUTES), rows.tolist())
