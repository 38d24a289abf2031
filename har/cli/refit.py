"""`har refit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="OUT", help="the --out folder of `har compare`")
    parser.add_argument("--model", required=True, help="the name of a model that it has scored")
    parser.add_argument("--out", type=Path, required=True, metavar="CKPT", help="the checkpoint to write")


def run(args: Namespace) -> None:
    from har.studies.refit import refit

    refit(args.study, args.model).save(args.out)
    print(f"Saved {args.out}")
