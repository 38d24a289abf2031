"""From a column of times to a stream's clock: the unit, the order of the samples and their rate."""

import logging
from pathlib import Path

import numpy as np

from har.errors import HarError, unknown
from har.io import limits
from har.io.contents import Options
from har.io.units import si, split_unit
from har.recording import runs

log = logging.getLogger(__name__)

TIME_UNITS = ("s", "ms", "us", "ns", "min", "h", "frames")
# Seconds since 1970 from 2000 to 2050. No two units can put one number in this range.
EPOCH = (9.4e8, 2.6e9)
LATEST_ARRIVAL = 5.0


def stated_tick(heading: str, path: Path, options: Options) -> float | None:
    """Seconds per unit of a numeric time column, if the options or its heading tell."""
    unit = options.time_unit or split_unit(heading)[1]
    if unit == "frames" or (not options.time_unit and "frame" in heading.lower()):
        if options.rate is None or np.isnan(options.rate):
            raise HarError(f"{path}: column {heading!r} counts frames. Give their `rate` in hertz.")
        return 1 / options.rate
    words = [unit] if options.time_unit else [unit, *heading.replace("_", " ").split()]
    tick = next((si(word)[1] for word in words if si(word)[0] == "s"), None)
    if options.time_unit and tick is None:
        raise unknown("time unit", unit, TIME_UNITS)
    return tick


def epoch_tick(numbers: np.ndarray) -> float | None:
    """The unit in which these numbers are dates of this century, if there is one."""
    known = numbers[np.isfinite(numbers)][:1001]
    middle = np.median(known) if len(known) else 0
    return next((tick for tick in (1, 1e-3, 1e-6, 1e-9) if EPOCH[0] < middle * tick < EPOCH[1]), None)


def in_seconds(numbers: np.ndarray, tick: float) -> np.ndarray:
    # Dividing gives the float nearest to each time; multiplying by 0.001 need not.
    return numbers / round(1 / tick, 6 if tick > 1e-6 else 0) if tick < 1 else numbers * tick


def median_step(times: np.ndarray) -> float:
    """The median distance between successive times that differ, or NaN."""
    steps = np.abs(np.diff(times))
    steps = steps[steps > 0]
    return float(np.median(steps, overwrite_input=True)) if len(steps) else float("nan")


def rate_of(times: np.ndarray) -> float:
    step = median_step(times)
    # Seconds since 1970 are exact to a quarter of a microsecond, which would show as 99.9999 Hz.
    step = round(step, 6) if len(times) and times[-1] > EPOCH[0] and step > 1e-5 else step
    return float(f"{1 / step:.9g}")


def unwrap(times: np.ndarray, period: float) -> np.ndarray:
    """Carry on past midnight, or past the overflow of a counter."""
    steps = np.diff(times, prepend=times[:1])
    wraps = (steps < -0.9 * period) & (steps >= -period)
    return times + period * np.cumsum(wraps) if wraps.any() else times


def time_order(times: np.ndarray, path: Path, events: bool = False) -> np.ndarray | slice:
    """The rows that have a time, in its order. Late samples are put in place; a clock that restarts is refused."""
    rows = np.flatnonzero(np.isfinite(times))
    if len(rows) < len(times):
        log.warning("%s: left out %d rows that have no time.", path, len(times) - len(rows))
    steps = np.diff(times[rows])
    if (steps >= 0).all():
        return slice(None) if len(rows) == len(times) else rows
    if (steps <= 0).all():
        return rows[::-1]
    worst = int(steps.argmin())
    if -steps[worst] > LATEST_ARRIVAL and not events:
        raise HarError(
            f"{path}: the time goes back from {times[rows[worst]]:.3f} to {times[rows[worst + 1]]:.3f} s at sample "
            f"{rows[worst + 1] + 1:,}. Correct that time, or put each recording in a file of its own."
        )
    return rows[np.argsort(times[rows], kind="stable")]


def spread_batches(times: np.ndarray, path: Path) -> np.ndarray:
    """Space samples evenly where the clock is so coarse that most of them share their time with others."""
    if 3 * np.count_nonzero(np.diff(times)) >= len(times) or times[0] == times[-1]:
        return times
    first, last = runs(times)
    counts, step = last - first, median_step(times)
    log.warning("%s: about %d samples share each time; they were spaced evenly.", path, np.median(counts))
    sizes = np.maximum(counts, np.median(counts))
    lengths = np.minimum(np.diff(times[first], append=np.inf), 1.5 * step)
    lengths[-1] = step
    places = np.arange(len(times)) - np.repeat(first, counts)
    places[: counts[0]] += int(sizes[0]) - counts[0]
    return times + places * np.repeat(lengths / sizes, counts)


def check_times(path: Path, times: np.ndarray, rate: float, channels: int) -> None:
    """Refuse ordered times that span far more than their samples fill, naming the largest jump."""
    if len(times) > 1:
        at = int(np.diff(times).argmax())
        hint = f" Its time jumps from {times[at]:.3f} to {times[at + 1]:.3f} s after sample {at + 1:,}."
        limits.check_span(path, float(times[-1] - times[0]), rate, len(times), channels, hint)


def regular_or_timed(
    path: Path, values: np.ndarray, times: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """Values in order and their times, for a file that states its rate. No times if sample `i` is at `i / rate`."""
    if not np.isfinite(times).any():
        raise HarError(f"{path} has a header but no samples. Export it again.")
    if (np.abs(times * rate - np.arange(len(times))) < 0.01).all():
        limits.check_span(path, len(times) / rate, rate, *values.shape)
        return values, None
    rows = time_order(times, path)
    check_times(path, times[rows], rate, values.shape[1])
    return values[rows], times[rows]
