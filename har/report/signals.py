"""A recording's signals drawn over its labels, to see at a glance whether the two line up."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from har.errors import HarError
from har.files import atomic
from har.recording import SPATIAL, Segment, Stream
from har.report.plots import INK, STYLE, WIDTH, colours, shortened

MOST_PANELS, MOST_LINES, MOST_KEYS = 6, 6, 24
# Longer signals are drawn as the lowest and highest value in each of this many spans.
SPANS = 1500
LINES = ("#b3261e", "#14703c", "#1c4fa0", INK, "#8a5a00", "#7b3fa0")
Panel = tuple[str, Stream, list[int]]


@rc_context(STYLE)
def write_plot(path: Path, title: str, streams: Mapping[str, Stream], segments: Sequence[Segment]) -> None:
    """A panel for each of the liveliest vectors of each stream, under a strip of the segments and point events."""
    streams = {name: stream for name, stream in streams.items() if stream.kind != "video" and stream.channels}
    if not streams and not segments:
        raise HarError(f"{title} has no signals or labels to plot.")
    share = max(1, MOST_PANELS // max(1, len(streams)))
    panels = [panel for name, stream in streams.items() for panel in _panels(name, stream)[:share]]
    origin = min([stream.first_stamp for stream in streams.values()] or [segments[0].start])
    origin = origin if origin > 1e6 or streams else 0.0
    heights = [0.35] * bool(segments) + [1.15] * len(panels)
    figure = Figure((WIDTH * 1.25, sum(heights) + 1.5), layout="constrained")
    rows = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, panel in zip(rows[bool(segments) :], panels, strict=True):
        _draw(axes, panel, origin)
    if segments:
        _shade(figure, list(rows), segments, origin)
    unit = "Frames" if any(np.isnan(stream.rate) for stream in streams.values()) else "Seconds"
    rows[-1].set_xlabel(f"{unit} after {origin:.3f}" if origin else unit)
    figure.suptitle(shortened(title))
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)


def _panels(name: str, stream: Stream) -> list[Panel]:
    """Vectors, then the other channels. Among many points, those that move most come first."""
    vectors = stream.info.vectors()
    if stream.kind in SPATIAL:
        sample = np.ma.masked_invalid(stream.values[:][:: max(1, stream.frames // SPANS)])
        spread = sample.std(axis=0).filled(0) * sample.count(axis=0)
        vectors = dict(sorted(vectors.items(), key=lambda item: -spread[item[1]].sum()))
    groups: dict[str, list[int]] = {vector: [] for vector in vectors}
    for column, channel in enumerate(stream.channels):
        vector = channel.rpartition(".")[0]
        if stream.units[column] == stream.units[vectors.get(vector, [column])[0]]:
            groups.setdefault(vector, []).append(column)
    return [
        (f"{name}: {vector}" if vector else name, stream, columns[:MOST_LINES]) for vector, columns in groups.items()
    ]


def _draw(axes: Axes, panel: Panel, origin: float) -> None:
    title, stream, columns = panel
    times, values = _thinned(stream.stamps - origin, stream.values[:][:, columns])
    if stream.times is not None and len(times) > 1:
        pauses = np.flatnonzero(np.diff(times) > 10 * max(1 / stream.rate, (times[-1] - times[0]) / SPANS / 5)) + 1
        times, values = np.insert(times, pauses, times[pauses]), np.insert(values, pauses, np.nan, axis=0)
    lines = [axes.plot(times, values[:, index], color=LINES[index], lw=0.7)[0] for index in range(len(columns))]
    names = [shortened(stream.channels[column].rpartition(".")[2]) for column in columns]
    axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1, labelspacing=0.2)
    axes.set_title(shortened(title), loc="left", size=9, pad=2)
    axes.set_ylabel(" ".join(dict.fromkeys(stream.units[column] for column in columns if stream.units[column] != "1")))
    axes.margins(x=0)


def _thinned(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(times) <= 4 * SPANS:
        return times, values
    first = np.linspace(0, len(times), SPANS, endpoint=False).astype(int)
    extremes = np.stack([np.fmin.reduceat(values, first), np.fmax.reduceat(values, first)], axis=1)
    return times[first].repeat(2), extremes.reshape(2 * SPANS, -1)


def _shade(figure: Figure, rows: list[Axes], segments: Sequence[Segment], origin: float) -> None:
    colour = colours(sorted({segment.label for segment in segments}))
    spans = [(segment.start - origin, segment.end - segment.start) for segment in segments]
    fills = [colour[segment.label] for segment in segments]
    edges = [1.0 if length == 0 else 0.0 for _, length in spans]
    for axes in rows:
        limits, alpha = axes.get_ylim(), 1.0 if axes is rows[0] else 0.2
        axes.broken_barh(spans, (limits[0], limits[1] - limits[0]), color=fills, lw=edges, alpha=alpha, zorder=0)
        axes.set_ylim(limits)
        axes.margins(x=0)
    rows[0].set_yticks([])
    rows[0].spines["left"].set_visible(False)
    names = list(colour)[:MOST_KEYS]
    keys = [Patch(color=colour[name]) for name in names]
    columns = max(1, 150 // (7 + max(len(shortened(name)) for name in names)))
    figure.legend(keys, list(map(shortened, names)), loc="outside lower center", ncols=columns, handlelength=1)
