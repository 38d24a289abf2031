"""The data model: named streams on one clock, labelled segments, and who and what they show.

Channels that form a vector are named `NAME.x`, `NAME.y`, `NAME.z` (`BOX:FARDL.x`, `acc.x`), and a
body segment's angles `NAME.rx`, `NAME.ry`, `NAME.rz`. Units are SI where known: `m`, `rad`,
`m/s^2`, `rad/s`, `T`; `1` is a pure number and an empty unit is unknown. Prepared positions have
Z up. A gap is NaN.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np

from har.errors import unknown

# Readers give `markers` where a file does not tell the body from objects; a manifest then does.
Kind = Literal["markers", "body", "objects", "imu", "events", "signal", "features", "video"]
SPATIAL: tuple[Kind, ...] = ("markers", "body", "objects")
UNLABELLED = -1
BLANK = "???"  # What `har init` writes where the user must decide.


class Frames(Protocol):
    """Samples that are read when sliced along time: an array, an HDF5 data set or a video."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, frames: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class StreamInfo:
    """All about a prepared stream but its samples, as in `Stream`.

    Attributes:
        frame_shape: (channels,), or for video (height, width, 3).
    """

    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str, ...]
    rate: float
    reach: float = 0.0
    frame_shape: tuple[int, ...] = ()

    def columns(self, names: Iterable[str]) -> list[int]:
        """The column of each named channel."""
        position = {name: column for column, name in enumerate(self.channels)}
        try:
            return [position[name] for name in names]
        except KeyError as error:
            raise unknown("channel", error.args[0], self.channels) from None

    def vectors(self, unit: str | None = None) -> dict[str, list[int]]:
        """The columns of each complete `.x .y .z` triple, optionally only those in `unit`."""
        position = {}
        for column, name in enumerate(self.channels):
            if unit in (None, self.units[column]):
                position[name] = column
        vectors = {}
        for name, column in position.items():
            vector = name.removesuffix(".x")
            if vector != name and f"{vector}.y" in position and f"{vector}.z" in position:
                vectors[vector] = [column, position[f"{vector}.y"], position[f"{vector}.z"]]
        return vectors


@dataclass(frozen=True)
class Stream:
    """Samples of one device.

    Attributes:
        values: (frames, channels) float32. Video is (frames, height, width, 3) uint8, with the
            channels `r g b`.
        rate: Hertz; from the usual step where `times` is set.
        times: (frames,) float64 seconds on the file's own clock. None means that sample `i` is at
            `i / rate`, which holds for every prepared stream.
        reach: How many seconds of later samples resampling and gap filling may have drawn on.
    """

    values: Frames
    channels: tuple[str, ...]
    units: tuple[str, ...]
    rate: float
    kind: Kind = "signal"
    times: np.ndarray | None = None
    reach: float = 0.0

    @property
    def frames(self) -> int:
        """The number of samples."""
        return self.values.shape[0]

    @property
    def mask(self) -> np.ndarray:
        """True where a value is known."""
        return ~np.isnan(self.values[:])

    @property
    def stamps(self) -> np.ndarray:
        """(frames,) `times`, or those that the rate implies. With neither, the frames' numbers."""
        if self.times is not None:
            return self.times
        return np.arange(self.frames) / np.nan_to_num(self.rate, nan=1)

    @property
    def first_stamp(self) -> float:
        """The time of the first sample, in seconds."""
        if self.times is None or not self.frames:
            return 0.0
        return float(self.times[0])

    @property
    def duration(self) -> float:
        """Seconds from the first sample to one step after the last."""
        if self.times is None or not self.frames:
            return self.frames / self.rate
        return float(self.times[-1] - self.times[0]) + 1 / self.rate

    @property
    def info(self) -> StreamInfo:
        """All but the samples."""
        frame_shape = tuple(self.values.shape[1:])
        return StreamInfo(self.kind, self.channels, self.units, self.rate, self.reach, frame_shape)

    def select(self, names: Sequence[str]) -> "Stream":
        """The named channels, in that order."""
        if tuple(names) == self.channels:
            return self
        columns = self.info.columns(names)
        units = tuple(self.units[column] for column in columns)
        return replace(self, values=self.values[:][:, columns], channels=tuple(names), units=units)


