"""The corrections that preparing made by comparing recordings, and how to take them back.

A deployed model has only its own training data to go by. So that scores say how it does there,
held-out recordings are given to it as they were worn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from har.faults.fault import Fault, Finding, mended
from har.recording import Frames, Recording


def as_entry(finding: Finding) -> dict[str, Any]:
    """A correction as a store's header keeps it."""
    fault = finding.fault
    return {
        "stream": fault.stream,
        "columns": list(fault.columns),
        "matrix": np.asarray(fault.matrix).tolist(),
        "start": finding.start,
        "end": finding.end,
    }


def uncorrected(recording: Recording, entries: Sequence[Mapping[str, Any]]) -> Recording:
    """A stored recording with these corrections undone. Its samples are still read as needed."""
    undoing = []
    for entry in reversed(entries):
        inverse = np.linalg.inv(entry["matrix"])
        fault = Fault("", "", "corrected", entry["stream"], tuple(entry["columns"]), inverse)
        undoing.append(Finding(fault, entry["start"], entry["end"]))
    streams = dict(recording.streams)
    for name in {entry["stream"] for entry in entries}:
        stream = streams[name]
        streams[name] = replace(stream, values=_Mended(stream.values, undoing, name, stream.rate))
    return replace(recording, streams=streams)


@dataclass(frozen=True)
class _Mended:
    values: Frames
    findings: Sequence[Finding]
    stream: str
    rate: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, frames: slice) -> np.ndarray:
        first, _, _ = frames.indices(self.shape[0])
        return mended(self.findings, self.stream, self.rate, self.values[frames], first)
