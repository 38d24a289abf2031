"""What stands between sensors and a model: it corrects samples, leaves them out, or withholds."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from har.faults.dead import DeadCheck, PointCheck
from har.faults.evidence import Majority
from har.faults.fault import Fault
from har.faults.gyroscope import SCALES, GyroscopeCheck
from har.faults.profile import Profile, Usual, measures
from har.faults.sensors import Seconds, Sensor, find_sensors
from har.faults.turns import TurnCheck
from har.faults.wearing import ACC_WIDTH, describe_seconds
from har.recording import StreamInfo

FAR_SECONDS = 5  # Input is far if most of so many seconds in a row are.
MIN_COVERAGE = 0.6  # A sensor with under this share of its usual channels has too little data.
MOVEMENT = "movement unlike any in training"
NO_DATA = "no data"
NO_GYROSCOPE = "no data from the gyroscope"

# The (seconds,) in which each fault is found.
Verdicts = dict[Fault, np.ndarray]


class Guard:
    """Judges a model's input a second at a time, or all seconds at once.

    Args:
        streams: Those that the model reads.
        unchecked: Those of them to take as they are.
        spare: Those that it can do without, besides what its profile says.
        profile: What it was trained on. Without one, only dead sensors and a gyroscope's unit
            are looked for.
        hindsight: Whether a whole recording comes at once, and verdicts may draw on all of it.

    Attributes:
        sensors: The sensors of each stream that is checked.
    """

    def __init__(
        self,
        streams: Mapping[str, StreamInfo],
        unchecked: Collection[str],
        spare: Collection[str],
        profile: Profile | None,
        hindsight: bool,
    ) -> None:
        self.streams = streams
        self.profile = profile or Profile({})
        self.spare = {*spare, *self.profile.spare}
        self.sensors: dict[str, list[Sensor]] = {}
        self._checks: dict[Sensor, _SensorChecks] = {}
        self._point_checks: dict[Sensor, PointCheck] = {}
        for name, info in streams.items():
            if name in unchecked:
                continue
            for sensor in find_sensors(name, info):
                self.sensors.setdefault(name, []).append(sensor)
                usual = self.profile.sensors.get(sensor.name)
                self._checks[sensor] = _SensorChecks(sensor, usual, hindsight)
                if usual and usual.lively_points:
                    self._point_checks[sensor] = PointCheck(sensor, hindsight, usual.lively_points)

    @np.errstate(over="ignore", invalid="ignore")  # Absurd values must not fill the terminal.
    def advance(self, seen: Mapping[Sensor, Seconds]) -> Verdicts:
        """The faults in the next seconds of every sensor."""
        verdicts: Verdicts = {}
        seen = dict(seen)
        for sensor, check in self._point_checks.items():
            if stuck := check.advance(seen[sensor]):
                seen[sensor] = _hidden(seen[sensor], stuck)
                verdicts |= stuck
        lacking: dict[Sensor, Verdicts] = {}
        for sensor, checks in self._checks.items():
            lacking[sensor] = checks.lacking(seen[sensor])
            verdicts |= checks.unusual(seen, lacking[sensor])
        if any(lacking.values()):
            verdicts |= self._going_without(lacking, seen)
        return verdicts

    def _going_without(
        self, lacking: Mapping[Sensor, Verdicts], seen: Mapping[Sensor, Seconds]
    ) -> Verdicts:
        """What is dead or missing is left out if the model has learned that, or else withheld."""
        blank = np.all([np.isnan(seconds.mean).all(1) for seconds in seen.values()], axis=0)
        if len(self.sensors) < len(self.streams):
            blank[:] = False  # Events or video may still be there.
        gone = {name: np.zeros_like(blank) for name in self.profile.one_spare}
        for sensor, own in lacking.items():
            if sensor.stream in gone:
                gone[sensor.stream] |= _any(own, len(blank))
        only_one = np.sum([np.zeros_like(blank), *gone.values()], axis=0) == 1

        verdicts = {}
        for sensor, own in lacking.items():
            for found, flags in own.items():
                fault, always = self._as_in_training(sensor, found)
                bearable = always | (only_one & (sensor.stream in gone))
                if fault.cause == NO_DATA:  # A plain gap matters only if it costs a label.
                    flags = flags & ~bearable & ~blank
                verdicts[fault] = flags & bearable
                verdicts[replace(fault, action="withheld")] = flags & ~bearable
        return verdicts

    def _as_in_training(self, sensor: Sensor, fault: Fault) -> tuple[Fault, bool]:
        """The fault with as wide a gap as training had, and whether that is always bearable."""
        usual = self.profile.sensors.get(sensor.name)
        if usual and usual.gyro_often_missing and fault.columns == sensor.gyro:
            return fault, True
        if usual and usual.often_missing:
            return replace(fault, columns=sensor.columns), True
        whole_stream = tuple(range(len(sensor.info.channels)))
        return replace(fault, columns=whole_stream), sensor.stream in self.spare


class _SensorChecks:
    """All checks of one sensor. `usual` is how it was in training, if that is known."""

    def __init__(self, sensor: Sensor, usual: Usual | None, hindsight: bool) -> None:
        self.sensor, self.usual = sensor, usual
        self._dead = DeadCheck(sensor, hindsight, bool(usual and usual.lively))
        self._scale = usual.gyro_scale if usual else None
        is_stated = sensor.has_gyro_vector and sensor.info.units[sensor.gyro[0]] == "rad/s"
        if self._scale is None and is_stated:
            self._scale = 0
        self._gyroscope = self._turn = None
        if self._scale is not None:
            self._gyroscope = GyroscopeCheck(sensor, hindsight, self._scale, self._scale)
        if usual and usual.wearing:
            self._turn = TurnCheck(sensor, hindsight, usual.wearing)
        causes = [MOVEMENT, *(usual.ranges if usual else ())]
        self._far = {cause: Majority(FAR_SECONDS, hindsight) for cause in causes}

    def lacking(self, seconds: Seconds) -> Verdicts:
        """Where the sensor or its gyroscope is dead, or has too little data."""
        sensor, verdicts = self.sensor, self._dead.advance(seconds)
        unknown = np.isnan(seconds.mean)
        if self.usual and unknown.any():
            coverage = 1 - unknown[:, sensor.columns].mean(1)
            missing = unknown[:, sensor.acc].any(1) if sensor.acc else coverage == 0
            verdicts[Fault.dead(sensor, NO_DATA)] = missing
            if sensor.gyro and not self.usual.gyro_often_missing:
                no_gyro = unknown[:, sensor.gyro].any(1) & ~missing
                verdicts[Fault.dead(sensor, NO_GYROSCOPE, sensor.gyro)] = no_gyro
            if sensor.info.kind == "body":
                few = (coverage < MIN_COVERAGE * self.usual.coverage) & ~missing
                verdicts[Fault.dead(sensor, "too many points hidden")] = few
        return {fault: flags for fault, flags in verdicts.items() if flags.any()}

    def unusual(self, seen: Mapping[Sensor, Seconds], lacking: Verdicts) -> Verdicts:
        """The corrections, and where the sensor is alive but far from training even so."""
        sensor, seconds = self.sensor, seen[self.sensor]
        verdicts: Verdicts = {}
        far = {}
        gyro_scale = None
        if self._gyroscope and self._scale is not None:
            verdicts, factors = self._gyroscope.advance(seconds)
            gyro_scale = factors * SCALES[self._scale]
        alive = ~_any(lacking, len(seconds))
        if self._turn:
            uses_gyro = self._turn.usual.width > ACC_WIDTH
            described = describe_seconds(sensor, seconds, gyro_scale if uses_gyro else None)
            described[~alive] = np.nan
            turns, far[MOVEMENT] = self._turn.advance(seconds, described)
            verdicts |= turns
        if self.usual and self.usual.ranges:
            for cause, values in measures(
                sensor, seen, self.usual.ranges, self.usual.partners
            ).items():
                far[cause] = self.usual.ranges[cause].outside(values)
        for cause, flags in far.items():
            fault = Fault(sensor.name, cause, "withheld", sensor.stream, sensor.columns)
            verdicts[fault] = self._far[cause].advance(flags & alive) & alive
        return verdicts


def _hidden(seconds: Seconds, stuck: Verdicts) -> Seconds:
    """The seconds as the other checks see them: a stuck point is a hidden one."""
    mean = seconds.mean.copy()
    for fault, flags in stuck.items():
        mean[np.ix_(flags, np.array(fault.columns))] = np.nan
    return replace(seconds, mean=mean)


def _any(verdicts: Verdicts, seconds: int) -> np.ndarray:
    flags = np.zeros(seconds, bool)
    for own in verdicts.values():
        flags |= own
    return flags
