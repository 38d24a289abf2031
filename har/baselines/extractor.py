"""The network that `embed` runs: a model's frozen encoders, and the data's context beside them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from har.errors import HarError, listing
from har.files import YAML_SUFFIXES
from har.grid import Grid
from har.models.card import check_fits
from har.models.centring import check_centring
from har.models.checkpoint import Checkpoint
from har.models.heads import AttributeRule
from har.models.network import Network
from har.models.parts import BUILT_IN
from har.models.spec import NetworkSpec
from har.recording import Origin, Schema, StreamInfo
from har.settings import check, read_config, without_auto

PAPER_MARKERS = ("RFIN", "LFIN", "STRN")
WHOLE_MODEL = "model"  # The name of the encoder that is a whole trained network.
EMBEDDING_TYPES = ("temporal_cnn", "trained")  # Encoders that give outputs and an embedding.


@dataclass(frozen=True)
class FeatureSet:
    """Features that are exported and chosen together.

    Attributes:
        encoder: The name of the encoder that gives them.
        names: One for each column.
        provides: Which half of a backbone's features they are.
    """

    encoder: str
    names: list[str]
    provides: Literal["outputs", "embedding"] | None = None


def load_source(
    model: Path | str, schema: Schema, origin: Origin, allow: Collection[str]
) -> Checkpoint:
    """Load a checkpoint that fits the data, or build a config that has nothing to learn."""
    path = Path(model)
    is_config = path.suffix in YAML_SUFFIXES or not (path.suffix or path.is_file())
    if not is_config:
        source = Checkpoint.load(path, allow)
        check_fits(source.card.schema, schema, model, "The store")
        check_centring(source.card, origin, model, "The store")
        return source

    block = without_auto(read_config(model))[0].get("model")
    spec = check(NetworkSpec, block.get("network") if isinstance(block, dict) else None, model)
    untrained = HarError(
        f"{model} has weights to learn. Train it with `har train`, and give the checkpoint instead."
    )
    if any(part.weights == "backbone" for part in spec.encoders.values()):
        raise untrained
    source = Checkpoint.create(spec, schema, origin)
    if any(parameter.requires_grad for parameter in source.network.parameters()):
        raise untrained
    return source


def extractor(
    source: Checkpoint, schema: Schema, origin: Origin, markers: Sequence[str] | None
) -> Checkpoint:
    """The encoders of `source` and of the context, under a head that is only a placeholder.

    Args:
        source: The model whose features are wanted.
        schema: The data's streams and classes, which the result takes.
        origin: How the data's raw files are read, which it takes too.
        markers: The body markers that distances are measured from.
    """
    distances = {"type": "distances", **_distance_settings(schema, markers)}
    encoders = _source_encoders(source)
    if markers or "distances" not in encoders:
        encoders["distances"] = distances
    encoders.setdefault("raw", {"type": "means", "kinds": ["objects"]})
    encoders.setdefault("events", {"type": "means", "kinds": ["events"]})

    # Context that the model never read must not change its grid.
    grid = source.card.grid
    streams = {name: info for name, info in schema.streams.items() if _suits(grid, info)}
    streams.update(source.card.schema.streams)
    settings = {**vars(grid), "encoders": encoders, "head": {"type": "qda"}}
    spec = check(NetworkSpec, settings, "the model")
    network = Network(spec, replace(schema, streams=streams), spec.types)
    take_weights(network, source)

    exported = Checkpoint.of(network.eval(), origin, learned_from=[]).inheriting([source.card])
    description = source.card.provenance.get("description")
    if description:
        return exported.noting(provenance={"description": description})
    return exported


def take_weights(network: Network, source: Checkpoint) -> None:
    """Give the encoders that `network` has from `source` their weights."""
    for name in _source_encoders(source):
        if name not in network.encoders or name in network.parameter_free:
            continue
        if _exports_whole(source.network):
            target = network.encoders[name].get_submodule("network")
            state = source.network.state_dict()
        else:
            target = network.encoders[name]
            state = source.network.encoders[name].state_dict()
        target.load_state_dict(state, assign=True)


def _exports_whole(network: Network) -> bool:
    """Whether the embedding is that of the head, as the model has no backbone to give one."""
    types = set(network.spec.types)
    has_backbone = "temporal_cnn" in types
    return bool(network.head.embedding_width) and not has_backbone and types <= set(BUILT_IN)


def _source_encoders(source: Checkpoint) -> dict[str, dict[str, Any]]:
    """The settings of the frozen encoders that stand for `source`."""
    card = source.card
    if _exports_whole(source.network):
        trained = {"type": "trained", "network": card.network, "trained_on": card.schema.to_dict()}
        return {WHOLE_MODEL: {**trained, "frozen": True}}
    encoders = {}
    for name, settings in card.network["encoders"].items():
        encoders[name] = {**settings, "frozen": True}
        if settings["type"] in EMBEDDING_TYPES:
            encoders[name]["provides"] = "both"
    return encoders


def _suits(grid: Grid, info: StreamInfo) -> bool:
    """Whether a stream has a whole number of samples in the grid's step and in its window."""
    samples = (grid.step * info.rate, grid.window * info.rate)
    return all(abs(count - round(count)) < 1e-3 for count in samples)


def _distance_settings(schema: Schema, markers: Sequence[str] | None) -> dict[str, Any]:
    """The body stream that has the markers, which are by default the paper's."""
    wanted = list(markers or PAPER_MARKERS)
    for name in schema.of_kind("body"):
        if set(wanted) <= set(schema.streams[name].vectors()):
            return {"body": name, "markers": wanted}
    if markers:
        return {"markers": wanted}
    return {}


def feature_sets(model: Checkpoint) -> dict[str, FeatureSet]:
    """The sets of features of an `extractor`: one per encoder, and two for a backbone."""
    sets = {}
    for name, settings in model.card.network["encoders"].items():
        if settings["type"] not in EMBEDDING_TYPES:
            sets[name] = FeatureSet(name, model.network.encoder(name).features)
            continue
        for title, feature_set in _backbone_sets(model.network, name, settings).items():
            if title in sets:
                title = f"{name}_{title}"
            if feature_set.names:
                sets[title] = feature_set
    unfit = [name for name in sets if not name.isidentifier()]
    if unfit:
        raise HarError(
            f"Give the encoders {listing(unfit)} names of letters, digits and underscores."
        )
    return sets


def _backbone_sets(
    network: Network, name: str, settings: Mapping[str, Any]
) -> dict[str, FeatureSet]:
    encoder = network.encoder(name)
    outputs = len(getattr(encoder, "labels", ()))
    title = "probabilities" if settings.get("predicts") == "classes" else "attributes"
    return {
        title: FeatureSet(name, encoder.features[:outputs], "outputs"),
        "embedding": FeatureSet(name, encoder.features[outputs:], "embedding"),
    }


def rule_table(source: Checkpoint, classes: Sequence[str]) -> list[list[float]]:
    """The attribute rule that came with a model: rows of a number in `classes`, and attributes."""
    head = source.network.head
    if not isinstance(head, AttributeRule):
        return []
    table = []
    for label, row in head.owner.nonzero().tolist():
        name = source.card.schema.classes[label]
        if name in classes:
            table.append([classes.index(name), *head.rows[row].tolist()])
    return table
