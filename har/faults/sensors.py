"""The sensors in a stream, and each second of their samples in a few numbers."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np

from har.recording import SPATIAL, StreamInfo, frame_at

WITH_GRAVITY = re.compile(r"(?i)(?!.*(linear|free|user))(.*[_:\s])?acc(el|eleration|elerometer)?")
GYROSCOPE = re.compile(r"(?i)gyr")
ORIENTATION = re.compile(r"(?i)\.w$|quat|euler|orient|(\b|_)(yaw|pitch|roll|q[wxyz])$")
MIN_RATE = 4.0  # Hertz. A second of a slower stream has too few samples to judge.
# Samples of each second that are looked at, or up to twice as many.
IMU_SAMPLES = 25
OTHER_SAMPLES = 8
MOVING = 0.25  # The variance of acceleration, in (m/s^2)^2, above which a sensor moves.
SECONDS_AT_ONCE = 600


@dataclass(frozen=True)
class Sensor:
    """Channels that fail together: one inertial device, or else a whole stream.

    Attributes:
        name: The stream's name, and the device's if the stream has several.
        stream: The stream's name.
        info: The stream.
        columns: All of the sensor's columns in the stream.
        acc: Those of its accelerometer, if it has one that feels gravity.
        gyro: Those of its gyroscope, if it has one beside that.
    """

    name: str
    stream: str
    info: StreamInfo = field(compare=False)
    columns: tuple[int, ...] = field(compare=False)
    acc: tuple[int, ...] = ()
    gyro: tuple[int, ...] = ()

    @property
    def is_metric(self) -> bool:
        """Whether it has an accelerometer in a known unit, and so whether gravity can be read."""
        return bool(self.acc) and self.info.units[self.acc[0]] == "m/s^2"

    @property
    def has_gyro_vector(self) -> bool:
        """Whether its gyroscope has three axes, and can be compared with gravity."""
        return self.is_metric and len(self.gyro) == 3

    @property
    def has_orientation(self) -> bool:
        """Whether it also gives angles or a quaternion, whose convention no file states."""
        for column in self.columns:
            if self.info.units[column] == "rad" or ORIENTATION.search(self.info.channels[column]):
                return True
        return False

    @cached_property
    def points(self) -> np.ndarray:
        """(points, 3) the columns of the positions of a body or of objects."""
        vectors = self.info.vectors("m") if self.info.kind in SPATIAL else {}
        return np.array(list(vectors.values()), int).reshape(-1, 3)

    @property
    def vectors(self) -> list[list[int]]:
        """The columns of each vector that turns with the device."""
        return [axes for axes in turning_vectors(self.info) if axes[0] in self.columns]


def turning_vectors(info: StreamInfo) -> list[list[int]]:
    """The columns of a stream's vectors. Angles and a quaternion's parts are none."""
    vectors = []
    for name, axes in info.vectors().items():
        if f"{name}.w" not in info.channels and info.units[axes[0]] != "rad":
            vectors.append(axes)
    return vectors


def find_sensors(stream: str, info: StreamInfo) -> list[Sensor]:
    """A stream's sensors. Video, image features, events and very slow streams have none."""
    if info.kind in ("video", "features", "events") or info.rate < MIN_RATE:
        return []
    accelerometers = {}
    for name, axes in info.vectors().items():
        match = WITH_GRAVITY.fullmatch(name)
        if match and info.kind == "imu":
            accelerometers[match[2] or ""] = tuple(axes)
    if not accelerometers:
        return [Sensor(stream, stream, info, tuple(range(len(info.channels))))]
    if len(accelerometers) == 1:
        accelerometers = {"": accelerometers.popitem()[1]}

    columns: dict[str, list[int]] = {prefix: [] for prefix in accelerometers}
    for column, channel in enumerate(info.channels):
        prefixes = [prefix for prefix in accelerometers if channel.startswith(prefix)]
        if prefixes:
            columns[max(prefixes, key=len)].append(column)
    sensors = []
    for prefix, own in columns.items():
        name = f"{stream}/{prefix[:-1]}" if prefix else stream
        gyro = [column for column in own if GYROSCOPE.search(info.channels[column])]
        gyro.sort(key=info.channels.__getitem__)
        sensors.append(Sensor(name, stream, info, tuple(own), accelerometers[prefix], tuple(gyro)))
    return sensors


