"""Lightning's `Trainer`, set up for the devices and processes that a run finds itself on."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from har.errors import HarError, unknown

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
ADVICE = (
    "many workers|persistent_workers|exists and is not empty|in eval mode at the start|sync_dist=True|LeafSpec|"
    "`training_step`|`srun` command is available|GPU available but not used|args parameter is intended|"
    "was deprecated in v4|JsonargparseDeprecation"
)
# The variables in which `torchrun` and `srun` give the processes on this node, and those on all nodes.
LAUNCHERS = (("LOCAL_WORLD_SIZE", "WORLD_SIZE"), ("SLURM_NTASKS_PER_NODE", "SLURM_STEP_NUM_TASKS"))


def is_first() -> bool:
    """Whether this is the process that writes, which is known before there is a `Trainer`."""
    return rank_zero_only.rank == 0  # type: ignore[attr-defined]


@contextmanager
def quietly() -> Iterator[None]:
    """Silence Lightning's chatter, and keep it from reporting success when it is told to terminate."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"(?s).*({ADVICE})")
        try:
            yield
        except SIGTERMException:
            raise SystemExit(143) from None
        except RuntimeError as error:
            # Told to exit while it makes a loader, Lightning fails in its own teardown. That is no failed run.
            if isinstance(error.__context__, SystemExit):
                raise error.__context__ from None
            raise


def new_trainer(
    given: Mapping[str, Any], distributed: bool = False, callbacks: Sequence[Any] = (), plugins: Sequence[Any] = ()
) -> Trainer:
    """`given` are the user's arguments. Unless `distributed`, it uses one device, whatever has started the process."""
    settings = {**TRAINER, **given, **FIXED}
    for name in settings.keys() - (known := signature(Trainer).parameters):
        raise unknown("setting of `trainer`", name, known)
    if not isinstance(settings["max_epochs"], int) or settings["max_epochs"] < 1:
        raise HarError("Set trainer.max_epochs to a whole number from 1.")
    if batches := int(settings.pop("fast_dev_run", 0)):  # Lightning's own would write no checkpoint to go on from.
        settings |= {"max_epochs": 1, "limit_train_batches": batches}
    settings["callbacks"] = [*callbacks, *_listed(settings.get("callbacks"))]
    settings["plugins"] = [*plugins, *_listed(settings.get("plugins"))]
    try:
        with quietly():
            return Trainer(**_placed(_on_device(settings), distributed))
    except (MisconfigurationException, TypeError, ValueError, RuntimeError) as error:
        raise HarError(f"Correct the settings of `trainer`: {error}") from None


def _on_device(settings: dict[str, Any]) -> dict[str, Any]:
    # Left to itself, Lightning would also take Apple's GPU, which lacks operations that the features need.
    if settings.get("accelerator", "auto") == "auto":
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if settings.get("precision") is None and settings["accelerator"] != "cpu" and torch.cuda.is_available():
        settings["precision"] = "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    return settings


def _placed(settings: dict[str, Any], distributed: bool) -> dict[str, Any]:
    if not distributed:
        # Otherwise Lightning would take a task of a Slurm array for a rank, and requeue it behind submitit's back.
        settings["plugins"].append(LightningEnvironment())
        return settings | {"devices": 1, "num_nodes": 1, "strategy": "auto"}
    launched = [(here, total) for here, total in LAUNCHERS if here in os.environ and int(os.environ.get(total, 1)) > 1]
    if launched:
        here, total = (int(os.environ[name]) for name in launched[0])
        settings |= {"devices": here, "num_nodes": max(1, total // here)}
    elif settings["devices"] != 1 and settings.get("num_nodes", 1) == 1:
        # Inside a Slurm job Lightning would otherwise wait for `srun` to start the other processes.
        settings["plugins"].append(LightningEnvironment())
    if settings.get("strategy", "auto") == "auto" and (settings["devices"] != 1 or settings.get("num_nodes", 1) > 1):
        # A backbone's last layer gets no gradient when the head reads only its embedding.
        settings["strategy"] = "ddp_find_unused_parameters_true"
    return settings


def _listed(value: Any) -> Sequence[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
