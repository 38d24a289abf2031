"""A network with its card: made for training, saved, and loaded without running a file's code."""

import platform
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from har import __version__
from har.errors import HarError
from har.features.contract import Encoder
from har.models.card import Card, check_fits
from har.models.centring import check_centring
from har.models.network import Network
from har.models.spec import EncoderSpec, NetworkSpec
from har.models.tensor_files import PREFIX, read_tensors, without_shared, write_tensors
from har.recording import Origin, Schema
from har.settings import check

# The settings of an encoder that may differ from those that its weights came with.
PLACEMENT = ("stream", "provides", "ahead", "dropout")


@dataclass(frozen=True, repr=False)
class Checkpoint:
    """A network, and the card that says what it reads, predicts and has learned from."""

    network: Network
    card: Card

    @classmethod
    def of(cls, network: Network, origin: Origin, **provenance: Any) -> "Checkpoint":
        """Write the card of `network`, which reads data that came from `origin`."""
        streams = network.schema.streams
        reading = {name: block for name, block in origin.reading.items() if name in streams}
        versions = {"har": __version__, "python": platform.python_version()}
        for package in ("torch", "lightning", "numpy"):
            versions[package] = version(package)
        card = Card(
            schema=network.schema,
            origin=replace(origin, reading=reading),
            network=_self_contained(network).model_dump(mode="json"),
            grid=network.grid,
            look_back=network.look_back,
            look_ahead=network.look_ahead,
            delay=round(network.delay, 9),
            outputs=_output_names(network),
            provenance={"versions": versions, **provenance},
        )
        return cls(network, card)

    @classmethod
    def create(cls, spec: NetworkSpec, schema: Schema, origin: Origin) -> "Checkpoint":
        """An untrained network for this data, with the pretrained encoders that `spec` names.

        The provenance's `backbones` says where each encoder's weights came from. It is empty text
        for random ones.
        """
        parts, sources, pretrained = dict(spec.encoders), {}, {}
        for name, part in spec.encoders.items():
            if part.weights:
                sources[name] = cls.load(part.weights, spec.types)
                parts[name], pretrained[name] = _take_encoder(part, sources[name], schema)
                taken = {"encoders": {name: parts[name].model_dump()}}
                backbone = replace(sources[name].card, network=taken)
                check_centring(backbone, origin, part.weights, "The data")
        network = Network(spec.model_copy(update={"encoders": parts}), schema, spec.types)

        backbones = {}
        for name, encoder in network.encoders.items():
            if name in sources:
                encoder.load_state_dict(pretrained[name].state_dict(), assign=True)
                provenance = sources[name].card.provenance
                backbones[name] = provenance.get("description", spec.encoders[name].weights)
            elif getattr(encoder, "pretrained", False):
                encoder.load_pretrained()  # type: ignore[operator]
                backbones[name] = "pretrained on ImageNet"
            elif name in network.frozen and parts[name].type == "temporal_cnn":
                raise HarError(
                    f"The frozen encoder {name!r} needs `weights`: a pretrained or imported "
                    "checkpoint."
                )
            elif name not in network.parameter_free:
                network.encoder(name).initialise()
                backbones[name] = ""
        created = cls.of(network, origin, backbones=backbones, learned_from=[])
        return created.inheriting(source.card for source in sources.values())

    @classmethod
    def load(cls, path: Path | str, allow: Collection[str] = ()) -> "Checkpoint":
        """Read a checkpoint. Classes from outside har are built only if `allow` names them."""
        return cls.from_content(read_tensors(Path(path)), path, allow)

    @classmethod
    def from_content(
        cls, content: Mapping[str, Any], path: object, allow: Collection[str] = ()
    ) -> "Checkpoint":
        """The same, from what `read_tensors` gave for `path`."""
        card = Card.from_dict(content.get("har"), path)
        network = Network(check(NetworkSpec, card.network, path), card.schema, allow)
        state = {key.removeprefix(PREFIX): value for key, value in content["state_dict"].items()}
        if content["har"]["version"] == 1:  # Its temporal CNN read one stream.
            state = {_in_first_stream(key): value for key, value in state.items()}
        try:
            network.load_state_dict(state, assign=True)
        except RuntimeError as error:
            raise HarError(
                f"The weights in {path} do not fit the network that it describes: {error}"
            ) from None
        return cls(network.eval(), card)

    def save(self, path: Path | str, shared_weights: Path | None = None) -> None:
        """Write the checkpoint.

        Args:
            path: The file.
            shared_weights: A folder above it that keeps one copy of large frozen weights for many
                checkpoints. By default the file is whole.
        """
        state = {PREFIX + key: value.cpu() for key, value in self.network.state_dict().items()}
        content: Mapping[str, Any] = {"har": self.card.to_dict(), "state_dict": state}
        if shared_weights:
            content = without_shared(content, self.network, shared_weights)
        write_tensors(content, Path(path))

    def noting(self, **changes: Any) -> "Checkpoint":
        """The same network with other card fields. `provenance` is added to."""
        provenance = {**self.card.provenance, **changes.pop("provenance", {})}
        return Checkpoint(self.network, replace(self.card, provenance=provenance, **changes))

    def having_seen(self, entries: Iterable[Any], role: str = "learned_from") -> "Checkpoint":
        """The same network, with more entries in its provenance's `learned_from` or other role."""
        seen = [*self.card.provenance.get(role, []), *entries]
        distinct = {repr(entry): entry for entry in seen}  # An entry is a list, and so no key.
        return self.noting(provenance={role: list(distinct.values())})

    def inheriting(self, sources: Iterable[Card]) -> "Checkpoint":
        """The same network, bound by the data and the terms of the models that it builds on."""
        model = self
        for source in sources:
            origin = model.card.origin
            if source.origin.terms not in origin.terms:
                origin = replace(origin, terms=f"{origin.terms} {source.origin.terms}".strip())
            for role in ("learned_from", "validated_on"):
                model = model.having_seen(source.provenance.get(role, []), role)
            model = model.noting(origin=origin)
        return model

    def at_hop(self, hop: float) -> "Checkpoint":
        """The same weights with outputs `hop` seconds apart, for a model of single windows."""
        rates = sorted({info.rate for info in self.card.schema.streams.values()})
        if hop <= 0 or any(abs(hop * rate - round(hop * rate)) > 1e-3 for rate in rates):
            hertz = " and ".join(f"{rate:g}" for rate in rates)
            raise HarError(
                f"A hop of {hop:g} s is not a whole, positive number of samples at {hertz} Hz."
            )
        step, head = self.card.grid.step, self.network.head
        if abs(hop - step) < 1e-6:
            return self
        if head.look_back or head.look_ahead or "motion" in self.network.spec.types:
            raise HarError(f"This model learned from steps of {step:g} s. Leave out --hop.")
        spec = _self_contained(self.network).model_copy(update={"step": hop})
        network = Network(spec, self.card.schema, spec.types)
        network.load_state_dict(self.network.state_dict(), assign=True)
        moved = Checkpoint.of(network.eval(), self.card.origin)
        return moved.noting(
            provenance=self.card.provenance, scores=self.card.scores, profile=self.card.profile
        )


