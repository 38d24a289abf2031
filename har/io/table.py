"""The one reader for delimited text and workbooks.

A `Table` knows where its rows are and parses them on demand, a block at a time and only the columns asked for, so
that memory follows the result and not the text. Clean blocks go straight through polars; others are mended as text.
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from har.errors import HarError, unknown
from har.files import from_cell
from har.io import limits, workbook
from har.io.cells import BLANKS, decimal_mark, is_number, parse_numbers
from har.io.clock import is_clock, parse_clock
from har.io.contents import Options, distinct
from har.io.layout import Row, find_header, find_separator, split
from har.io.units import split_unit

HEAD_LINES = 200
BLOCK_BYTES = 32 << 20
Types = Mapping[str, type[pl.DataType]]
_RECORD = re.compile(rb'(?:(?<![^,;\t|\r\n])"[^"]{0,2000}"|[^\r\n"]+|")*+(?:\r*\n|\r|\Z)')


def key(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Source:
    """A text file, or a workbook's sheet turned to text."""

    path: Path
    options: Options
    converted: bytes | None = None

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.converted is None else io.BytesIO(self.converted)

    @cached_property
    def head(self) -> tuple[list[str], list[int]]:
        return self.lines(0)

    @cached_property
    def separator(self) -> str:
        return find_separator(self.head[0]) if self.converted is None else ","

    @cached_property
    def newline(self) -> bytes:
        return b"\r" if self.head[0] and self.head[0][0].endswith("\r") else b"\n"

    @cached_property
    def rows(self) -> list[Row]:
        """The cells of the first lines. Comment lines are empty."""
        return [[] if line.startswith("# ") else split(line, self.separator) for line in self.head[0]]

    def lines(self, start: int, count: int = HEAD_LINES) -> tuple[list[str], list[int]]:
        """Up to `count` records from a byte offset, and the offsets of their edges."""
        with self.open() as file:
            file.seek(start)
            data = file.read(1 << 16)
            if data.count(b"\n") < 30:
                data += file.read(8 * limits.LINE_BYTES)
            more = bool(file.read(1))
        if b"\0" in data[:4096]:
            raise HarError(f"{self.path} is not UTF-8 text. If it is a table, save it as CSV UTF-8.")
        lines, edges = list[str](), [start]
        for match in _RECORD.finditer(data):
            if len(match[0]) > limits.LINE_BYTES:
                raise HarError(f"{self.path} has a line of over {limits.LINE_BYTES >> 20} MB. Is it a table?")
            if len(lines) == count or not match[0] or (more and match.end() == len(data)):
                break
            lines.append(match[0].decode("utf-8-sig", errors="replace"))
            edges.append(start + match.end())
        return lines, edges


