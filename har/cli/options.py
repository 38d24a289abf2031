"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any


def names(text: str) -> list[str]:
    found = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not found:
        raise ArgumentTypeError("give one or more, separated by commas")
    return found


def numbers(text: str) -> list[int]:
    if not all(name.isdecimal() for name in names(text)):
        raise ArgumentTypeError("give whole numbers from 0, separated by commas")
    return list(dict.fromkeys(map(int, names(text))))


def _assignment(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    try:
        if equals:
            return key, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise ArgumentTypeError(f"{text!r} is not KEY=VALUE with a YAML value")


def add_overrides(parser: ArgumentParser) -> None:
    described = "change a setting of the study, as in common.trainer.max_epochs=5; may be repeated"
    parser.add_argument("--set", type=_assignment, action="append", default=[], metavar="KEY=VALUE", help=described)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("give a whole number from 1")
    return int(text)


def add_jobs(parser: ArgumentParser) -> None:
    described = "processes to run at once; 1 stays in this one (default: one per GPU, or else per core)"
    parser.add_argument("--jobs", type=positive, metavar="N", help=described)


def add_tracking(parser: ArgumentParser) -> None:
    parser.add_argument("--wandb", choices=("offline", "online", "disabled"), help="W&B's mode (default: offline)")


def add_allow(parser: ArgumentParser) -> None:
    described = "let the checkpoint build this class of yours; may be repeated"
    parser.add_argument("--allow", action="append", default=[], metavar="CLASS", help=described)


def overrides(args: Namespace) -> dict[str, Any]:
    return dict(args.set) | ({"wandb.mode": args.wandb} if args.wandb else {})
