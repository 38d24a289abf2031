"""`har baseline`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from har.cli.options import add_allow, assignment, names, numbers, positive
from har.errors import HarError

if TYPE_CHECKING:
    from har.baselines.baseline import Baseline

MODELS = ("qda", "xgboost", "forest", "svm", "mlp", "rule")
GROUPED = ("recording", "subject", "time")


def add_embeddings(parser: ArgumentParser, folds: tuple[str, ...] = GROUPED) -> None:
    """What `har select-context` takes too."""
    parser.add_argument("embeddings", type=Path, metavar="FILE.h5", help="a file from `har embed`")
    parser.add_argument("--folds", choices=folds, help="what a fold keeps whole (default: recording, or time for one)")
    parser.add_argument("--count", type=positive, metavar="N", help="folds (default: 10 by recording, one per subject)")
    parser.add_argument("--seed", type=lambda text: numbers(text)[0] % 2**31, default=0, help="(default: 0)")
    add_allow(parser)


def add_arguments(parser: ArgumentParser) -> None:
    add_embeddings(parser, (*GROUPED, "stratified"))
    parser.add_argument("--model", choices=MODELS, default="forest", help="`rule` needs no training (default: forest)")
    described = "sets in the file, such as attributes,raw (default: all, but no embedding beside attributes)"
    parser.add_argument("--features", type=names, metavar="A,B", help=described)
    described = "a setting of the classifier, as in trees=300; may be repeated"
    parser.add_argument("--set", type=assignment, action="append", default=[], metavar="KEY=VALUE", help=described)
    described = "of the stratified folds, which leak and are shown beside grouped ones (default: 3)"
    parser.add_argument("--repeats", type=positive, default=3, metavar="N", help=described)
    parser.add_argument("--scores", type=Path, metavar="CSV", help="also write the table of scores")
    parser.add_argument("--out", type=Path, metavar="CKPT", help="fit on all windows and save, for `har predict`")


def run(args: Namespace) -> None:
    from har.baselines.baseline import Baseline
    from har.baselines.embeddings import Embeddings

    if args.embeddings.resolve() in [path.resolve() for path in (args.out, args.scores) if path]:
        raise HarError(f"That would overwrite {args.embeddings}. Choose another name for the output.")
    file = Embeddings(args.embeddings)
    head = {**dict(args.set), "type": "attribute_rule" if args.model == "rule" else args.model}
    baseline = Baseline.of(file, head, args.features, args.seed, args.allow)
    if args.out and not args.scores and not file.can_score(baseline.network):
        print("The network learned from every labelled window, so this classifier has no scores.")
        scores = {}
    else:
        scores = _score(baseline, args)
    if args.out:
        baseline.checkpoint(scores, args.allow).save(args.out)
        print(f"Saved {args.out}")


def _score(baseline: "Baseline", args: Namespace) -> dict[str, Any]:
    """Show the table of scores, and return those for a card."""
    from har.baselines.settings import Stratified
    from har.settings import check

    if args.folds == "stratified":
        leaking = check(Stratified, {"folds": args.count or 5, "repeats": args.repeats}, "the folds")
        scores, table = baseline.scores(baseline.file.folds(None, None), leaking)
    else:
        scores, table = baseline.scores(baseline.file.folds(args.folds, args.count), None)
    print(table.as_text(), table.caption, sep="\n")
    if args.scores:
        table.write_csv(args.scores)
    return scores
