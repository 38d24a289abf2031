"""Tables with a row per sample: IMU loggers' files, event logs and any other plain table."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from har.errors import HarError, listing
from har.io import limits, timing
from har.io.cells import BLANKS, is_number
from har.io.channels import INERTIAL, name_channels
from har.io.clock import DAY, is_clock, parse_clock
from har.io.contents import Contents
from har.io.labels import LABELS, segments_from_frames, tidy_labels
from har.io.table import Table, as_matrix, as_text, key
from har.io.units import split_unit, to_si
from har.recording import Kind, Stream

# In order of preference: a clock that other files can share comes before time since the start.
TIMES = (
    "unixtime",
    "epoch",
    "epoc",
    "attr_time",
    "timestamp",
    "time",
    "datetime",
    "SampleTimeFine",
    "t",
    "ts",
    "seconds_elapsed",
    "elapsed",
    "seconds",
    "sec",
    "millis",
    "ms",
    "date",
)
COUNTERS = ("frame", "sample", "id", "index", "idx", "PacketCounter", "counter", "Unnamed: 0")
# These say who or what is recorded, not how it moves. As channels they would give the answer away.
IDENTITIES = (
    "subject",
    "subjectid",
    "user",
    "userid",
    "participant",
    "person",
    "recording",
    "session",
    "trial",
    "status",
)


def read_samples(table: Table) -> Contents:
    """One stream of the numeric columns, the other columns as text, and segments if one of them is a label."""
    table = _with_mannheim_header(table)
    time, label = _time_column(table), _label_column(table)
    types = _column_types(table, time)
    frame = table.load(types, gaps=time is None)
    if not frame.height:
        raise HarError(f"{table.path} has a header but no samples. Export it again.")
    frame = _settle_late_columns(table, frame, time)
    channels = name_channels(table, [name for name in frame.columns if frame[name].dtype == pl.Float32])
    values = as_matrix(frame, [channel.heading for channel in channels])
    frame = frame.drop([channel.heading for channel in channels])
    rows, times, rate = _clock(table, frame, time, len(values), len(channels))
    text = {name: as_text(frame[name])[rows] for name in frame.columns if name != time}
    _refuse_mixed_sensors(table, text if channels else {})
    units = to_si(values, [channel.unit for channel in channels])
    kind: Kind = "imu" if any(c.sensor in INERTIAL for c in channels) else "signal" if channels else "events"
    stream = Stream(values[rows], tuple(channel.name for channel in channels), units, rate, kind, times)
    segments = []
    if label:
        text[label] = tidy_labels(text[label])
        segments = segments_from_frames(text[label], 1.0 if np.isnan(rate) else rate, times)
    return Contents("table", {kind: _with_total_acceleration(stream)}, segments, text=text)


def _refuse_mixed_sensors(table: Table, text: dict[str, np.ndarray]) -> None:
    """Some loggers take turns between sensors in the same columns, which would pass for one noisy signal."""
    name = table.find("sensor", "sensor type", "sensor name", "device")
    if name in text and len(sensors := set(text[name]) - {""}) > 1:
        raise HarError(
            f"{table.path} has rows from several sensors in the same columns: {listing(sorted(sensors))}. "
            "Save each sensor as a file of its own."
        )


def _with_mannheim_header(table: Table) -> Table:
    """The Mannheim collector's files also come without their header: a counter, epoch milliseconds, x, y and z."""
    if table.has_header or len(table.names) != 5 or not all(map(table.is_numeric, table.names)):
        return table
    if timing.epoch_tick(_first_numbers(table, "2")) != 1e-3 or np.modf(_first_numbers(table, "1"))[0].any():
        return table
    return replace(table, names=("id", "attr_time", "attr_x", "attr_y", "attr_z"), has_header=True)


def _first_numbers(table: Table, name: str) -> np.ndarray:
    return table.as_numbers(pl.Series(name, table.cells(name), pl.String)).to_numpy()


def _is_time(name: str) -> bool:
    plain = split_unit(name)[0]
    return key(plain) in map(key, TIMES) or bool(re.search(r"(?i)time(stamp)?(\b|_)|epoch|^time|elapsed", plain))


def _time_column(table: Table) -> str | None:
    if table.options.time:
        return None if table.options.time == "none" else table.column(table.options.time)
    named = [*filter(None, map(table.find, TIMES)), *(name for name in table.names if _is_time(name))]
    for name in named:
        if table.is_numeric(name) or is_clock(table.cells(name)):
            return name
    for name in table.names[:3]:
        if is_clock(table.cells(name)) or (table.is_numeric(name) and timing.epoch_tick(_first_numbers(table, name))):
            return name
    return None


def _label_column(table: Table) -> str | None:
    if table.options.label:
        return table.column(table.options.label)
    lone = len(table.names) == 1 and not table.is_numeric(table.names[0]) and not is_clock(table.cells(table.names[0]))
    return table.find(*LABELS) or (table.names[0] if lone and len(table.sample) > 1 else None)


def _word_columns(table: Table) -> set[str | None]:
    """The columns that are text even if they hold numbers."""
    return {_label_column(table), *map(table.find, (*LABELS, *IDENTITIES))}


