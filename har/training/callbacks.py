"""What Lightning needs beside its own callbacks for a run that survives being killed."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, EMAWeightAveraging
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from har.files import write_csv
from har.models.network import Network
from har.models.tensor_files import read_tensors, without_shared, write_tensors


class AtomicCheckpoints(TorchCheckpointIO):
    """Writes beside the target and renames, and loads nothing but tensors and plain data.

    Args:
        sharing: The folder that keeps the one copy of `network`'s large frozen weights.
    """

    def __init__(self, network: Network, sharing: Path) -> None:
        self.network, self.sharing = network, sharing

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_tensors(without_shared(checkpoint, self.network, self.sharing), Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_tensors(Path(path))


class Averaging(EMAWeightAveraging):
    """Copies the network once it is set up, when its buffers have their shapes, and keeps the copy on its device."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._device = trainer.strategy.root_device

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._average_model is None:
            super().setup(trainer, pl_module, "fit")

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self.on_fit_start(trainer, pl_module)
        super().on_load_checkpoint(trainer, pl_module, checkpoint)


class StayStopped(EarlyStopping):
    """Early stopping that holds when a run is resumed after it had already stopped."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = self.wait_count >= self.patience


class History(Callback):
    """Each epoch's metrics, to `metrics.csv`, a bar and `report`. On resuming, that gets the old ones too."""

    def __init__(
        self, folder: Path, report: Callable[[Mapping[str, float]], None], title: str, epochs_before: int = 0
    ) -> None:
        self.folder, self.report, self.title, self.epochs_before = folder, report, title, epochs_before
        self.rows: list[dict[str, float]] = []

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for row in self.rows:
            self.report(row)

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
            columns = list(dict.fromkeys(name for row in self.rows for name in row))
            write_csv(self.folder / "metrics.csv", columns, ([row.get(name) for name in columns] for row in self.rows))
        self.report(self.rows[-1])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = list(state_dict["rows"])
