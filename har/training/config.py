"""A model's config. `har train`, studies, sweeps and `ActivityTask.from_config` all read this."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PrivateAttr, model_serializer, model_validator

from har.data.folds import Folds
from har.data.sampling import Batching
from har.evaluation.scores import Scoring
from har.models.network import has_input, offered_streams
from har.models.spec import NetworkSpec
from har.recording import Schema
from har.settings import AUTO, Settings, merge, without_auto
from har.training.recipe import Recipe
from har.training.tracking import Tracking

log = logging.getLogger(__name__)

BACKBONE = "backbone"  # As an encoder's `weights`, it stands for a file that is given elsewhere.
PUBLISHED = ".pt"  # The suffix by which a backbone is known as one of LARa's own networks.
# The settings that may be `auto`, where `*` is any encoder's name. `har.training.plan` has a rule
# for each.
PLANNED = (
    "model.network.step",
    "model.network.window",
    "model.network.encoders.*.window",
    "model.network.encoders.*.ahead",
    "model.network.head.reach",
    "model.network.head.channels",
    "model.recipe.lr",
    "model.recipe.muon_lr",
    "model.recipe.backbone_lr",
    "data.batching.crop",
    "data.batching.size",
    "data.batching.per_epoch",
    "data.batching.augmentation.sensor_rotation",
    "data.batching.augmentation.wander",
)


class ModelBlock(Settings):
    """The network and how it is trained.

    Attributes:
        network: Encoders and head; see docs/models.md.
        recipe: Loss and optimiser.
    """

    network: NetworkSpec
    recipe: Recipe = Recipe()


class DataBlock(Settings):
    """How data is served.

    Attributes:
        batching: Crops, labels and augmentation.
        memory: Gigabytes of samples to hold on the device. What does not fit is read as needed.
        workers: Processes that read what is not held.
    """

    batching: Batching = Batching()
    memory: float = Field(default=1.0, ge=0)
    workers: int = Field(default=1, ge=0)


class ModelConfig(Settings):
    """All that decides how a model is trained, on whatever data.

    A setting that is `auto` has its default here, until a plan replaces it. It is dumped as `auto`.

    Attributes:
        trainer: Arguments of Lightning's `Trainer`. Callbacks and loggers are given as
            `{class_path: ..., init_args: ...}`.
    """

    model: ModelBlock
    data: DataBlock = DataBlock()
    trainer: dict[str, Any] = Field(default_factory=dict)
    _auto: list[str] = PrivateAttr(default_factory=list)

    @property
    def auto(self) -> list[str]:
        """The dotted keys of the settings that are left to the plan."""
        return self._auto

    def with_defaults(self) -> dict[str, Any]:
        """A dump in which the `auto` settings have their defaults."""
        plain = self.model_copy()
        plain._auto = []
        return plain.model_dump()

    @model_validator(mode="wrap")
    @classmethod
    def _set_auto_aside(cls, content: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(content, Mapping):
            return validate(content)
        settled, auto = without_auto(content, PLANNED)
        config = validate(settled)
        config._auto = auto
        return config

    @model_serializer(mode="wrap")
    def _put_auto_back(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return merge(dump(self), dict.fromkeys(self._auto, AUTO))


class RunData(DataBlock):
    """Which data is served, and how.

    Attributes:
        store: A file from `har prepare`.
        folds: How data is held out.
        fold: The fold whose test data is held out. Null trains on all but the validation data.
        cache: The folder for the outputs of frozen encoders; by default beside the store.
    """

    store: Path | None = None
    folds: Folds = Folds()
    fold: int | None = None
    cache: Path | None = None


class RunConfig(ModelConfig):
    """The config of `har train` and `har eval`: a model's, and where its run goes.

    Attributes:
        out: The folder of the run.
        seed_everything: The seed.
        checkpoint: What `train` starts from, or what `eval` scores (by default OUT/model.ckpt).
        initial_weights: What `train` starts from. A saved config has this in place of `checkpoint`.
        allow: Your own classes that a checkpoint may build.
        scoring: What `eval` counts.
        wandb: Where the run is logged.
    """

    model: ModelBlock = ModelBlock(network=NetworkSpec())
    data: RunData = RunData()
    out: Path = Path("runs/train")
    seed_everything: NonNegativeInt = 0
    checkpoint: Path | None = None
    initial_weights: Path | None = None
    allow: list[str] = Field(default_factory=list)
    scoring: Scoring = Scoring()
    wandb: Tracking = Tracking()


def with_encoders(
    config: ModelConfig, changes: Mapping[str, Mapping[str, Any] | None]
) -> ModelConfig:
    """A copy with other settings for some encoders. None removes one."""
    return config.model_validate(merge(config.model_dump(), {"model.network.encoders": changes}))


def without_idle_backbones(config: ModelConfig, schema: Schema) -> ModelConfig:
    """A copy without the pretrained encoders that have no stream, and so need no weights."""
    network = config.model.network
    offered = offered_streams(network, schema)
    idle: dict[str, None] = {}
    for name, part in network.encoders.items():
        if part.weights and not has_input(part, offered):
            idle[name] = None
    return with_encoders(config, idle)


def recipe_from_format_1(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """A stored recipe without the options that format 1 had and that no longer exist."""
    kept = dict(recipe)
    kept.pop("onset", None)
    for option in ("average", "onset_weight"):
        if kept.pop(option, None):
            log.warning("This was trained with `recipe.%s`, which any new training lacks.", option)
    return kept
