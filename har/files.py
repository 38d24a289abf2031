"""Writing files so that a crash never leaves half of one."""

import csv
import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

STORE_SUFFIXES, YAML_SUFFIXES = (".h5", ".hdf5"), (".yaml", ".yml")
SIMULATED = "SIMULATED"  # A file of this name marks all that lies below its folder.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_partials(folder: Path, name: str | None = None) -> None:
    """Delete what killed processes left of their `atomic` writes, of all files or of the one called `name`.

    Hold the lock that such writers would hold.
    """
    for partial in folder.glob(f".{glob.escape(Path(name).stem) if name else '*'}.[0-9]*.partial*"):
        if name in (None, re.sub(r"^\.|\.\d+\.partial(?=(\.[^.]*)?$)", "", partial.name)):
            partial.unlink(missing_ok=True)


def any_simulated(paths: Iterable[Path]) -> bool:
    return any((folder / SIMULATED).is_file() for folder in {up for path in paths for up in path.resolve().parents})


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, header))
        writer.writerows(map(as_cell, row) for row in rows)


def as_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def from_cell(text: str) -> str:
    """Undo `as_cell`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def digest(*parts: Any) -> str:
    """A short, stable fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
