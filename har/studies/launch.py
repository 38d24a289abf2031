"""Running a study's jobs so that one that fails leaves the others whole."""

import logging
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tqdm import tqdm

from har.errors import HarError
from har.files import write_text
from har.studies.job import run_job
from har.studies.plan import Job
from har.studies.workers import Crew, spread

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where jobs run.

    Attributes:
        processes: How many run at once. By default one per GPU, or else per core; on Slurm, as many as it allows.
        slurm: Run them as a Slurm array, with these of submitit's parameters.
    """

    processes: int | None = None
    slurm: Mapping[str, Any] | None = None


def launch(jobs: Sequence[Job], placement: Placement) -> dict[str, str]:
    """Run those of `jobs` that are not done, and return the reason for each that failed."""
    pending, failures = [job for job in jobs if not job.done], {}
    with tqdm(desc="Jobs", total=len(jobs), initial=len(jobs) - len(pending), unit="job", disable=None) as bar:

        def tick() -> None:
            bar.set_postfix_str(", ".join(filter(None, (_progress(job) for job in waiting.values()))))

        waiting = dict(enumerate(pending))
        crew = Crew.of(len(jobs), placement.processes)
        for number, reason in spread(partial(_attempt_nth, pending), len(pending), crew, tick):
            job = waiting.pop(number)
            if reason:
                failures[job.name] = reason
            bar.update()
            if bar.disable:
                log.info("[%d/%d] %s%s", len(jobs) - len(waiting), len(jobs), job.name, " failed" * bool(reason))
    return {job.name: failures[job.name] for job in jobs if job.name in failures}


def _progress(job: Job) -> str:
    path = job.folder / "metrics.csv"
    return f"{job.name} epoch {len(path.read_bytes().splitlines()) - 1}" if path.exists() else ""


def _attempt_nth(jobs: Sequence[Job], number: int) -> str:
    return attempt(jobs[number])


def attempt(job: Job) -> str:
    """Why `job` failed, or nothing."""
    (job.folder / "error.txt").unlink(missing_ok=True)
    try:
        run_job(job)
    except HarError as error:
        return str(error)
    except OSError:
        raise
    except Exception as error:
        write_text(job.folder / "error.txt", traceback.format_exc())
        return f"{type(error).__name__}: {error} (see {job.folder / 'error.txt'})"
    return ""