def _column_types(table: Table, time: str | None) -> dict[str, type[pl.DataType]]:
    """Float32 for channels and String for text. Counters and spare clocks are left out."""
    words = _word_columns(table)
    counters = {*map(table.find, COUNTERS), *(["1"] if table.has_header and table.names[1:2] != ("2",) else [])}
    types: dict[str, type[pl.DataType]] = {}
    for name in table.names:
        numeric = table.is_numeric(name)
        spare_clock = _is_time(name) and (numeric or is_clock(table.cells(name)))
        if name == time:
            types[name] = pl.Float64 if numeric else pl.String
        elif name in words:
            types[name] = pl.String
        elif not spare_clock and not (numeric and name in counters):
            types[name] = pl.Float32 if numeric else pl.String
    if not types:
        raise HarError(f"{table.path} has no column of samples or labels. Is it the right file?")
    return types


def _settle_late_columns(table: Table, frame: pl.DataFrame, time: str | None) -> pl.DataFrame:
    """A column that starts blank is a channel if numbers follow, or if nothing does."""
    for name in set(frame.columns) - {time, *_word_columns(table)}:
        if not table.cells(name):
            cells = frame[name].str.strip_chars()
            found = cells.filter(~cells.str.to_lowercase().is_in(BLANKS)).head(20)
            if all(map(is_number, found)):
                frame = frame.with_columns(table.as_numbers(cells).cast(pl.Float32))
    return frame


def _clock(
    table: Table, frame: pl.DataFrame, time: str | None, frames: int, channels: int
) -> tuple[np.ndarray | slice, np.ndarray | None, float]:
    """The rows to keep in their order, their times, and the rate."""
    path = table.path
    if time is None:
        rate = table.options.needed_rate(path)
        limits.check_span(path, frames / rate, rate, frames, channels)
        return slice(None), None, rate
    times = _seconds(table, frame[time], events=not channels)
    rows = timing.time_order(times, path, events=not channels)
    times = times[rows]
    if not len(times):
        raise HarError(f"{path}: column {time!r} holds no times. Name the right column with `time`.")
    times = timing.spread_batches(times, path) if channels else times
    rate = timing.rate_of(times)
    if np.isnan(rate):
        if channels and len(times) > 1:
            raise HarError(
                f"{path}: all rows have the same {time!r}; a spreadsheet may have rounded it. "
                "Use the logger's own file, or set `time` to none and give the `rate`."
            )
        rate = table.options.rate if table.options.rate and table.options.rate > 0 else 1.0
    timing.check_times(path, times, rate, channels)
    return rows, times, limits.check_rate(path, rate)


def _seconds(table: Table, column: pl.Series, events: bool) -> np.ndarray:
    name = column.name
    if column.dtype == pl.String and is_clock(table.cells(name)):
        date = table.find("date")
        if date and date != name and not re.search(r"\d[-/.]\d+[-/.]\d", table.cells(name)[0]):
            both = table.load({date: pl.String, name: pl.String})
            column = (both[date] + " " + both[name]).alias(name)
        return timing.unwrap(parse_clock(column, table.path, table.options), DAY)
    numbers = (table.as_numbers(column) if column.dtype == pl.String else column).to_numpy(writable=True)
    numbers[np.abs(numbers) > 1e30] = np.nan
    if key(name) == "sampletimefine" and not table.options.time_unit:
        return timing.unwrap(numbers, 2**32) / 1e6
    # The size of a date is surer than the unit in its heading.
    dated = timing.epoch_tick(numbers) if re.search("(?i)unix|epoc", name) and not table.options.time_unit else None
    tick = dated or timing.stated_tick(name, table.path, table.options) or _evident_tick(table, name, numbers, events)
    return timing.in_seconds(numbers, tick)


def _evident_tick(table: Table, name: str, numbers: np.ndarray, events: bool) -> float:
    """The unit of a time column that states none, where only one fits its size, its steps or the given rate."""
    step, tick, rate = timing.median_step(numbers), timing.epoch_tick(numbers), table.options.rate
    # A device's time since start-up can be as large as a date in a coarser unit, but then its steps are far too long.
    if tick and (events or not step * tick > 2):
        return tick
    if fitting := [tick for tick in (1, 1e-3, 1e-6, 1e-9) if rate and 0.1 < step * tick * rate < 10]:
        return fitting[0]
    # Steps far under a millisecond are more likely a spreadsheet's days than seconds.
    if 5e-5 < step < 1 or np.isnan(step) or events:
        return 1.0
    raise HarError(
        f"{table.path}: column {name!r} steps by {step:g} and does not state its unit. "
        "Set `time_unit` to s, ms, us, ns or frames, or write date-times as text."
    )


def _with_total_acceleration(stream: Stream) -> Stream:
    """Add `acc` where a logger splits it into gravity and the rest."""
    vectors = stream.info.vectors("m/s^2")
    if "acc.x" in stream.channels or not {"gravity", "linear_acc"} <= set(vectors):
        return stream
    values = stream.values[:]
    total = values[:, vectors["gravity"]] + values[:, vectors["linear_acc"]]
    channels, units = ("acc.x", "acc.y", "acc.z", *stream.channels), ("m/s^2",) * 3 + stream.units
    return replace(stream, values=np.hstack([total, values]), channels=channels, units=units)
