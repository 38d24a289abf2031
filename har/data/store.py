"""The HDF5 store of prepared recordings. Its layout is in docs/formats.md."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from har.data.corrections import as_entry, uncorrected
from har.data.signatures import prepared_signature
from har.errors import HarError, check_version, unknown
from har.faults.fault import Finding, describe, mended
from har.files import atomic, digest
from har.recording import Frames, Origin, Recording, Schema, Segment, Stream, StreamInfo

VERSION = 2  # Format 1 has no signatures.
COPY_FRAMES = 1 << 16


def media_folder(store: Path | str) -> Path:
    """Where a store's video proxies are kept."""
    return Path(f"{store}.media")


class Store:
    """A store opened for reading. `store[id]` is a recording.

    Samples stay on disk until they are sliced. A store can be forked or pickled into workers.

    Attributes:
        schema: The streams and classes.
        origin: Where the data came from, and how its files were read.
        recordings: Each recording by its id.
        as_worn: Those in which preparing corrected a turn or a unit, as they were before that.
        fingerprints: For each id, a digest of all that went into the recording, labels too.
        fingerprint: The same for the whole store.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._pid = os.getpid()
        self._file = _open(self.path)
        self._datasets: dict[str, h5py.Dataset] = {}
        header = json.loads(self._file["header"][()])
        self.schema = Schema.from_dict(header["schema"])
        self.origin = Origin(**header["origin"])
        self.fingerprint: str = self._file.attrs["fingerprint"]
        self.fingerprints: dict[str, str] = {}
        self.recordings: dict[str, Recording] = {}
        self.as_worn: dict[str, Recording] = {}
        for entry in header["recordings"]:
            name = entry["id"]
            self.fingerprints[name] = entry["fingerprint"]
            self.recordings[name] = self._recording(entry)
            if "corrections" in entry:
                self.as_worn[name] = uncorrected(self.recordings[name], entry["corrections"])

    def __getitem__(self, recording: str) -> Recording:
        if recording not in self.recordings:
            raise unknown("recording", recording, self.recordings)
        return self.recordings[recording]

    def __repr__(self) -> str:
        recordings = self.recordings.values()
        subjects = {recording.subject for recording in recordings}
        minutes = sum(recording.duration for recording in recordings) / 60
        summary = (
            f"{self.path}: recordings {len(recordings)}, subjects {len(subjects)}, "
            f"classes {len(self.schema.classes)}, minutes {minutes:.1f}"
        )
        if self.origin.simulated:
            summary += " (simulated)"
        return summary

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_pid": None, "_file": None, "_datasets": {}}

    def read(self, key: str, frames: slice) -> np.ndarray:
        """Rows of the HDF5 data set `key`. Each process opens the file for itself."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._file = _open(self.path)
            self._datasets = {}
            if self._file.attrs["fingerprint"] != self.fingerprint:
                raise HarError(
                    f"{self.path} was prepared again while in use. Run the command again."
                )
        if key not in self._datasets:
            self._datasets[key] = self._file[key]
        return self._datasets[key][frames]

    def _recording(self, entry: Mapping[str, Any]) -> Recording:
        streams = {}
        for name, place in entry["streams"].items():
            info = self.schema.streams[name]
            values = self._frames(place, info)
            streams[name] = Stream(
                values, info.channels, info.units, info.rate, info.kind, reach=place["reach"]
            )
        segments = []
        for start, end, label, flags in entry["segments"]:
            segments.append(Segment(start, end, label, attributes=tuple(flags)))
        return Recording(
            id=entry["id"],
            subject=entry["subject"],
            streams=streams,
            rate=entry["rate"],
            segments=segments,
            run=entry["run"],
            cuts=tuple(entry["cuts"]),
            tags=entry["tags"],
            signatures=tuple(entry.get("signatures", ())),
            ignored=tuple(map(tuple, entry.get("ignored", ()))),
            notes=tuple(entry.get("notes", ())),
            origin=self.origin,
        )

    def _frames(self, place: Mapping[str, Any], info: StreamInfo) -> Frames:
        shape = (place["frames"], *info.frame_shape)
        if info.kind == "video":
            from har.io.proxy import ProxyFrames

            return ProxyFrames(media_folder(self.path) / place["proxy"], shape)
        return _StoredFrames(self, place["dataset"], shape)


@dataclass(frozen=True)
class _StoredFrames:
    store: Store
    key: str
    shape: tuple[int, ...]

    def __getitem__(self, frames: slice) -> np.ndarray:
        return self.store.read(self.key, frames)


def open_hdf5(path: Path, kind: str, version: int, command: str) -> h5py.File:
    """Open a file of the format `har-KIND`, up to `version`, which `command` writes."""
    if not path.is_file():
        raise HarError(f"There is no {kind} file {path}. Make one with `{command}`.")
    wrong_kind = HarError(f"{path} is not a har {kind} file. Make one with `{command}`.")
    if not h5py.is_hdf5(path):
        raise wrong_kind
    # These files never change in place, so they need no lock, which network drives often lack.
    file = h5py.File(path, "r", locking=False)
    if file.attrs.get("format") != f"har-{kind}":
        raise wrong_kind
    check_version(path, kind, file.attrs["version"], version)
    return file


