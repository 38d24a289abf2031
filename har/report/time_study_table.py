"""A time study's figures as a CSV file."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from har.files import write_csv
from har.report.time_study import TimeStudy, Total, Work
from har.report.time_study_cycles import Cycles
from har.report.time_study_intervals import Estimate

VERSION = 2
COLUMNS = (
    *("kind", "name", "seconds", "seconds_low", "seconds_high"),
    *("share", "share_low", "share_high"),
    *("count", "mean", "mean_low", "mean_high", "sd", "min", "median", "p95", "max"),
    *("true_seconds", "compared_seconds", "error", "error_low", "error_high"),
    *("worker", "left_out", "simulated", "version"),
)
Row = dict[str, Any]


def write_table(path: Path, study: TimeStudy) -> None:
    """Write a row per activity, posture and kind of cycle, then the same for each worker."""
    lines = []
    for row in _rows(study):
        row.update(simulated=int(study.simulated), version=VERSION)
        lines.append([_cell(row.get(column)) for column in COLUMNS])
    write_csv(path, COLUMNS, lines)


def spread(seconds: np.ndarray) -> dict[str, float]:
    """The count, mean, standard deviation and percentiles of (occurrences,) durations."""
    if not len(seconds):
        return {"count": 0}
    shortest, median, p95, longest = np.percentile(seconds, [0, 50, 95, 100])
    return {
        "count": len(seconds),
        "mean": seconds.mean(),
        "sd": seconds.std(ddof=1) if len(seconds) > 1 else np.nan,
        "min": shortest,
        "median": median,
        "p95": p95,
        "max": longest,
    }


def _rows(study: TimeStudy) -> Iterator[Row]:
    comparison = study.comparison
    cycle_name = study.choices.cycle or "recording"
    for row in _work_rows(study, cycle_name):
        if row["kind"] == "cycle":
            row["left_out"] = study.cycles_left_out
        if row["kind"] == "activity" and comparison:
            deviation = comparison.deviations[row["name"]]
            row.update(true_seconds=deviation.true, compared_seconds=deviation.found)
            row.update(_columns("error", deviation.error))
        yield row
    if study.withheld.seconds:
        yield {"kind": "withheld", "name": "all", "seconds": study.withheld.seconds}
    for cause, seconds in study.withheld.causes.items():
        yield {"kind": "withheld cause", "name": cause, "seconds": seconds}
    if comparison:
        for name in study.totals:
            deviation = comparison.deviations[name]
            yield {"kind": "true activity", "name": name, **spread(deviation.true_durations)}
            yield {"kind": "compared activity", "name": name, **spread(deviation.found_durations)}
        if comparison.cycles:
            yield _cycle_row("true cycle", cycle_name, comparison.cycles)
        if comparison.found_cycles:
            yield _cycle_row("compared cycle", cycle_name, comparison.found_cycles)
    for worker, work in study.workers.items():
        for row in _work_rows(work, cycle_name):
            yield {**row, "kind": f"worker {row['kind']}", "worker": worker}


def _work_rows(work: Work, cycle_name: str) -> Iterator[Row]:
    for name, total in work.totals.items():
        yield _total_row("activity", name, total, work.seconds)
    for name, total in work.postures.items():
        yield _total_row("posture", name, total, work.seconds)
    if work.cycles:
        yield _cycle_row("cycle", cycle_name, work.cycles)


def _total_row(kind: str, name: str, total: Total, labelled_seconds: float) -> Row:
    return {
        "kind": kind,
        "name": name,
        **_columns("seconds", total.share.times(labelled_seconds)),
        **_columns("share", total.share),
        **spread(total.durations),
    }


def _cycle_row(kind: str, name: str, cycles: Cycles) -> Row:
    return {
        "kind": kind,
        "name": name,
        "seconds": cycles.all.sum(),
        **spread(cycles.all),
        **_columns("mean", cycles.mean),
    }


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    return round(float(value), 5) + 0.0  # Adding zero turns -0.0 into 0.0.
