"""Reading any supported file. The suffix and the first lines decide how."""

import math
from pathlib import Path
from typing import Any

from har.errors import HarError, listing, unknown
from har.io import limits
from har.io.contents import Contents, Options

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".mpg", ".mpeg", ".wmv")
ARRAY_SUFFIXES = (".npy", ".mat")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".log", ".xlsx", ".xlsm")
SUFFIXES = (*TABLE_SUFFIXES, ".c3d", *ARRAY_SUFFIXES, ".boris", *VIDEO_SUFFIXES)


def read_file(path: Path, **options: Any) -> Contents:
    """Read a recording or label file. The options are the fields of `har.io.contents.Options`."""
    path, given = Path(path), _checked(path, options)
    if not path.is_file():
        raise HarError(f"{path} is a folder. Name a file in it." if path.is_dir() else f"There is no file {path}.")
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise HarError(f"{path} is not a kind of file that har reads. Export it as one of: {listing(SUFFIXES, 30)}.")
    if suffix in VIDEO_SUFFIXES:
        from har.io.video import read_video

        return read_video(path)
    limits.check_size(path, path.stat().st_size)
    if suffix in ARRAY_SUFFIXES:
        from har.io.arrays import read_arrays

        return read_arrays(path, given)
    if suffix == ".c3d":
        from har.io.c3d import read_c3d

        return read_c3d(path)
    if suffix == ".boris":
        from har.io.boris import read_project

        return read_project(path, given)
    return _read_text(path, given)


def _checked(path: Path, options: dict[str, Any]) -> Options:
    given = Options(**options)
    if given.rate is not None and not math.isnan(given.rate):
        limits.check_rate(path, given.rate)
    if given.decimal not in (None, ".", ","):
        raise unknown("decimal mark", str(given.decimal), ("'.'", "','"))
    if given.dates not in (None, "dmy", "mdy"):
        raise unknown("order of dates", str(given.dates), ("dmy", "mdy"))
    return given


def _read_text(path: Path, options: Options) -> Contents:
    from har.io import boris, labels, lara, motive, samples, vicon
    from har.io.source import open_source
    from har.io.table import find_table

    source = open_source(path, options)
    if motive.is_motive(source):
        return motive.read_motive(source)
    if vicon.is_vicon(source):
        return lara.with_body(vicon.read_vicon(source))
    table = find_table(source)
    if lara.is_annotated(table):
        return lara.read_annotated(table)
    if lara.is_labels(table):
        return lara.read_labels(table)
    if boris.is_export(table):
        return boris.read_export(table)
    if labels.is_segment_table(table):
        return labels.read_segment_table(table)
    return lara.as_imu(samples.read_samples(table), path)
