"""Playing a recording into a live stream at the pace at which it was made."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from har.deploy.activities import Event
from har.deploy.live import Live
from har.recording import Recording, frame_at


def replay(live: Live, recording: Recording, speed: float = 1.0) -> Iterator[Event]:
    """The events of a prepared recording, each when it is due. A `speed` of infinity does not wait."""
    _as_prepared(live, recording)
    began, step = time.monotonic(), live.card.grid.step
    streams = {name: stream for name, stream in recording.streams.items() if name in live.sensors}
    for number in range(int(frame_at(recording.duration, 1 / step))):
        samples = {}
        for name, stream in streams.items():
            first = number * live.card.grid.hop(stream.rate)
            values = stream.values[first : first + live.card.grid.hop(stream.rate)]
            samples[name] = ((first + np.arange(len(values))) / stream.rate, values)
        if (early := began + (number + 1) * step / speed - time.monotonic()) > 0:
            time.sleep(early)
        yield from live.push(samples)
    yield from live.close()


def _as_prepared(live: Live, recording: Recording) -> None:
    """Gaps are filled already, and must not be again. Waiting for as long as that takes keeps the delays true."""
    for name in live.sensors.keys() & recording.streams.keys():
        live.describe(name, recording.streams[name].channels, rate=recording.streams[name].rate)
        sensor = live.sensors[name]
        live.sensors[name] = replace(sensor, resampler=replace(sensor.resampler, max_gap=0.0), hold=0.0)
    for name in set(live.card.schema.of_kind("events")) - recording.streams.keys():
        # Without its file, a stream of events is unknown like any other, where live it would be all zero.
        live.sensors[name] = replace(live.sensors[name], info=replace(live.sensors[name].info, kind="signal"))
    live.wait = max(live.wait, *(info.reach for info in live.card.schema.streams.values()))
    live.rate = recording.rate
