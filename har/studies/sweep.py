"""`har sweep`: Optuna's search of one model's settings, scored on validation data alone."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna
import yaml
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from har.errors import HarError
from har.files import digest, write_csv, write_text
from har.studies.job import attempt
from har.studies.launch import Placement, rehearse
from har.studies.plan import Job, Plan
from har.studies.results import SeedResult
from har.studies.study import Study
from har.studies.sweep_space import Space, blocks, draw, extremes, with_values
from har.studies.workers import Crew, spread
from har.training.fit import MONITOR
from har.training.locks import claimed
from har.training.tracking import Run, Tracking

log = logging.getLogger(__name__)

FIRST_JUDGED_EPOCH = 3
RANDOM_TRIALS = 6


class _Pruned(HarError):
    """Ends a job whose trial is behind the others."""


@dataclass(frozen=True)
class _Sweep:
    """Trials of `model` in one journal file, which several processes may share."""

    plan: Plan
    model: str
    space: Space

    @property
    def metric(self) -> str:
        return self.plan.study.scoring.headline(self.plan.store.schema)

    def journal(self, seed: int = 0) -> optuna.Study:
        """Other data, settings or ranges start a new search in the same file."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        path, study = self.plan.out / "journal.log", self.plan.study
        # Optuna's own lock is a file that a killed process leaves behind.
        backend = JournalFileBackend(str(path), FileLock(path.with_suffix(".lock")))  # type: ignore[arg-type]
        first = FIRST_JUDGED_EPOCH if len(self.plan.splits) == 1 else 1
        return optuna.create_study(
            storage=JournalStorage(backend),
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=first, reduction_factor=2),
            study_name=digest([job.key for job in self.jobs({})], self.space, study.scoring),
            direction="maximize",
            load_if_exists=True,
        )

    def plan_with(self, values: Mapping[str, Any]) -> Plan:
        """A trial is one W&B run, so its folds log none."""
        study = with_values(self.plan.study, self.model, values)
        return replace(self.plan, study=study.model_copy(update={"wandb": Tracking(mode="disabled")}))

    def jobs(self, values: Mapping[str, Any]) -> list[Job]:
        """Their folder is named by all that goes into them, so a trial that is run again finds its finished folds."""
        jobs = self.plan_with(values).jobs(self.model, self.plan.study.seeds[0])
        name = f"trials/{self.model}-{digest([job.key for job in jobs])[:10]}"
        return [replace(job, model=name) for job in jobs]

    def run_trial(self, seed: int) -> str:
        journal, study = self.journal(seed), self.plan.study
        trial = journal.ask()
        values = {} if trial.user_attrs.get("baseline") else draw(self.space, trial)
        trial.set_user_attr("values", values)
        details = {"group": f"{study.name}/{self.model}/sweep", "job_type": "trial", "tags": [study.name, self.model]}
        name = f"{self.model}/trial-{trial.user_attrs.get('resumes', trial.number)}"
        with Run(study.wandb).open(self.plan.out, name, {"sweep": journal.study_name, **values}, **details) as run:
            state, score, reason = self._outcome(trial, values, run)
            run.summarise({"state": state.name.lower()} | ({} if score is None else {"score": score}))
        trial.set_user_attr("reason", reason)
        journal.tell(trial, score, state)
        return reason

    def _outcome(self, trial: optuna.Trial, values: Mapping[str, Any], run: Run) -> tuple[TrialState, Any, str]:
        try:
            return TrialState.COMPLETE, self._score(trial, self.jobs(values), run), ""
        except _Pruned:
            return TrialState.PRUNED, None, ""
        except HarError as error:
            return TrialState.FAIL, None, str(error)

    def _score(self, trial: optuna.Trial, jobs: Sequence[Job], run: Run) -> float:
        """The folds' pooled score. A trial is judged after each fold or, if there is only one, after each epoch."""
        pruned = False

        def judge(step: int, score: float) -> None:
            nonlocal pruned
            trial.report(score, step)
            if pruned := trial.should_prune() and not trial.user_attrs.get("baseline"):
                raise _Pruned("Pruned.")

        def watch(row: Mapping[str, float]) -> None:
            run.epoch(row)
            if MONITOR["monitor"] in row:
                judge(int(row["epoch"]), row[MONITOR["monitor"]])

        for count, job in enumerate(jobs, 1):
            if reason := attempt(job, watch if len(jobs) == 1 else None):
                raise _Pruned if pruned else HarError(reason)
            score = SeedResult(jobs[:count]).scores.get(self.metric, 0.0)
            run.log({"folds": count, f"validation/{self.metric}": score})
            if count < len(jobs):
                judge(count, score)
        return score


