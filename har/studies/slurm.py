"""A study's jobs as a Slurm array, through submitit. The array outlives the command, which can join it again."""

import json
import logging
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from getpass import getuser
from typing import Any, Literal

import submitit
from pydantic import ConfigDict, Field

from har.errors import HarError
from har.files import write_json, write_text
from har.settings import Settings
from har.studies.job import attempt
from har.studies.plan import Job
from har.studies.workers import limited

log = logging.getLogger(__name__)

POLL_SECONDS = 10.0
LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize.
FAILURE = "failure.txt"


class Slurm(Settings):
    """What each task asks for. Any other key is an option of `sbatch`, such as `partition`, `account` or `qos`.

    Attributes:
        minutes: The time limit, at which a task is requeued, to go on from its last epoch.
        requeues: How often that may happen.
        setup: Shell lines to run first, such as `module load cuda`.
        cluster: `local` tries the settings without Slurm, and starts every task at once.
    """

    model_config = ConfigDict(extra="allow")
    minutes: int = Field(240, ge=1)
    gpus: int = Field(0, ge=0, le=1)
    cpus: int = Field(4, ge=1)
    memory_gb: int = Field(16, ge=1)
    requeues: int = Field(20, ge=0)
    setup: list[str] = Field(default_factory=list)
    cluster: Literal["slurm", "local"] = "slurm"


class _Task(submitit.helpers.Checkpointable):
    """Being checkpointable, it is requeued. It needs no state for that, since a job resumes from its folder."""

    def __call__(self, job: Job, threads: int) -> None:
        with limited(threads):
            try:
                reason = attempt(job)
            except OSError as error:
                reason = str(error)
        if reason:
            write_text(job.folder / FAILURE, reason)


def on_slurm(
    jobs: Sequence[Job], settings: Slurm, at_once: int | None, tick: Callable[[], object]
) -> Iterator[tuple[int, str]]:
    """Yield each job's number and why it failed, or nothing, as its task ends."""
    if settings.cluster == "slurm" and not shutil.which("sbatch"):
        raise HarError("--slurm needs `sbatch`, which is not on the PATH. Run this on the cluster's login node.")
    folder, marks = jobs[0].plan.out / "slurm", [f"{job.name} {job.key}" for job in jobs]
    ledger = folder / "tasks.json"
    tasks: dict[str, str] = json.loads(ledger.read_bytes()) if ledger.exists() and settings.cluster == "slurm" else {}
    queued = _queued(tasks.values()) if tasks else set()
    new, handles = [number for number, mark in enumerate(marks) if tasks.get(mark) not in queued], []
    for first in range(0, len(new), LARGEST_ARRAY):
        numbers = new[first : first + LARGEST_ARRAY]
        handles += _submit([jobs[number] for number in numbers], settings, at_once)
        tasks |= {marks[number]: handle.job_id for number, handle in zip(new, handles, strict=False)}
        write_json(ledger, tasks)
    log.info("Submitted %d tasks and joined %d. They go on if you stop this command.", len(new), len(jobs) - len(new))
    waiting = {tasks[mark]: number for number, mark in enumerate(marks)}
    while waiting:
        time.sleep(POLL_SECONDS)
        alive = _queued(waiting) if settings.cluster == "slurm" else {one.job_id for one in handles if not one.done()}
        for task in [task for task in waiting if task not in alive]:
            yield waiting[task], _outcome(jobs[waiting.pop(task)], task)
        tick()


def _submit(jobs: Sequence[Job], settings: Slurm, at_once: int | None) -> list[Any]:
    plan = jobs[0].plan
    for job in jobs:
        (job.folder / FAILURE).unlink(missing_ok=True)
    executor = submitit.AutoExecutor(plan.out / "slurm", settings.cluster, slurm_max_num_timeout=settings.requeues)
    executor.update_parameters(
        name="har",
        timeout_min=settings.minutes,
        gpus_per_node=settings.gpus or None,
        cpus_per_task=settings.cpus,
        mem_gb=settings.memory_gb,
        stderr_to_stdout=True,
        slurm_array_parallelism=at_once or LARGEST_ARRAY,
        slurm_signal_delay_s=min(90, 10 * settings.minutes),
        slurm_setup=settings.setup,
        slurm_additional_parameters={"requeue": True, **(settings.model_extra or {})},
    )
    try:
        return executor.map_array(_Task(), jobs, [settings.cpus] * len(jobs))
    except submitit.core.utils.FailedJobError as error:
        raise HarError(f"Slurm refused the jobs. Correct the values after --slurm.\n{str(error).strip()}") from None


def _queued(tasks: Collection[str]) -> set[str]:
    """The tasks that wait or run; all of them if Slurm does not answer. `sacct` would need an accounting database."""
    asked = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getuser()}"]
    answer = subprocess.run(asked, capture_output=True, text=True, check=False)
    if answer.returncode:
        log.warning("Slurm does not answer, and will be asked again: %s", answer.stderr.strip())
    return set(tasks if answer.returncode else answer.stdout.split())


def _outcome(job: Job, task: str) -> str:
    if job.done:
        return ""
    if (job.folder / FAILURE).exists():
        return (job.folder / FAILURE).read_text(encoding="utf-8")
    return f"Its task was cancelled or killed. See {job.plan.out / 'slurm' / f'{task}_0_log.out'}."
