"""One self-contained HTML page from simple blocks, and the same blocks as CSV, LaTeX and SVG files."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from har import __version__
from har.files import write_csv, write_text
from har.report.plots import STYLE
from har.report.text import aligned

MISSING = "\N{EN DASH}"
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {MISSING: "--", "\N{PLUS-MINUS SIGN}": r"$\pm$"}
)


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Headline figures as (value, what it is)."""

    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Plot:
    """A figure with a caption. A bare `Figure` is a block too."""

    figure: Figure
    caption: str = ""

    @cached_property
    def svg(self) -> str:
        text = io.StringIO()
        with rc_context(STYLE), warnings.catch_warnings():
            # Text stays text in the SVG, so the viewer's fonts draw the scripts that matplotlib's lack.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self.figure.savefig(text, format="svg", dpi=200, metadata=unsigned)
        return text.getvalue()


@dataclass(frozen=True)
class Table:
    """Cells are text or numbers. Floats show with `decimals` places, and in full in CSV; None and NaN are missing."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    decimals: int = 3

    @property
    def texts(self) -> list[list[str]]:
        return [[self._text(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns align right: those after the first whose cells all start as a number does."""
        texts = self.texts
        return [
            column > 0 and all(row[column].lstrip("+-[(")[:1] in f"0123456789{MISSING}" for row in texts)
            for column in range(len(self.header))
        ]

    def as_text(self) -> str:
        """For a terminal, without the caption."""
        return "\n".join(aligned([self.header, *self.texts]))

    def write_csv(self, path: Path) -> None:
        write_csv(path, self.header, ([None if _missing(cell) else cell for cell in row] for row in self.rows))

    def write_latex(self, path: Path) -> None:
        """A `table` environment that needs no package."""
        header, *rows = (
            " & ".join(cell.translate(LATEX_ESCAPES) for cell in row) + r" \\" for row in [self.header, *self.texts]
        )
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        caption = [rf"\caption{{{self.caption.translate(LATEX_ESCAPES)}}}"] if self.caption else []
        body = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        write_text(path, "\n".join([r"\begin{table}", r"\centering", *caption, *body, r"\end{table}", ""]))

    def _text(self, cell: object) -> str:
        if _missing(cell):
            return MISSING
        if isinstance(cell, Real) and not isinstance(cell, Integral):
            return f"{float(cell):z.{self.decimals}f}"
        return str(cell)


Block = Text | Facts | Table | Plot | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def write_page(path: Path, title: str, sections: Sequence[Section], notice: str = "", subtitle: str = "") -> None:
    """Write a page that loads nothing and runs nothing. `notice` is a banner, such as that the data is simulated."""
    templates = Environment(
        loader=PackageLoader("har.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(svg=_inline_svg, kind=lambda block: type(block).__name__)
    page = templates.get_template("page.html")
    write_text(path, page.render(title=title, sections=sections, notice=notice, subtitle=subtitle, version=__version__))


def write_blocks(folder: Path, blocks: Mapping[str, Block]) -> None:
    """Tables as CSV and LaTeX, and plots as SVG."""
    for name, block in blocks.items():
        if isinstance(block, Table):
            block.write_csv(folder / f"{name}.csv")
            block.write_latex(folder / f"{name}.tex")
        elif isinstance(block, Plot):
            write_text(folder / f"{name}.svg", block.svg)


def _missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, Real) and math.isnan(cell))


def _inline_svg(block: Plot | Figure) -> Markup:
    """matplotlib has escaped the figure's text."""
    document = (block if isinstance(block, Plot) else Plot(block)).svg
    return Markup(document[document.index("<svg") :])
