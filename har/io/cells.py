"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable

import polars as pl

BLANKS = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "--", "?", "inf", "-inf", "+inf")
_SPACES = "'\u2019 \u00a0\u202f"
NUMBER = re.compile(rf"[-+\u2212]?(\d+|\d{{1,3}}([.,{_SPACES}]\d{{3}})+|(?=[.,]\d))([.,]\d*)?([eE][-+]?\d+)?", re.ASCII)
_MOMENT = re.compile(r"(\d+[-/.]\w+[-/.]\d+[ T_,]*|[\w ,.]{6,30} )?\d+:\d\d[\d:.,]*( ?[-+A-Za-z][\w:+]*)*")
_EITHER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a time, as no heading does."""
    return len(cell) < 60 and (NUMBER.fullmatch(cell) or _MOMENT.fullmatch(cell)) is not None


def number(cell: str) -> float:
    """A lone number from a file's header, or NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return float("nan")


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """`.` or `,`; empty if no cell has either, and `?` if all that have one could be read both ways."""
    unsure, sure = set(), []
    for cell in cells:
        marks = re.findall(r"[.,](?=\d)", cell)
        if not marks or not is_number(cell):
            continue
        if _EITHER.fullmatch(cell):
            unsure.add(marks[0])
        else:
            sure.append(marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], ""))
        if len(sure) == 25:
            break
    # A label such as 1,2 is outvoted by the numbers beside it, as is any comma that had to be quoted.
    points = sure.count(".") + (separator == "," and "." in unsure) * len(sure)
    if sure:
        return "." if points >= sure.count(",") else ","
    if "," not in unsure:
        return "." if unsure else ""
    # Semicolons separate columns exactly where commas mark decimals.
    return "," if separator == ";" and "." not in unsure else "?"


def parse_numbers(text: pl.Series, decimal: str) -> tuple[pl.Series, pl.Series]:
    """Float64 values, null where a cell is blank; and which cells are neither blank nor a number."""
    text = text.str.strip_chars().str.replace("\u2212", "-", literal=True)
    point, group = (",", ".") if decimal == "," else (".", "," if decimal == "." else "")
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+([{point}]\d*)?$")
    plain = text.str.replace_all(f"[{group}{_SPACES}]", "").zip_with(grouped.fill_null(False), text)
    if decimal == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    return values, (values.is_null() & ~text.str.to_lowercase().is_in(BLANKS)).fill_null(False)
