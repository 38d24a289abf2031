"""The plots of both report pages. They are plain `Figure`s: no pyplot, no window, no global state."""

import math
from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from har.recording import Segment
from har.report.text import printable

INK, GRID, GREY = "#1d2733", "#e3e7ed", "#c3c9d1"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "har",
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": GRID,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.major.size": 0,
    "legend.frameon": False,
}
PALETTE = (
    *("#3b75b8", "#ee8a2b", "#3fa06a", "#d1495b", "#8a66b8", "#3fb5c4", "#e3c036", "#8f6446", "#e58fc0", "#a5cc5c"),
    *("#6f7fe0", "#9cc3ea", "#a83a78", "#f6bf8c", "#2a8a80", "#c9b3e6", "#85801f", "#7c8795"),
)
BACKGROUND = ("none", "null", "other", "background")
WIDTH = 9.6  # Inches; the width of a page's section.
LONGEST_NAME, LINE_LETTERS = 40, 140
MOST_SHAPES = 3000  # More segments than this are smaller and faster as a picture inside the SVG.


def colours(classes: Sequence[str]) -> dict[str, str]:
    """A colour per class, by its place in `classes`. A background class is grey."""
    return {name: GREY if name.lower() in BACKGROUND else _colour(index) for index, name in enumerate(classes)}


