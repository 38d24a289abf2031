"""What Lightning needs beside its own callbacks for a run that survives being killed."""

from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from har.files import write_csv
from har.models.checkpoint import read_tensors, write_tensors
from har.training.tracking import Run


class AtomicCheckpoints(TorchCheckpointIO):
    """Writes beside the target and renames, and loads nothing but tensors and plain data."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_tensors(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_tensors(Path(path))


class StayStopped(EarlyStopping):
    """Early stopping that holds when a run is resumed after it had already stopped."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = self.wait_count >= self.patience


class History(Callback):
    """Each epoch's metrics, to `metrics.csv`, W&B and a progress bar."""

    def __init__(self, folder: Path, run: Run, title: str, epochs_before: int = 0) -> None:
        self.folder, self.run, self.title, self.epochs_before = folder, run, title, epochs_before
        self.rows: list[dict[str, float]] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        hidden = None if trainer.is_global_zero else True
        self.bar = tqdm(desc=self.title, total=trainer.max_epochs, initial=len(self.rows), leave=False, disable=hidden)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log_epoch()  # type: ignore[operator]
        row = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.rows.append({"epoch": self.epochs_before + len(self.rows) + 1, **row})
        self.bar.set_postfix(row, refresh=False)
        self.bar.update()
        if trainer.is_global_zero:
            write_csv(self.folder / "metrics.csv", list(self.rows[0]), (list(row.values()) for row in self.rows))
            self.run.log(self.rows[-1])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = list(state_dict["rows"])
