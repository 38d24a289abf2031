"""`har train`."""

from argparse import Namespace


def run(args: Namespace) -> None:
    from har.training.cli import train

    train(args.words)