def read_card(path: Path | str) -> Card:
    """A checkpoint's card, without building its network."""
    return Card.from_dict(read_tensors(Path(path)).get("har"), path)


def _in_first_stream(key: str) -> str:
    return re.sub(r"\.scaling\.(standardise\.\w+|low|span)$", r".frames.0.scaling.\1", key)


def _self_contained(network: Network) -> NetworkSpec:
    """The spec that rebuilds `network` with no other file."""
    parts = {}
    for name, part in network.spec.encoders.items():
        fixed = network.encoder(name).fixed_settings()
        parts[name] = part.model_copy(update={"weights": None, **fixed})
    return network.spec.model_copy(update={"encoders": parts})


def _take_encoder(
    part: EncoderSpec, source: Checkpoint, schema: Schema
) -> tuple[EncoderSpec, Encoder]:
    """The encoder in `source` of the type of `part`, and its spec when placed as `part` says."""
    available = source.network.spec.encoders
    names = [name for name in available if available[name].type == part.type]
    if not names:
        raise HarError(f"{part.weights} has no {part.type} encoder.")
    encoder = source.network.encoder(names[0])
    needed = {}
    for stream in encoder.streams:
        needed[part.settings.get("stream", stream)] = source.card.schema.streams[stream]
    check_fits(replace(source.card.schema, streams=needed), schema, part.weights, "The data")
    placement = {key: value for key, value in part.settings.items() if key in PLACEMENT}
    changes = {**part.model_dump(include={"frozen", "augmented", "weights"}), **placement}
    return available[names[0]].model_copy(update=changes), encoder


def _output_names(network: Network) -> dict[str, list[str]]:
    """The columns of each output. The attribute rule only interprets its backbone's attributes."""
    if network.spec.head.type == "attribute_rule":
        return {"attributes": [name.partition("/")[2] for name in network.features]}
    names = {"classes": list(network.schema.classes)}
    if network.attributes is not None:
        names["attributes"] = list(network.schema.attributes)
    return names