@dataclass(frozen=True)
class Table:
    """Named columns over the bytes `start` to `stop` of a source.

    Attributes:
        names: The headings, made distinct. A column without one is named by its number, from 1.
        sample: The first rows as text.
        preamble: The rows above the header.
    """

    source: Source
    names: tuple[str, ...]
    sample: Sequence[Row]
    start: int
    stop: int | None = None
    preamble: Sequence[Row] = ()
    has_header: bool = True

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def options(self) -> Options:
        return self.source.options

    def find(self, *names: str) -> str | None:
        """The heading of the first of `names` that is there, whatever its case, punctuation and unit."""
        for name in names:
            if found := name if name in self._position else self._keys.get(key(name)):
                return found
        return None

    def column(self, name: str) -> str:
        """Like `find`, for a column that must be there."""
        if found := self.find(name):
            return found
        raise HarError(f"{self.path}: {unknown('column', name, self.names)}")

    def cells(self, name: str) -> list[str]:
        """The cells of a column's first rows that are not blank."""
        index = self._position[name]
        return [row[index] for row in self.sample if index < len(row) and row[index].lower() not in BLANKS]

    def is_numeric(self, name: str) -> bool:
        cells = self.cells(name)[:20]
        return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)

    def text(self, name: str) -> np.ndarray:
        """(rows,) `str` objects, empty where the cell is."""
        return as_text(self._all_text[self.column(name)])

    def numbers(self, name: str) -> np.ndarray:
        """(rows,) float64, NaN where the cell is blank."""
        return self.as_numbers(self._all_text[self.column(name)]).to_numpy()

    def seconds(self, name: str) -> np.ndarray:
        """(rows,) float64: numbers as they are, clock times in seconds, and date-times in seconds since 1970."""
        text = self._all_text[self.column(name)]
        return parse_clock(text, self.path, self.options) if is_clock(self.cells(text.name)) else self.numbers(name)

    def as_numbers(self, text: pl.Series) -> pl.Series:
        decimal = self._decimal or decimal_mark(text.drop_nulls().str.strip_chars(), self.source.separator)
        values, bad = parse_numbers(text, decimal)
        if bad.any():
            cell = text.filter(bad)[0].strip()
            problem = "is not a number. Correct it or empty the cell"
            if is_number(cell):
                problem = "leaves the decimal mark unclear. Use one mark throughout, or set `decimal` to '.' or ','"
            raise HarError(f"{self.path}{self._line_of(text.name, cell)}: {cell[:40]!r} in {text.name!r} {problem}.")
        return values

    def load(self, types: Types) -> pl.DataFrame:
        """The columns of `types`, as strings or floats, in one pass. Empty rows are left out."""
        parts, rows = [pl.DataFrame(schema=dict(types))], 0
        for block in self._blocks():
            parts.append(self._parse(block, types))
            rows += parts[-1].height
            limits.check_shape(self.path, rows, len(types))
        return pl.concat(parts[1:] or parts, rechunk=False)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _keys(self) -> dict[str, str]:
        backwards = self.names[::-1]
        return {key(split_unit(name)[0]): name for name in backwards} | {key(name): name for name in backwards}

    @cached_property
    def _decimal(self) -> str:
        if self.source.converted is not None:
            return self.options.decimal or "."
        cells = (cell for row in self.sample for cell in row)
        return self.options.decimal or decimal_mark(cells, self.source.separator)

    @cached_property
    def _all_text(self) -> pl.DataFrame:
        return self.load(dict.fromkeys(self.names, pl.String))

    def _blocks(self) -> Iterator[bytes]:
        with self.source.open() as file:
            stop = file.seek(0, io.SEEK_END) if self.stop is None else self.stop
            position = self.start
            while position < stop:
                file.seek(position)
                block = file.read(min(BLOCK_BYTES, stop - position))
                if position + BLOCK_BYTES < stop:
                    block = block[: self._last_break(block)]
                position += len(block) or stop
                yield block

    def _last_break(self, block: bytes) -> int:
        """The end of the last line that ends outside quotes."""
        end = block.rfind(self.source.newline) + 1
        quotes = block.count(b'"', 0, end) if b'"' in block else 0
        while quotes % 2 and len(block) - end < limits.LINE_BYTES:
            previous = block.rfind(self.source.newline, 0, end - 1) + 1
            quotes, end = quotes - block.count(b'"', previous, end), previous
        if len(block) - end >= limits.LINE_BYTES:
            raise HarError(f"{self.path} has a line of over {limits.LINE_BYTES >> 20} MB, or a quote left open.")
        return end

    def _parse(self, block: bytes, types: Types) -> pl.DataFrame:
        numeric = [name for name, kind in types.items() if kind != pl.String]
        # With decimal commas a point groups thousands, which polars would misread.
        if numeric and not (self._decimal == "," and b"." in block):
            try:
                return _without_empty_rows(self._polars(block, types, strict=True))
            except pl.exceptions.PolarsError:
                pass
        frame = self._parse_text(block).select(list(types))
        return frame.with_columns(self.as_numbers(frame[name]).cast(types[name]) for name in numeric)

    def _parse_text(self, block: bytes) -> pl.DataFrame:
        separator = self.source.separator.encode()
        if separator == b" ":
            block = self.source.newline.join(b" ".join(line.split()) for line in block.splitlines())
        elif b' "' in block:
            block = re.sub(re.escape(separator) + b' +"', separator + b'"', block)
        # The line of empty cells fixes the width, with two spare columns to catch rows that are too long.
        spare = {f"\0{index}": pl.String for index in range(2)}
        width = separator * (len(self.names) + 1) + self.source.newline
        try:
            frame = self._polars(width + block, dict.fromkeys(self.names, pl.String) | spare, strict=False)
        except pl.exceptions.PolarsError as error:
            cause = "is not UTF-8 text" if "utf" in str(error).lower() else "has a quote out of place"
            raise HarError(f"{self.path} {cause}. Open it in a spreadsheet and save it as CSV UTF-8.") from None
        frame = frame.select(pl.all().str.strip_chars().replace("", None))
        frame = _without_empty_rows(frame.filter(~pl.first().str.starts_with("# ").fill_null(False)))
        long = frame.filter(pl.any_horizontal(pl.col(list(spare)).is_not_null()))
        if long.height:
            row = self.source.separator.join(cell or "" for cell in long.row(0))
            raise HarError(
                f"{self.path}: the row {row[:60]!r} has more cells than the {len(self.names)} columns. "
                "Name every column, and quote cells that hold the separator."
            )
        return frame

    def _polars(self, block: bytes, types: Types, strict: bool) -> pl.DataFrame:
        schema = dict.fromkeys(self.names, pl.String) | dict(types)
        if strict and (width := block[: block.find(self.source.newline)].count(self.source.separator.encode()) + 1):
            schema |= {f"\0{index}": pl.Null for index in range(width - len(schema))}
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=self.source.separator,
            eol_char=self.source.newline.decode(),
            schema={name: pl.String if kind == pl.Null else kind for name, kind in schema.items()},
            decimal_comma=strict and self._decimal == ",",
            truncate_ragged_lines=not strict,
        )
        if strict and any(frame[name].null_count() < frame.height for name in schema if name[0] == "\0"):
            raise pl.exceptions.ComputeError("a row is too long")
        return frame.select(list(types))

    def _line_of(self, name: str, cell: str) -> str:
        index, needle = self._position[name], cell.encode()
        with self.source.open() as file:
            offset = 0
            for number, line in enumerate(file, 1):
                offset += len(line)
                if offset > self.start and needle in line:
                    row = split(line.decode(errors="replace"), self.source.separator)
                    if row[index : index + 1] == [cell]:
                        return f", line {number}"
        return ""


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if not frame.to_series().null_count():
        return frame
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def as_text(column: pl.Series) -> np.ndarray:
    """(rows,) trimmed `str` objects. Equal cells share one object, so that a long label column stays small."""
    column = column.fill_null("")
    words = column.unique()
    codes = column.replace_strict(words, pl.Series(range(len(words))), return_dtype=pl.Int64).to_numpy()
    return np.array([from_cell(word.strip()) for word in words], object)[codes.astype(np.intp, copy=False)]


