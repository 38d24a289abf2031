"""A time study as one HTML page, with its figures in a CSV file beside it."""

import heapq
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from har.errors import HarError, listing
from har.file_kinds import Kind
from har.outputs import check_outputs
from har.report import plots
from har.report.page import MISSING, Block, Facts, Plot, Section, Table, Text, write_page
from har.report.text import clock_time, counted, duration, percent
from har.report.time_study import TimeStudy, Total
from har.report.time_study_intervals import Estimate
from har.report.time_study_spans import lengths
from har.report.time_study_table import spread, write_table
from har.report.time_study_timelines import timeline_blocks

SIMULATED = "Simulated data. No person was recorded, and these figures say nothing about real work."
POSTURES = {"bent": "Bent", "overhead": "Reaching overhead"}
MAX_REVIEW_ROWS = 20


def write_time_study(path: Path | str, study: TimeStudy, title: str = "Time study") -> Path:
    """Write the page, and return the path of the CSV file."""
    path = Path(path)
    check_time_study_output(path)
    parts = {
        "Summary": _summary(study),
        "Time per activity": _activities(study),
        "Withheld time": _withheld(study),
        "Error of each total": _errors(study),
        "Durations": _durations(study),
        "Cycles": _cycles(study),
        "Workers": _workers(study),
        "Posture": _postures(study),
        "Timelines": timeline_blocks(study),
        "To review": _least_certain(study),
    }
    sections = [Section(heading, blocks) for heading, blocks in parts.items() if blocks]
    notice = SIMULATED if study.simulated else ""
    write_page(path, title, sections, notice, listing(study.activities, 6))
    write_table(path.with_suffix(".csv"), study)
    return path.with_suffix(".csv")


def check_time_study_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Stop if the page, or the table beside it, would replace anything but a time study."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise HarError(f"The page's name must end in .html, and {path} does not.")
    table = path.with_suffix(".csv")
    check_outputs([(path, Kind.TIME_STUDY_PAGE), (table, Kind.TIME_STUDY_TABLE)], inputs)


def left_out_note(study: TimeStudy) -> str:
    """A sentence on the cycles that hold time without data; empty if there are none."""
    if not study.cycles_left_out:
        return ""
    cycles = counted(study.cycles_left_out, "cycle was", "cycles were")
    return f"{cycles} left out for holding time without data: a long gap between segments."


def withheld_note(study: TimeStudy) -> str:
    """A sentence on the time that a model withheld; empty if there is none."""
    seconds = study.withheld.seconds
    if not seconds:
        return ""
    share = percent(seconds / (seconds + study.seconds))
    return (
        f"The model could not vouch for {duration(seconds)} ({share}), which has no label and is "
        "in no share, duration or cycle."
    )


def _summary(study: TimeStudy) -> list[Block]:
    occurrences = sum(len(total.durations) for total in study.totals.values())
    activities = counted(len(study.classes), "activity", "activities")
    facts = [
        (duration(study.seconds), f"labelled in {counted(len(study.activities), 'recording')}"),
        (f"{occurrences:,}", f"occurrences of {activities}"),
    ]
    if study.withheld.seconds:
        facts.append((duration(study.withheld.seconds), "withheld"))
    if study.cycles:
        cycles = counted(len(study.cycles.all), "cycle")
        facts.append((duration(study.cycles.mean.value), f"mean of {cycles}"))
    for name, total in study.postures.items():
        facts.append((percent(total.share.value), POSTURES[name].lower()))
    if study.comparison:
        facts.append((percent(study.comparison.agreement), "of the time agrees with the truth"))
    notes = [
        f"Intervals are 95 %, from resampling {study.resampled}. They show how much the recorded "
        "work varies, not how often the labels are wrong."
    ]
    if study.unlabelled >= 0.05:
        notes.append(
            f"{duration(study.unlabelled)} between segments has no label and is in no share."
        )
    if sum(total.share.value for total in study.totals.values()) > 1.001:
        notes.append(
            "Some activities overlap. Each counts in full, so the shares add up to more than 100 %."
        )
    return [Facts(facts), Text(" ".join(notes))]


