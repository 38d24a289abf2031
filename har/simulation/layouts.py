"""Writers of the mocap laboratory's file layouts."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from har.io.lara import ATTRIBUTES, SEGMENTS
from har.simulation.folder import Folder
from har.simulation.skeleton import Skeleton

AXES = ("RX", "RY", "RZ", "TX", "TY", "TZ")
C3D_BLOCK = 512


def write_table(path: Path, head: Sequence[str], table: pl.DataFrame, decimals: int) -> None:
    """Lines of `head`, then the rows of `table`."""
    with path.open("wb") as file:
        file.write("".join(f"{line}\n" for line in head).encode())
        file.flush()
        table.write_csv(file, include_header=False, float_precision=decimals)


def measure(body: Skeleton, rng: np.random.Generator) -> np.ndarray:
    """(frames, 22, 6) degrees and millimetres, with the noise and the three decimals of a Vicon export."""
    values = np.stack([np.c_[np.degrees(body.angles(name)), 1000 * body.position(name)] for name in SEGMENTS], axis=1)
    return (values + rng.standard_normal(values.shape, np.float32) * np.repeat([0.2, 0.6], 3)).round(3)


def write_segments(path: Path, values: np.ndarray, subject: str, rate: int) -> None:
    """A Vicon Nexus `Segments` export."""
    names = ["LowerBack" if name == "lower_back" else name.title() for name in SEGMENTS]
    head = [
        "Segments",
        str(rate),
        ",," + "".join(f"{subject}:{name},,,,,," for name in names),
        ",".join(["Frame", "Sub Frame", *AXES * len(names)]),
        ",," + ",".join(["deg,deg,deg,mm,mm,mm"] * len(names)),
    ]
    counters = (pl.int_range(1, len(values) + 1).alias("frame"), pl.lit(0).alias("sub"))
    write_table(path, head, pl.DataFrame(values.reshape(len(values), -1), orient="row").select(*counters, pl.all()), 3)


def write_annotated(folder: Folder, stem: str, values: np.ndarray, labels: np.ndarray) -> None:
    """The annotation tool's `_norm_data.csv` and `_labels.csv`."""
    centred = values - values[:, [SEGMENTS.index("lower_back")]]
    names = ["sample", "classlabel", *(f"{name.replace('_', ' ')}_{axis}" for name in SEGMENTS for axis in AXES)]
    table = np.c_[np.arange(len(values)), labels[:, 0], centred.reshape(len(values), -1)]
    with folder.file(f"{stem}_A01_N01_norm_data.csv") as path:
        write_table(path, [",".join(names)], pl.DataFrame(table, orient="row"), 3)
    with folder.file(f"{stem}_A01_N01_labels.csv") as path:
        write_labels(path, labels)


def write_labels(path: Path, labels: np.ndarray) -> None:
    write_table(path, [",".join(["class", *ATTRIBUTES])], pl.DataFrame(labels.astype(float), orient="row"), 1)


def write_c3d(path: Path, names: Sequence[str], points: np.ndarray, rate: float) -> None:
    """Points (frames, markers, 3) in metres, NaN where hidden, as an Intel floating-point C3D in millimetres.

    ezc3d would take longer to write them, point by point, than the whole simulation takes.
    """
    frames, markers, _ = points.shape
    width = max(map(len, names))
    labels = "".join(name.ljust(width) for name in names).encode()
    blocks = len(labels) // C3D_BLOCK + 2
    point = {
        "USED": struct.pack("<bBH", 2, 0, markers),
        "FRAMES": struct.pack("<bBH", 2, 0, frames),
        "DATA_START": struct.pack("<bBH", 2, 0, 2 + blocks),
        "SCALE": struct.pack("<bBf", 4, 0, -0.01),
        "RATE": struct.pack("<bBf", 4, 0, rate),
        "UNITS": struct.pack("<bBB", -1, 1, 2) + b"mm",
        "LABELS": struct.pack("<bBBB", -1, 2, width, markers) + labels,
    }
    analog = {"USED": struct.pack("<bBH", 2, 0, 0), "RATE": struct.pack("<bBf", 4, 0, 0)}
    header = struct.pack("<BBHHHHHfHHf", 2, 0x50, markers, 0, 1, frames, 0, -0.01, 2 + blocks, 0, rate)
    parameters = bytes([1, 0x50, blocks, 84]) + _c3d_group(1, "POINT", point) + _c3d_group(2, "ANALOG", analog)
    samples = np.zeros((frames, markers, 4), "<f4")
    samples[..., :3] = 1000 * points
    samples[np.isnan(points[..., 0])] = (0, 0, 0, -1)
    with path.open("wb") as file:
        file.write(header.ljust(C3D_BLOCK, b"\0") + parameters.ljust(blocks * C3D_BLOCK, b"\0"))
        file.write(samples.data)
        file.write(bytes(-samples.nbytes % C3D_BLOCK))


def _c3d_group(number: int, name: str, parameters: Mapping[str, bytes]) -> bytes:
    """Each record is its name's length, its group, its name, the distance to the next, its content and no comment."""
    records = [(-number, name, b""), *((number, key, content) for key, content in parameters.items())]
    return b"".join(
        struct.pack(f"<bb{len(key)}sH", len(key), group, key.encode(), len(content) + 3) + content + b"\0"
        for group, key, content in records
    )
