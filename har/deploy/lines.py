"""A live stream's input and output as JSON lines. docs/deployment.md has the schema."""

import json
import logging
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from har.deploy.activities import Event
from har.deploy.feeds import Sensor
from har.deploy.live import Live
from har.errors import HarError, listing, unknown
from har.settings import Settings, check

log = logging.getLogger(__name__)

LINE_BYTES = 16 << 20


class Description(Settings):
    stream: str
    channels: list[str] | None = None
    units: dict[str, str] | str | None = None
    rate: float | None = None
    up: str = "z"


def follow(live: Live, source: BinaryIO) -> Iterator[Event]:
    """The events from each line of `source` as it comes. A bad line is reported and skipped."""
    for number, line in enumerate(iter(lambda: source.readline(LINE_BYTES), b""), 1):
        try:
            if len(line) == LINE_BYTES and not line.endswith(b"\n"):
                while (rest := source.readline(LINE_BYTES)) and not rest.endswith(b"\n"):
                    pass
                raise HarError(f"It is over {LINE_BYTES >> 20} MB long. Send fewer samples a line.")
            yield from take(live, _parsed(line)) if line.strip() else ()
        except HarError as error:
            log.warning("Line %d is skipped: %s", number, error)


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        content = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise HarError(f"It is not JSON ({error}).") from None
    if not isinstance(content, dict):
        raise HarError('It must be an object such as {"time": 0.02, "stream": "watch", "values": [0.1, 0.2, 9.8]}.')
    return content


def take(live: Live, line: Mapping[str, Any]) -> list[Event]:
    """Act on one line: samples, an event, a tick or a description."""
    if set(line) == {"time"}:
        return live.tick(line["time"])
    if "stream" not in line and len(live.sensors) > 1:
        raise HarError(f"It needs a `stream`, one of: {listing(live.sensors)}.")
    sensor = live.sensor(str(line.get("stream", next(iter(live.sensors)))))
    if not {"time", "values", "event"} & set(line):
        live.describe(**dict(check(Description, {**line, "stream": sensor.name}, "the line")))
        return []
    if set(line) - {"stream"} not in ({"time", "values"}, {"time", "event"}):
        raise HarError(f"Samples have the keys time, stream and values (or event), not: {listing(line)}.")
    values = {str(line["event"]): 1} if "event" in line else line["values"]
    if isinstance(values, list) and values and isinstance(values[0], dict):
        values = [_row(sensor, one) for one in values]
    return live.push({sensor.name: (line["time"], _row(sensor, values))})


def _row(sensor: Sensor, values: Any) -> Any:
    """Values by name as a list. A marker's or sensor's name may stand for its `.x`, `.y` and `.z`."""
    if not isinstance(values, dict):
        return values
    named: dict[str, Any] = {}
    for name, value in values.items():
        axes = [None] * 3 if value is None and name not in sensor.channels else value
        if isinstance(axes, list) and len(axes) == 3:
            named |= {f"{name}.{axis}": number for axis, number in zip("xyz", axes, strict=True)}
        else:
            named[name] = value
    if foreign := named.keys() - sensor.channels:
        raise unknown("channel", min(foreign), sensor.channels)
    return [named.get(name) for name in sensor.channels]


def as_line(event: Event, **more: str) -> str:
    content: dict[str, object] = {**more, "event": event.kind, "time": round(event.time, 6)}
    if event.kind in ("lost", "back"):
        content["stream"] = event.label
    else:
        content |= {"label": event.label, "confidence": round(event.confidence, 4)}
    return json.dumps(content | {"delay": round(event.delay, 4)})