def as_matrix(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(rows, columns) float32 of float columns, with NaN for blank and infinite cells."""
    if not names or not frame.height:
        return np.zeros((frame.height, len(names)), np.float32)
    values = frame[list(names)].to_numpy(order="c", writable=True).astype(np.float32, copy=False)
    values[np.isinf(values)] = np.nan
    return values


def open_source(path: Path, options: Options) -> Source:
    limits.check_size(path, path.stat().st_size)
    converted = workbook.sheet_as_csv(path, options.sheet) if path.suffix.lower() in workbook.SUFFIXES else None
    source = Source(path, options, converted)
    if not any(source.rows):
        raise HarError(f"{path} is empty. Export it again.")
    return source


def find_table(source: Source) -> Table:
    """The table below any title, with or without a header."""
    headings, at, first = find_header(source.rows)
    sample = [row for row in source.rows[first:] if row]
    width = len(headings) or max(map(len, sample))
    limits.check_shape(source.path, 0, width)
    if any("\N{REPLACEMENT CHARACTER}" in heading or "\0" in heading for heading in headings):
        raise HarError(f"{source.path} is not UTF-8 text. Open it in a spreadsheet and save it as CSV UTF-8.")
    names = distinct(from_cell(name) or str(index + 1) for index, name in enumerate(headings or [""] * width))
    return Table(source, tuple(names), sample, source.head[1][first], None, source.rows[:at], bool(headings))


def read_table(path: Path, **options: str | float | None) -> Table:
    """Open a CSV, TSV or xlsx table. The options are those of `har.io.contents.Options`."""
    return find_table(open_source(path, Options(**options)))  # type: ignore[arg-type]
