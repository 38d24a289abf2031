"""Clock times and date-times in text, as seconds."""

import calendar
import datetime
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from har.errors import HarError
from har.io.cells import BLANKS
from har.io.contents import Options

DAY = 86400
SLICE_ROWS = 1 << 18
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = (
    r"(?i)^(?:(?P<date>.*?[0-9])(?:T|[ ,_]+(?:at )?))?(?P<sign>-)?(?P<a>[0-9]{1,6}):(?P<b>[0-5]?[0-9])"
    r"(?::(?P<c>[0-5]?[0-9]|60))?(?:[.,](?P<fraction>[0-9]+)|:(?P<milli>[0-9]{3}))?\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?:Z|UTC|GMT)?(?:(?P<east>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?$"
)


def is_clock(cells: Sequence[str]) -> bool:
    return any(re.search(r"\d:\d", cell) for cell in cells[:20])


def parse_clock(text: pl.Series, path: Path, options: Options) -> np.ndarray:
    """(rows,) float64 seconds, NaN for blanks. Date-times count from 1970, in UTC unless they state an offset."""
    if (seconds := _parse_iso(text)) is not None:
        return seconds
    slices = [_split(text[first : first + SLICE_ROWS], path, options) for first in range(0, len(text), SLICE_ROWS)]
    frame = pl.concat(slices)
    seconds = frame["seconds"].to_numpy(writable=True)
    dates = frame["date"].drop_nulls().unique(maintain_order=True).to_list()
    if dates:
        if (frame["date"].is_null() & frame["seconds"].is_not_null()).any():
            raise HarError(f"{path}: column {text.name!r} has times with and without a date. Write them all alike.")
        order = options.dates or _date_order(dates, path)
        midnights = {date: _midnight(date, order, path) for date in dates}
        seconds += frame["date"].replace_strict(midnights, default=None, return_dtype=pl.Float64).to_numpy()
    return seconds


def _parse_iso(text: pl.Series) -> np.ndarray | None:
    """The quick way, for a column that is all in one ISO 8601 form."""
    match = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])[\d:.]+(Z|[-+]\d\d:\d\d)?", text[0] or "") if len(text) else None
    if not match:
        return None
    zone = {None: "", "Z": "Z"}.get(match[2], "%:z")
    moments = text.str.to_datetime(f"%Y-%m-%d{match[1]}%H:%M:%S%.f{zone}", time_unit="us", strict=False, cache=False)
    return moments.dt.epoch("us").to_numpy() / 1e6 if moments.null_count() == text.null_count() else None


def _split(text: pl.Series, path: Path, options: Options) -> pl.DataFrame:
    """Each cell's date as text, and its seconds from that date's midnight in UTC."""
    text = text.str.strip_chars()
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    bad = text.filter(parts["a"].is_null() & ~text.str.to_lowercase().is_in(BLANKS).fill_null(True))
    if len(bad):
        raise HarError(f"{path}: {bad[0][:40]!r} in {text.name!r} is not a time. Write it as 2024-01-31 13:05:09.25.")

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    short = pl.col("a").is_not_null() & pl.all_horizontal(pl.col("date", "c", "half").is_null())
    unsure = text.filter(parts.select(short & pl.col("fraction").is_null()).to_series())
    if (
        len(unsure)
        and not options.time_unit
        and not parts.select((short & pl.col("fraction").is_not_null()).any()).item()
    ):
        raise HarError(
            f"{path}: {unsure[0]!r} in {text.name!r} could be minutes and seconds or hours and minutes. "
            "Set `time_unit` to s for the first or min for the second."
        )
    afternoon = pl.col("half").str.to_lowercase().str.starts_with("p").cast(pl.Float64)
    hours = (part("a") % 12 + 12 * afternoon).fill_null(pl.col("a").cast(pl.Float64))
    whole = (hours * 3600 + part("b") * 60 + part("c")) / pl.when(short & (options.time_unit != "min")).then(
        60
    ).otherwise(1)
    fraction = ("0." + pl.coalesce("fraction", "milli", pl.lit("0"))).cast(pl.Float64)
    offset = (part("hours") * 3600 + part("minutes") * 60) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
    return parts.select("date", seconds=sign * (whole + fraction) - offset)


def _date_order(dates: Sequence[str], path: Path) -> str:
    """Whether the day or the month comes first, where the dates show it."""
    matches = [match for date in dates if (match := re.fullmatch(r"(\d\d?)[-/](\d\d?)[-/]\d+", date))]
    if any(int(match[2]) > 12 for match in matches):
        return "mdy"
    unsure = [match[0] for match in matches if int(match[1]) != int(match[2])]
    if unsure and all(int(match[1]) <= 12 for match in matches):
        raise HarError(
            f"{path}: the date {unsure[0]} could have the day or the month first. Set `dates` to dmy or mdy."
        )
    return "dmy"


def _midnight(date: str, order: str, path: Path) -> float:
    digits = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)
    numbers = re.findall(r"[0-9]{1,4}", digits)
    named = [index + 1 for index, month in enumerate(_MONTHS) if month in date.lower()]
    try:
        if named:
            day, year = map(int, numbers[::-1] if numbers and len(numbers[0]) == 4 else numbers)
            month = named[0]
        elif numbers and len(numbers[0]) == 4:
            year, month, day = map(int, numbers)
        else:
            day, month, year = map(int, numbers)
            day, month = (month, day) if order == "mdy" else (day, month)
        return float(calendar.timegm(datetime.date(year + 2000 * (year < 100), month, day).timetuple()))
    except ValueError:
        raise HarError(f"{path}: {date[:40]!r} is not a date. Write it as 2024-01-31.") from None
