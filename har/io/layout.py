"""Finding the separator and the header in the first lines of a table."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from har.io.cells import is_number, is_value
from har.io.units import si, split_unit

SEPARATORS = ",;\t|"
Row = list[str]


def split(line: str, separator: str) -> Row:
    """The trimmed cells of one record, without the empty ones at its end."""
    if separator == " ":
        return line.split()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_separator(lines: Sequence[str]) -> str:
    """The separator that most lines have and that leaves the most text readable as numbers and times."""
    if lines and (stated := re.match(rf'"?sep=([{SEPARATORS}])', lines[0])):
        return stated[1]
    last = [line[:400] for line in lines if line.strip()][-12:]

    def score(separator: str) -> tuple[int, int]:
        rows = [split(line, separator) for line in last if separator in line]
        return sum(len(cell) for row in rows for cell in row if is_value(cell)), len(rows)

    best = max(SEPARATORS, key=score)
    spaced = [line for line in last if len(line.split()) > 1 and all(map(is_number, line.split()[:-1]))]
    return " " if len(spaced) > score(best)[1] and 2 * len(spaced) >= len(last) else best


def find_header(rows: Sequence[Row]) -> tuple[Row, int, int]:
    """The headings (none if the table has no header), the row that they are on, and the first row of data."""
    values = {index: [is_value(cell) for cell in row[:40]] for index, row in enumerate(rows) if row}
    filled = {index: sum(map(bool, rows[index])) for index in values}
    data = [index for index in values if any(values[index])]
    if not data:
        return _header_of_words(rows, filled)
    last = max(values)
    if last not in data and filled[last] > max(filled[index] for index in data):
        return rows[last], last, last + 1
    usual = median(filled[index] for index in data[-20:])
    words = [index for index in values if index not in data]
    units = {above: below for above, below in pairwise(values) if above in words and _is_units(rows[below])}
    candidates = [
        (index, below)
        for index, below in pairwise(index for index in values if index not in units.values())
        if index in words and below in data and 2 * filled[index] > usual
        # A row of words below rows like the next one is a faulty row, not a header.
        if sum(values[below]) < 2 or all(values[above] != values[below] for above in data if above < index)
    ]
    if not candidates:
        first = next(index for index in data if 2 * filled[index] >= usual)
        return [], first, first
    index, _ = max(candidates, key=lambda pair: (filled[pair[0]], sum(values[pair[1]])))
    if index in units:
        return _with_units(rows[index], rows[units[index]]), index, units[index] + 1
    return rows[index], index, index + 1


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    known = sum(bool(si(cell)[0]) or cell[0] in "([-" for cell in cells)
    return 2 * known > len(cells) and not any(map(is_value, cells))


def _with_units(names: Row, units: Row) -> Row:
    units = [unit.strip("()[]-") for unit in units] + [""] * len(names)
    return [f"{n} ({unit})" if unit and not split_unit(n)[1] else n for n, unit in zip(names, units, strict=False)]


def _header_of_words(rows: Sequence[Row], filled: dict[int, int]) -> tuple[Row, int, int]:
    """With no numbers to go by, the first full row is the header unless it comes again, as a label does."""
    index = max(filled, key=filled.__getitem__)
    return ([], index, index) if rows[index] in rows[index + 1 :] else (rows[index], index, index + 1)
