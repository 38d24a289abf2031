"""The folder that a simulator writes, and the check of its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from har.errors import HarError
from har.files import SIMULATED, atomic, write_text

HEADING = "Simulated data, written by `har simulate` (format 1). No person was recorded; scores on it are not results."
# File names hold two digits for each, and a C3D header counts at most 65,535 frames.
MOST_SUBJECTS, MOST_RECORDINGS, SHORTEST, LONGEST = 80, 99, 10, 300


class Folder:
    """An output folder whose marker file lists what was written, so that a later run replaces that and no more."""

    def __init__(self, root: Path | str, kind: str, subjects: int, recordings: int, seconds: float, seed: int) -> None:
        _check_size(subjects, recordings, seconds, seed)
        self.root = Path(root)
        self._clear()
        options = f"--subjects {subjects} --recordings {recordings} --seconds {seconds:g} --seed {seed}"
        write_text(self.root / SIMULATED, f"{HEADING}\nhar simulate {kind} {options}\n")

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """Yield the path to write, which becomes `name` in the folder when the block succeeds."""
        if (self.root / name).exists():
            raise HarError(f"{self.root / name} was not written by `har simulate`. Move it, or choose another --out.")
        with (self.root / SIMULATED).open("a", encoding="utf-8") as marker:
            marker.write(f"{name}\n")
        with atomic(self.root / name) as partial:
            yield partial

    def _clear(self) -> None:
        if not self.root.exists() or not any(self.root.iterdir()):
            return
        marker = self.root / SIMULATED
        lines = marker.read_text(encoding="utf-8", errors="replace").splitlines() if marker.is_file() else []
        if lines[:1] != [HEADING]:
            raise HarError(
                f"{self.root} holds files that `har simulate` did not write. Give --out a new or empty folder."
            )
        root = self.root.resolve()
        for path in (root / name for name in lines[2:]):
            if path.is_file() and path.resolve().is_relative_to(root):
                path.unlink()
                while not any((path := path.parent).iterdir()):
                    path.rmdir()


def _check_size(subjects: int, recordings: int, seconds: float, seed: int) -> None:
    limits = [
        ("subjects", subjects, 1, MOST_SUBJECTS),
        ("recordings", recordings, 1, MOST_RECORDINGS),
        ("seconds", seconds, SHORTEST, LONGEST),
        ("seed", seed, 0, 2**32 - 1),
    ]
    problems = [
        f"--{name} must be from {low} to {high}, not {value:g}."
        for name, value, low, high in limits
        if not low <= value <= high
    ]
    if problems:
        raise HarError(" ".join(problems))