def sweep(study: Study, model: str, space: Space, trials: int, root: Path | None, out: Path, where: Placement) -> str:
    """Bring the search in `out` to `trials` trials, and return the best settings as YAML for the study's file."""
    study.config(model)
    with claimed(out):
        search = _Sweep(Plan.prepared(study, root, out, True, where.cache), model, space)
        study.scoring.positive_in(search.plan.store.schema)
        for values in extremes(space):
            rehearse(search.plan_with(values), model)
        journal = search.journal()
        _requeue(journal)
        first, left = len(journal.trials), max(0, trials - len(_ended(journal)))
        outcomes = spread(_Trials(search, first), left, Crew.of(trials, where.processes))
        bar = tqdm(outcomes, "Trials", total=trials, initial=trials - left, unit="trial", disable=None)
        for count, (_, reason) in enumerate(bar, trials - left + 1):
            if reason or bar.disable:
                log.info("[%d/%d] %s", count, trials, f"A trial failed: {reason}" if reason else "trials")
        return _conclude(search, _ended(journal))


@dataclass(frozen=True)
class _Trials:
    search: _Sweep
    first: int

    def __call__(self, number: int) -> str:
        return self.search.run_trial(self.first + number)


def _requeue(journal: optuna.Study) -> None:
    """Start with the study's own settings, and run again any trial that was killed."""
    if not journal.trials:
        journal.enqueue_trial({}, {"baseline": True})
    for trial in journal.get_trials(states=[TrialState.RUNNING]):
        marks = {"baseline": trial.user_attrs.get("baseline"), "resumes": trial.user_attrs.get("resumes", trial.number)}
        journal.enqueue_trial(trial.params, marks)
        journal.tell(trial.number, state=TrialState.FAIL)


def _ended(journal: optuna.Study) -> list[FrozenTrial]:
    return [trial for trial in journal.trials if trial.state.is_finished() and "reason" in trial.user_attrs]


def _conclude(search: _Sweep, trials: Sequence[FrozenTrial]) -> str:
    out, complete = search.plan.out, [trial for trial in trials if trial.state == TrialState.COMPLETE]
    rows = (
        [t.number, t.state.name.lower(), t.value if t in complete else None]
        + [t.user_attrs["values"].get(key) for key in search.space]
        + [t.user_attrs["reason"]]
        for t in trials
    )
    write_csv(out / "trials.csv", ["trial", "state", search.metric, *search.space, "reason"], rows)
    if not complete:
        raise HarError(f"No trial was completed. See {out / 'trials.csv'}.")
    best = max(complete, key=lambda trial: trial.value or 0.0)
    own = [f"; the study's own settings score {t.value:.3f}" for t in complete if t.user_attrs.get("baseline")]
    note = (
        f"# Trial {best.number}, the best of {len(trials)}: validation {search.metric} {best.value:.3f}{''.join(own)}."
    )
    settings = yaml.safe_dump(blocks(search.plan.study, search.model, best.user_attrs["values"]), sort_keys=False)
    text = "\n".join(["# Simulated data."] * search.plan.store.origin.simulated + [note, settings])
    write_text(out / "best.yaml", text)
    return text
