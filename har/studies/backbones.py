"""Training one model of a study, with a backbone pretrained inside the fold where it needs one."""

import time
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock

from har.data.datamodules import WindowDataModule
from har.data.folds import Piece, Split, clear_of, divide
from har.models.checkpoint import read_card
from har.models.network import Network, offered_streams
from har.models.parts import READS
from har.studies.experiment import Experiment
from har.training.building import build_model
from har.training.config import ModelConfig, with_encoders, without_idle_backbones
from har.training.fitting import RunOptions, fit
from har.training.task import ActivityTask
from har.training.tracking import open_run


def train_model(
    experiment: Experiment, config: ModelConfig, seed: int, split: Split, options: RunOptions
) -> tuple[ActivityTask, WindowDataModule]:
    """The trained model, and the DataModule that serves it."""
    task, data = build_task(experiment, config, seed, split)
    began = time.perf_counter()
    fit(task, data, replace(options, trainer=config.trainer, shared_weights=experiment.out))
    seconds = time.perf_counter() - began
    task.card = task.model.noting(provenance={"training_seconds": seconds}).card
    return task, data


def build_task(
    experiment: Experiment, config: ModelConfig, seed: int, split: Split
) -> tuple[ActivityTask, WindowDataModule]:
    """A model ready to be fitted, and its data. Any backbone that it needs is pretrained first.

    A head trusts a frozen backbone too much if it learns from outputs on the backbone's own
    training data. So the training data is halved, and each half is described by a backbone that was
    trained on the other. A backbone that is `augmented` never meets the same data twice, and needs
    none of that, unless it is so large that its outputs are cached all the same.
    """
    encoders = config.model.network.encoders
    pretrained = needs_pretraining(experiment, config)
    frozen = [name for name in pretrained if encoders[name].frozen]
    store = experiment.store
    stand_ins: dict[Piece, Network] = {}
    made: list[Path] = []

    def pretrain(pieces: tuple[Piece, ...]) -> Path:
        made.append(_pretrain(experiment, config, seed, replace(split, train=pieces)))
        return made[-1]

    def network_with(backbone: Path) -> Network:
        spec = with_weights(experiment, config, backbone).model.network
        return build_model(spec, store.schema, store.origin).network

    if config.data.batching.augmentation and any(encoders[name].augmented for name in frozen):
        cached = network_with(pretrain(split.train)).fixed_encoders(augmenting=True)
        frozen = [name for name in frozen if name in cached]
    if not frozen:
        backbone = pretrain(split.train) if pretrained else None
    else:
        rest, second = divide(store, split.train, 2)
        halves = tuple(clear_of(store, rest, second)), tuple(second)
        if any(encoders[name].settings.get("provides", "outputs") != "outputs" for name in frozen):
            # The embeddings of two backbones mean different things. So there is only one, and the
            # head learns from the other half alone.
            backbone = pretrain(halves[0])
            split = replace(split, train=halves[1])
        else:
            for own, other in (halves, halves[::-1]):
                stand_ins |= dict.fromkeys(other, network_with(pretrain(own)))
            backbone = pretrain(split.train)
            split = replace(split, train=halves[0] + halves[1])

    cache = experiment.cache or experiment.out / "cache"
    memory, workers = config.data.memory, config.data.workers
    data = WindowDataModule(store, seed=seed, cache=cache, memory=memory, workers=workers)
    data.split = split
    torch.manual_seed(seed)
    task = ActivityTask.from_config(with_weights(experiment, config, backbone), data)
    task.stand_ins = stand_ins
    seconds = sum(read_card(path).provenance["training_seconds"] for path in set(made))
    task.card = task.model.noting(provenance={"pretraining_seconds": seconds}).card
    return task, data


def needs_pretraining(experiment: Experiment, config: ModelConfig) -> list[str]:
    """The encoders whose weights are pretrained inside each fold."""
    names = []
    config = without_idle_backbones(config, experiment.store.schema)
    for name, part in config.model.network.encoders.items():
        if part.weights and experiment.weights_path(part.weights) is None:
            names.append(name)
    return names


def pretraining_for(experiment: Experiment, user: ModelConfig) -> ModelConfig:
    """The config of the backbone of the model `user`, which reads no stream that this does not."""
    config = experiment.study.pretraining()
    network = config.model.network
    wanted = _backbone_streams(experiment, user)
    network.without += [
        name for name in _backbone_streams(experiment, config) if name not in wanted
    ]
    return config


def _backbone_streams(experiment: Experiment, config: ModelConfig) -> list[str]:
    offered = offered_streams(config.model.network, experiment.store.schema)
    return offered.of_kind(*READS["temporal_cnn"])


def with_weights(experiment: Experiment, config: ModelConfig, backbone: Path | None) -> ModelConfig:
    """The config with a file for each `weights`, which is `backbone` if the study names none."""
    changes = {}
    for name, part in config.model.network.encoders.items():
        if part.weights:
            changes[name] = {"weights": str(experiment.weights_path(part.weights) or backbone)}
    return with_encoders(config, changes)


def _pretrain(experiment: Experiment, user: ModelConfig, seed: int, split: Split) -> Path:
    """The checkpoint of a backbone trained on `split`. Models of one fold and seed share it."""
    study, store = experiment.study, experiment.store
    config, split = pretraining_for(experiment, user), replace(split, test=(), unlabelled=())
    folder = experiment.out / "backbones" / experiment.key(config, seed, split)
    if "accelerator" in user.trainer:  # A model that stays off the GPU does so as a whole.
        config.trainer.setdefault("accelerator", user.trainer["accelerator"])
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "model.ckpt").exists():
            name, settings = f"pretrain/{folder.name}", config.model_dump()
            details = {"group": f"{study.name}/pretrain", "job_type": "pretrain"}
            with open_run(study.wandb, experiment.out, name, settings, folder, **details) as logger:
                options = RunOptions(folder, logger=logger, title="Pretraining")
                task, _ = train_model(experiment, config, seed, split, options)
            learned = "attributes" if store.schema.attributes else "classes"
            description = (
                f"pretrained on the {learned} of {store.origin.name}'s training data, not LARa's "
                "weights"
            )
            task.model.noting(provenance={"description": description}).save(folder / "model.ckpt")
    return folder / "model.ckpt"
