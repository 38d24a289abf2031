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

START_SECONDS, FINISH_SECONDS = 30, 300


class Tracking(Settings):
    """Where runs are logged.

    Attributes:
        mode: `online` sends runs to W&B as they go. By default WANDB_MODE, or else `offline`, which sends nothing.
        project: By default WANDB_PROJECT, or else `har`.
        entity: The user or team; by default WANDB_ENTITY, or else the one who is logged in.
        checkpoints: Also log each model's checkpoint as an artifact.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str | None = None
    entity: str | None = None
    checkpoints: bool = False


class Run:
    """A W&B run. After its first failure it says so once and does nothing more."""

    _unreachable = False  # Once W&B cannot be reached, this process's later runs do not wait for it again.

    def __init__(self, tracking: Tracking | None = None) -> None:
        self.tracking = tracking or Tracking()
        self._run: Any = None
        self._epochs = 0.0

    @contextmanager
    def open(self, folder: Path, name: str, config: Mapping[str, Any], **details: Any) -> Iterator["Run"]:
        """Log under `folder`. The same folder, name and config continue the same run."""
        folder = folder.resolve()  # W&B writes from a process of its own, whose working folder may be another.
        mode = self.tracking.mode or os.environ.get("WANDB_MODE") or "offline"
        details |= {"id": digest(str(folder), name, config), "name": name, "config": config}
        if mode == "online" and not Run._unreachable:
            self._safely(lambda wandb: self._start(wandb, True, folder, details), "runs are kept for `wandb sync`")
            Run._unreachable = self._run is None
        if mode != "disabled" and self._run is None:
            details["id"] += "-kept" * (mode == "online")  # The attempt that failed still holds the plain one.
            self._safely(lambda wandb: self._start(wandb, False, folder, details))
        status = 1
        try:
            yield self
            status = 0
        finally:
            self._send(lambda _: self._run.finish(exit_code=status))
            self._run = None

    def _start(self, wandb: Any, online: bool, folder: Path, details: Mapping[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Tables and checkpoints wait here to be sent. W&B's own choice is the home folder, which is small on clusters.
        os.environ["WANDB_DATA_DIR"] = str(folder / "wandb")
        settings = wandb.Settings(silent=True, console="off", save_code=False, disable_git=True)
        settings.init_timeout = settings.login_timeout = START_SECONDS
        settings.finish_timeout = FINISH_SECONDS
        if not online:
            # Collecting these costs more than a small fold takes to train.
            settings.x_disable_stats = settings.x_disable_meta = settings.x_disable_machine_info = True
            settings.x_save_requirements = False
        place = {"project": self.tracking.project or os.environ.get("WANDB_PROJECT", "har"), "dir": folder}
        place |= {"mode": "online", "resume": "allow"} if online else {"mode": "offline"}
        self._run = wandb.init(entity=self.tracking.entity, reinit="create_new", settings=settings, **place, **details)
        self._run.define_metric("*", step_metric="epoch")
        self._epochs = self._run.summary.get("epoch", 0) if self._run.resumed else 0

    def log(self, values: Mapping[str, Any]) -> None:
        self._send(lambda _: self._run.log(dict(values)))

    def epoch(self, row: Mapping[str, float]) -> None:
        """Log an epoch's metrics, unless the run that this one continues has them."""
        if row["epoch"] > self._epochs:
            self.log(row)

    def summarise(self, values: Mapping[str, Any]) -> None:
        self._send(lambda _: self._run.summary.update(dict(values)))

    def table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self._send(lambda wandb: self._run.log({name: wandb.Table(list(header), [list(row) for row in rows])}))

    def confusion(self, classes: Sequence[str], counts: Sequence[Sequence[int]]) -> None:
        """W&B's own chart of (true, predicted) counts, which costs far less than drawing one."""
        columns = ["Actual", "Predicted", "nPredictions"]
        rows = [[true, said, counts[i][j]] for i, true in enumerate(classes) for j, said in enumerate(classes)]

        def chart(wandb: Any) -> Any:
            return wandb.plot_table("wandb/confusion_matrix/v1", wandb.Table(columns, rows), {c: c for c in columns})

        self._send(lambda wandb: self._run.log({"confusion": chart(wandb)}))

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

    def _safely(self, action: Callable[[Any], object], remedy: str = "this run goes on without it") -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            import wandb

            action(wandb)
        except Exception as error:  # Whatever goes wrong in logging, the local files are complete.
            log.warning("W&B failed, so %s: %s", remedy, error)
            self._run = None
