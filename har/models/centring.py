"""Keeping a model from LARa's skeleton in another frame than the one that it learned from.

Raw exports and segments relative to the lower back have the same channels and units, so only a
stream's `centred` in the model's and the data's `Origin.reading` tells them apart.
"""

from collections.abc import Mapping
from typing import Any

from har.errors import HarError
from har.models.card import Card
from har.recording import Origin, Schema


def check_centring(card: Card, origin: Origin, model: object, data: object) -> None:
    """Stop if a stream was centred in preparing either the model's data or this data, but not both.

    Args:
        card: The model's metadata.
        origin: That of the data's store.
        model: Names the model in the error.
        data: Names the data in the error.
    """
    for name, info in card.schema.streams.items():
        if info.kind != "body" or name not in origin.reading:
            continue
        if not _depends_on_frame(card.network, card.schema, name):
            continue
        learned = card.origin.reading.get(name, {}).get("centred")
        given = origin.reading[name].get("centred")
        if given and not learned:
            raise HarError(
                f"{data} has {name!r} relative to the lower back, but {model} learned from files "
                "that were not made so. Train it again on this store. Or use the files that it "
                "knows: as they are, or if raw, prepared with `centred: false`."
            )
        # Without angles, a skeleton from other files than LARa's is centred by the model itself.
        if learned and not given and (given is False or "rad" in info.units):
            raise HarError(
                f"{data} was prepared without making {name!r} relative to the lower back, as "
                f"{model} needs it. Prepare LARa's files again, with `centred: true`."
            )


def _depends_on_frame(network: Mapping[str, Any], schema: Schema, stream: str) -> bool:
    return any(_may_read(encoder, schema, stream) for encoder in network["encoders"].values())


def _may_read(encoder: Mapping[str, Any], schema: Schema, stream: str) -> bool:
    """Whether an encoder may read a body as it is. LARa's own networks centre it themselves."""
    match encoder["type"]:
        case "temporal_cnn":
            return encoder.get("scaling") != "lara"
        case "trained":
            return _depends_on_frame(encoder["network"], schema, stream)
        case "distances":
            return stream == (encoder.get("body") or schema.of_kind("body")[0])
        case "means":
            return stream in (encoder.get("streams") or schema.of_kind(*encoder.get("kinds", ())))
        case "inertial" | "video":
            return False
    return True
