"""From a config to the network that training starts with."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from har.errors import HarError, listing
from har.models.card import check_fits
from har.models.centring import check_centring
from har.models.checkpoint import Checkpoint
from har.models.spec import EncoderSpec, NetworkSpec
from har.recording import Origin, Schema
from har.training.config import BACKBONE, PUBLISHED


def build_model(
    spec: NetworkSpec, schema: Schema, origin: Origin, backbone: Path | None = None
) -> Checkpoint:
    """An untrained network for data with this schema.

    Args:
        spec: The network.
        schema: The data's streams and classes.
        origin: Where the data came from.
        backbone: The file for encoders whose `weights` is `backbone`: a checkpoint, or a published
            LARa network.
    """
    waiting = [name for name, part in spec.encoders.items() if part.weights == BACKBONE]
    if waiting and backbone is None:
        raise HarError(
            f"Give this model a backbone: --model.network.encoders.{waiting[0]}.weights CKPT, or "
            "`backbone=` in Python. One comes from training the config `pretrain` or from "
            "`har import-lara`; `har compare` makes its own."
        )
    if backbone is not None and not waiting:
        raise HarError(
            "This model has no encoder with `weights: backbone`. Leave the backbone out."
        )
    spec = _with_usable_head(spec, schema)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if backbone is not None and backbone.suffix == PUBLISHED:
            from har.models.lara.published import import_lara

            published, backbone = backbone, Path(folder, backbone.name)
            import_lara(published).save(backbone)
        encoders = dict(spec.encoders)
        for name in waiting:
            encoders[name] = encoders[name].model_copy(update={"weights": str(backbone)})
        return Checkpoint.create(spec.model_copy(update={"encoders": encoders}), schema, origin)


def continue_model(spec: NetworkSpec, schema: Schema, origin: Origin, path: Path) -> Checkpoint:
    """The network of `spec` with all the weights of the checkpoint at `path`, to train further."""
    source = Checkpoint.load(path, spec.types)
    check_fits(source.card.schema, schema, path, "The data")
    check_centring(source.card, origin, path, "The data")
    classes = source.card.schema.classes
    if new := [name for name in schema.classes if name not in classes]:
        raise HarError(
            f"{path} does not know the classes {listing(new)}. Use `map` in the manifest, or train "
            "a new model."
        )
    encoders = {}
    for name, part in spec.encoders.items():
        saved = source.card.network["encoders"].get(name)
        if part.weights:
            encoders[name] = part.model_copy(update={"weights": str(path)})
        elif saved and saved["type"] == part.type:
            given = {**part.settings, "frozen": part.frozen}
            encoders[name] = EncoderSpec.model_validate({**saved, **given})
        else:
            encoders[name] = part
    spec = _with_usable_head(spec, schema).model_copy(update={"encoders": encoders})
    streams = {**schema.streams, **source.card.schema.streams}
    model = Checkpoint.create(spec, replace(source.card.schema, streams=streams), origin)
    try:
        model.network.load_state_dict(source.network.state_dict())
        same = model.card.grid == source.card.grid
    except RuntimeError:
        same = False
    if not same:
        raise HarError(
            f"{path} holds another network than this config describes. Give the config that it was "
            "trained with."
        )
    return model.inheriting([source.card]).noting(
        provenance={"started_from": path.name}, profile=source.card.profile
    )


def _with_usable_head(spec: NetworkSpec, schema: Schema) -> NetworkSpec:
    """On data without attributes, a temporal CNN that is trained alone learns the classes."""
    learners = [part for part in spec.encoders.values() if not part.weights]
    pretraining = [part.type for part in learners] == ["temporal_cnn"]
    if pretraining and spec.head.type == "attribute_rule" and not schema.attributes:
        return spec.model_copy(update={"head": spec.head.model_copy(update={"type": "direct"})})
    return spec
