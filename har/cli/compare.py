"""`har compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from har.cli.options import add_jobs, add_overrides, add_tracking, assignment, names, numbers, overrides


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", help="a YAML file, or the name of one in configs/studies")
    parser.add_argument("--root", type=Path, help="the folder of the data (default: the manifest's)")
    parser.add_argument("--out", type=Path, required=True, help="the folder for results; finished jobs in it are kept")
    parser.add_argument("--models", type=names, metavar="A,B", help="the models to run (default: the study's)")
    parser.add_argument("--seeds", type=numbers, metavar="0,1", help="the seeds to run (default: the study's)")
    parser.add_argument("--validate", action="store_true", help="score validation data, and never a test fold")
    parser.add_argument(
        "--backbone", type=Path, metavar="CKPT", help="pretrained weights, instead of pretraining per fold"
    )
    add_jobs(parser)
    described = "run the jobs as a Slurm array: minutes, gpus, cpus, memory_gb, or options of sbatch such as partition"
    parser.add_argument("--slurm", type=assignment, nargs="*", metavar="KEY=VALUE", help=described)
    add_overrides(parser)
    add_tracking(parser)


def run(args: Namespace) -> None:
    from har.settings import check
    from har.studies.compare import compare
    from har.studies.launch import Placement
    from har.studies.slurm import Slurm
    from har.studies.study import load_study

    changes = overrides(args) | ({"backbone": str(args.backbone.resolve())} if args.backbone else {})
    study = load_study(args.study, changes)
    slurm = None if args.slurm is None else check(Slurm, dict(args.slurm), "--slurm")
    placement = Placement(args.jobs, slurm, args.cache)
    print(compare(study, args.root, args.out, args.models, args.seeds, args.validate, placement))
