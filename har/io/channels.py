"""Common names and units for the columns that IMU loggers write."""

import re
from dataclasses import dataclass, replace

from har.io.contents import distinct
from har.io.table import Table, key
from har.io.units import si, split_unit

_WORDS = {
    "acc": "acc accel acceleration accelerometer totalacceleration accelerometeracceleration a gf",
    "linear_acc": "linearacceleration linearacc linacc useracceleration useracc",
    "free_acc": "freeacc",
    "gravity": "gravity grav",
    "gyro": "gyro gyr gyroscope rotationrate angularvelocity gyrorotation g w",
    "mag": "mag magn magnetometer magneticfield m b",
    "quat": "quat quaternion q",
    "euler": "euler",
}
SENSORS = {word: sensor for sensor, words in _WORDS.items() for word in words.split()}
INERTIAL = ("acc", "linear_acc", "free_acc", "gyro")
_BY_UNIT = {"m/s^2": "acc", "rad/s": "gyro", "T": "mag"}
_ANDROID = {"acc": "m/s^2", "linear_acc": "m/s^2", "gravity": "m/s^2", "gyro": "rad/s", "mag": "uT"}
# The units of each logger that states none, by a column that only it writes.
LOGGERS = {
    "attr_time": _ANDROID,
    "rotationRateX": {"linear_acc": "g", "gravity": "g", "gyro": "rad/s"},
    "seconds_elapsed": _ANDROID,
    "gFx": {"acc": "g", "linear_acc": "m/s^2", "gyro": "rad/s", "mag": "uT"},
    "SampleTimeFine": {"acc": "m/s^2", "free_acc": "m/s^2", "gyro": "deg/s", "euler": "deg"},
}
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")


@dataclass(frozen=True)
class Channel:
    """A column as `vector.axis`, or just `vector` if it has no axis. The unit is as the file spells it."""

    heading: str
    vector: str
    axis: str = ""
    unit: str = ""
    sensor: str = ""

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.vector, self.axis)))


def name_channels(table: Table, headings: list[str]) -> list[Channel]:
    """The channels of numeric columns, with each vector's axes together and in order."""
    logger = next((name for name in LOGGERS if table.find(name)), "")
    if logger == "rotationRateX" and not table.find("seconds_elapsed"):
        logger = ""
    channels = [_channel(heading, logger, table.path.stem) for heading in headings]
    axes: dict[str, list[str]] = {}
    for channel in channels:
        axes.setdefault(channel.vector, []).append(channel.axis)
    # A name such as `max` or `day` only looks like an axis; a true one comes with the other two.
    whole = {vector for vector, found in axes.items() if len(set(found)) == len(found) and set("xyz") <= set(found)}
    channels = [_with_unit(c, logger) if c.vector in whole else _plain(c.heading) for c in channels]
    place = {vector: index for index, vector in enumerate(dict.fromkeys(channel.vector for channel in channels))}
    channels.sort(key=lambda channel: (place[channel.vector], channel.axis))
    names = distinct(channel.name for channel in channels)
    return [c if c.name == name else replace(c, vector=name, axis="") for c, name in zip(channels, names, strict=True)]


def _plain(heading: str) -> Channel:
    name, unit = split_unit(heading)
    return Channel(heading, name, unit=unit) if name and si(unit)[0] else Channel(heading, heading)


def _channel(heading: str, logger: str, filename: str) -> Channel:
    name, unit = split_unit(heading)
    words = _WORD.findall(name)
    if joined := re.fullmatch(r"(.+)([wxyz])", key(name)):
        words = [joined[1], joined[2]] if joined[1] in SENSORS else words
    axes = [index for index, word in enumerate(words) if word.lower() in ("w", "x", "y", "z")]
    if not axes:
        return _plain(heading)
    axis = words.pop(axes[-1]).lower()
    words = [word for word in words if word.lower() not in ("axis", "attr")]
    if not words:
        sensor = _sensor_of_file(filename, logger) or _BY_UNIT.get(si(unit)[0], "")
        return Channel(heading, sensor, axis, unit, sensor)
    sensor, place = _sensor_and_place(words)
    if sensor == "acc" and (logger, key("".join(words))) in (("gFx", "a"), ("rotationRateX", "acceleration")):
        sensor = "linear_acc"
    if not sensor:
        return Channel(
            heading,
            re.sub(rf"(?i)[\W_]*{axis}$", "", name) if name[-1].lower() == axis else "_".join(words),
            axis,
            unit,
        )
    return Channel(heading, "_".join([*place, sensor]), axis, unit, sensor)


def _sensor_and_place(words: list[str]) -> tuple[str, list[str]]:
    """The longest run of words that names a sensor, and the other words, which say where it is worn."""
    for length in (3, 2, 1):
        for first in range(len(words) - length + 1):
            word, place = key("".join(words[first : first + length])), words[:first] + words[first + length :]
            if word in SENSORS and (len(word) > 1 or not place):
                return SENSORS[word], place
    return "", words


def _sensor_of_file(filename: str, logger: str) -> str:
    """The sensor that a file of bare x, y and z columns is named after."""
    words = [word for word in _WORD.findall(filename) if len(word) > 2]
    sensor = _sensor_and_place(words)[0]
    # Sensor Logger's Accelerometer.csv is without gravity; its TotalAcceleration.csv has it.
    gravity_free = logger == "seconds_elapsed" and sensor == "acc" and not re.search("total|uncalib", key(filename))
    return "linear_acc" if gravity_free else sensor


def _with_unit(channel: Channel, logger: str) -> Channel:
    unit = channel.unit or ("1" if channel.sensor == "quat" else LOGGERS.get(logger, {}).get(channel.sensor, ""))
    unit = {"G": "gauss", "mG": ""}.get(unit, unit) if channel.sensor == "mag" else unit
    return replace(channel, unit=unit, axis=f"r{channel.axis}" if channel.sensor == "euler" else channel.axis)