def _activities(study: TimeStudy) -> list[Block]:
    shares = {name: total.share.times(100) for name, total in study.totals.items()}
    return [
        _bars(shares, "% of the labelled time", study.classes),
        _totals_table("Activity", study.totals, study.seconds),
    ]


def _withheld(study: TimeStudy) -> list[Block]:
    if not study.withheld.seconds:
        return []
    causes = [[cause, duration(seconds)] for cause, seconds in study.withheld.causes.items()]
    recordings = []
    for name, spans in study.withheld.spans.items():
        if len(spans):
            times = [clock_time(spans[0, 0]), clock_time(spans[-1, 1])]
            recordings.append([name, duration(lengths(spans).sum()), len(spans), *times])
    caveat = "If faults come more often in some activities, the shares understate those."
    return [
        Text(f"{withheld_note(study)} {caveat}"),
        Table(["Cause", "Time"], causes),
        Table(["Recording", "Time", "Stretches", "First", "Last"], recordings),
    ]


def _errors(study: TimeStudy) -> list[Block]:
    comparison = study.comparison
    if comparison is None:
        return []
    errors = {}
    rows = []
    for name in study.totals:
        deviation = comparison.deviations[name]
        error = errors[name] = deviation.error
        relative = percent(error.value / deviation.true, "+") if deviation.true else MISSING
        totals = [duration(deviation.true), duration(deviation.found)]
        difference = [duration(error.value, "+"), _interval(error, "+"), relative]
        rows.append([name, *totals, *difference, deviation.true_count, deviation.found_count])
    misplaced = sum(abs(error.value) for error in errors.values()) / 2 / comparison.seconds
    text = (
        f"The segments and the truth both label {duration(comparison.seconds)} in "
        f"{counted(len(comparison.truth), 'recording')}, and only that time is compared. They "
        f"agree on {percent(comparison.agreement)} of it. Mistakes partly cancel in a total: "
        f"{percent(misplaced)} of the time would have to move between activities to make all "
        "totals right."
    )
    header = ["Activity", "True", "Found", "Error", "Interval", "Error of total"]
    return [
        Text(text),
        _bars(errors, "Seconds found minus true", study.classes),
        Table([*header, "True count", "Found count"], rows),
    ]


def _durations(study: TimeStudy) -> list[Block]:
    found = {}
    true = {}
    rows = {}
    for name, total in study.totals.items():
        found[name] = rows[name] = total.durations
        if study.comparison:
            deviation = study.comparison.deviations[name]
            if deviation.found_count < len(total.durations):
                found[name] = rows[f"{name} (compared)"] = deviation.found_durations
            true[name] = rows[f"{name} (true)"] = deviation.true_durations
    caption = "The dot is the median, the box holds half of the occurrences, and the line 90 %."
    if true:
        caption += " Boxes are of the compared time alone, and hollow ones are the truth."
    figure = plots.distributions(found, study.classes, true)
    return [Plot(figure, caption), _spread_table("Activity", rows)]


def _cycles(study: TimeStudy) -> list[Block]:
    choices, cycles = study.choices, study.cycles
    if choices.cycle_per_recording:
        extent = "from a recording's first label to its last"
    elif choices.cycle:
        extent = f"from one start of \u201c{choices.cycle}\u201d to the next in the same recording"
    else:
        return []
    if choices.shortest_cycle:
        extent += f" that is at least {choices.shortest_cycle:g} s later"
    if cycles is None:
        return [Text(f"No recording holds a whole cycle, {extent}. {left_out_note(study)}")]
    mean = f"{duration(cycles.mean.value)} on average"
    if not math.isnan(cycles.mean.low):
        mean += f" (interval {_interval(cycles.mean)})"
    per_hour = f"{3600 / cycles.mean.value:.1f} cycles an hour"
    durations = {"Found": cycles.all}
    drawn = durations
    if study.comparison and study.comparison.cycles:
        drawn = {"True": study.comparison.cycles.all}
        if study.comparison.found_cycles:
            drawn = {"Found in the compared time": study.comparison.found_cycles.all, **drawn}
        durations = {**durations, **drawn}
    curves = {name: (np.cumsum(seconds) / 60, seconds) for name, seconds in drawn.items()}
    parts = {name: Estimate(cycles.parts[name], np.nan, np.nan) for name in study.totals}
    return [
        Text(f"A cycle runs {extent}. It takes {mean}, or {per_hour}. {left_out_note(study)}"),
        plots.curves(curves, "Minutes of cycles, end to end", "Seconds per cycle"),
        _spread_table("Cycles", durations),
        _bars(parts, "Seconds in the average cycle", study.classes),
    ]


