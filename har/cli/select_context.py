"""`har select-context`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from har.cli.baseline import add_embeddings
from har.cli.options import assignment, names

UNITS = ("object", "marker", "feature")


def add_arguments(parser: ArgumentParser) -> None:
    add_embeddings(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the page and its tables")
    parser.add_argument("--by", choices=UNITS, help="choose only this; `feature` gives Tables 6 to 8 (default: all)")
    described = "the sets that context is added to (default: all others, but no embedding beside attributes)"
    parser.add_argument("--base", type=names, metavar="A,B", help=described)
    described = "most=5, inner_folds=3, trees=20, or shortlist=4 (0 tries every candidate); may be repeated"
    parser.add_argument("--set", type=assignment, action="append", default=[], metavar="KEY=VALUE", help=described)


def run(args: Namespace) -> None:
    from har.baselines.choosing import select_context
    from har.baselines.embeddings import Embeddings
    from har.baselines.settings import Search
    from har.settings import check

    file, search = Embeddings(args.embeddings), check(Search, dict(args.set), "--set")
    folds = file.folds(args.folds, args.count)
    print(select_context(file, args.out, folds, search, args.by, args.base, args.seed, args.allow))
