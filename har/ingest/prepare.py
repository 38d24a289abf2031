"""Reading a manifest's files into a store, redoing only what changed."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from tqdm import tqdm

from har import __version__
from har.data.signatures import Signature
from har.data.store import Store, media_folder, write_store
from har.errors import HarError
from har.faults.survey import Survey
from har.file_kinds import Kind
from har.files import clear_partials, digest
from har.ingest.catalogue import Entry, find_entries, is_simulated
from har.ingest.classes import check_spelling
from har.ingest.fingerprints import CopyCheck, InputDigests
from har.ingest.manifest import Manifest, as_manifest
from har.ingest.reading import Reader, parse_reading, surveyed_streams
from har.outputs import check_output
from har.recording import Origin, Recording

log = logging.getLogger(__name__)

# Raise this when the same files and manifest would be prepared differently.
RECIPE = 9
MAX_NOTES = 10


def prepare_store(
    manifest: Manifest | Path | str, out: Path | str, root: Path | str | None = None
) -> Store:
    """Read a data set's files into a store, and return the store.

    If nothing has changed, nothing is written. A second process that prepares the same store
    waits for the first.

    Args:
        manifest: A manifest, its YAML file, or the name of a shipped one.
        out: The store to write or update.
        root: The folder of the data; by default the manifest's.
    """
    out = Path(out)
    check_output(out, Kind.STORE)
    preparation = _Preparation(as_manifest(manifest), root, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(f".{out.name}.lock")):
        clear_partials(out.parent, out.name)
        store = _open_if_there(out)
        if store is None or not preparation.would_give(store):
            preparation.write(store)
            store = Store(out)
            _log_notes(store)
        _clear_media(store)
    return store


def is_current(
    store: Store, manifest: Manifest | Path | str, root: Path | str | None = None
) -> bool:
    """Whether a store was prepared from this manifest and its files as they are now.

    The files are hashed but not parsed, and nothing is written. Which version of har prepared
    the store does not matter.
    """
    manifest = as_manifest(manifest)
    entries = find_entries(manifest, root)
    if [entry.id for entry in entries] != list(store.recordings):
        return False
    digests = InputDigests(manifest, entries)
    for entry in entries:
        stored = store.fingerprints[entry.id].partition("-")[0]
        if stored not in (digests.of(entry), digests.of_format_1(entry)[0]):
            return False
    return True


class _Preparation:
    """One pass over a manifest's recordings.

    A recording's fingerprint is `INPUTS-RECIPE-READINGS`: digests of its files and manifest, of
    the code that prepared it, and of the channels and rates that earlier recordings settled.
    One that was corrected by comparison with the others has a fourth part, and is read again
    whenever any of them changes.
    """

    def __init__(self, manifest: Manifest, root: Path | str | None, out: Path) -> None:
        self.manifest = manifest
        self.out = out
        self.entries = find_entries(manifest, root)
        self.digests = InputDigests(manifest, self.entries)
        self.survey = Survey()
        self.reader = Reader(manifest, media_folder(out), file_digests=self.digests.files)
        if is_simulated(manifest, self.entries):
            self.origin = Origin(manifest.name, simulated=True)
        else:
            self.origin = Origin(manifest.name, terms=manifest.terms)

    def would_give(self, store: Store) -> bool:
        """Whether writing would only make `store` again."""
        if [entry.id for entry in self.entries] != list(store.recordings):
            return False
        if replace(store.origin, reading={}) != self.origin:
            return False
        return all(self._is_unchanged(entry, store) for entry in self.entries)

    def write(self, old: Store | None) -> None:
        """Write the store, copying from `old` the recordings that would come out the same."""
        blocks: dict[str, Any] = {}
        write_store(
            self.out,
            self._recordings(old, blocks),
            replace(self.origin, reading=blocks),
            self.manifest.classes,
            self.reader.attributes,
            self.manifest.clips,
            self.survey.corrections,
        )

    def _recordings(
        self, old: Store | None, blocks: dict[str, Any]
    ) -> Iterator[tuple[Recording, str]]:
        """Each recording and its fingerprint. At the end, `blocks` gets each stream's reading."""
        labels = Counter[str]()
        copies = CopyCheck(self.digests.files)
        unchanged = 0
        for entry in tqdm(self.entries, "Preparing", unit="recording", leave=False, disable=None):
            if old and self._adopt(entry, old):
                recording = old[entry.id]
                unchanged += 1
            else:
                recording = self._read(entry)
            copies.add(entry, recording)
            self.survey.add(recording, surveyed_streams(self.manifest, entry.id))
            labels.update(segment.label for segment in recording.segments)
            yield recording, self._fingerprint(entry)
        _check_labels(self.manifest, labels)
        for name in self.manifest.streams:
            if name in self.reader.readings:
                blocks[name] = self.reader.readings[name].to_dict()
        summary = f"Read {len(self.entries) - unchanged} of {len(self.entries)} recordings"
        if unchanged:
            summary += "; the rest are unchanged"
        log.info("%s.", summary)

    def _read(self, entry: Entry) -> Recording:
        recording = self.reader.read(entry)
        earlier = [str(Signature.of_digest(text)) for text in self.digests.of_format_1(entry)]
        return replace(recording, signatures=(*recording.signatures, *earlier))

    def _fingerprint_start(self, entry: Entry) -> str:
        return f"{self.digests.of(entry)}-{digest(__version__, RECIPE)}"

    def _fingerprint(self, entry: Entry) -> str:
        readings = [self.reader.readings[name].to_dict() for name in self.reader.streams_of(entry)]
        return f"{self._fingerprint_start(entry)}-{digest(readings)}"

    def _is_unchanged(self, entry: Entry, old: Store) -> bool:
        fingerprint = old.fingerprints.get(entry.id, "")
        return fingerprint.startswith(self._fingerprint_start(entry)) and _has_media(old[entry.id])

    def _adopt(self, entry: Entry, old: Store) -> bool:
        """Whether the old recording can stay. If so, the reader takes over what it settled."""
        if not self._is_unchanged(entry, old):
            return False
        for name in self.reader.streams_of(entry):
            if name in self.reader.readings:
                continue
            settler = next(other for other in old.recordings.values() if name in other.streams)
            if settler.id != entry.id:
                return False
            self.reader.readings |= parse_reading({name: old.origin.reading[name]})
        if old.fingerprints[entry.id] != self._fingerprint(entry):
            return False
        self.reader.attributes[:] = self.reader.attributes or old.schema.attributes
        return True


