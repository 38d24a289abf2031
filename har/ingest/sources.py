"""The open files of one recording, and the clocks that bring their times onto the recording's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from har.data.overlaps import sketch
from har.data.signatures import Signature
from har.errors import HarError
from har.files import file_digest
from har.ingest.catalogue import Slot
from har.ingest.manifest import ClockSpec
from har.ingest.resample import measured_rate, nominal_rate
from har.ingest.sync.matching import Clock, match_clocks, read_clock
from har.io.contents import Contents
from har.io.lara import MOCAP_RATE
from har.io.read import read_file
from har.io.timing import EPOCH
from har.recording import Stream

CLOCK_REMEDY = (
    "Check that the files belong together and the unit and zone of their times, or give a `clock` "
    "in the manifest: `start` if both start together, an `offset`, a `mark`, or `motion`."
)
RATE_SAMPLES = 100_000


def own_rate(stream: Stream) -> float:
    """The rate that a file states, or that its device was set to."""
    if stream.times is None or stream.kind == "video" or stream.times[0] == stream.times[-1]:
        return stream.rate
    return nominal_rate(measured_rate(np.unique(stream.times[:RATE_SAMPLES])))


@dataclass
class Sources:
    """A recording's files. Each is read once, however many streams and labels come from it.

    Attributes:
        label_columns: The column of a file of samples that holds labels, and so is no channel.
        digests: The digests of files, as far as they are known.
        first: The parts of the first stream as read. Time 0 is the first sample of the first.
        clocks: For each stream, and for its first file, from the file's times to the recording's.
        video: The first video's file, and the recording's time at its first frame.
    """

    paths: Mapping[Slot, Path]
    label_columns: Mapping[Path, str | None] = field(default_factory=dict)
    digests: dict[Path, str] = field(default_factory=dict)
    first: Sequence[Stream] = ()
    clocks: dict[str | Path, Clock] = field(default_factory=dict)
    video: tuple[str, float] | None = None
    _first_file: Contents = field(default=Contents(""))
    _videos: set[str] = field(default_factory=set)
    _opened: dict[Path, dict[str, Contents]] = field(default_factory=dict)
    _found: dict[tuple[Path, str], Clock] = field(default_factory=dict)

    @property
    def zero(self) -> float:
        """The recording's time 0 on the first stream's own clock."""
        return self.first[0].first_stamp

    @property
    def duration(self) -> float:
        """Seconds of the first stream."""
        return self.first[0].duration

    def read(self, path: Path, options: Mapping[str, Any]) -> Contents:
        """A file's contents, with these options of `read_file`."""
        options = {**options, "label": options.get("label") or self.label_columns.get(path)}
        given = {name: value for name, value in options.items() if value is not None}
        key = repr(sorted(given.items()))
        readings = self._opened.setdefault(path, {})
        if key not in readings:
            contents = read_file(path, **given)
            # These files state no rate but have one, which the manifest's `rate` must not replace.
            if contents.format == "lara_annotated" and given.pop("rate", MOCAP_RATE) != MOCAP_RATE:
                contents = read_file(path, **given)
            readings[key] = contents
        return readings[key]

    def contents_of(self, path: Path) -> Contents:
        """A file as it was first read."""
        return next(iter(self._opened[path].values()))

    def digest(self, path: Path) -> str:
        """The digest of a file's bytes."""
        if path not in self.digests:
            self.digests[path] = file_digest(path)
        return self.digests[path]

    def signatures(self, streams: Mapping[str, Stream]) -> tuple[str, ...]:
        """The signatures of the files that `streams` were read from, the first stream's first.

        They cover all that a file holds, as it was read, so that no key of a manifest matters.
        """
        leading = next(iter(streams))
        found: dict[tuple[int, str], Signature] = {}
        for slot, path in self.paths.items():
            name = slot.stream or ""
            if slot.clock or name not in streams or streams[name].kind == "events":
                continue
            own = name == leading or streams[name].kind in ("body", "imu")
            for signature in self._file_signatures(path, self.clocks[name], own):
                key = (signature.frames, signature.content)
                if own or key not in found:
                    found[key] = signature
        return tuple(map(str, found.values()))

    def _file_signatures(self, path: Path, clock: Clock, own: bool) -> list[Signature]:
        signatures = []
        sketches = []
        for stream in self.contents_of(path).streams.values():
            if not stream.frames or not stream.channels:
                continue
            first, last = clock(stream.stamps[[0, -1]])
            if stream.kind == "video":
                signatures.append(Signature(0, first, last, own, self.digest(path)))
                continue
            values = stream.values[:]
            signatures.append(Signature.of_samples(values, first, last, own))
            if signatures[-1].content:  # Counters and switches are alike in any recording.
                sketches.append(sketch(values, clock(stream.stamps), own))
        # The widest stream is the one most likely to hold the person.
        signatures.sort(key=lambda signature: -len(signature.content))
        return signatures + sketches

    def stream_clock(
        self, name: str, spec: ClockSpec, path: Path, parts: Sequence[Stream]
    ) -> Clock:
        """The clock of a stream's files. The first stream to ask defines the recording's.

        Args:
            path: The file of its first part.
            parts: Its parts as they were read.
        """
        if parts[0].kind == "video":
            self._videos.add(name)
        if not self.first:
            self.first = parts
            self._first_file = self.contents_of(path)
            clock = Clock(-self.zero)
        elif spec.by == "stamps" and path in self.clocks:
            clock = self.clocks[path]
        else:
            contents = replace(self.contents_of(path), streams=_numbered(parts))
            slot = Slot(name, "", clock=True)
            clock = self._clock(spec, slot, path, contents, parts[0].first_stamp)
            self._check_overlap(path, parts[0], clock)
        self.clocks[name] = self.clocks[path] = clock
        if name in self._videos and not self.video:
            self.video = (str(path), float(clock(parts[0].first_stamp)))
        return clock

    def event_clock(
        self, spec: ClockSpec, slot: Slot, path: Path, contents: Contents, earliest: float
    ) -> Clock:
        """The clock of labels or events, which count from 0 or else by their date-times.

        Args:
            slot: Where the file of the clock is, if `spec` names one.
            earliest: The time of the first of them in the file.
        """
        start = 0.0
        if earliest > EPOCH[0] and spec.by != "start":
            start = self.zero
        clock = self._clock(spec, slot, path, replace(contents, streams={}), start)
        video_leads = spec.by in ("stamps", "start") and self.first[0].kind == "video"
        if spec.stream in self._videos or video_leads:
            return Clock(-contents.video_start).then(clock)
        return clock

    def _clock(
        self, spec: ClockSpec, slot: Slot, path: Path, contents: Contents, start: float
    ) -> Clock:
        """From a file's times to the recording's. Offsets say where its time `start` falls."""
        if spec.stream:
            if spec.stream not in self.clocks:
                raise HarError(
                    f"{path} is on the clock of stream {spec.stream!r}, whose file is missing. "
                    "Add it."
                )
            return self.clocks[spec.stream]
        if spec.by == "stamps":
            return self._by_stamps(path, contents)
        key = (path, repr(spec))
        if key not in self._found:
            self._found[key] = Clock(-start).then(self._from_start(spec, slot, path, contents))
        return self._found[key]

    def _by_stamps(self, path: Path, contents: Contents) -> Clock:
        if contents.streams and not any(map(_has_stamps, contents.streams.values())):
            if self.zero > EPOCH[0]:
                raise HarError(
                    f"{path} does not say when it starts, unlike the first stream. {CLOCK_REMEDY}"
                )
            return Clock()
        # Times with no zone are those of the clock on the wall, whose zone the other file states.
        offset = 0.0
        if contents.local_time:
            offset = -(self._first_file.utc_offset or 0)
        elif self._first_file.local_time:
            offset = contents.utc_offset or 0
        if np.isnan(offset):
            raise HarError(
                f"Of {path} and the first stream's file, one states no time zone and the other "
                "changes its zone, as at the start of summer time. Write both with zones."
            )
        return Clock(offset - self.zero)

    def _from_start(self, spec: ClockSpec, slot: Slot, path: Path, contents: Contents) -> Clock:
        """From seconds since a file's start to the recording's time."""
        if spec.by == "start" or spec.offset is not None:
            return Clock(spec.offset or 0.0, spec.drift)
        if spec.marks:
            return _through_marks(spec.marks)
        if not spec.mark:
            if spec.files:
                return read_clock(self.paths[slot])
            return self._matched(path, replace(contents, segments=[], marks=[]), None)
        if not spec.files:
            return self._matched(path, contents, spec.mark)
        marked = self.read(self.paths[slot], {})
        clock = self._matched(path, marked, spec.mark)
        if slot.stream in self._videos:
            return Clock(marked.video_start).then(clock)
        return clock

    def _matched(self, path: Path, contents: Contents, mark: str | None) -> Clock:
        """The clock that a gesture, or else all motion, shows against the first stream."""
        # A match counts from the earliest sample of any part, which need not be time 0.
        earliest = min(part.first_stamp for part in self.first)
        try:
            match = match_clocks(Contents("", _numbered(self.first)), contents, mark)
            return replace(match, clock=match.clock.then(Clock(earliest - self.zero))).trusted()
        except HarError as error:
            raise HarError(f"Cannot find the clock of {path}. {error}") from None

    def _check_overlap(self, path: Path, stream: Stream, clock: Clock) -> None:
        start = clock(stream.first_stamp)
        end = start + stream.duration
        overlap = min(end, self.duration) - max(start, 0)
        if overlap < 0.5 * min(stream.duration, self.duration):
            raise HarError(
                f"{path} runs from {start:,.1f} to {end:,.1f} s of a recording of "
                f"{self.duration:,.1f} s, so it is on another clock. {CLOCK_REMEDY}"
            )


def _numbered(parts: Sequence[Stream]) -> dict[str, Stream]:
    return {str(number): part for number, part in enumerate(parts)}


def _has_stamps(stream: Stream) -> bool:
    return stream.times is not None and stream.kind != "video"


def _through_marks(marks: Sequence[tuple[float, float]]) -> Clock:
    """The clock through one or two moments, each a time in the file and in the recording."""
    first_in_file, first = marks[0]
    last_in_file, last = marks[-1]
    drift = 0.0
    if last_in_file != first_in_file:
        drift = (last - first) / (last_in_file - first_in_file) - 1
    return Clock(first - (1 + drift) * first_in_file, drift)
