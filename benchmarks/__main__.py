"""`make bench`: each path beside its baseline, into benchmarks/out.

Name parts to run only those.
"""

import json
import logging
import platform
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks import commands, deploy, features, full_size, ingest, lara, selection, sequence
from benchmarks.timing import Row
from har.files import write_json

OUT = Path(__file__).parent / "out"
RATIOS: dict[str, Callable[[Path], Iterable[Row]]] = {
    "tcnn": lara.network_rows,
    "sequence_fit": sequence.sequence_fit,
    "busy_machine": sequence.busy_machine,
    "lara_ingest": ingest.lara_ingest,
    "inertial_features": lambda _: [features.inertial_features()],
    "image_features": lambda _: [features.image_features()],
    "video_windows": lambda _: [features.video_windows()],
    "greedy_selection": lambda _: [selection.greedy_selection()],
    "stream_step": lambda _: [deploy.stream_step()],
}


def ratios(part: str, folder: Path) -> None:
    """Replace this part's rows in results.json."""
    path, measured = OUT / "results.json", 0
    rows = {row["name"]: row for row in json.loads(path.read_bytes())} if path.exists() else {}
    for row in RATIOS[part](folder):
        print(
            f"{row.name:20}{row.ratio:8.1f}x {row.ours:12.4g} against "
            f"{row.baseline:.4g} {row.unit}. {row.ceiling}"
        )
        rows[row.name], measured = asdict(row), measured + 1
        write_json(path, list(rows.values()))
    if not measured:
        print(f"{part:20}not measured: it needs the folder of public files in HAR_DATA")


def training_steps(folder: Path) -> None:
    rows = {}
    for name, clock in sequence.training_steps(folder):
        seconds, waiting = clock.seconds[0], clock.waiting
        print(
            f"{'sequence step':20}{1000 * seconds:6.1f} ms on {name}, {waiting:.0%} between steps"
        )
        rows[name] = {"seconds": seconds, "waiting": waiting}
    write_json(OUT / "steps.json", rows)


def _report_processes(part: str, measured: Iterable[dict[str, Any]], title: str) -> None:
    """Print each row as it comes, under a `title` made of its fields, and then save them all."""
    rows = []
    for row in measured:
        print(f"{title.format(**row)}{row['seconds']:8.2f} s{row['megabytes']:8.0f} MB")
        rows.append(row)
    write_json(OUT / f"{part}.json", rows)


def whole_commands(folder: Path) -> None:
    _report_processes("commands", commands.command_times(folder), "{command:20}{size:6}")


def at_full_size(folder: Path) -> None:
    _report_processes("full_size", full_size.full_size_times(folder), "{work:26}")


def main(chosen: list[str]) -> None:
    others = {"steps": training_steps, "commands": whole_commands, "full_size": at_full_size}
    if unknown := set(chosen) - {*RATIOS, *others}:
        sys.exit(f"Unknown parts {sorted(unknown)}. Choose from: {', '.join([*RATIOS, *others])}.")
    if len(chosen) != 1:
        # A process each: the thread pool that one baseline leaves behind can slow torch fivefold in
        # the next part.
        print(
            f"{platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}",
            flush=True,
        )
        for part in chosen or [*RATIOS, *others]:
            subprocess.run([sys.executable, "-m", "benchmarks", part], check=True)
        return
    logging.getLogger("har").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        others[chosen[0]](Path(folder)) if chosen[0] in others else ratios(chosen[0], Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