def _workers(study: TimeStudy) -> list[Block]:
    if not study.workers:
        return []
    header = ["Worker", "Recordings", "Time", *map(POSTURES.__getitem__, study.postures)]
    if study.cycles:
        header += ["Cycles", "Mean cycle", "Interval"]
    shares = {}
    means = {}
    rows = []
    for worker, work in study.workers.items():
        shares[worker] = {name: work.totals[name].share.value for name in study.totals}
        row = [worker, len(work.activities), duration(work.seconds)]
        for total in work.postures.values():
            row.append(percent(total.share.value))
        if work.cycles:
            mean = means[worker] = work.cycles.mean
            row += [len(work.cycles.all), duration(mean.value), _interval(mean)]
        elif study.cycles:
            row += [0, MISSING, MISSING]
        rows.append(row)
    caveat = (
        "Workers may differ because their tasks did, or because a model recognises one of them "
        "less well. The CSV file has each worker's activities with intervals."
    )
    blocks: list[Block] = [Text(caveat), plots.shares(shares, study.classes)]
    if means:
        blocks.append(_bars(means, "Seconds in the mean cycle"))
    return [*blocks, Table(header, rows)]


def _postures(study: TimeStudy) -> list[Block]:
    if not study.postures:
        return []
    text = "Posture follows from the activity, and is not measured on the body."
    totals = {}
    spells = {}
    for posture, total in study.postures.items():
        name = POSTURES[posture]
        text += f" {name}: {', '.join(total.labels)}."
        totals[name] = total
        spells[name] = total.durations
    return [
        Text(text),
        _totals_table("Posture", totals, study.seconds),
        _spread_table("Unbroken spells", spells),
    ]


def _least_certain(study: TimeStudy) -> list[Block]:
    unsure = []
    for name, segments in study.labels.recordings.items():
        for segment in segments:
            if segment.confidence < 1:
                unsure.append((segment.confidence, name, segment.start, segment.end, segment.label))
    rows = []
    for confidence, name, start, end, label in heapq.nsmallest(MAX_REVIEW_ROWS, unsure):
        rows.append([name, label, clock_time(start), clock_time(end), confidence])
    if not rows:
        return []
    caption = "The least certain segments, on their file's clock. Check these first."
    return [Table(["Recording", "Activity", "Start", "End", "Confidence"], rows, caption, 2)]


def _bars(estimates: Mapping[str, Estimate], label: str, classes: Iterable[str] = ()) -> Block:
    figures = [(one.value, one.low, one.high) for one in estimates.values()]
    values, lows, highs = np.array(figures).T
    return plots.bars(list(estimates), values, lows, highs, label, list(classes))


def _interval(seconds: Estimate, sign: str = "") -> str:
    if math.isnan(seconds.low):
        return MISSING
    return f"{duration(seconds.low, sign)} to {duration(seconds.high, sign)}"


def _totals_table(heading: str, totals: Mapping[str, Total], labelled_seconds: float) -> Table:
    rows = []
    for name, total in totals.items():
        share = total.share
        seconds = share.times(labelled_seconds)
        times = [duration(seconds.value), _interval(seconds)]
        shares = [percent(share.value), f"{100 * share.low:.1f} to {percent(share.high)}"]
        rows.append([name, *times, *shares, len(total.durations)])
    return Table([heading, "Time", "Interval", "Share", "Interval", "Count"], rows)


def _spread_table(heading: str, durations: Mapping[str, np.ndarray]) -> Table:
    rows = []
    for name, seconds in durations.items():
        if len(seconds):
            rows.append([name, *spread(seconds).values()])
    header = [heading, "Count", "Mean", "SD", "Shortest", "Median", "95th percentile", "Longest"]
    return Table(header, rows, "In seconds.", 1)
