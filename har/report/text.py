"""Tables for a terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A line per row, with the first column to the left and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def printable(text: str) -> str:
    """Names come from users' files, where a control character could drive a terminal or break an SVG."""
    return "".join(character if character.isprintable() else " " for character in text)
