"""Bringing the model cards of earlier formats up to date."""

import re
from collections.abc import Mapping
from typing import Any

from har.features.skeleton import named_like, spread
from har.recording import Schema

# Format 1 did not record which points a model takes for hands and trunk. These rules found them.
HAND = re.compile("wri|wr[ab]$|hand|fin|palm", re.IGNORECASE)
TRUNK = re.compile("hip|pelvis|root|waist|gtr|[lr][ap]si$", re.IGNORECASE)


def network_from_format_1(network: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """A card's `network` block, with the points and the axes that its weights were trained on."""
    encoders = {}
    for name, encoder in network["encoders"].items():
        added: dict[str, Any] = {}
        if encoder["type"] == "motion":
            added = {**_motion_landmarks(encoder, schema), "body_axes": False, "room": True}
        elif encoder["type"] == "temporal_cnn" and encoder.get("scaling", "standard") == "standard":
            added = {"scaling": "room_axes"}
        elif encoder["type"] == "distances" and not encoder.get("markers"):
            body = encoder.get("body") or schema.of_kind("body")[0]
            added = {"markers": named_like(HAND, list(schema.streams[body].vectors("m")))}
        elif encoder["type"] == "video" and not encoder.get("stream"):
            added = {"stream": schema.of_kind("video")[0]}
        elif encoder["type"] == "trained":
            inner_schema = Schema.from_dict(encoder["trained_on"])
            added = {"network": network_from_format_1(encoder["network"], inner_schema)}
        encoders[name] = {**encoder, **added}
    return {**network, "encoders": encoders}


def _motion_landmarks(encoder: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    hands, trunk = {}, {}
    for name in schema.of_kind("body", "markers"):
        points = list(schema.streams[name].vectors())
        if points and name in (encoder.get("streams") or schema.streams):
            hands[name] = spread(named_like(HAND, points))
            trunk[name] = named_like(TRUNK, points)
    return {"hands": hands, "trunk": trunk}
