"""Weights & Biases, as a copy of the local record that can never stop a run."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from har.files import digest
from har.settings import Settings

log = logging.getLogger(__name__)


class Tracking(Settings):
    """Where runs are logged.

    Attributes:
        mode: `online` sends runs to W&B as they go. By default WANDB_MODE, or else `offline`, which sends nothing.
        project: The W&B project.
        entity: The W&B user or team.
        checkpoints: Also log each model's checkpoint as an artifact.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str = "har"
    entity: str | None = None
    checkpoints: bool = False


class Run:
    """A W&B run. After its first failure it says so once and does nothing more."""

    def __init__(self, tracking: Tracking | None = None) -> None:
        self.tracking = tracking or Tracking()
        self._run: Any = None

    @contextmanager
    def open(self, folder: Path, name: str, config: Mapping[str, Any], **details: Any) -> Iterator["Run"]:
        """Log under `folder`. The same folder, name and config continue the same run."""
        mode = self.tracking.mode or os.environ.get("WANDB_MODE", "offline")
        if mode != "disabled":
            identity = digest(str(folder.resolve()), name, config)
            self._safely(
                lambda wandb: self._start(wandb, mode, folder, id=identity, name=name, config=config, **details)
            )
        status = 1
        try:
            yield self
            status = 0
        finally:
            self._send(lambda _: self._run.finish(exit_code=status))
            self._run = None

    def _start(self, wandb: Any, mode: str, folder: Path, **details: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        settings = wandb.Settings(silent=True, console="off", save_code=False, disable_git=True, init_timeout=30)
        if mode != "online":
            # Collecting these costs more than a small fold takes to train.
            settings.x_disable_stats = settings.x_disable_meta = settings.x_disable_machine_info = True
        place = {"dir": folder, "project": self.tracking.project, "entity": self.tracking.entity}
        resume = "allow" if mode == "online" else None
        self._run = wandb.init(mode=mode, resume=resume, reinit="create_new", settings=settings, **place, **details)
        self._run.define_metric("*", step_metric="epoch")

    def log(self, values: Mapping[str, Any]) -> None:
        self._send(lambda _: self._run.log(dict(values)))

    def summarise(self, values: Mapping[str, Any]) -> None:
        self._send(lambda _: self._run.summary.update(dict(values)))

    def table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self._send(lambda wandb: self._run.log({name: wandb.Table(list(header), [list(row) for row in rows])}))

    def figure(self, name: str, draw: Callable[[], Any]) -> None:
        """`draw` makes a matplotlib figure, and is called only if there is a run to take it."""
        self._send(lambda wandb: self._run.log({name: wandb.Image(draw())}))

    def artifact(self, path: Path, name: str) -> None:
        """Log a checkpoint, or a bundle's folder."""
        safe = "".join(character if character.isalnum() and character.isascii() else "-" for character in name)
        self._send(lambda _: self._run.log_artifact(str(path), safe, "model"))

    def _send(self, action: Callable[[Any], object]) -> None:
        if self._run is not None:
            self._safely(action)

    def _safely(self, action: Callable[[Any], object]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            import wandb

            action(wandb)
        except Exception as error:  # Whatever goes wrong in logging, the local files are complete.
            log.warning("W&B failed, so this run goes on without it: %s", error)
            self._run = None
