"""One training run: from a task and its data to a calibrated checkpoint. It resumes from its own folder."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EMAWeightAveraging, ModelCheckpoint

from har.data.folds import Split, joined
from har.data.module import WindowData
from har.data.targets import Targets
from har.evaluation.calibration import best_temperature
from har.evaluation.decoding import Decoder
from har.models.checkpoint import PREFIX, Checkpoint, read_tensors
from har.training.callbacks import AtomicCheckpoints, History, StayStopped
from har.training.held_out import learned_from
from har.training.inference import predictions
from har.training.task import Task
from har.training.tracking import Run

MONITOR = {"monitor": "validation/macro_f1", "mode": "max"}
TRAINER = {
    "max_epochs": 20,
    "devices": 1,
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}
# The loaders divide the data among processes themselves, and each is built for one epoch.
FIXED = {"use_distributed_sampler": False, "reload_dataloaders_every_n_epochs": 1}
# Lightning's advice on things that are done this way on purpose.
ADVICE = ".*(many workers|exists and is not empty|in eval mode at the start|sync_dist=True|LeafSpec|`training_step`).*"


@dataclass(frozen=True)
class Session:
    """Where and how a run goes: its folder, arguments for Lightning's `Trainer`, and its W&B run."""

    folder: Path
    trainer: Mapping[str, Any] = field(default_factory=dict)
    run: Run = field(default_factory=Run)
    title: str = "Training"


def fit(task: Task, data: WindowData, session: Session) -> Checkpoint | None:
    """Train, calibrate on the validation data, and extend. Of several processes, only the first gets the result."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    split, recipe = data.split, task.recipe
    trainer = _train(task, data, session, session.folder)
    epochs = trainer.current_epoch
    if split.validation and recipe.patience:
        best = read_tensors(session.folder / "best.ckpt")
        task.network.load_state_dict({name.removeprefix(PREFIX): value for name, value in best["state_dict"].items()})
        epochs = best["epoch"] + 1
    if split.validation:
        task.network.temperature.fill_(_temperature(Checkpoint(task.network.eval(), task.card), data))
    if split.validation and recipe.extend:
        data.split = Split(joined(data.store, split), test=split.test)
        longer = Session(session.folder, {**session.trainer, "max_epochs": recipe.extend}, session.run, session.title)
        trainer = _train(task.train(), data, longer, session.folder / "extended", trainer.current_epoch)
    if not trainer.is_global_zero:
        return None
    return finished(task, data, epochs=epochs)


def finished(task: Task, data: WindowData, **provenance: Any) -> Checkpoint:
    """The trained network with its decoder, and a record of what it learned from."""
    network, recipe = task.network.cpu().eval(), task.recipe
    decoded = recipe.decode and not network.schema.clips
    decoder = Decoder.fit(data.targets.sequences(), len(network.schema.classes), network.grid.step) if decoded else None
    inherited = task.card.provenance["learned_from"]
    provenance |= {
        "data": data.store.fingerprint,
        "learned_from": inherited + learned_from(data.store, data.split.train),
    }
    provenance |= {"seed": data.seed, "recipe": recipe.model_dump(), "batching": data.batching.model_dump()}
    return Checkpoint(network, task.card).noting(decoder=decoder, provenance=provenance)


def _train(task: Task, data: WindowData, session: Session, folder: Path, epochs_before: int = 0) -> Trainer:
    settings = {**TRAINER, **session.trainer, **FIXED}
    validating = bool(data.split.validation)
    ours: list[Callback] = [History(folder, session.run, session.title, epochs_before)]
    settings["callbacks"] = [*ours, *_keepers(task, folder, validating), *_listed(settings.get("callbacks"))]
    settings["plugins"] = [AtomicCheckpoints(), *_listed(settings.get("plugins"))]
    settings["default_root_dir"] = folder
    if not validating:
        settings["limit_val_batches"] = 0
    if settings.get("precision") is None and settings.get("accelerator") != "cpu" and torch.cuda.is_available():
        settings["precision"] = "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    last = folder / "last.ckpt"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ADVICE)
        trainer = Trainer(**settings)
        trainer.fit(task, datamodule=data, ckpt_path=last if last.exists() else None, weights_only=True)
    return trainer


def _keepers(task: Task, folder: Path, validating: bool) -> list[Callback]:
    """The best epoch is saved before the last, so that a run resumed from the last never lacks its best."""
    saving: dict[str, Any] = {"dirpath": folder, "enable_version_counter": False, "save_on_train_epoch_end": True}
    recipe = task.recipe
    keepers: list[Callback] = [EMAWeightAveraging(use_buffers=False, decay=recipe.average)] if recipe.average else []
    if validating and recipe.patience:
        keepers.append(StayStopped(patience=recipe.patience, check_on_train_epoch_end=True, **MONITOR))  # type: ignore[arg-type]
    if validating:
        keepers.append(ModelCheckpoint(filename="best", save_weights_only=True, **MONITOR, **saving))
    return [*keepers, ModelCheckpoint(filename="last", **saving)]


def _listed(value: Any) -> Sequence[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _temperature(model: Checkpoint, data: WindowData) -> float:
    model.network.temperature.fill_(1.0)
    excerpts = data.excerpts(data.split.validation)
    targets = Targets(excerpts, data.batching.rule, data.batching.positive)
    kept = slice(1 if model.card.schema.clips else None)
    probabilities = [found.heads["classes"][kept] for found in predictions(model, excerpts)]
    shares = [targets.of(place)["classes"][kept] for place in range(len(excerpts))]
    return best_temperature(np.concatenate(probabilities), np.concatenate(shares))
