"""A study's model trained on all of its data."""

from pathlib import Path
from statistics import geometric_mean, median_high

from filelock import FileLock

from har.data.folds import Split, whole
from har.errors import HarError, listing
from har.models.checkpoint import Checkpoint
from har.studies.plan import Plan
from har.studies.results import gather
from har.studies.training import train
from har.training.fit import Session
from har.training.tracking import Run


def refit(out: Path, name: str) -> Checkpoint:
    """No data is left to validate on, so the number of epochs and the calibration are those that the folds found."""
    plan = Plan.load(out)
    results = {result.name: result for result in gather(plan)}
    if name not in results:
        raise HarError(f"{out} has no finished model {name!r}, only: {listing(results)}. Run it with `har compare`.")
    result = results[name]
    jobs = [job for seed in result.seeds for job in seed.jobs]
    config, seed, split = jobs[0].config.model_copy(deep=True), jobs[0].seed, Split(tuple(whole(plan.store)))
    if epochs := [job.record["epochs"] for job in jobs if job.record["epochs"] and job.split.validation]:
        config.trainer["max_epochs"] = median_high(epochs)
    folder = plan.out / "refit" / plan.key(config, seed, split)
    folder.mkdir(parents=True, exist_ok=True)
    details = {"group": f"{plan.study.name}/{name}", "job_type": "refit"}
    with (
        FileLock(folder / "lock"),
        Run(plan.study.wandb).open(plan.out, f"{name}/refit", config.model_dump(), **details) as run,
    ):
        model, _ = train(plan, config, seed, split, Session(folder, run=run, title=name))
    model.network.temperature.fill_(geometric_mean(job.record["temperature"] for job in jobs))
    method = {"on": "validation data" if plan.validate else "test folds", "folds": plan.study.folds.model_dump()}
    known = {metric: value for metric, value in result.scores.items() if value == value}
    return model.noting(scores={**method, "seeds": len(result.seeds), **known}, provenance={"study": plan.study.name})
