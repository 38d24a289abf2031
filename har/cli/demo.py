"""`har demo`: the whole job on simulated data, through the commands that a user would type."""

import json
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from har.cli import main
from har.cli.options import add_overrides
from har.errors import HarError

MARK = "# The demo's example: a simulated recording that no model has seen.\n"


class Track(NamedTuple):
    data: str
    size: tuple[str, ...]
    study: str
    model: str
    cycle: str


TRACKS = {
    "warehouse": Track("caarl", ("--subjects", "4", "--recordings", "3"), "demo", "sequence", "cart"),
    "grabbing": Track("grabbing", ("--subjects", "4", "--seconds", "30"), "demo_grabbing", "end_to_end", "grab"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: runs/demo")
    tracks = "mocap with tracked objects (the default), or a watch with video"
    parser.add_argument("--track", choices=TRACKS, default="warehouse", help=tracks)
    add_overrides(parser)


def run(args: Namespace) -> int:
    out, track = args.out, TRACKS[args.track]
    _write_example_manifest(out, track)
    changes = [word for key, value in args.set for word in ("--set", f"{key}={json.dumps(value)}")]
    held_out = out / track.model / "seed-0" / "segments.csv"
    commands: list[list[object]] = [
        ["simulate", track.data, "--out", out / "data", *track.size],
        ["simulate", track.data, "--out", out / "example", "--subjects", 1, "--recordings", 1, "--seed", 1],
        ["compare", track.study, "--root", out / "data", "--out", out, *changes],
        ["refit", out, "--model", track.model, "--out", out / "model.ckpt"],
        ["export", out / "model.ckpt", "--out", out / "model"],
        ["predict", out / "model", out / "example.yaml", "--out", out / "example" / "segments.csv"],
        ["report", held_out, "--truth", out / "store.h5", "--cycle", track.cycle, "--out", out / "time_study.html"],
    ]
    for command in commands:
        words = list(map(str, command))
        print(f"$ har {shlex.join(words)}", flush=True)
        if status := main(words):
            return status
    print(f"Open {out / 'report.html'} and {out / 'time_study.html'}. All of it is simulated.")
    return 0


def _write_example_manifest(out: Path, track: Track) -> None:
    """The shipped manifest, looking in `example/`. It also marks the folder as the demo's."""
    from har.files import write_text
    from har.settings import CONFIGS

    path = out / "example.yaml"
    ours = path.is_file() and path.read_bytes().startswith(MARK.encode())
    if out.exists() and any(out.iterdir()) and not ours:
        raise HarError(f"{out} holds files that the demo did not write. Give --out a new or empty folder.")
    shipped = (CONFIGS / "datasets" / f"{track.data}.yaml").read_text(encoding="utf-8")
    write_text(path, MARK + shipped.replace('"**/', '"example/**/'))