@dataclass(frozen=True)
class Seconds:
    """Consecutive whole seconds of a sensor. Its channels are numbered as in its stream.

    Attributes:
        mean: (seconds, channels), NaN where a channel has no sample.
        swing: (seconds, channels) the mean distance of a channel's samples from its first.
        acc: (seconds, 3, 3) the covariance of acceleration. It is zero without an accelerometer.
        gyro: (seconds, 3, 3) the mean product of the gyroscope's axes, likewise.
    """

    mean: np.ndarray
    swing: np.ndarray
    acc: np.ndarray
    gyro: np.ndarray

    def __len__(self) -> int:
        return len(self.mean)

    @classmethod
    def of(cls, sensor: Sensor, samples: np.ndarray) -> Self:
        """Summarise the samples (seconds, samples, channels) that `by_second` picked."""
        count = samples.shape[1]
        share = np.full(count, 1 / count, np.float32)
        # Absurd values overflow. They give NaN or infinity, which no rule takes for sound data.
        with np.errstate(over="ignore", invalid="ignore"):
            # Measured from the first sample, a frozen channel comes to exactly zero.
            swings = samples - samples[:, :1]
            mean = samples[:, 0] + share @ swings
            swing = share @ np.abs(swings)
            holes = np.isnan(mean).any(1)
            if holes.any():
                samples = samples.copy()
                samples[holes], mean[holes] = _filled(samples[holes])
            acc = gyro = np.zeros((len(samples), 3, 3), np.float32)
            if sensor.is_metric:
                acc = _products(samples[..., sensor.acc] - mean[:, None, sensor.acc])
            if sensor.has_gyro_vector:
                gyro = _products(samples[..., sensor.gyro])
        return cls(mean, swing, acc, gyro)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """One after another."""
        parts = list(parts)
        names = [array.name for array in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @cached_property
    def frozen(self) -> np.ndarray:
        """(seconds, channels) whether all of a channel's samples are equal."""
        return np.asarray(self.swing == 0)

    @property
    def motion(self) -> np.ndarray:
        """(seconds,) the variance of acceleration, summed over its axes."""
        return self.acc[:, 0, 0] + self.acc[:, 1, 1] + self.acc[:, 2, 2]

    @property
    def spin(self) -> np.ndarray:
        """(seconds,) the mean square of the gyroscope's vector."""
        return self.gyro[:, 0, 0] + self.gyro[:, 1, 1] + self.gyro[:, 2, 2]


def by_second(values: np.ndarray, info: StreamInfo, first: int, last: int) -> np.ndarray:
    """(seconds, samples, channels) evenly spaced samples of the seconds `first` up to `last`.

    Args:
        values: (frames, channels) from the start of second `first`.
    """
    starts = frame_at(np.arange(first, last), info.rate) - frame_at(first, info.rate)
    return values.take(starts[:, None] + picked_frames(info), axis=0)


def picked_frames(info: StreamInfo) -> np.ndarray:
    """The frames of each second that are looked at, counted from its first."""
    whole = int(info.rate + 1e-3)
    stride = max(1, whole // (IMU_SAMPLES if info.kind == "imu" else OTHER_SAMPLES))
    return np.arange(0, whole, stride)


def summarise(
    sensors: list[Sensor], read: Callable[[int, int], np.ndarray], first: int, last: int
) -> list[Seconds]:
    """The seconds `first` up to `last` of each sensor of one stream.

    Args:
        read: Gives the stream's samples from one frame up to another.
    """
    info = sensors[0].info
    parts: list[list[Seconds]] = [[] for _ in sensors]
    for start in range(first, max(last, first + 1), SECONDS_AT_ONCE):
        end = min(start + SECONDS_AT_ONCE, last)
        samples = by_second(read(*frame_at([start, end], info.rate).tolist()), info, start, end)
        for sensor, own in zip(sensors, parts, strict=True):
            own.append(Seconds.of(sensor, samples))
    return [own[0] if len(own) == 1 else Seconds.joined(own) for own in parts]


def _filled(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples with each second's mean in their gaps, and those means."""
    known = ~np.isnan(samples)
    mean = np.where(known, samples, 0).sum(1) / known.sum(1, dtype=np.float32)
    return np.where(known, samples, mean[:, None]), mean


def _products(vectors: np.ndarray) -> np.ndarray:
    return vectors.transpose(0, 2, 1) @ vectors / vectors.shape[1]
