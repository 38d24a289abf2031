"""Running a study's jobs so that one that fails leaves the others whole."""

import logging
import traceback
from collections.abc import Sequence

from har.errors import HarError
from har.files import write_text
from har.studies.job import run_job
from har.studies.plan import Job

log = logging.getLogger(__name__)


def launch(jobs: Sequence[Job]) -> dict[str, str]:
    """Run `jobs`, and return the reason for each that failed."""
    failures = {}
    for number, job in enumerate(jobs, 1):
        log.info("[%d/%d] %s", number, len(jobs), job.name)
        if reason := attempt(job):
            failures[job.name] = reason
    return failures


def attempt(job: Job) -> str:
    """Why `job` failed, or nothing."""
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
