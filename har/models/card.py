"""What a checkpoint and a bundle both say about their model, as plain JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from har.errors import HarError, check_version, listing
from har.evaluation.decoding import Decoder
from har.grid import Grid
from har.recording import Origin, Schema

VERSION = 1


@dataclass(frozen=True)
class Card:
    """Everything about a model but its weights. docs/formats.md describes each field."""

    schema: Schema
    origin: Origin
    network: Mapping[str, Any]
    grid: Grid
    look_back: int
    look_ahead: int
    delay: float
    outputs: Mapping[str, list[str]]
    decoder: Decoder | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    @property
    def causal(self) -> bool:
        return self.network["look_ahead"] is not None

    def to_dict(self) -> dict[str, Any]:
        return {"format": "har-model", "version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, content: Any, where: object) -> "Card":
        if not isinstance(content, Mapping) or content.get("format") != "har-model":
            raise HarError(f"{where} is not a har model. A published LARa network needs `har import-lara` first.")
        try:
            check_version(where, "model", content["version"], VERSION)
            parts: dict[str, Any] = {
                "schema": Schema.from_dict(content["schema"]),
                "origin": Origin(**content["origin"]),
                "grid": Grid(**content["grid"]),
                "decoder": content["decoder"] and Decoder.from_dict(content["decoder"]),
            }
            return cls(**{name: content[name] for name in cls.__dataclass_fields__} | parts)
        except (KeyError, TypeError) as error:
            raise HarError(f"{where} is damaged ({type(error).__name__}: {error}). Make it again.") from None


def check_fits(expected: Schema, given: Schema, model: object, data: object) -> None:
    """Stop unless `given` has every stream and channel that a model expects, in its units and at its rate."""
    problems = []
    for name, wanted in expected.streams.items():
        if name not in given.streams:
            problems.append(f"it has no stream {name!r}, only {listing(given.streams)}")
            continue
        found = given.streams[name]
        units = dict(zip(found.channels, found.units, strict=True))
        if missing := [channel for channel in wanted.channels if channel not in units]:
            problems.append(f"{name!r} lacks the channels {listing(missing, 6)}; it has {listing(found.channels, 6)}")
        elif other := [(c, unit) for c, unit in zip(wanted.channels, wanted.units, strict=True) if units[c] != unit]:
            problems.append(f"{name!r} has {other[0][0]} in {units[other[0][0]]!r}, not {other[0][1]!r}")
        if abs(found.rate / wanted.rate - 1) > 1e-6:
            problems.append(f"{name!r} is at {found.rate:g} Hz, not {wanted.rate:g}")
        if wanted.kind == "video" and found.frame_shape != wanted.frame_shape:
            problems.append(f"{name!r} has frames of {found.frame_shape[:2]} pixels, not {wanted.frame_shape[:2]}")
    if problems:
        raise HarError(
            f"{data} does not fit {model}: {'; '.join(problems)}. Make the manifest's streams match (`rename`, "
            "`units`, `rate`) and prepare again, or train a model on this data."
        )
