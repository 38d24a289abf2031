"""What a model's training data looked like. Its card carries this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from har.faults.dead import frozen
from har.faults.gyroscope import SCALES, ScaleVotes, usual_scale
from har.faults.ranges import (
    MIN_SECONDS,
    Range,
    bones,
    from_body,
    positions,
    posture,
    steadiest_partners,
)
from har.faults.sensors import MOVING, Seconds, Sensor
from har.faults.wearing import Wearing, describe_seconds

OFTEN = 0.05  # A model has learned to do without what was missing in this share of the seconds.
SELDOM = 0.002

# What is measured of a sensor, and how it is named when it is out of range.
POSTURE = "posture unlike any in training"
BONES = "points swapped or misplaced"
PLACE = "far from its place in training"
APART = "further from the body than in training"
LEVEL = "values unlike any in training"
MARGINS = {POSTURE: 0.25, BONES: 0.1, PLACE: 0.25, APART: 0.25, LEVEL: None}  # Metres.


@dataclass(frozen=True)
class Usual:
    """One sensor in training.

    Attributes:
        coverage: The usual share of its channels that have data.
        often_missing: Whether the model has learned to do without it.
        gyro_often_missing: The same for its gyroscope alone.
        lively: Whether it hardly ever froze: no axis in movement, or not all objects at once.
        gyro_scale: The number in `SCALES` of its gyroscope's unit, where that could be told.
        wearing: How an inertial sensor was worn and moved.
        ranges: The limits of each of its `measures`.
        partners: For each point of a body, the one at the other end of its bone.
        lively_points: The names of a body's points that hardly ever froze.
    """

    coverage: float
    often_missing: bool
    gyro_often_missing: bool
    lively: bool
    gyro_scale: int | None
    wearing: Wearing | None
    ranges: Mapping[str, Range]
    partners: Sequence[int] = ()
    lively_points: Sequence[str] = ()

    def joined(self, earlier: Self) -> Self:
        """This, widened by what an earlier training saw."""
        wearing = self.wearing or earlier.wearing
        if self.wearing and earlier.wearing and self.wearing.width == earlier.wearing.width:
            wearing = self.wearing.joined(earlier.wearing)
        ranges = {**earlier.ranges, **self.ranges}
        for name in self.ranges.keys() & earlier.ranges.keys():
            ranges[name] = self.ranges[name].joined(earlier.ranges[name])
        scale = earlier.gyro_scale if self.gyro_scale is None else self.gyro_scale
        return replace(self, wearing=wearing, ranges=ranges, gyro_scale=scale)


@dataclass(frozen=True)
class Profile:
    """What a model can vouch for.

    Attributes:
        sensors: Each sensor by its name.
        spare: The streams that training hid now and then, whatever else was there.
        one_spare: Those of which it hid one at a time.
    """

    sensors: Mapping[str, Usual]
    spare: Sequence[str] = ()
    one_spare: Sequence[str] = ()

    @classmethod
    def fit(
        cls,
        seen: Mapping[Sensor, Seconds],
        in_room: Collection[str] = (),
        earlier: "Profile | None" = None,
    ) -> Self:
        """Describe training data.

        Args:
            seen: The same seconds of every sensor.
            in_room: The streams whose positions in the room the model reads.
            earlier: The profile of the model that training starts from, which is kept too.
        """
        has_data = [np.isfinite(seconds.mean).any(1) for seconds in seen.values()]
        recorded = np.any(has_data, axis=0)
        sensors = {}
        for sensor in seen:
            partners: Sequence[int] = ()
            if earlier and sensor.name in earlier.sensors:
                partners = earlier.sensors[sensor.name].partners
            elif sensor.info.kind == "body" and len(sensor.points):
                partners = steadiest_partners(positions(sensor, seen[sensor]))
            wanted = [name for name in MARGINS if name != PLACE or sensor.stream in in_room]
            ranges = {}
            for name, values in measures(sensor, seen, wanted, partners).items():
                ranges[name] = Range.fit(values, MARGINS[name])
            usual = replace(_usual(sensor, seen[sensor], recorded, ranges), partners=partners)
            if earlier and sensor.name in earlier.sensors:
                usual = usual.joined(earlier.sensors[sensor.name])
            sensors[sensor.name] = usual
        return cls(sensors)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        sensors = {}
        for name, usual in content["sensors"].items():
            wearing = usual["wearing"] and Wearing(**usual["wearing"])
            ranges = {measure: Range(**limits) for measure, limits in usual["ranges"].items()}
            sensors[name] = Usual(**{**usual, "wearing": wearing, "ranges": ranges})
        return cls(sensors, tuple(content["spare"]), tuple(content["one_spare"]))


def measures(
    sensor: Sensor, seen: Mapping[Sensor, Seconds], wanted: Collection[str], partners: Sequence[int]
) -> dict[str, np.ndarray]:
    """Those of the `wanted` measures that suit a sensor, each as (seconds, numbers)."""
    seconds, found = seen[sensor], {}
    if not len(sensor.points):
        if LEVEL in wanted and not sensor.is_metric and not sensor.has_orientation:
            found[LEVEL] = seconds.mean[:, sensor.columns]
        return found
    points = positions(sensor, seconds)
    if PLACE in wanted:
        found[PLACE] = points.reshape(len(points), sensor.points.size)
    if POSTURE in wanted and sensor.info.kind == "body":
        found[POSTURE] = posture(points)
    if BONES in wanted and partners:
        found[BONES] = bones(points, partners)
    bodies = [other for other in seen if other.info.kind == "body" and len(other.points)]
    if APART in wanted and sensor.info.kind == "objects" and bodies:
        found[APART] = from_body(points, positions(bodies[0], seen[bodies[0]]))
    return found


def _usual(
    sensor: Sensor, seconds: Seconds, recorded: np.ndarray, ranges: Mapping[str, Range]
) -> Usual:
    """`recorded` (seconds,) is where any sensor has data."""
    known = np.isfinite(seconds.mean)
    coverage = known[:, sensor.columns].mean(1)
    present = coverage > 0
    gyro_missing = present & ~known[:, sensor.gyro].any(1)
    gyro_often_missing = bool(sensor.gyro) and gyro_missing.sum() > OFTEN * present.sum()

    telling = present & (seconds.motion > MOVING) if sensor.is_metric else present
    if sensor.is_metric:
        freezes = np.asarray(seconds.frozen[:, sensor.acc + sensor.gyro].any(1))
    else:
        freezes = frozen(seconds, sensor.columns)
    lively = telling.sum() >= MIN_SECONDS and freezes[telling].mean() <= SELDOM

    scale = wearing = None
    if sensor.has_gyro_vector:
        scale = usual_scale(ScaleVotes(sensor).advance(seconds))
    if sensor.is_metric:
        factor = None if scale is None or gyro_often_missing else SCALES[scale]
        wearing = Wearing.fit(describe_seconds(sensor, seconds, factor))
    return Usual(
        coverage=round(float(np.median(coverage[present])), 3) if present.any() else 0.0,
        often_missing=bool((recorded & ~present).sum() > OFTEN * recorded.sum()),
        gyro_often_missing=bool(gyro_often_missing),
        lively=bool(lively),
        gyro_scale=scale,
        wearing=wearing,
        ranges=ranges,
        lively_points=_lively_points(sensor, seconds) if sensor.info.kind == "body" else [],
    )


def _lively_points(sensor: Sensor, seconds: Seconds) -> list[str]:
    names = []
    for name, axes in sensor.info.vectors("m").items():
        swings = seconds.swing[:, axes].sum(1)
        visible = swings[np.isfinite(swings)]
        if len(visible) >= MIN_SECONDS and (visible == 0).mean() <= SELDOM:
            names.append(name)
    return names
