"""Digests of what goes into a recording, and the signatures by which it is known again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from har.data.overlaps import Overlaps, is_sketch
from har.data.signatures import Signature
from har.errors import HarError
from har.files import digest, file_digest
from har.ingest.catalogue import Entry, stated_subject
from har.ingest.manifest import Manifest
from har.recording import Recording, Stream

# Keys of a manifest that have no bearing on the prepared recordings.
DESCRIPTIVE_KEYS = ("name", "terms", "source", "simulated")
# The keys that har 0.1.0 knew, in the blocks that have gained others since.
FORMAT_1_TOP = "recording subject run skip classes map background ignore attributes cuts"
FORMAT_1_FILE = "files column start end time time_unit file_rate variable sheet decimal dates"
FORMAT_1_PART = f"{FORMAT_1_FILE} columns units"
FORMAT_1_LABELS = f"{FORMAT_1_FILE} tag attributes subject observation adapter clock optional"
FORMAT_1_STREAM = (
    f"{FORMAT_1_PART} kind rename markers channels exclude allow_missing angles rate max_gap up "
    "check clock hold size optional"
)


class InputDigests:
    """Digests of each recording's files and of how the manifest says to read them."""

    def __init__(self, manifest: Manifest, entries: Sequence[Entry]) -> None:
        self._manifest = manifest
        self._settings = manifest.model_dump_json(exclude=set(DESCRIPTIVE_KEYS))
        self._format_1_settings = dict.fromkeys(map(_format_1_dump, _earlier_forms(manifest)))
        self.files: dict[Path, str] = {}
        for entry in tqdm(entries, "Checking files", leave=False, disable=None, delay=2):
            for path in set(entry.files.values()) - self.files.keys():
                self.files[path] = file_digest(path)

    def of(self, entry: Entry) -> str:
        """A digest that changes with any of the recording's files, and with the manifest."""
        return digest(self._settings, entry.subject, entry.run, entry.tags, self._files_of(entry))

    def of_format_1(self, entry: Entry) -> list[str]:
        """The digests that har 0.1.0 may have made of the same, by which its models know it."""
        subject = stated_subject(self._manifest, entry.tags, entry.id)
        inputs = (subject, entry.run, entry.tags, self._files_of(entry))
        return [digest("0.1.0", 4, settings, *inputs) for settings in self._format_1_settings]

    def _files_of(self, entry: Entry) -> dict[str, str]:
        return {f"{slot}{slot.part}": self.files[path] for slot, path in entry.files.items()}


def _earlier_forms(manifest: Manifest) -> list[Manifest]:
    """The manifest, and the same without what shipped ones have gained since har 0.1.0."""
    without_ignore = manifest.model_copy(update={"ignore": []})
    without_units = manifest.model_copy(deep=True)
    without_units.first.units = {}
    return [manifest, without_ignore, without_units]


def _format_1_dump(manifest: Manifest) -> str:
    def keys(names: str) -> dict[str, Any]:
        return dict.fromkeys(names.split(), True)

    stream = keys(FORMAT_1_STREAM) | {"join": {"__all__": keys(FORMAT_1_PART)}}
    blocks = {"streams": {"__all__": stream}, "labels": {"__all__": keys(FORMAT_1_LABELS)}}
    return manifest.model_dump_json(include=keys(FORMAT_1_TOP) | blocks)


class CopyCheck:
    """Refuses a recording whose first stream has the samples of one in another run, or some."""

    def __init__(self, file_digests: Mapping[Path, str]) -> None:
        self._file_digests = file_digests
        self._by_file: dict[str, Entry] = {}
        self._by_key: dict[int | str, list[tuple[Entry, Signature, np.ndarray]]] = defaultdict(list)
        self._entries: dict[str, Entry] = {}
        self._overlaps = Overlaps[str]()

    def add(self, entry: Entry, recording: Recording) -> None:
        """Compare a recording with all that were added before it."""
        # Samples that hardly vary have no telling signature, but copies of their file are equal.
        _refuse_copy(self._by_file.setdefault(self._file_digests[entry.first_file], entry), entry)
        signature = Signature.parse(recording.signatures[0])
        level, spread = _level_and_spread(next(iter(recording.streams.values())))
        candidates = self._by_key[signature.key]
        for other, other_signature, other_level in candidates:
            # Signatures ignore scale and offset. A copy has those too.
            if signature.matches(other_signature) and np.all(
                abs(level - other_level) <= spread / 50
            ):
                _refuse_copy(other, entry)
        candidates.append((entry, signature, level))
        sketch = next(filter(is_sketch, map(Signature.parse, recording.signatures)), None)
        # Other files than the first may serve several recordings, and it may have no sketch.
        if sketch and signature.frames and signature.content:
            self._add_sketch(entry, sketch)

    def _add_sketch(self, entry: Entry, sketch: Signature) -> None:
        self._entries[entry.id] = entry
        for name, _ in self._overlaps.shifts(sketch):
            _refuse_copy(self._entries[name], entry)
        self._overlaps.add(entry.id, sketch)


def _level_and_spread(stream: Stream) -> tuple[np.ndarray, float]:
    """The mean and the deviation of a stream's values, and the mean deviation of its channels."""
    if stream.kind == "video":
        return np.zeros(2), 0.0
    values = np.nan_to_num(stream.values[:: max(1, stream.frames // 1000)]).astype(float)
    spread = float(values.std(axis=0).mean())
    return np.array([values.mean(), spread]), spread


def _refuse_copy(original: Entry, copy: Entry) -> None:
    if original.run != copy.run:
        raise HarError(
            f"One recording is listed twice: {original.id} and {copy.id} have the same samples, "
            f"in whole or in part ({copy.first_file}), so a test fold would hold training data. "
            "Remove one, or give both the same `run` in the manifest."
        )
