"""The one rule for outputs: a command replaces only the kind of file that it writes itself.

Anything else in the way stops it. Call `check_output` before any work is done.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from har.errors import HarError
from har.file_kinds import Kind, kind_of
from har.files import SIMULATED, atomic, file_digest, write_text

log = logging.getLogger(__name__)

REMEDY = "It is left as it is: move it away, or write elsewhere."


@dataclass(frozen=True)
class Folder:
    """What a command writes into its output folder. Files with other names may be there too.

    Attributes:
        command: The command's name.
        files: Glob patterns, each with the kind of file that it may match.
        marker: The one of `files` that the command writes before any of `others`.
        others: Glob patterns of files that cannot be told by their own content. They are the
            command's if the marker is there.
    """

    command: str
    files: Mapping[str, Kind] = field(default_factory=dict)
    marker: str | None = None
    others: tuple[str, ...] = ()


STUDY_FOLDER = Folder(
    "compare",
    {
        "study.json": Kind.STUDY_SETTINGS,
        "store.h5": Kind.STORE,
        "results.csv": Kind.STUDY_RESULTS,
        "report.html": Kind.STUDY_PAGE,
        "*/seed-*/segments.csv": Kind.SEGMENTS,
        "*/seed-*/segments.faults.csv": Kind.FAULTS,
        "*/seed-*/review.csv": Kind.REVIEW,
    },
    marker="study.json",
    others=("results.csv", "report.html", "tables/*", "*/seed-*/*"),
)
SWEEP_FOLDER = Folder(
    "sweep",
    {"journal.log": Kind.SWEEP_JOURNAL, "store.h5": Kind.STORE, "trials.csv": Kind.SWEEP_TRIALS},
    marker="journal.log",
    others=("best.yaml", "trials/*"),
)
RUN_FOLDER = Folder(
    "train",
    {"config.yaml": Kind.RUN_CONFIG, "model.ckpt": Kind.TRAINED_MODEL},
    marker="config.yaml",
    others=("*.ckpt", "metrics.csv"),
)
EVAL_FOLDER = Folder(
    "eval",
    {
        "scores.csv": Kind.EVAL_SCORES,
        "segments.csv": Kind.SEGMENTS,
        "segments.faults.csv": Kind.FAULTS,
    },
)
SELECTION_FOLDER = Folder(
    "select-context",
    {"selection.html": Kind.SELECTION_PAGE},
    marker="selection.html",
    others=("selection.*", "objects.*", "objects_curve.*", "markers.*", "table_[678].*"),
)
BUNDLE_FOLDER = Folder(
    "export",
    {"model.json": Kind.BUNDLE_CARD},
    marker="model.json",
    others=("model.onnx", "model.onnx.data"),
)
SIMULATION_FOLDER = Folder(
    "simulate", {SIMULATED: Kind.SIMULATION_LIST}, marker=SIMULATED, others=("*",)
)
DEMO_FOLDER = Folder(
    "demo",
    {
        **STUDY_FOLDER.files,
        "example.yaml": Kind.DEMO_MANIFEST,
        "model.ckpt": Kind.REFITTED_MODEL,
        "time_study.html": Kind.TIME_STUDY_PAGE,
        "time_study.csv": Kind.TIME_STUDY_TABLE,
    },
    marker="example.yaml",
    others=("*",),
)


def check_output(
    path: Path | str, kind: Kind | Folder, inputs: Iterable[Path | str | None] = ()
) -> None:
    """Raise `HarError` unless writing `kind` to `path` would replace nothing but its own kind.

    Args:
        path: A file or a folder, which need not exist. A link counts as what it points to.
        kind: What is to be written there.
        inputs: Files that the command reads. They are never replaced, whatever their kind.
    """
    check_outputs([(path, kind)], inputs)


def check_outputs(
    outputs: Iterable[tuple[Path | str | None, Kind | Folder]],
    inputs: Iterable[Path | str | None] = (),
) -> None:
    """`check_output` for each (path, kind), and that no two paths are the same. None is skipped."""
    read = {Path(path).resolve() for path in inputs if path}
    written = set()
    for name, kind in outputs:
        if name is None:
            continue
        path = Path(name)
        _check_place(path)
        if path.resolve() in written:
            raise HarError(f"Two outputs would both be written to {path}. Give each its own name.")
        written.add(path.resolve())
        if isinstance(kind, Folder):
            _check_folder(path, kind, read)
        else:
            _check_file(path, kind, read)


@contextmanager
def watch_for_edits(path: Path | str) -> Iterator[None]:
    """Note beside a table of labels what this block wrote, so a corrected one is never lost.

    A label that is changed in a text editor leaves no other trace. So an earlier table that no
    note vouches for, such as a copy, stays as `NAME.DIGEST.bak` if the new one differs from it.
    """
    path = Path(path)
    backup = _back_up(path)
    _digest_path(path).unlink(missing_ok=True)
    yield
    written = file_digest(path)
    write_text(_digest_path(path), written)
    if backup == _backup_path(path, written):
        backup.unlink()
    elif backup:
        log.warning("The earlier %s may hold corrections, and is kept as %s.", path.name, backup)


def _back_up(path: Path) -> Path | None:
    """Copy a table, unless it is known to be as har wrote it."""
    if not path.is_file() or path.stat().st_size == 0:
        return None
    if _digest_path(path).is_file() and not _was_edited(path):
        return None
    backup = _backup_path(path, file_digest(path))
    with atomic(backup) as partial:
        shutil.copy2(path, partial)
    return backup


def _backup_path(path: Path, digest: str) -> Path:
    return path.with_name(f"{path.name}.{digest[:8]}.bak")


def _digest_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.digest")


def _was_edited(path: Path) -> bool:
    noted = _digest_path(path)
    return noted.is_file() and noted.read_bytes() != file_digest(path).encode()


def _check_place(path: Path) -> None:
    for place in (path, *path.parents):
        if place.is_symlink() and not place.exists():
            raise HarError(f"{place} is a link to something that is not there. {REMEDY}")
    for parent in path.parents:
        if parent.exists() and not parent.is_dir():
            raise HarError(f"{parent} is a file, so {path} cannot be made. Write elsewhere.")


def _check_file(path: Path, kind: Kind, inputs: set[Path]) -> None:
    if not path.exists():
        return
    if path.is_dir():
        raise HarError(f"{path} is a folder. Name a file to write.")
    if path.resolve() in inputs:
        raise HarError(f"{path} is one of the inputs. Write to another file.")
    if path.is_file() and path.stat().st_size == 0:
        return
    if kind is Kind.ANNOTATIONS:
        raise HarError(f"{path} exists and may hold corrected labels. {REMEDY}")
    found = kind_of(path)
    if found is None:
        raise HarError(f"{path} exists, and is not {kind.value}. {REMEDY}")
    if found is not kind:
        raise HarError(f"{path} is {found.value}, not {kind.value}. {REMEDY}")
    if _was_edited(path):
        raise HarError(f"{path} was edited after har wrote it, and may hold corrections. {REMEDY}")


def _check_folder(path: Path, folder: Folder, inputs: set[Path]) -> None:
    if path.exists() and not path.is_dir():
        raise HarError(f"{path} is a file, and `har {folder.command}` writes a folder. {REMEDY}")
    if folder.marker and not (path / folder.marker).exists():
        for pattern in folder.others:
            for stranger in path.glob(pattern):
                raise HarError(
                    f"{path} holds {stranger.relative_to(path)}, which `har {folder.command}` "
                    "did not write. Give --out a new or empty folder."
                )
    for pattern, kind in folder.files.items():
        for file in path.glob(pattern):
            _check_file(file, kind, inputs)
