"""`har eval`."""

from argparse import Namespace


def run(args: Namespace) -> None:
    from har.training.cli import evaluate

    for name, value in evaluate(args.words).items():
        if name.partition("/")[0] not in ("precision", "recall"):
            print(f"{name:40} {value:.4f}")
