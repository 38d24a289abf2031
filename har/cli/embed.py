"""`har embed`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from har.cli.options import add_allow, names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="CKPT", help="a checkpoint, or a config with nothing to learn, such as forest")
    parser.add_argument("store", type=Path, metavar="STORE", help="a file from `har prepare`")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.h5", help="the file to write")
    parser.add_argument("--hop", type=float, metavar="S", help="seconds between windows (default: the model's)")
    parser.add_argument("--bf16", action="store_true", help="faster where bfloat16 is native; good to about 0.01")
    parser.add_argument(
        "--positive", metavar="CLASS", help="a window has this class if any frame has (default: the majority's)"
    )
    parser.add_argument(
        "--markers", type=names, metavar="A,B", help="measure distances from these (default: RFIN,LFIN,STRN, or hands)"
    )
    add_allow(parser)


def run(args: Namespace) -> None:
    from har.baselines.embed import embed
    from har.data.store import Store

    options = (args.hop, args.bf16, args.positive, args.markers, args.allow)
    shapes = embed(args.model, Store(args.store), args.out, *options)
    sets = ", ".join(f"{name} ({width})" for name, (_, width) in shapes.items())
    print(f"Wrote {next(iter(shapes.values()))[0]} windows to {args.out}. Features: {sets}")
