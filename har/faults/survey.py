"""Faults in a data set: dead stretches, and sensors that differ from those of most recordings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from har.faults.dead import DeadCheck
from har.faults.fault import Finding, describe, findings_of, mended
from har.faults.gyroscope import SCALES, GyroscopeCheck, ScaleVotes, usual_scale
from har.faults.sensors import MOVING, Seconds, Sensor, find_sensors, summarise
from har.faults.turns import TurnCheck
from har.faults.wearing import Wearing, describe_seconds
from har.recording import Recording, Segment, Stream

MIN_RECORDINGS = 3  # With fewer, none is the odd one out.


def without_dead(recording: Recording, streams: Collection[str]) -> Recording:
    """The recording with gaps where a sensor of these streams is dead, and a note of each."""
    changed, notes = dict(recording.streams), list(recording.notes)
    for name, stream in recording.streams.items():
        if name not in streams:
            continue
        findings = []
        for sensor, seconds in _sensors_of(name, stream):
            verdicts = DeadCheck(sensor, hindsight=True).advance(seconds)
            findings += findings_of(verdicts, stream.duration)
        if findings:
            values = mended(findings, name, stream.rate, stream.values[:])
            changed[name] = replace(stream, values=values)
            notes += describe(findings)
    return replace(recording, streams=changed, notes=tuple(notes))


def _sensors_of(name: str, stream: Stream) -> list[tuple[Sensor, Seconds]]:
    sensors = find_sensors(name, stream.info)
    whole = int(stream.duration + 1e-6)
    if not sensors or not whole:
        return []
    found = summarise(sensors, lambda first, last: stream.values[first:last], 0, whole)
    return list(zip(sensors, found, strict=True))


@dataclass
class _Worn:
    """One sensor in one recording."""

    recording: str
    duration: float
    segments: Sequence[Segment]
    seconds: Seconds
    gyro_scale: np.ndarray | None = None  # What brings each second to rad/s, where that is known.


class Survey:
    """Takes a data set's recordings one at a time, and then finds what to correct in each."""

    def __init__(self) -> None:
        self._worn: dict[Sensor, list[_Worn]] = {}

    def add(self, recording: Recording, streams: Collection[str]) -> None:
        """Note the inertial sensors of these streams."""
        for name, stream in recording.streams.items():
            if name not in streams or stream.kind != "imu":
                continue
            for sensor, seconds in _sensors_of(name, stream):
                if sensor.is_metric:
                    worn = _Worn(recording.id, stream.duration, recording.segments, seconds)
                    self._worn.setdefault(sensor, []).append(worn)

    def corrections(self) -> dict[str, list[Finding]]:
        """The findings of each recording that has any."""
        corrections: dict[str, list[Finding]] = {}
        for sensor, recordings in self._worn.items():
            units = _gyroscope_units(sensor, recordings)
            turns = _turns(sensor, recordings)
            for worn, own_units, own_turns in zip(recordings, units, turns, strict=True):
                if own_units or own_turns:
                    corrections.setdefault(worn.recording, []).extend(own_units + own_turns)
        return corrections


def _gyroscope_units(sensor: Sensor, recordings: Sequence[_Worn]) -> list[list[Finding]]:
    """A gyroscope is brought to rad/s or, if no unit is stated, to that of most of the data."""
    usual = None
    if sensor.has_gyro_vector:
        votes = [ScaleVotes(sensor).advance(worn.seconds) for worn in recordings]
        scales = [scale for scale in map(usual_scale, votes) if scale is not None]
        usual = int(np.bincount(scales).argmax()) if scales else None
    if usual is None:
        return [[] for _ in recordings]
    wanted = 0 if sensor.info.units[sensor.gyro[0]] == "rad/s" else usual
    findings = []
    for worn in recordings:
        verdicts, factors = GyroscopeCheck(sensor, True, wanted, usual).advance(worn.seconds)
        worn.gyro_scale = factors * SCALES[wanted]
        findings.append(findings_of(verdicts, worn.duration))
    return findings


def _turns(sensor: Sensor, recordings: Sequence[_Worn]) -> list[list[Finding]]:
    """Judge all by the most typical half, and then again by all that passed."""
    findings: list[list[Finding]] = [[] for _ in recordings]
    if len(recordings) < MIN_RECORDINGS or sensor.has_orientation:
        return findings
    described = [describe_seconds(sensor, worn.seconds, worn.gyro_scale) for worn in recordings]
    trusted = _typical_half(recordings, described)
    for _ in range(2):
        usual = Wearing.fit(np.concatenate([described[number] for number in trusted]))
        if usual is None:
            break
        for number, worn in enumerate(recordings):
            check = TurnCheck(sensor, True, usual, strangers=False)
            verdicts, _ = check.advance(worn.seconds, described[number])
            findings[number] = findings_of(verdicts, worn.duration)
        trusted = [number for number, own in enumerate(findings) if not own]
        if len(trusted) in (0, len(recordings)):
            break
    return _of_known_activities(recordings, findings)


def _typical_half(recordings: Sequence[_Worn], described: Sequence[np.ndarray]) -> list[int]:
    """The numbers of the recordings whose gravity, while they move, is most like the others'."""
    gravity = np.zeros((len(recordings), 3))
    for number, worn in enumerate(recordings):
        moving = described[number][worn.seconds.motion > MOVING, :3]
        gravity[number] = moving.sum(0) / max(1, len(moving))
    distances = np.linalg.norm(gravity - np.median(gravity, axis=0), axis=1)
    return np.argsort(distances, kind="stable")[: len(recordings) // 2 + 1].tolist()


def _of_known_activities(
    recordings: Sequence[_Worn], findings: Sequence[list[Finding]]
) -> list[list[Finding]]:
    """Without the turns that another activity explains, such as work overhead.

    A turn is believed only if most of its labelled time is of classes that were also seen unturned.
    """
    known: set[str] = set()
    for worn, own in zip(recordings, findings, strict=True):
        for segment in worn.segments:
            turned = sum(_overlap(segment, finding) for finding in own)
            if turned < (segment.end - segment.start) / 2:
                known.add(segment.label)
    kept: list[list[Finding]] = []
    for worn, own in zip(recordings, findings, strict=True):
        kept.append([])
        for finding in own:
            balance = 0.0
            for segment in worn.segments:
                balance += _overlap(segment, finding) * (1 if segment.label in known else -1)
            if balance >= 0:
                kept[-1].append(finding)
    return kept


def _overlap(segment: Segment, finding: Finding) -> float:
    return max(0.0, min(segment.end, finding.end) - max(segment.start, finding.start))
