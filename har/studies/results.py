"""The held-out results of a study's finished jobs, pooled over folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from har.data.folds import Piece, group_of
from har.errors import HarError
from har.evaluation.prediction import Prediction, write_segments
from har.evaluation.scores import Tally, metrics, pooled
from har.evaluation.statistics import resampled
from har.files import SIMULATED, write_csv, write_text
from har.studies.job import load_predictions, tallies
from har.studies.plan import Job, Plan

POOLED = "pooled"


@dataclass(frozen=True)
class SeedResult:
    """One model and seed over all folds."""

    jobs: Sequence[Job]

    @property
    def plan(self) -> Plan:
        return self.jobs[0].plan

    @cached_property
    def by_fold(self) -> list[list[Prediction]]:
        return [load_predictions(job.folder / "predictions.npz") for job in self.jobs]

    @property
    def predictions(self) -> list[Prediction]:
        return sorted((one for fold in self.by_fold for one in fold), key=lambda one: (one.recording, one.start))

    @cached_property
    def tallies(self) -> list[list[Tally]]:
        return [tallies(found, self.plan.store, self.plan.study.scoring) for found in self.by_fold]

    @cached_property
    def counts(self) -> Tally:
        return pooled(counts for fold in self.tallies for counts in fold)

    @cached_property
    def scores(self) -> dict[str, float]:
        seconds = float(np.mean([job.record["seconds"] for job in self.jobs]))
        return metrics(self.counts, self.plan.store.schema) | {"training_seconds": seconds}

    @property
    def by_group(self) -> dict[str, Tally]:
        name, groups = group_of(self.plan.store, self.plan.study.folds), dict[str, list[Tally]]()
        for found, counted in zip(self.by_fold, self.tallies, strict=True):
            for one, counts in zip(found, counted, strict=True):
                groups.setdefault(name(Piece(one.recording, one.start, one.end)), []).append(counts)
        return {group: pooled(counts) for group, counts in groups.items()}

    def rows(self) -> Iterator[tuple[object, ...]]:
        model, seed = self.jobs[0].model, self.jobs[0].seed
        yield from ((model, seed, POOLED, name, value) for name, value in self.scores.items())
        for job, counted in zip(self.jobs, self.tallies, strict=True):
            scores = metrics(pooled(counted), self.plan.store.schema) | {"training_seconds": job.record["seconds"]}
            yield from ((model, seed, job.fold, name, value) for name, value in scores.items())


@dataclass(frozen=True)
class ModelResult:
    name: str
    seeds: Sequence[SeedResult]

    def values(self, metric: str) -> np.ndarray:
        """One per seed."""
        return np.array([seed.scores.get(metric, np.nan) for seed in self.seeds])

    @cached_property
    def scores(self) -> dict[str, float]:
        """Means over the seeds."""
        return {metric: float(self.values(metric).mean()) for metric in self.seeds[0].scores}

    @cached_property
    def resampled(self) -> dict[str, np.ndarray]:
        """The headline scores with held-out groups resampled."""
        plan = self.seeds[0].plan
        return resampled([seed.by_group for seed in self.seeds], plan.store.schema, headlines(plan))

    @property
    def backbone(self) -> str:
        origins = self.seeds[0].jobs[0].record["backbones"]
        return "; ".join(dict.fromkeys(origin or "random weights" for origin in origins.values())) or "none"


def headlines(plan: Plan) -> list[str]:
    schema = plan.store.schema
    return [plan.study.scoring.headline(schema), "macro_f1" if schema.clips else "segment_f1"]


def gather(plan: Plan) -> list[ModelResult]:
    """Every model and seed in the folder whose folds are all finished and current, from this run or an earlier one."""
    found = sorted({path.parent.name for path in plan.out.glob("*/seed-*")})
    results = []
    for name in dict.fromkeys([*plan.study.models, *found]):
        seeds = sorted(int(path.name[5:]) for path in (plan.out / name).glob("seed-*") if path.name[5:].isdecimal())
        try:
            candidates = [plan.jobs(name, seed) for seed in seeds]
            finished = [SeedResult(jobs) for jobs in candidates if all(job.done for job in jobs)]
        except (HarError, FileNotFoundError):  # The study no longer has this model, or its weights.
            continue
        if finished:
            results.append(ModelResult(name, finished))
    return results


def write_results(plan: Plan, results: Sequence[ModelResult]) -> None:
    seeds, classes = [seed for result in results for seed in result.seeds], plan.store.schema.classes
    for seed in seeds:
        segments = ((one.recording, one.segments(classes)) for one in seed.predictions)
        write_segments(seed.jobs[0].folder.parent / "segments.csv", segments)
        if plan.store.origin.simulated:  # A segments table cannot say so itself, and `har report` looks for this.
            write_text(seed.jobs[0].folder.parent / SIMULATED, "These are predictions for simulated data.\n")
    rows = (row for seed in seeds for row in seed.rows())
    write_csv(plan.out / "results.csv", ("model", "seed", "fold", "metric", "value"), rows)