def _check_labels(manifest: Manifest, counts: Counter[str]) -> None:
    if not manifest.classes and not manifest.clips:
        check_spelling(counts)
    if not counts and not all(source.optional for source in manifest.labels):
        raise HarError(
            "No recording has a label. Check the manifest's `labels`, `map` and `ignore`. Time "
            "in which all sensors are dead has none either: `har inspect` shows that."
        )


def _log_notes(store: Store) -> None:
    lines = []
    for recording in store.recordings.values():
        lines += [f"{recording.id}, {note}." for note in recording.notes]
    for line in lines[:MAX_NOTES]:
        log.warning("%s", line)
    if len(lines) > MAX_NOTES:
        log.warning("There are %d more faults. `har inspect` lists them.", len(lines) - MAX_NOTES)


def _open_if_there(out: Path) -> Store | None:
    if not out.exists() or not out.stat().st_size:
        return None
    return Store(out)


def _proxies(recording: Recording) -> list[Any]:
    """The `ProxyFrames` of a recording's video streams."""
    return [stream.values for stream in recording.streams.values() if stream.kind == "video"]


def _has_media(recording: Recording) -> bool:
    proxies = _proxies(recording)
    if not proxies:
        return True
    from har.ingest.pictures import is_whole

    return all(map(is_whole, proxies))


def _clear_media(store: Store) -> None:
    """Remove the proxies that the store no longer uses, and those that a killed run left."""
    used: set[str] = set()
    for recording in store.recordings.values():
        used.update(proxy.path.name for proxy in _proxies(recording))
    for path in media_folder(store.path).glob("*.mp4"):
        is_ours = len(path.stem) == len(digest()) or ".partial" in path.name
        if is_ours and path.name not in used:
            path.unlink()
