"""Tables and plots outside a page: in the terminal, and as files."""

from collections.abc import Mapping
from pathlib import Path

from har.report.page import Block, Plot, Table, write_svg


def as_text(table: Table) -> str:
    """Aligned columns, with no caption."""
    rows = [table.header, *table.texts]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def write_blocks(folder: Path, blocks: Mapping[str, Block]) -> None:
    """Tables as CSV and LaTeX, and plots as SVG."""
    for name, block in blocks.items():
        if isinstance(block, Table):
            block.write_csv(folder / f"{name}.csv")
            block.write_latex(folder / f"{name}.tex")
        elif isinstance(block, Plot):
            write_svg(folder / f"{name}.svg", block.figure)
