"""Finding the separator and the header in the first lines of a table."""

import csv
import itertools
import re
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from har.io.cells import BLANKS, is_number, is_value
from har.io.units import si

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
    cells = [cell.strip() for cell in cells]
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
    return " " if len(spaced) > max(score(best)[1], len(last) / 2) else best


def find_header(rows: Sequence[Row]) -> tuple[Row, int, int]:
    """The headings (none if the table has no header), the row that they are on, and the first row of data."""
    used = [index for index, row in enumerate(rows) if row]
    pattern = lru_cache(None)(lambda index: [is_value(cell) for cell in rows[index][:40]])
    filled = {index: sum(map(bool, rows[index])) for index in used}
    if not any(any(pattern(index)) for index in used):
        return _header_of_words(rows, filled)
    usual = median([filled[index] for index in used if any(pattern(index))][-20:])

    def is_header(index: int, below: int) -> bool:
        words = not any(pattern(index)) and any(cell.lower() not in BLANKS for cell in rows[index])
        if not words or 2 * filled[index] <= usual or not any(pattern(below)):
            return False
        return sum(pattern(below)) < 2 or all(pattern(above) != pattern(below) for above in used if above < index)

    pairs = [pair for pair in itertools.pairwise(used) if is_header(*pair)]
    if not pairs:
        if not any(pattern(used[-1])) and filled[used[-1]] > max(usual, 2):
            return rows[used[-1]], used[-1], used[-1] + 1
        first = next(index for index in used if any(pattern(index)) and 2 * filled[index] >= usual)
        return [], first, first
    index, _ = max(pairs, key=lambda pair: (filled[pair[0]], sum(pattern(pair[1]))))
    if index != used[0] and _is_units(rows[index]):
        above = used[used.index(index) - 1]
        units = [cell.strip("()[]") for cell in rows[index]] + [""] * len(rows[above])
        named = zip(rows[above], units, strict=False)
        return [f"{name} ({unit})" if unit else name for name, unit in named], above, index + 1
    return rows[index], index, index + 1


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(bool(si(cell)[0]) or cell[0] in "([" for cell in cells) > len(cells)


def _header_of_words(rows: Sequence[Row], filled: dict[int, int]) -> tuple[Row, int, int]:
    """With no numbers to go by, the first full row is the header unless it comes again, as a label does."""
    index = max(filled, key=filled.__getitem__)
    return ([], index, index) if rows[index] in rows[index + 1 :] else (rows[index], index, index + 1)
