"""Timing the steps of a real training run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback

from benchmarks.timing import now
from har.data.module import WindowData
from har.settings import merge
from har.training.config import ModelConfig, read_config
from har.training.fit import Session, fit
from har.training.task import Task

WARM_UP = 1


class Clock(Callback):
    """Each step's start and end. Reading, gathering and augmenting a batch fall between two steps."""

    def __init__(self) -> None:
        self.starts: list[tuple[float, float]] = []
        self.ends: list[tuple[float, float]] = []

    def on_train_batch_start(self, *_: Any) -> None:
        self.starts.append(now())

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(now())

    @property
    def seconds(self) -> list[float]:
        """Of a whole step, on the wall and on the processor."""
        return np.diff(self.ends[WARM_UP:], axis=0).mean(0).tolist()

    @property
    def waiting(self) -> float:
        """The share of the time between steps. It is an upper bound: the clock keeps loading from overlapping them."""
        gaps = np.array(self.starts[WARM_UP + 1 :]) - self.ends[WARM_UP:-1]
        return float(gaps[:, 0].mean() / self.seconds[0])


def assembled(store: Path, config: str, changes: Mapping[str, Any]) -> tuple[Task, WindowData]:
    settings = ModelConfig.model_validate(merge(read_config(config), changes))
    task = Task(store, settings.model.network.model_dump(), settings.model.recipe)
    return task, WindowData(store, **dict(settings.data))


def one_epoch(store: Path, config: str, changes: Mapping[str, Any], folder: Path) -> Clock:
    """Train a shipped model for one epoch, with validation, calibration and checkpoints."""
    task, data = assembled(store, config, {"model.recipe.extend": 0, **changes})
    clock = Clock()
    fit(task, data, Session(folder, {"max_epochs": 1, "callbacks": [clock]}))
    return clock