@dataclass(frozen=True)
class Segment:
    """A label on the half-open interval from `start` to `end` seconds.

    Attributes:
        attributes: A 0 or 1 for each attribute, if there are any.
    """

    start: float
    end: float
    label: str
    confidence: float = 1.0
    attributes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Recording:
    """Prepared streams that all start at time 0, and segments in order that do not overlap.

    Attributes:
        rate: Its own frame rate in hertz, before any resampling. Scores count frames at this rate.
        run: Recordings of one run show the same motion, as two annotation passes do, and so share
            a fold.
        cuts: Times at which the data set's protocol divides the recording into blocks.
        tags: Whatever else the file names tell, such as the scenario.
        signatures: What its samples are known by again: see `har.data.signatures`.
        video: The path of its first video file, and the time of that file's first frame. Stores
            do not keep it.
        ignored: The start and end of each label that the manifest says to `ignore`.
        notes: The faults that were found in preparing it, and what was done about each.
        origin: That of the store which it is from, if any.
    """

    id: str
    subject: str
    streams: Mapping[str, Stream]
    rate: float
    segments: Sequence[Segment] = ()
    run: str = ""
    cuts: tuple[float, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    signatures: tuple[str, ...] = ()
    video: tuple[str, float] | None = None
    notes: tuple[str, ...] = ()
    ignored: tuple[tuple[float, float], ...] = ()
    origin: "Origin | None" = field(default=None, repr=False, compare=False)

    @property
    def duration(self) -> float:
        """Seconds of the longest stream."""
        return max(stream.duration for stream in self.streams.values())


@dataclass(frozen=True)
class Schema:
    """What all recordings of a data set have in common, and so what a model of it expects.

    Attributes:
        clips: Whether each recording has a single label.
    """

    streams: Mapping[str, StreamInfo]
    classes: tuple[str, ...]
    attributes: tuple[str, ...] = ()
    clips: bool = False

    def stream(self, name: str) -> StreamInfo:
        """The named stream, or an error that lists those there are."""
        if name not in self.streams:
            raise unknown("stream", name, self.streams)
        return self.streams[name]

    def of_kind(self, *kinds: Kind) -> list[str]:
        """The names of the streams of these kinds."""
        return [name for name, info in self.streams.items() if info.kind in kinds]

    def with_streams(self, names: Iterable[str]) -> "Schema":
        """The same with only these streams, in their present order."""
        kept = set(names)
        streams = {name: info for name, info in self.streams.items() if name in kept}
        return replace(self, streams=streams)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Schema":
        """The inverse of `to_dict`."""
        streams = {}
        for name, info in content["streams"].items():
            streams[name] = StreamInfo(**_with_tuples(info))
        return cls(**_with_tuples({**content, "streams": streams}))


def _with_tuples(block: Mapping[str, Any]) -> dict[str, Any]:
    tuples = {key: tuple(value) for key, value in block.items() if isinstance(value, list)}
    return {**block, **tuples}


@dataclass(frozen=True)
class Origin:
    """Where a data set came from. It travels with every model trained on it.

    Attributes:
        terms: The data's licence or conditions of use.
        reading: The manifest's block for each stream, so that prediction reads raw files as
            preparation did.
    """

    name: str
    simulated: bool = False
    terms: str = ""
    reading: Mapping[str, Any] = field(default_factory=dict)


def name_key(name: str) -> tuple[str | int, ...]:
    """What is left of a name without letter case, separators and leading zeros.

    `P1`, `p_1` and `P01` have one key.
    """
    plain = unicodedata.normalize("NFKC", name).casefold()
    parts = re.findall(r"(\d+)|([^\d\s_./-]+)", plain)
    return tuple(word or int(digits) for digits, word in parts)


def frame_at(seconds: Any, rate: float) -> Any:
    """The first frame at or after a time, or after each of several."""
    # A thousandth of a frame absorbs rounding in the files' own times.
    return np.ceil(np.asarray(seconds) * rate - 1e-3).astype(np.int64)


def frame_labels(
    segments: Iterable[Segment], classes: Sequence[str], rate: float, frames: int
) -> np.ndarray:
    """(frames,) class numbers, `UNLABELLED` outside all segments."""
    number = {name: index for index, name in enumerate(classes)}
    labels = np.full(frames, UNLABELLED, np.int16)
    for segment in segments:
        first, last = np.maximum(frame_at([segment.start, segment.end], rate), 0)
        labels[first:last] = number[segment.label]
    return labels


def runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """First and one-past-last index of each run of equal entries (or equal rows)."""
    if not len(labels):
        return np.zeros(0, int), np.zeros(0, int)
    changed = labels[1:] != labels[:-1]
    if changed.ndim > 1:
        changed = changed.any(axis=1)
    edges = np.flatnonzero(changed) + 1
    return np.r_[0, edges], np.r_[edges, len(labels)]
