"""har simulate KIND --out DIR"""

import argparse
from importlib import import_module
from pathlib import Path

SIZES = ("subjects", "recordings", "seconds", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("lara", "caarl", "grabbing"), help="the data set whose layout to write")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new, empty or simulated folder")
    parser.add_argument("--subjects", type=int, metavar="N", help="people (default: 6 for lara, otherwise 4)")
    parser.add_argument(
        "--recordings", type=int, metavar="N", help="per person (default: 1 for lara, 3 for caarl, 4 for grabbing)"
    )
    parser.add_argument("--seconds", type=float, metavar="S", help="per recording, 10 to 300 (default: 40)")
    parser.add_argument("--seed", type=int, metavar="K", help="the same seed gives the same files (default: 0)")


def run(args: argparse.Namespace) -> None:
    sizes = {name: getattr(args, name) for name in SIZES if getattr(args, name) is not None}
    import_module(f"har.simulation.{args.kind}").write(args.out, **sizes)
    print(f"Wrote simulated {args.kind} files to {args.out}")
