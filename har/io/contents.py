"""What every reader returns, and the options that it may be given."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from har.errors import HarError
from har.recording import Segment, Stream


@dataclass(frozen=True)
class Options:
    """What a file may leave unsaid. Each reader takes those that apply to it.

    Attributes:
        rate: Hertz, for samples or frame numbers in a file that states no rate. NaN leaves it unknown.
        time: The time column of a table, or `none` to ignore all such columns and count rows at `rate`.
        time_unit: The unit of numeric times: `s`, `ms`, `us`, `ns`, `min`, `h` or `frames`.
        start, end, label: Those columns of a label table.
        variable: The array to take from a `.mat` file.
        observation, subject: The part of a BORIS file to take.
        sheet: The sheet of a workbook.
        decimal: `.` or `,`, where numbers such as 1,234 could be read either way.
        dates: `dmy` or `mdy`, where dates such as 01/02/2024 could be read either way.
    """

    rate: float | None = None
    time: str | None = None
    time_unit: str | None = None
    start: str | None = None
    end: str | None = None
    label: str | None = None
    variable: str | None = None
    observation: str | None = None
    subject: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def needed_rate(self, path: Path) -> float:
        if self.rate is None:
            raise HarError(f"{path} has no time column and states no sample rate. Give its `rate` in hertz.")
        return self.rate


@dataclass(frozen=True)
class Contents:
    """One file as read, on its own clock.

    Attributes:
        streams: In SI units with Z up where the file says enough; a unit is empty where it does not.
        segments: Ordered by start. They may overlap.
        marks: Point events, with `start == end`.
        attributes: The names of the segments' attributes.
        text: A table's label and text columns, each (frames,) of `str` and empty where the cell is.
    """

    format: str
    streams: dict[str, Stream] = field(default_factory=dict)
    segments: list[Segment] = field(default_factory=list)
    marks: list[Segment] = field(default_factory=list)
    attributes: tuple[str, ...] = ()
    text: dict[str, np.ndarray] = field(default_factory=dict)


class SeveralObservations(HarError):
    """A BORIS file holds more than one observation and none was named. It carries the events of each."""

    def __init__(self, message: str, observations: Mapping[str, Sequence[Any]] | None = None) -> None:
        super().__init__(message)
        self.observations = observations or {}


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with `#2`, `#3` ... after each one that came before."""
    names = list(names)
    taken, counts, result = set(names), Counter[str](), []
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name}#{counts[name]}" in taken:
            counts[name] += 1
        result.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return result
