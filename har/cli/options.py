"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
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


def seconds(text: str) -> float:
    if not 0 <= float(text) <= 3600:
        raise ArgumentTypeError("give seconds from 0 to 3600")
    return float(text)


def assignment(text: str) -> tuple[str, Any]:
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
    parser.add_argument("--set", type=assignment, action="append", default=[], metavar="KEY=VALUE", help=described)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("give a whole number from 1")
    return int(text)


def add_jobs(parser: ArgumentParser) -> None:
    described = "processes to run at once; 1 stays in this one (default: one per GPU, or else per core)"
    parser.add_argument("--jobs", type=positive, metavar="N", help=described)
    described = "the folder for the outputs of frozen encoders, which runs may share (default: OUT/cache)"
    parser.add_argument("--cache", type=Path, metavar="DIR", help=described)


def add_tracking(parser: ArgumentParser) -> None:
    parser.add_argument("--wandb", choices=("offline", "online", "disabled"), help="W&B's mode (default: offline)")


def add_allow(parser: ArgumentParser) -> None:
    described = "let the checkpoint build this class of yours; may be repeated"
    parser.add_argument("--allow", action="append", default=[], metavar="CLASS", help=described)


def add_hop(parser: ArgumentParser) -> None:
    described = "seconds between outputs, for the checkpoint of a model that classifies windows (default: as trained)"
    parser.add_argument("--hop", type=seconds, metavar="S", help=described)


def add_model(parser: ArgumentParser) -> None:
    """The arguments of commands that run a trained model."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a bundle's folder, or a checkpoint")
    parser.add_argument("--root", type=Path, metavar="DIR", help="the folder of a manifest's files")
    parser.add_argument("--attributes", action="store_true", help="label by attributes instead of classes")
    add_hop(parser)
    add_allow(parser)


def overrides(args: Namespace) -> dict[str, Any]:
    return dict(args.set) | ({"wandb.mode": args.wandb} if args.wandb else {})
