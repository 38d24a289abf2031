"""Which parts of a store a trained model has learned from.

A card's `learned_from` has an entry for each piece: `[fingerprint, start, end, duration,
signatures]`, with the duration and signatures of the piece's recording. Entries of format 1 end
after `end`. `validated_on` has such entries for the data that chose its epoch and its calibration.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from har.data.folds import Piece
from har.data.overlaps import Overlaps
from har.data.signatures import Signature, prepared_signature
from har.data.store import Store
from har.recording import Recording


def learned_from(store: Store, pieces: Iterable[Piece]) -> list[list[Any]]:
    """The entries of a card's `learned_from` for a model that was trained on `pieces`."""
    entries = []
    for name, start, end in pieces:
        recording = store[name]
        signatures = [str(signature.brief()) for signature in signatures_of(recording)]
        entry = [store.fingerprints[name], start, end, recording.duration]
        entries.append([*entry, list(dict.fromkeys(signatures))])
    return entries


def seen_by(provenance: Mapping[str, Any], store: Store) -> list[Piece]:
    """The pieces of `store` whose samples a model with this provenance has seen."""
    entries = [*provenance.get("learned_from", []), *provenance.get("validated_on", [])]
    if not entries:
        return []
    index = _Index(store)
    seen: list[Piece] = []
    for entry in entries:
        seen += index.pieces(*entry)
    return list(dict.fromkeys(seen))


def signatures_of(recording: Recording) -> list[Signature]:
    """A recording's signatures. A store of format 1 keeps none, so there the samples give one."""
    if recording.signatures:
        return [Signature.parse(text) for text in recording.signatures]
    return [prepared_signature(recording)]


class _Index:
    """Finds a store's recordings by fingerprint, by signature or by the rows that they share."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.names = {fingerprint: name for name, fingerprint in store.fingerprints.items()}
        self.signatures: dict[int | str, list[tuple[str, Signature]]] = defaultdict(list)
        self.overlaps = Overlaps[str]()
        for name, recording in store.recordings.items():
            for signature in signatures_of(recording):
                self.signatures[signature.key].append((name, signature))
                self.overlaps.add(name, signature)

    def pieces(
        self,
        fingerprint: str,
        start: float,
        end: float,
        duration: float = float("inf"),
        signatures: Iterable[str] = (),
    ) -> Iterator[Piece]:
        """Where the piece of one entry lies in each recording that has its samples."""
        found = set()
        if fingerprint in self.names:
            found.add(self.names[fingerprint])
            yield Piece(self.names[fingerprint], start, end)
        # A fingerprint of format 1 starts with a digest that newer stores keep as a signature.
        digest = Signature.of_digest(fingerprint.partition("-")[0])
        known = [*map(Signature.parse, signatures), digest]
        for ours in known:
            for name, theirs in self.signatures.get(ours.key, []):
                if name in found or not ours.matches(theirs):
                    continue
                found.add(name)
                # A piece that reached an end of its recording still does, whatever the new rate.
                first, last = 0.0, self.store[name].duration
                if start > 0:
                    first = max(first, ours.time_in(theirs, start))
                if end < duration - 1e-6:
                    last = min(last, ours.time_in(theirs, end))
                if first < last:
                    yield Piece(name, first, last)
        for ours in known:
            for name, shift in self.overlaps.shifts(ours):
                first = max(0.0, round(start + shift, 6))
                last = min(self.store[name].duration, round(end + shift, 6))
                if name not in found and first < last:
                    yield Piece(name, first, last)
