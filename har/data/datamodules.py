"""The Lightning DataModules: windows of mocap with context, or of IMUs with video."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from har.data.augment import augment
from har.data.crops import Batch, CropDataset
from har.data.excerpt import Excerpt
from har.data.folds import (
    ROUNDING,
    Folds,
    Piece,
    Split,
    clear_of,
    guard,
    hold_out,
    splits,
    whole,
    without_labels,
)
from har.data.sampling import Batching, InOrder, TrainingSampler, validation_crops
from har.data.store import Store
from har.data.targets import Targets
from har.data.tracks import Track
from har.data.transfer import to_device
from har.errors import HarError, listing
from har.features.keys import InputKey
from har.files import STORE_SUFFIXES, digest
from har.grid import Grid
from har.recording import Kind, Schema, Segment
from har.settings import check, merge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CPU = torch.device("cpu")
PREPARED_STORES = Path("runs", "stores")


@dataclass(frozen=True)
class BatchSpec:
    """What a DataModule is to serve. An `ActivityTask` gives it the one that its network needs.

    Attributes:
        schema: The streams, channels and classes.
        grid: The steps and their windows.
        inputs: The keys of the inputs.
        batching: The model's own settings, over which those given to the DataModule are laid.
        attributes: Also serve the data's attributes as targets.
        look_back: Steps before an output on which it depends. Validation crops include them.
        look_ahead: Steps after it, likewise.
        add_features: Attaches the cached features that `inputs` names to the excerpt of a piece.
        device: Where samples are held and batches are made, as far as memory allows.
        fixed_shape: Give all training batches one shape.
        seen: The pieces that the model has learned from, on which it is never tested.
    """

    schema: Schema
    grid: Grid
    inputs: Sequence[InputKey]
    batching: Batching
    attributes: bool = False
    look_back: int = 0
    look_ahead: int = 0
    add_features: Callable[[Excerpt], Excerpt] | None = None
    device: torch.device = CPU
    fixed_shape: bool = False
    seen: Sequence[Piece] = ()


class WindowDataModule(LightningDataModule):
    """Serves every stream of a data set, cut into crops of consecutive windows.

    A training or validation batch is a dictionary. `inputs` maps each stream to its values
    (crops, time, channels), which are zero in gaps, and to a bool mask of that shape. Video is
    (crops, time, height, width, 3) uint8. `classes` (crops, steps, classes) is each class's share
    of each step, and all zero where there is no label. Testing and predicting go through whole
    recordings, an `Excerpt` at a time.

    Args:
        store: A file from `har prepare`, or a manifest by its path or shipped name. A manifest is
            prepared into `runs/stores`, where later calls find it.
        fold: The fold whose test data is held out. None trains on all but the validation data.
        folds: How data is held out; by default one person at a time.
        batching: Keys of `Batching`, such as `{"size": 32}`. They win over the model's own.
        root: The folder of a manifest's files; by default the manifest's own.
        step: Seconds per step when no model says otherwise.
        seed: Decides crops and augmentation; by default that of `seed_everything`, or 0.
        cache: The folder for the outputs of frozen encoders; by default beside the store.
        memory: Gigabytes of samples to hold on the device. What does not fit is read as needed.
        workers: Processes that read what is not held.

    Attributes:
        labels: Segments to serve for some pieces in place of their own, such as pseudo-labels.
        splices: Whether augmentation also splices crops, as `CropDataset` describes.
    """

    # The kinds of stream to serve, and those of which there must be one. None means all.
    kinds: ClassVar[tuple[Kind, ...] | None] = None
    required: ClassVar[tuple[Kind, ...]] = ()

    def __init__(
        self,
        store: Store | Path | str,
        fold: int | None = None,
        *,
        folds: Folds | Mapping[str, Any] | None = None,
        batching: Mapping[str, Any] | None = None,
        root: Path | str | None = None,
        step: float = 0.1,
        seed: int | None = None,
        cache: Path | str | None = None,
        memory: float = 1.0,
        workers: int = 1,
    ) -> None:
        super().__init__()
        self.store = _open_or_prepare(store, root)
        self.schema = self._own_streams(self.store)
        self.fold, self.folds = fold, check(Folds, folds or {}, "`folds`")
        self.batching_changes = dict(batching or {})
        self.step, self.memory, self.workers = step, memory, workers
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        self.cache = Path(cache or f"{self.store.path}.cache")
        self.batches_trained = 0
        self.labels: Mapping[Piece, Sequence[Segment]] = {}
        self.splices = False
        self._split: Split | None = None
        self._spec: BatchSpec | None = None
        self._datasets: dict[str, CropDataset] = {}
        self._reads_lazily = False

    def __repr__(self) -> str:
        streams = []
        for name, info in self.schema.streams.items():
            streams.append(f"{name} ({len(info.channels)} channels at {info.rate:g} Hz)")
        return "\n  ".join(
            [
                f"{type(self).__name__}(fold={self.fold}) of {self.store!r}",
                f"streams: {listing(streams)}",
                f"classes: {listing(self.schema.classes)}",
            ]
        )

    __str__ = __repr__

    def _own_streams(self, store: Store) -> Schema:
        if self.kinds is None:
            return store.schema
        if not store.schema.of_kind(*self.required):
            found = listing(f"{name} ({info.kind})" for name, info in store.schema.streams.items())
            raise HarError(
                f"{type(self).__name__} needs a stream of kind {' or '.join(self.required)}, and "
                f"{store.path} has: {found}. WindowDataModule serves streams of any kind."
            )
        return store.schema.with_streams(store.schema.of_kind(*self.kinds))

    @property
    def split(self) -> Split:
        """The pieces of recordings to train, validate and test on. It can be set."""
        if self._split is None:
            self._split = self._split_by_fold()
        return self._split

    @split.setter
    def split(self, split: Split) -> None:
        guard(self.store, split)
        self._split, self._datasets = split, {}

    def _split_by_fold(self) -> Split:
        if self.fold is None:
            return hold_out(self.store, whole(self.store) + without_labels(self.store), self.folds)
        every = splits(self.store, self.folds)
        if not 0 <= self.fold < len(every):
            raise HarError(f"There is no fold {self.fold}. The folds are 0 to {len(every) - 1}.")
        return every[self.fold]

    @property
    def spec(self) -> BatchSpec:
        """What is served. Until `serve` is called, that is every stream at steps of `step`."""
        if self._spec is None:
            rates = [info.rate for info in self.schema.streams.values()]
            grid = Grid.nearest(self.step, None, rates)
            attributes = bool(self.schema.attributes)
            self._spec = BatchSpec(
                self.schema, grid, [*self.schema.streams], Batching(), attributes
            )
        return self._spec

    def serve(self, spec: BatchSpec) -> None:
        """Serve as `spec` says from now on."""
        self._spec, self._datasets = spec, {}

    def batching_over(self, defaults: Batching) -> Batching:
        """A model's batching, with the keys that this DataModule was given laid over it."""
        return check(Batching, merge(defaults.model_dump(), self.batching_changes), "`batching`")

    @property
    def batching(self) -> Batching:
        """The batching in effect."""
        return self.batching_over(self.spec.batching)

    def excerpts(self, pieces: Sequence[Piece]) -> list[Excerpt]:
        """The pieces on the grid that is served, with any cached features."""
        spec, excerpts = self.spec, []
        for piece in pieces:
            recording = self.store[piece.recording]
            if piece in self.labels:
                recording = replace(recording, segments=self.labels[piece])
            excerpt = Excerpt(recording, spec.schema, spec.grid, piece.start, piece.end)
            excerpts.append(spec.add_features(excerpt) if spec.add_features else excerpt)
        return excerpts

    def test_excerpts(self, pieces: Sequence[Piece]) -> list[Excerpt]:
        """The same as a deployed model would get them, with no turn or unit put right for it."""
        spec, excerpts = self.spec, []
        for piece in pieces:
            worn = self.store.as_worn.get(piece.recording)
            if worn is None:
                excerpts += self.excerpts([piece])
            else:
                excerpts.append(Excerpt(worn, spec.schema, spec.grid, piece.start, piece.end))
        return excerpts

    def targets(self, pieces: Sequence[Piece]) -> Targets:
        """The labels of the pieces' windows, by the batching's rule."""
        return Targets(self.excerpts(pieces), self.batching.rule, self.batching.positive)

    def dataset(self, role: str) -> CropDataset:
        """The data set of the role `train` or `validation`."""
        if not self._datasets:
            spec = self.spec
            splice = bool(self.splices and self.batching.augmentation)
            for name, pieces in (
                ("train", self.split.train),
                ("validation", self.split.validation),
            ):
                if pieces:
                    self._datasets[name] = CropDataset(
                        self.excerpts(pieces), spec.inputs, self.batching, spec.attributes, splice
                    )
            self._hold_samples()
        return self._datasets[role]

    def _hold_samples(self) -> None:
        """Hold as many inputs in memory as fit, the smallest first."""
        tracks: list[Track] = []
        for dataset in self._datasets.values():
            tracks += dataset.tracks.values()
        room = self.memory * 1e9
        self._reads_lazily = sum(track.bytes for track in tracks) > room
        # Reader processes cannot touch a GPU, so if they are needed, all stays on the CPU.
        device = CPU if self._reads_lazily else self.spec.device
        for dataset in self._datasets.values():
            dataset.device = device
        for track in sorted(tracks, key=lambda track: track.bytes):
            room -= track.bytes
            if room >= 0:
                track.hold(device)

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer:
            # A trainer that is asked to fit again goes on where it stopped.
            self.batches_trained = self.trainer.global_step * self.trainer.accumulate_grad_batches

    def state_dict(self) -> dict[str, Any]:
        return {"batches_trained": self.batches_trained}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.batches_trained = state_dict["batches_trained"]

    def train_dataloader(self) -> DataLoader:
        """Random crops. Each pass gives new ones."""
        dataset, trainer = self.dataset("train"), self.trainer
        options: dict[str, Any] = {"fixed_shape": self.spec.fixed_shape}
        if trainer is not None and trainer.training:
            options["position"] = lambda: self.batches_trained
            options |= {"rank": trainer.global_rank, "processes": trainer.world_size}
        step = self.spec.grid.step
        sampler = TrainingSampler(dataset.lengths, self.batching, step, self.seed, **options)
        return self._loader(dataset, sampler)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """Every validation step once, in order. An empty list if there is no validation data."""
        if not self.split.validation:
            return []
        dataset, spec, batching = self.dataset("validation"), self.spec, self.batching
        crop_steps = min(max(1, round(batching.crop / spec.grid.step)), dataset.lengths.max())
        batch_steps = int(batching.size * crop_steps)
        margins = spec.look_back, spec.look_ahead
        crops = validation_crops(dataset.lengths, batch_steps, *margins, spec.schema.clips)
        return self._loader(dataset, InOrder(crops))

    def test_dataloader(self) -> DataLoader:
        """The fold's test data or, with no fold, all labelled data that the model has not seen."""
        self.check_test_data_is_unseen()
        pieces = self._held_out() or clear_of(self.store, whole(self.store), self.spec.seen)
        if not pieces:
            raise HarError(
                f"This model has learned from all of {self.store.path}. Score it on another store."
            )
        excerpts: Any = self.test_excerpts(pieces)
        return DataLoader(excerpts, batch_size=None, sampler=InOrder(range(len(excerpts))))

    def predict_dataloader(self) -> DataLoader:
        """The fold's test data or, with no fold, every recording."""
        everything = [Piece(one.id, 0.0, one.duration) for one in self.store.recordings.values()]
        excerpts: Any = self.test_excerpts(self._held_out() or everything)
        return DataLoader(excerpts, batch_size=None)

    def check_test_data_is_unseen(self, also: Sequence[Piece] = ()) -> None:
        """Stop if the fold's test data is among what the model has seen, or among `also`."""
        seen = [*self.spec.seen, *also]
        if not seen:
            return
        for piece in self._held_out():
            unseen = sum(part.end - part.start for part in clear_of(self.store, [piece], seen))
            if unseen < piece.end - piece.start - 2 * ROUNDING:
                raise HarError(
                    "This would leak: the model or its backbone has learned from this fold's test "
                    f"data ({piece.recording}). Use weights from other data, or the fold that they "
                    "held out. A study with no `backbone` pretrains one inside each fold."
                )

    def _held_out(self) -> Sequence[Piece]:
        return () if self.fold is None and self._split is None else self.split.test

    def _loader(self, dataset: CropDataset, sampler: Sampler) -> DataLoader:
        options: dict[str, Any] = {}
        if self._reads_lazily and self.workers:
            options = {"num_workers": self.workers, "persistent_workers": True}
            options["pin_memory"] = self.spec.device.type == "cuda"
            if sys.platform == "linux":  # Even in a spawned process: a fork has nothing to import.
                options["multiprocessing_context"] = "fork"
        # With a generator of its own, the loader leaves the random numbers of dropout alone.
        generator = torch.Generator()
        return DataLoader(
            dataset, None, sampler=sampler, collate_fn=dict, generator=generator, **options
        )

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch if isinstance(batch, Excerpt) else to_device(batch, device)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if isinstance(batch, Excerpt):
            return batch
        if self.trainer is not None and self.trainer.training:
            self.batches_trained += 1
        return self.augmented(batch)

    @staticmethod
    def augmented(batch: Batch) -> Batch:
        """A training batch with its `draws` applied. A `Trainer` does this on the device."""
        if "draws" not in batch:
            return batch
        changed = dict(batch)
        changed["inputs"] = augment(batch["inputs"], changed.pop("draws"))
        return changed

    def plot(self, batch: Batch | None = None, index: int = 0) -> "Figure":
        """Draw one crop as a model gets it: each input over time, and the labels.

        Args:
            batch: By default the first training batch.
            index: The crop's number in the batch.
        """
        from har.data.plotting import plot_crop

        batch = next(iter(self.train_dataloader())) if batch is None else batch
        return plot_crop(self.augmented(batch), index, self.spec.schema, self.spec.grid)


class MocapContextDataModule(WindowDataModule):
    """Serves motion capture with its context: tracked objects, events and other signals.

    The arguments and the batches are those of `WindowDataModule`.
    """

    kinds = ("body", "markers", "objects", "events", "signal")
    required = ("body", "markers")


class ImuVideoDataModule(WindowDataModule):
    """Serves IMUs and video, with any image features, events and other signals.

    The arguments and the batches are those of `WindowDataModule`.
    """

    kinds = ("imu", "video", "features", "events", "signal")
    required = ("imu", "video")


def _open_or_prepare(source: Store | Path | str, root: Path | str | None) -> Store:
    if isinstance(source, Store) or Path(source).suffix.lower() in STORE_SUFFIXES:
        if root is not None:
            raise HarError("`root` is the folder of a manifest's files. Leave it out for a store.")
        return source if isinstance(source, Store) else Store(source)
    from har.ingest import prepare_store

    place = digest(Path(source).resolve(), root and Path(root).resolve())[:8]
    return prepare_store(source, PREPARED_STORES / f"{Path(source).stem}-{place}.h5", root)
