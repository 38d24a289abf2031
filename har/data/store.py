"""The HDF5 store of prepared recordings. Its layout is in docs/formats.md."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from har.errors import HarError, check_version, unknown
from har.files import atomic, digest
from har.recording import Frames, Origin, Recording, Schema, Segment, Stream, StreamInfo

VERSION = 1
COPY_FRAMES = 1 << 16


def media_folder(store: Path) -> Path:
    """Where a store's video proxies are kept."""
    return store.with_name(store.name + ".media")


class Store:
    """A store opened for reading. Samples stay on disk until sliced; it can be forked or pickled into workers."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._pid = os.getpid()
        self._file = _open(self.path)
        self._datasets: dict[str, h5py.Dataset] = {}
        header = json.loads(self._file["header"][()])
        self.schema = Schema.from_dict(header["schema"])
        self.origin = Origin(**header["origin"])
        self.fingerprint: str = self._file.attrs["fingerprint"]
        self.fingerprints: dict[str, str] = {entry["id"]: entry["fingerprint"] for entry in header["recordings"]}
        self.recordings = {entry["id"]: self._recording(entry) for entry in header["recordings"]}

    def __getitem__(self, recording: str) -> Recording:
        if recording not in self.recordings:
            raise unknown("recording", recording, self.recordings)
        return self.recordings[recording]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_pid": None, "_file": None, "_datasets": {}}

    def read(self, key: str, frames: slice) -> np.ndarray:
        if self._pid != os.getpid():
            self._pid, self._file, self._datasets = os.getpid(), _open(self.path), {}
            if self._file.attrs["fingerprint"] != self.fingerprint:
                raise HarError(f"{self.path} was prepared again while in use. Run the command again.")
        if key not in self._datasets:
            self._datasets[key] = self._file[key]
        return self._datasets[key][frames]

    def _recording(self, entry: Mapping[str, Any]) -> Recording:
        streams = {}
        for name, place in entry["streams"].items():
            info = self.schema.streams[name]
            values = self._frames(place, info)
            streams[name] = Stream(values, info.channels, info.units, info.rate, info.kind, reach=place["reach"])
        segments = [Segment(start, end, label, 1.0, tuple(flags)) for start, end, label, flags in entry["segments"]]
        details = (entry["run"], tuple(entry["cuts"]), entry["tags"])
        return Recording(entry["id"], entry["subject"], streams, entry["rate"], segments, *details)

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
    """A file of the format `har-KIND`, which `command` writes."""
    if not path.is_file():
        raise HarError(f"There is no {kind} file {path}. Make one with `{command}`.")
    # These files are never changed in place, so they need no lock, which network file systems often lack.
    file = h5py.File(path, "r", locking=False) if h5py.is_hdf5(path) else None
    if file is None or file.attrs.get("format") != f"har-{kind}":
        raise HarError(f"{path} is not a har {kind} file. Make one with `{command}`.")
    check_version(path, kind, file.attrs["version"], version)
    return file


def _open(path: Path) -> h5py.File:
    return open_hdf5(path, "store", VERSION, "har prepare")


def write_store(
    path: Path,
    recordings: Iterable[tuple[Recording, str]],
    origin: Origin,
    classes: Iterable[str] = (),
    attributes: Iterable[str] = (),
    clips: bool = False,
) -> None:
    """Write prepared recordings, one at a time, each with a fingerprint of all that went into it.

    Without `classes`, they are the labels found, sorted. Video streams must be proxies in `media_folder(path)`.
    `origin` and `attributes` are read last, so they may be filled in while the recordings are read.
    """
    infos: dict[str, StreamInfo] = {}
    entries: list[dict[str, Any]] = []
    with atomic(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        for number, (recording, fingerprint) in enumerate(recordings):
            _join_infos(infos, recording)
            entries.append(_write_recording(file, f"recordings/{number}", recording) | {"fingerprint": fingerprint})
        found = sorted({label for entry in entries for _, _, label, _ in entry["segments"]})
        schema = Schema(infos, tuple(classes) or tuple(found), tuple(attributes), clips)
        header = {"schema": schema.to_dict(), "origin": asdict(origin), "recordings": entries}
        file["header"] = json.dumps(header)
        file.attrs.update(format="har-store", version=VERSION, fingerprint=digest(header))


def _join_infos(infos: dict[str, StreamInfo], recording: Recording) -> None:
    for name, stream in recording.streams.items():
        known = infos.setdefault(name, stream.info)
        for aspect in ("channels", "units", "rate", "frame_shape"):
            if getattr(known, aspect) != getattr(stream.info, aspect):
                raise HarError(
                    f"Stream {name!r} of recording {recording.id} differs from earlier recordings in its {aspect}. "
                    "State the stream's channels, units and rate in the manifest."
                )
        infos[name] = replace(known, reach=max(known.reach, stream.reach))


def _write_recording(file: h5py.File, key: str, recording: Recording) -> dict[str, Any]:
    places: dict[str, dict[str, Any]] = {}
    for number, (name, stream) in enumerate(recording.streams.items()):
        places[name] = {"frames": stream.frames, "reach": stream.reach}
        if stream.kind == "video":
            places[name]["proxy"] = stream.values.path.name  # type: ignore[attr-defined]
            continue
        places[name]["dataset"] = f"{key}/{number}"
        dataset = file.create_dataset(places[name]["dataset"], stream.values.shape, np.float32)
        for first in range(0, stream.frames, COPY_FRAMES):
            dataset[first : first + COPY_FRAMES] = stream.values[first : first + COPY_FRAMES]
    segments = [(float(s.start), float(s.end), s.label, list(map(int, s.attributes))) for s in recording.segments]
    return {
        "id": recording.id,
        "subject": recording.subject,
        "run": recording.run or recording.id,
        "rate": float(recording.rate),
        "cuts": list(map(float, recording.cuts)),
        "tags": dict(recording.tags),
        "streams": places,
        "segments": segments,
    }
