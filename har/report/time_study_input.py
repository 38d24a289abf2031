"""The segments of a time study, from tables, label files and stores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from har.errors import HarError, unknown
from har.files import STORE_SUFFIXES, any_simulated
from har.io import boris
from har.io.contents import Options
from har.io.labels import is_segment_table, read_segments
from har.io.read import TABLE_SUFFIXES, read_file
from har.io.table import read_table
from har.recording import Segment

Recordings = Mapping[str, Sequence[Segment]]


@dataclass(frozen=True)
class Labels:
    """Segments by recording. `classes` gives the order of those activities that have one."""

    recordings: Recordings
    classes: tuple[str, ...] = ()
    simulated: bool = False


def read_labels(paths: Sequence[Path], **options: Any) -> Labels:
    """The segments in all files, without point events. The options are those of `har.io.contents.Options`."""
    parts = [_read(path, options) for path in paths]
    stems = [path.stem for path in paths]
    recordings: dict[str, list[Segment]] = {}
    sources: dict[str, Path] = {}
    for path, part in zip(paths, parts, strict=True):
        found = {
            name or (path.stem if stems.count(path.stem) == 1 else str(path)): spans
            for name, segments in part.recordings.items()
            if (spans := [segment for segment in segments if segment.end > segment.start])
        }
        if not found:
            raise HarError(f"{path} holds no labelled stretch of time. Give the output of `har predict`, or labels.")
        if twice := sorted(found.keys() & recordings.keys()):
            raise HarError(
                f"Recording {twice[0]!r} is in both {sources[twice[0]]} and {path}, so its time would count twice. "
                "Give one of the files, or rename the recording in one."
            )
        recordings |= found
        sources |= dict.fromkeys(found, path)
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    simulated = any(part.simulated for part in parts) or any("simulated" in name.lower() for name in recordings)
    return Labels(recordings, classes, simulated or any_simulated(paths))


def _read(path: Path, options: dict[str, Any]) -> Labels:
    suffix = path.suffix.lower()
    if suffix in STORE_SUFFIXES:
        from har.data.store import Store

        store = Store(path)
        segments = {name: recording.segments for name, recording in store.recordings.items()}
        return Labels(segments, store.schema.classes, store.origin.simulated)
    if path.is_file() and suffix == ".boris":
        return _observed(path, boris.project_events(path), Options(**options))
    if path.is_file() and suffix in TABLE_SUFFIXES:
        table = read_table(path, **options)
        if boris.is_export(table):
            return _observed(path, boris.export_events(table), table.options)
        if is_segment_table(table):
            return Labels(read_segments(path, **options))
    return Labels({"": read_file(path, **options).segments})


def _observed(path: Path, observations: boris.Observations, options: Options) -> Labels:
    """Each BORIS observation is a recording, or one per subject where it follows several."""
    if options.observation is not None:
        if options.observation not in observations:
            raise unknown("observation", options.observation, observations)
        observations = {options.observation: observations[options.observation]}
    recordings = {}
    for name, events in observations.items():
        subjects = dict.fromkeys(event.subject for event in events if event.kind != "POINT")
        for subject in subjects:
            if options.subject in (None, subject):
                recording = f"{name}/{subject}" if len(subjects) > 1 and options.subject is None else name
                recordings[recording] = boris.pair_events(path, name, events, subject)
    return Labels(recordings)