def _open(path: Path) -> h5py.File:
    return open_hdf5(path, "store", VERSION, "har prepare")


def write_store(
    path: Path | str,
    recordings: Iterable[tuple[Recording, str]],
    origin: Origin,
    classes: Iterable[str] = (),
    attributes: Iterable[str] = (),
    clips: bool = False,
    corrections: Callable[[], Mapping[str, Sequence[Finding]]] = dict,
) -> None:
    """Write prepared recordings, one at a time.

    Args:
        recordings: Each with a fingerprint of all that went into it. Video streams must be
            proxies in `media_folder(path)`.
        origin: Read last, so it may be filled in while the recordings are read.
        classes: By default the labels found, sorted.
        attributes: The names of the segments' attributes. Read last too.
        clips: Whether each recording has a single label.
        corrections: Is called after the last recording, and gives what to correct in each, by id.
    """
    infos: dict[str, StreamInfo] = {}
    entries = []
    labels: set[str] = set()
    with atomic(Path(path)) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        for number, (recording, fingerprint) in enumerate(recordings):
            _join_infos(infos, recording)
            labels.update(segment.label for segment in recording.segments)
            entry = _write_recording(file, f"recordings/{number}", recording)
            entries.append(entry | {"fingerprint": fingerprint})
        found = corrections()
        for entry in entries:
            if entry["id"] in found:
                _correct(file, entry, infos, found[entry["id"]])
        schema = Schema(infos, tuple(classes) or tuple(sorted(labels)), tuple(attributes), clips)
        header = {"schema": schema.to_dict(), "origin": asdict(origin), "recordings": entries}
        file["header"] = json.dumps(header)
        file.attrs.update(format="har-store", version=VERSION, fingerprint=digest(header))


def _correct(
    file: h5py.File,
    entry: dict[str, Any],
    infos: Mapping[str, StreamInfo],
    findings: Sequence[Finding],
) -> None:
    """Change a recording's written samples, and say so in its notes and its fingerprint."""
    for name in {finding.fault.stream for finding in findings}:
        dataset = file[entry["streams"][name]["dataset"]]
        for first in range(0, len(dataset), COPY_FRAMES):
            rows = slice(first, first + COPY_FRAMES)
            dataset[rows] = mended(findings, name, infos[name].rate, dataset[rows], first)
    entry["corrections"] = list(map(as_entry, findings))
    notes = describe(findings)
    entry["notes"] += notes
    entry["fingerprint"] += f"-{digest(notes)}"


def _join_infos(infos: dict[str, StreamInfo], recording: Recording) -> None:
    """Add a recording's streams to `infos`, refusing one that differs from its namesakes."""
    for name, stream in recording.streams.items():
        known = infos.setdefault(name, stream.info)
        for aspect in ("channels", "units", "rate", "frame_shape"):
            if getattr(known, aspect) != getattr(stream.info, aspect):
                raise HarError(
                    f"Stream {name!r} of recording {recording.id} differs from earlier "
                    f"recordings in its {aspect}. State the stream's channels, units and rate "
                    "in the manifest."
                )
        infos[name] = replace(known, reach=max(known.reach, stream.reach))


def _write_recording(file: h5py.File, key: str, recording: Recording) -> dict[str, Any]:
    """Write the samples, and return the recording's entry in the header."""
    places = {}
    for number, (name, stream) in enumerate(recording.streams.items()):
        places[name] = _write_stream(file, f"{key}/{number}", stream)
    segments = []
    for segment in recording.segments:
        flags = list(map(int, segment.attributes))
        segments.append((float(segment.start), float(segment.end), segment.label, flags))
    signatures = [*recording.signatures, str(prepared_signature(recording))]
    return {
        "id": recording.id,
        "subject": recording.subject,
        "run": recording.run or recording.id,
        "rate": float(recording.rate),
        "cuts": list(map(float, recording.cuts)),
        "tags": dict(recording.tags),
        "streams": places,
        "segments": segments,
        "signatures": list(dict.fromkeys(signatures)),
        "ignored": [[float(start), float(end)] for start, end in recording.ignored],
        "notes": list(recording.notes),
    }


def _write_stream(file: h5py.File, key: str, stream: Stream) -> dict[str, Any]:
    place = {"frames": stream.frames, "reach": stream.reach}
    if stream.kind == "video":
        return place | {"proxy": stream.values.path.name}  # type: ignore[attr-defined]
    dataset = file.create_dataset(key, stream.values.shape, np.float32)
    for first in range(0, stream.frames, COPY_FRAMES):
        rows = slice(first, first + COPY_FRAMES)
        dataset[rows] = stream.values[rows]
    return place | {"dataset": key}
