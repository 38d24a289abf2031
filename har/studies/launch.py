"""Running a study's jobs, here or on a cluster, so that one that fails leaves the others whole."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from har.errors import HarError
from har.models.checkpoint import Checkpoint
from har.studies.job import attempt
from har.studies.plan import Job, Plan
from har.studies.slurm import Slurm, on_slurm
from har.studies.workers import Crew, spread
from har.training.config import with_encoders
from har.training.task import Task
from har.training.trainer import new_trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where jobs run.

    Attributes:
        processes: How many run at once. By default one per GPU, or else per core; on Slurm, as many as it allows.
        slurm: Run them as a Slurm array.
        cache: The folder for the outputs of frozen encoders, which studies may share.
    """

    processes: int | None = None
    slurm: Slurm | None = None
    cache: Path | None = None


def rehearse(plan: Plan, model: str) -> None:
    """Build `model` untrained, so that a mistake which would fail all its jobs is found before any of them runs."""
    config, store = plan.study.config(model), plan.store
    paths = {
        name: plan.weights_path(part.weights) for name, part in config.model.network.encoders.items() if part.weights
    }
    try:
        with TemporaryDirectory() as folder:
            untrained = Path(folder) / "the pretrained backbone"
            if None in paths.values():
                pretraining = plan.study.pretraining()
                new_trainer({**pretraining.trainer, "accelerator": "cpu"})
                Checkpoint.create(pretraining.model.network, store.schema, store.origin).save(untrained)
            config = with_encoders(config, {name: {"weights": str(path or untrained)} for name, path in paths.items()})
            Task(plan.store_path, config.model.network.model_dump(), config.model.recipe)
        new_trainer({**config.trainer, "accelerator": "cpu"})
    except HarError as error:
        raise HarError(f"Model {model}: {error}") from None


def launch(jobs: Sequence[Job], placement: Placement) -> dict[str, str]:
    """Run those of `jobs` that are not done, and return the reason for each that failed."""
    pending, failures = [job for job in jobs if not job.done], {}
    waiting = dict(enumerate(pending))
    with tqdm(desc="Jobs", total=len(jobs), initial=len(jobs) - len(pending), unit="job", disable=None) as bar:

        def tick() -> None:
            if not bar.disable:
                bar.set_postfix_str(", ".join(filter(None, map(_progress, waiting.values()))))

        for number, reason in _outcomes(pending, len(jobs), placement, tick) if pending else ():
            job = waiting.pop(number)
            if reason:
                failures[job.name] = reason
            bar.update()
            if bar.disable:
                log.info("[%d/%d] %s%s", len(jobs) - len(waiting), len(jobs), job.name, " failed" * bool(reason))
    return {job.name: failures[job.name] for job in jobs if job.name in failures}


def _outcomes(
    pending: Sequence[Job], total: int, placement: Placement, tick: Callable[[], object]
) -> Iterator[tuple[int, str]]:
    if placement.slurm is not None:
        return on_slurm(pending, placement.slurm, placement.processes, tick)
    return spread(partial(_attempt_nth, pending), len(pending), Crew.of(total, placement.processes), tick)


def _attempt_nth(jobs: Sequence[Job], number: int) -> str:
    return attempt(jobs[number])


def _progress(job: Job) -> str:
    path = job.folder / "metrics.csv"
    return f"{job.name} epoch {len(path.read_bytes().splitlines()) - 1}" if path.exists() else ""
