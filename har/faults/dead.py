"""Sensors that go on sending, but measure nobody: stuck, zeroed or put down."""

from collections.abc import Sequence

import numpy as np

from har.faults.evidence import Latch, Streak
from har.faults.fault import Fault
from har.faults.sensors import MOVING, Seconds, Sensor

# A phone on a table is as noisy as on someone lying still, so noise alone cannot tell the two
# apart. But nobody lies as level as a table. Deviations are in m/s^2, along the noisiest axis.
LEVEL_DEGREES, LEVEL_DEVIATION, LEVEL_SECONDS = 4.0, 0.12, 5
# In any position, a sensor that is this quiet feels not even a pulse.
QUIET_DEVIATION, QUIET_SECONDS = 0.025, 10
BODY_MOVING = 0.02  # Metres by which some point of a body swings in a second.


class DeadCheck:
    """Finds the seconds in which a sensor is dead. It needs nothing from training.

    Args:
        sensor: What is checked.
        hindsight: Whether a verdict reaches back to where its evidence began.
        lively: Whether training showed that a frozen axis, or a frozen scene, is a fault too.
    """

    def __init__(self, sensor: Sensor, hindsight: bool, lively: bool = False) -> None:
        self.sensor, self.lively = sensor, lively
        self._level = Streak(LEVEL_SECONDS, hindsight)
        self._quiet = Streak(QUIET_SECONDS, hindsight)
        self._gyro = Latch(hindsight)
        self._axis = Latch(hindsight)

    def advance(self, seconds: Seconds) -> dict[Fault, np.ndarray]:
        """Each fault that is looked for, and the (seconds,) in which it is found."""
        sensor = self.sensor
        # Objects may well be at rest, and a signal may be a switch.
        if sensor.info.kind in ("objects", "signal") and not self.lively:
            return {}
        if not sensor.acc and not seconds.frozen.any():  # The usual case, which spares the rest.
            return {}
        stuck = frozen(seconds, sensor.acc or sensor.columns)
        moving = seconds.motion > MOVING
        if self.lively and sensor.is_metric:
            any_axis = seconds.frozen[:, sensor.acc + sensor.gyro].any(1)
            whole_gyro = frozen(seconds, sensor.gyro)
            stuck |= self._axis.advance(any_axis & ~whole_gyro, moving)
        found = {Fault.dead(sensor, "stuck"): stuck}
        dead = stuck
        if sensor.is_metric:
            unworn = found[Fault.dead(sensor, "not worn")] = self._unworn(seconds) & ~stuck
            dead = stuck | unworn
        if sensor.gyro:
            # Some gyroscopes round slow turns to zero, which is no fault while the sensor rests.
            telling = moving | seconds.mean[:, sensor.gyro].any(1) | (not sensor.is_metric)
            stuck_gyro = self._gyro.advance(frozen(seconds, sensor.gyro), telling)
            found[Fault.dead(sensor, "gyroscope stuck", sensor.gyro)] = stuck_gyro & ~dead
        return found

    def _unworn(self, seconds: Seconds) -> np.ndarray:
        variance = seconds.acc.diagonal(axis1=1, axis2=2).max(1)
        x, y, z = seconds.mean[:, self.sensor.acc].T
        level = np.hypot(x, y) < np.tan(np.radians(LEVEL_DEGREES)) * np.abs(z)
        on_table = self._level.advance(level & (variance < LEVEL_DEVIATION**2))
        return on_table | self._quiet.advance(variance < QUIET_DEVIATION**2)


class PointCheck:
    """Finds the seconds in which single points of a body are stuck, while another one moves.

    Args:
        sensor: The body.
        hindsight: Whether a verdict reaches back to where its evidence began.
        lively: The names of the points that never froze in training. Others do so by design:
            the root of a pose estimate, a foot that is pinned to the floor, or rounded numbers.
    """

    def __init__(self, sensor: Sensor, hindsight: bool, lively: Sequence[str]) -> None:
        self.sensor = sensor
        positions, channels = sensor.info.vectors("m"), sensor.info.channels
        self._faults = []
        for name in lively:
            # A segment's angles are lost with its position.
            own = [
                column for column in sensor.columns if channels[column].rpartition(".")[0] == name
            ]
            self._faults.append(Fault.dead(sensor, f"{name} stuck", tuple(own)))
        self._points = np.array([positions[name] for name in lively])
        self._latch = Latch(hindsight)

    def advance(self, seconds: Seconds) -> dict[Fault, np.ndarray]:
        """The fault of each point that sticks, and the (seconds,) in which it does."""
        still = np.asarray(seconds.frozen[:, self._points].all(2))
        moving = (seconds.swing[:, self.sensor.points] > BODY_MOVING).any((1, 2))
        found = self._latch.advance(np.asarray(still.any(1)), np.asarray(moving))
        if not found.any():
            return {}
        stuck = still & (found & ~frozen(seconds, self.sensor.columns))[:, None]
        return {fault: own for fault, own in zip(self._faults, stuck.T, strict=True) if own.any()}


def frozen(seconds: Seconds, columns: tuple[int, ...]) -> np.ndarray:
    """(seconds,) whether all of these channels that have data are frozen."""
    own = seconds.frozen[:, columns]
    return own.any(1) & (own | np.isnan(seconds.mean[:, columns])).all(1)
