"""`har stream`."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from har.cli.options import add_model, seconds
from har.errors import HarError, listing

if TYPE_CHECKING:
    from har.deploy.activities import Event
    from har.deploy.model import Model

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'A line of input: {"time": 0.02, "stream": "watch", "values": [0.1, 0.2, 9.8]}, in SI units.'
    add_model(parser)
    add = parser.add_argument
    add("--replay", type=Path, nargs="+", metavar="FILE", help="play raw files, a manifest or a store instead")
    add("--speed", type=float, metavar="X", help="replay this many times faster than real time; inf does not wait")
    add(
        "--wait", type=seconds, default=0.0, metavar="S", help="hold answers back for samples out of order (default: 0)"
    )
    add("--timeout", type=seconds, default=1.0, metavar="S", help="a sensor this far behind is lost (default: 1)")


def run(args: Namespace) -> None:
    from har.deploy.model import load

    if not args.replay and (args.root or args.speed is not None):
        raise HarError("--speed and --root are for --replay. Add it, or leave them out.")
    if args.speed is not None and not args.speed >= 0.001:
        raise HarError("--speed must be 0.001 or more: 1 is real time, and inf does not wait.")
    model = load(args.model, args.hop, args.allow)
    (_replay if args.replay else _listen)(model, args)


def _listen(model: "Model", args: Namespace) -> None:
    from har.deploy.lines import follow

    live = model.stream(args.wait, args.timeout, args.attributes)
    for name, sensor in live.sensors.items():
        channels = listing(
            (f"{c} ({u})" if u else c for c, u in zip(sensor.channels, sensor.info.units, strict=True)), 6
        )
        log.info("Reading %r at %.4g Hz: %s.", name, sensor.resampler.source_rate, channels)
    try:
        _print(follow(live, sys.stdin.buffer))
    except KeyboardInterrupt:
        _print(live.close())
        raise
    _print(live.close())
    for (name, reason), count in live.dropped.items():
        log.info("Left out %d %s samples of %r.", count, reason, name)


def _replay(model: "Model", args: Namespace) -> None:
    from har.deploy.inputs import read_inputs
    from har.deploy.replay import replay

    for found in read_inputs(model, args.replay, args.root):
        model.check(found.recording, found.optional)
        live = model.stream(args.wait, args.timeout, args.attributes)
        _print(replay(live, found.recording, args.speed or 1.0), recording=found.recording.id)


def _print(events: Iterable["Event"], **more: str) -> None:
    from har.deploy.lines import as_line

    for event in events:
        print(as_line(event, **more), flush=True)
