"""`har sweep`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from har.cli.options import add_jobs, add_overrides, add_tracking, overrides, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", help="a YAML file, or the name of one in configs/studies")
    parser.add_argument("--model", required=True, help="the model whose settings are searched")
    described = "a YAML file of settings with their choices or ranges (default: the model's in configs/sweeps)"
    parser.add_argument("--search", metavar="FILE", help=described)
    parser.add_argument("--trials", type=positive, default=20, help="how many in all, earlier ones too (default: 20)")
    parser.add_argument("--root", type=Path, help="the folder of the data (default: the manifest's)")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the search; trials in it are kept")
    add_jobs(parser)
    add_overrides(parser)
    add_tracking(parser)


def run(args: Namespace) -> None:
    from har.studies.launch import Placement
    from har.studies.study import load_study
    from har.studies.sweep import sweep
    from har.studies.sweep_space import read_space

    study, placement = load_study(args.study, overrides(args)), Placement(args.jobs, cache=args.cache)
    space = read_space(args.search, args.model)
    print(sweep(study, args.model, space, args.trials, args.root, args.out, placement), end="")