@rc_context(STYLE)
def timeline(rows: Mapping[str, Sequence[Segment]], classes: Sequence[str]) -> Figure:
    """A strip of coloured segments per row, with a legend of the classes that occur."""
    spans: dict[str, list[tuple[float, float, int]]] = {name: [] for name in classes}
    for row, segments in enumerate(rows.values()):
        for segment in segments:
            spans.setdefault(segment.label, []).append((segment.start, segment.end, row))
    colour = colours(list(spans))
    found = {name: np.array(entries) for name, entries in spans.items() if entries}
    end = max((entries[:, 1].max() for entries in found.values()), default=0.0) or 1.0
    unit, seconds = ("Seconds", 1) if end <= 300 else ("Minutes", 60) if end <= 3 * 3600 else ("Hours", 3600)
    key_width = 5 + max((len(shortened(name)) for name in found), default=0)
    key_rows = math.ceil(len(found) / (LINE_LETTERS // key_width))
    axes = _rows(list(rows), unit, extra=0.2 * key_rows + 0.1)
    many = sum(map(len, found.values())) > MOST_SHAPES
    for name, entries in found.items():
        strips = _strips(entries[:, 0] / seconds, entries[:, 1] / seconds, entries[:, 2])
        axes.add_artist(PathPatch(strips, color=colour[name], lw=0, snap=False, rasterized=many, in_layout=False))
    axes.set_xlim(0, end / seconds)
    if found:
        keys, columns = [Patch(color=colour[name]) for name in found], math.ceil(len(found) / key_rows)
        _figure(axes).legend(
            keys, list(map(shortened, found)), loc="outside lower center", ncols=columns, handlelength=1
        )
    return _figure(axes)


@rc_context(STYLE)
def confusion(matrix: ArrayLike, classes: Sequence[str]) -> Figure:
    """Counts (true, predicted), drawn as percentages of each true class."""
    counts = np.asarray(matrix, float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    names = list(map(shortened, classes))
    side, margin = min(7.0, 1.2 + 0.36 * len(names)), 0.065 * max(map(len, names))
    axes = _axes(side + margin + 0.5, side + 0.7 * margin + 0.4)
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, rasterized=shares.size > MOST_SHAPES)
    for true, predicted in zip(*np.nonzero(shares >= 0.005), strict=True):
        share = shares[true, predicted]
        ink = "white" if share > 0.55 else INK
        axes.text(predicted, true, f"{100 * share:.0f}", ha="center", va="center", color=ink, size=8, in_layout=False)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted (% of the true class)", ylabel="True", ylim=(edges[-1], edges[0]))
    return _figure(axes)


@rc_context(STYLE)
def bars(
    names: Sequence[str],
    values: ArrayLike,
    lows: ArrayLike | None = None,
    highs: ArrayLike | None = None,
    label: str = "",
    classes: Sequence[str] = (),
) -> Figure:
    """A bar per name, with a line from low to high where those are known. Names among `classes` take their colour."""
    axes = _rows(names, label)
    colour = colours(classes)
    axes.barh(range(len(names)), values, 0.68, color=[colour.get(name, PALETTE[0]) for name in names])
    if lows is not None and highs is not None:
        axes.hlines(range(len(names)), lows, highs, color=INK, lw=1.2)
        axes.plot(np.r_[lows, highs], np.tile(np.arange(len(names)), 2), "|", color=INK, ms=5)
    return _figure(axes)


@rc_context(STYLE)
def curves(series: Mapping[str, tuple[ArrayLike, ArrayLike]], xlabel: str, ylabel: str) -> Figure:
    """A line per series, with a legend if there are several."""
    axes = _axes(WIDTH, 3.2)
    lines = [
        axes.plot(xs, ys, color=_colour(index), marker="o" if np.size(xs) <= 60 else "", ms=3.5, lw=1.4)[0]
        for index, (xs, ys) in enumerate(series.values())
    ]
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid()
    if all(np.asarray(xs).dtype.kind in "iu" for xs, _ in series.values()):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(lines) > 1:
        _figure(axes).legend(lines, list(map(shortened, series)), loc="outside right upper")
    return _figure(axes)


@rc_context(STYLE)
def distributions(durations: Mapping[str, np.ndarray], classes: Sequence[str]) -> Figure:
    """Per class, a box of the quartiles with whiskers at 5 and 95 %, on a logarithmic axis of seconds."""
    axes = _rows(list(durations), "Seconds per occurrence")
    colour, rows = colours(classes), np.arange(len(durations))
    low, first, median, third, high = np.array([np.percentile(d, [5, 25, 50, 75, 95]) for d in durations.values()]).T
    axes.hlines(rows, low, high, color=INK, lw=0.9, zorder=1)
    axes.barh(rows, third - first, 0.62, first, color=[colour[name] for name in durations], zorder=2)
    axes.plot(median, rows, "o", color="white", mec=INK, ms=5, zorder=3)
    axes.set(xscale="log", xlim=(low.min() / 1.6, high.max() * 1.6))
    ticks = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
    ticks = ticks[(ticks >= low.min() / 1.6) & (ticks <= high.max() * 1.6)]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    return _figure(axes)


def _colour(index: int) -> str:
    # Steps of the golden ratio keep neighbouring hues apart however many there are.
    return PALETTE[index] if index < len(PALETTE) else to_hex(hls_to_rgb(index * 0.618 % 1, 0.4 + index % 3 / 8, 0.55))


def shortened(name: str) -> str:
    """A name on one line that leaves room for the plot."""
    text = printable(name)
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[: half - 1]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def _axes(width: float, height: float) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _rows(names: Sequence[str], xlabel: str, extra: float = 0.0) -> Axes:
    """Axes with a named row per entry, from the top down, and `extra` inches of height."""
    axes = _axes(WIDTH, 0.65 + 0.27 * len(names) + extra)
    axes.set_yticks(range(len(names)), list(map(shortened, names)))
    axes.set(xlabel=xlabel, ylim=(max(len(names), 1) - 0.5, -0.5))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return axes


def _strips(starts: np.ndarray, ends: np.ndarray, rows: np.ndarray) -> Path:
    """All rectangles of a class as one path, since each artist costs about a millisecond."""
    xs = np.stack([starts, ends, ends, starts], axis=1)
    ys = rows[:, None] + np.array([-0.38, -0.38, 0.38, 0.38])
    return Path.make_compound_path_from_polys(np.stack([xs, ys], axis=2))
