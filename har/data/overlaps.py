"""Knowing a part of a file again: a copy that was trimmed, or joined to another.

Every run of consecutive rows has a hash, and a file's sketch keeps the smallest hashes with their
times (bottom-k MinHash). Files that share a stretch therefore keep the same runs of it, wherever
each begins. Unlike a whole file's signature, a sketch needs the very same numbers.
"""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from har.data.signatures import Signature

PREFIX = "runs:"  # Of the content of a signature that is a sketch.
RUN_ROWS = 32
KEPT_RUNS = 64
MIN_SHARED_RUNS = 2
SAME_SHIFT = 0.1  # Seconds.
ROWS_AT_ONCE = 1024
MIXER = np.uint64(0x9E3779B97F4A7C15)
RUN = np.dtype([("hash", "<u8"), ("time", "<f8")])

Key = TypeVar("Key")


def sketch(values: np.ndarray, times: np.ndarray, own: bool) -> Signature:
    """The sketch of (frames, channels) values, at (frames,) seconds of their recording.

    Args:
        own: As in `Signature`.
    """
    rows = _row_hashes(values)
    changes = np.r_[True, rows[1:] != rows[:-1]]  # A sensor at rest is like any other.
    rows = rows[changes]
    count = max(0, len(rows) - RUN_ROWS + 1)
    hashes = np.zeros(count, np.uint64)
    for step in range(RUN_ROWS):
        hashes = hashes * MIXER + rows[step : step + count]
    distinct, firsts, repeats = np.unique(hashes, return_index=True, return_counts=True)
    kept = np.flatnonzero(repeats == 1)[:KEPT_RUNS]  # A run that recurs tells no time.
    runs = np.empty(len(kept), RUN)
    runs["hash"] = distinct[kept]
    runs["time"] = times[changes][firsts[kept]]
    return Signature(0, times[0], times[-1], own, PREFIX + b64encode(runs.tobytes()).decode())


def is_sketch(signature: Signature) -> bool:
    """Whether `sketch` made it."""
    return signature.content.startswith(PREFIX)


class Overlaps(Generic[Key]):
    """Finds the recordings that share rows with a file. Only sketches count among signatures."""

    def __init__(self) -> None:
        self._by_hash: dict[int, list[tuple[Key, float, bool]]] = defaultdict(list)

    def add(self, key: Key, signature: Signature) -> None:
        """Take a signature of the recording `key`."""
        for run, time in _runs(signature):
            self._by_hash[run].append((key, time, signature.own))

    def shifts(self, signature: Signature) -> Iterator[tuple[Key, float]]:
        """Each recording that shares a stretch, and how many seconds later the stretch is there."""
        by_key = defaultdict(list)
        for run, time in _runs(signature):
            for key, their_time, own in self._by_hash.get(run, []):
                if own or signature.own:
                    by_key[key].append(their_time - time)
        for key, shifts in by_key.items():
            shifts.sort()
            # Rows that were taken out of the middle give the two sides different shifts.
            for alike in np.split(shifts, np.flatnonzero(np.diff(shifts) > SAME_SHIFT) + 1):
                if len(alike) >= MIN_SHARED_RUNS:
                    yield key, float(np.median(alike))


def _runs(signature: Signature) -> list[tuple[int, float]]:
    if not is_sketch(signature):
        return []
    return np.frombuffer(b64decode(signature.content.removeprefix(PREFIX)), RUN).tolist()


def _row_hashes(values: np.ndarray) -> np.ndarray:
    """(frames,) a hash of each row, whatever the order of its channels."""
    hashes = []
    for first in range(0, len(values), ROWS_AT_ONCE):
        block = values[first : first + ROWS_AT_ONCE].astype(np.float32)
        block[np.isnan(block) | (block == 0)] = 0  # Each has several bit patterns.
        bits = block.view(np.uint32).astype(np.uint64)
        for _ in range(2):
            bits *= MIXER
            bits ^= bits >> np.uint64(32)
        hashes.append(bits.sum(axis=1))
    return np.concatenate(hashes)
