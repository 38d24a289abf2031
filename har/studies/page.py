"""The comparison of a study's models: `report.html`, its tables as files, and the W&B summary run."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from har.evaluation.statistics import interval, interval_text
from har.report import plots
from har.report.page import Block, Plot, Section, Table, Text, write_blocks, write_page
from har.studies.job import TIMELINES, timeline_rows
from har.studies.plan import Plan
from har.studies.results import ModelResult, headlines
from har.training.tracking import Run

SIMULATED = "Simulated data. These scores test the code and say nothing about real work."
VALIDATION = "These are scores on validation data. No test fold was scored."
TITLES = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "segment_f1": "Segment F1",
    "segment_f1_25": "Segment F1@0.25",
    "segment_f1_10": "Segment F1@0.1",
    "edit": "Edit",
    "calibration_error": "Calibration error",
    "attribute_f1": "Attribute F1",
    "event_recall": "Events found",
    "onset_error": "Onset error (s)",
    "detection_delay": "Delay (s)",
    "false_alarms_per_hour": "False alarms per hour",
}
MOST_DETAILED = 6  # Beyond this many models, only the best get plots, and each is compared with the best alone.


def title(metric: str) -> str:
    return TITLES.get(metric) or metric.replace("f1/", "F1 of ", 1)


def publish(
    plan: Plan, results: Sequence[ModelResult], failures: Mapping[str, str], extra: Sequence[Section] = ()
) -> None:
    tables, figures = (_tables(plan, results), _figures(plan, results)) if results else ({}, {})
    blocks: dict[str, Block] = {**tables, **figures}
    write_blocks(plan.out / "tables", blocks)
    sections = [Section("Failed jobs", [Table(("Job", "Reason"), list(failures.items()))])] if failures else []
    sections += [*_sections(plan, blocks, ("Comparison", "scores", "headline", "differences", "models")), *extra]
    sections += _sections(plan, blocks, ("In detail", "other_scores", "classes", "attributes"))
    sections += _sections(plan, blocks, ("Errors", "confusion", "timeline"))
    notices = [SIMULATED] * plan.store.origin.simulated + [VALIDATION] * plan.validate
    write_page(plan.out / "report.html", f"Study: {plan.study.name}", sections, " ".join(notices), _described(plan))
    if results:
        _summary_run(plan, results, tables, {name: plot.figure for name, plot in figures.items()})


def _sections(plan: Plan, blocks: Mapping[str, Block], layout: Sequence[str]) -> list[Section]:
    heading, *kinds = layout
    chosen = [block for kind in kinds for name, block in blocks.items() if name.partition("-")[0] == kind]
    terms = [Text(f"Terms of the data: {plan.store.origin.terms}")] if plan.store.origin.terms else []
    return [Section(heading, [*chosen, *terms] if "models" in kinds else chosen)] if chosen else []


def _described(plan: Plan) -> str:
    recordings = plan.store.recordings.values()
    minutes, people = sum(one.duration for one in recordings) / 60, len({one.subject for one in recordings})
    return (
        f"{len(recordings)} recordings, {people} {'person' if people == 1 else 'people'}, {minutes:.0f} minutes. "
        f"Folds by {plan.study.folds.by}: {len(plan.splits)}, pooled before scoring."
    )


def scores_table(plan: Plan, results: Sequence[ModelResult]) -> Table:
    names = headlines(plan)
    header = ["Model", *(text for name in names for text in (title(name), "95 % interval")), "Seeds"]
    rows = [
        [r.name, *(cell for name in names for cell in (r.scores[name], interval_text(r.resampled[name]))), len(r.seeds)]
        for r in results
    ]
    groups = {"subject": "people", "recording": "runs", "time": "blocks"}[plan.study.folds.by]
    return Table(header, rows, f"Means over seeds. The intervals come from resampling the held-out {groups}.")


def _tables(plan: Plan, results: Sequence[ModelResult]) -> dict[str, Table]:
    others = [name for name in TITLES if name not in headlines(plan) and any(name in r.scores for r in results)]
    rows = [[r.name, *(r.scores.get(name) for name in others)] for r in results]
    models = [[r.name, r.backbone, f"{r.scores['training_seconds']:.1f}"] for r in results]
    tables = {
        "scores": scores_table(plan, results),
        "differences": Table(
            ("Model", "Compared with", "Difference", "95 % interval", "Clear"),
            list(_differences(plan, results)),
            f"Paired differences in {title(headlines(plan)[0])}. One is clear if its interval leaves out 0.",
        ),
        "models": Table(
            ("Model", "Backbone", "Training seconds per fold"),
            models,
            "Pretraining counts towards the first model that needs it.",
        ),
        "other_scores": Table(("Model", *map(title, others)), rows),
        "classes": _by_name(results, "f1/", "Class", "F1 of each class."),
        "attributes": _by_name(results, "attribute_f1/", "Attribute", "F1 of each attribute."),
    }
    return {name: table for name, table in tables.items() if table.rows}


def _ranked(plan: Plan, results: Sequence[ModelResult]) -> list[ModelResult]:
    return sorted(results, key=lambda result: -result.scores[headlines(plan)[0]])


def _differences(plan: Plan, results: Sequence[ModelResult]) -> Iterator[list[object]]:
    metric, ranked = headlines(plan)[0], _ranked(plan, results)
    for one, other in combinations(ranked, 2):
        if len(ranked) <= MOST_DETAILED or one is ranked[0] or one.name in other.name or other.name in one.name:
            paired = one.resampled[metric] - other.resampled[metric]
            low, high = interval(paired)
            clear = "yes" if low > 0 or high < 0 else "no"
            yield [one.name, other.name, one.scores[metric] - other.scores[metric], interval_text(paired), clear]


def _by_name(results: Sequence[ModelResult], prefix: str, heading: str, caption: str) -> Table:
    """A row per class or attribute, or per model if there are more of those."""
    names = list(dict.fromkeys(name for result in results for name in result.scores if name.startswith(prefix)))
    shown = [result for result in results if any(name in result.scores for name in names)]
    header = [heading, *(result.name for result in shown)]
    rows = [[name.removeprefix(prefix), *(result.scores.get(name) for result in shown)] for name in names]
    if len(shown) > max(len(names), MOST_DETAILED):
        header, *rows = map(list, zip(["Model", *header[1:]], *rows, strict=True))
    return Table(header, rows, caption)


def _figures(plan: Plan, results: Sequence[ModelResult]) -> dict[str, Plot]:
    metric, classes = headlines(plan)[0], plan.store.schema.classes
    lows, highs = np.array([interval(result.resampled[metric]) for result in results]).T
    values = [result.scores[metric] for result in results]
    figures = {"headline": Plot(plots.bars([result.name for result in results], values, lows, highs, title(metric)))}
    for result in _ranked(plan, results)[:MOST_DETAILED]:
        matrix = sum(seed.counts["confusion"][:, :-1] for seed in result.seeds)
        figures[f"confusion-{result.name}"] = Plot(plots.confusion(matrix, classes), f"{result.name}, all seeds.")
    if not plan.store.schema.clips:
        best = _ranked(plan, results)[0]
        shown = list(dict.fromkeys(one.recording for one in best.seeds[0].predictions))[:TIMELINES]
        rows = timeline_rows([one for one in best.seeds[0].predictions if one.recording in shown], plan.store)
        figures["timeline"] = Plot(plots.timeline(rows, classes), f"Held-out predictions of {best.name}.")
    return figures


def _summary_run(
    plan: Plan, results: Sequence[ModelResult], tables: Mapping[str, Table], figures: Mapping[str, Figure]
) -> None:
    study = plan.study
    config = {**study.model_dump(mode="json", exclude={"folder"}), "validate": plan.validate}
    config["jobs"] = {job.name: job.key for result in results for seed in result.seeds for job in seed.jobs}
    details = {"group": study.name, "job_type": "summary", "tags": [study.name]}
    with Run(study.wandb).open(plan.out, f"{study.name}/summary", config, **details) as run:
        run.summarise({f"{r.name}/{name}": r.scores[name] for r in results for name in headlines(plan)})
        for name, table in tables.items():
            run.table(name, table.header, table.rows)
        for name, figure in figures.items():
            run.figure(name, lambda figure=figure: figure)  # type: ignore[misc]
