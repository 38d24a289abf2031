"""The LightningModule that trains, tests and runs any network."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor
from torchmetrics import MeanMetric

from har.data.crops import Batch
from har.data.datamodules import BatchSpec, WindowDataModule
from har.data.excerpt import Excerpt
from har.data.folds import Piece
from har.data.provenance import seen_by
from har.data.sampling import Batching
from har.deploy.result import Result
from har.errors import HarError, listing
from har.evaluation.calibration import MAX_TEMPERATURE, MAX_TEMPERATURE_WITH_FEW_LABELS
from har.evaluation.prediction import Prediction
from har.evaluation.scores import Scoring, in_classes, metrics, pooled, tally
from har.features.contract import Inputs
from har.heap import reuse_freed_blocks
from har.models.card import Card, check_fits
from har.models.centring import check_centring
from har.models.checkpoint import Checkpoint
from har.models.engine import check_usable, torch_engine
from har.models.network import Network, pool
from har.models.predicting import check_input, predict, with_guesses
from har.models.tensor_files import read_tensors
from har.settings import check, merge, read_config
from har.training.building import build_model, continue_model
from har.training.cache import FeatureCache
from har.training.config import ModelConfig, recipe_from_format_1, without_idle_backbones
from har.training.data_summary import SMALL_SECONDS
from har.training.losses import total_loss
from har.training.optimiser import build_optimiser, cosine_schedule
from har.training.plan import Plan, make_plan
from har.training.preparation import (
    balancing_weights,
    describe_training,
    fit_headings,
    fit_statistics,
)
from har.training.profiling import as_first_trained
from har.training.recipe import Recipe
from har.training.rounds import round_ends
from har.training.validation import Validation


class ActivityTask(LightningModule):
    """Trains a network on a `WindowDataModule`, with any `Trainer`.

    Make one with `from_config` or `load_from_checkpoint`. It logs `train/loss`, `validation/loss`
    and `validation/macro_f1`, and in testing every score as `test/NAME`. Each validation also
    calibrates it. Any checkpoint that a trainer saves of it is a whole model, which `har.load` and
    the commands take.

    Args:
        model: The network and its card.
        recipe: Loss and optimiser.
        batching: The crops and the augmentation to ask the DataModule for.
        scoring: What testing counts.

    Attributes:
        network: The torch module.
        card: What it reads, predicts and has learned from.
        plan: What `from_config` chose for the settings that were `auto`.
        stand_ins: For cross-fitting: the network whose frozen encoders describe a training piece.
        test_predictions: Those of the last test, one for each piece.
    """

    class_weights: Tensor

    def __init__(
        self,
        model: Checkpoint,
        recipe: Recipe | None = None,
        batching: Batching | None = None,
        scoring: Scoring | None = None,
    ) -> None:
        super().__init__()
        self.network, self.card = model.network, model.card
        self.recipe = recipe or Recipe()
        self.batching = batching or Batching()
        self.scoring = scoring or Scoring()
        # Plain types only, so that a checkpoint loads without running any code.
        settings = {"recipe": self.recipe, "batching": self.batching, "scoring": self.scoring}
        plain = {name: block.model_dump() for name, block in settings.items()}
        self.save_hyperparameters({"network": dict(self.card.network), **plain})

        classes = len(self.card.schema.classes)
        self.register_buffer("class_weights", torch.ones(classes), persistent=False)
        self.training_loss = MeanMetric(nan_strategy="disable")
        self.validation = Validation(classes)
        self.plan = Plan()
        self.stand_ins: Mapping[Piece, Network] = {}
        self.test_predictions: list[Prediction] = []
        self._max_temperature = MAX_TEMPERATURE
        self._compiled_loss: Callable[[Batch], Tensor] | None = None

    @classmethod
    def from_config(
        cls,
        config: ModelConfig | Mapping[str, Any] | Path | str,
        data: WindowDataModule,
        backbone: Path | str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        checkpoint: Path | str | None = None,
        scoring: Scoring | Mapping[str, Any] | None = None,
    ) -> Self:
        """Build a model for the streams and classes of `data`.

        The config's `auto` settings are planned from the training data, and kept as `plan`.

        Args:
            config: A name in configs/models, such as `frozen`, `end_to_end` or `sequence`; a YAML
                file; or its content. Its blocks `model` and `data.batching` are used.
            data: The DataModule.
            backbone: The pretrained encoder of `frozen` and `end_to_end`: a checkpoint, or one of
                LARa's published networks.
            overrides: Changes to the config, such as `{"model.recipe.lr": 0.001}`.
            checkpoint: A trained model of this config, whose weights to start from.
            scoring: What testing counts; by default every frame.
        """
        if isinstance(config, ModelConfig):
            config = config.model_dump(include={"model": True, "data": {"batching"}})
        elif isinstance(config, str | Path):
            config = read_config(config)
        content = merge(merge({}, config), overrides or {})
        settings = check(ModelConfig, content, "the model's config")
        if checkpoint and backbone:
            raise HarError("A checkpoint brings its own backbone. Give only one of the two.")
        settings = without_idle_backbones(settings, data.schema)
        plan = make_plan(settings, data, backbone, checkpoint)
        settings = plan.applied_to(settings)
        spec, origin = settings.model.network, data.store.origin
        if checkpoint:
            model = continue_model(spec, data.schema, origin, Path(checkpoint))
        else:
            model = build_model(spec, data.schema, origin, Path(backbone) if backbone else None)
        model = model.noting(provenance={"plan": plan.choices})
        scoring = check(Scoring, scoring or {}, "`scoring`")
        task = cls(model, settings.model.recipe, settings.data.batching, scoring)
        task.plan = plan
        task.check_data(data)
        return task

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Path | str,
        map_location: torch.device | str | None = None,
        *,
        allow: Collection[str] = (),
    ) -> Self:
        """Load any checkpoint of har or of a `Trainer`, in evaluation mode.

        Lightning's own method would build any class that the file names. This one runs no code of
        the file's choosing.

        Args:
            checkpoint_path: The file.
            map_location: The device to put it on; by default the CPU.
            allow: Your own encoders and heads that it may build, such as `my_parts.Pointwise`.
        """
        content = read_tensors(Path(checkpoint_path))
        model = Checkpoint.from_content(content, checkpoint_path, allow)
        saved = content.get("hyper_parameters") or model.card.provenance
        recipe = check(Recipe, recipe_from_format_1(saved.get("recipe", {})), checkpoint_path)
        batching = check(Batching, saved.get("batching", {}), checkpoint_path)
        scoring = check(Scoring, saved.get("scoring", {}), checkpoint_path)
        return cls(model, recipe, batching, scoring).eval().to(map_location or "cpu")

    @property
    def model(self) -> Checkpoint:
        """The network with its card."""
        return Checkpoint(self.network, self.card)

    def save(self, path: Path | str) -> None:
        """Write a checkpoint of the model alone, without the optimiser's state."""
        self.model.save(path)

    def export(self, out: Path | str) -> None:
        """Write the model as an ONNX bundle into the folder `out`. `har.load` opens it."""
        from har.deploy.export import export

        device, training = self.device, self.training
        try:
            export(self.model, Path(out))
        finally:
            self.to(device).train(training)

    def check_data(self, data: WindowDataModule) -> None:
        """Stop unless the data has the model's streams, in its units and at its rates."""
        check_fits(self.card.schema, data.schema, "the model", data.store.path)
        check_centring(self.card, data.store.origin, "the model", data.store.path)
        for recording in data.store.recordings.values():
            check_input(self.card.network["encoders"], recording)

    def connect(self, data: WindowDataModule, device: torch.device) -> None:
        """Tell the DataModule what to serve. A `Trainer` has this done in `setup`."""
        check_usable(device)
        self.check_data(data)
        network = self.network
        precomputed = network.fixed_encoders(bool(data.batching_over(self.batching).augmentation))
        cache = FeatureCache(data.store, data.cache, network, precomputed, device, self.stand_ins)
        spec = BatchSpec(
            schema=network.schema,
            grid=network.grid,
            inputs=network.inputs(precomputed, means=True),
            batching=self.batching,
            attributes=self._learns_attributes(),
            look_back=network.look_back,
            look_ahead=network.look_ahead,
            add_features=partial(_as_served, self.card, cache),
            device=device,
            fixed_shape=device.type == "cuda" or bool(self.recipe.compile),
            seen=seen_by(self.card.provenance, data.store),
        )
        data.serve(spec)

    def _learns_attributes(self) -> bool:
        """Whether the loss on attributes is on, and some trained layer predicts the data's."""
        network, attributes = self.network, list(self.card.schema.attributes)
        if not self.recipe.attribute_loss or not attributes:
            return False
        for name, encoder in network.encoders.items():
            if name not in network.frozen and getattr(encoder, "labels", None) == attributes:
                return True
        return network.attributes is not None

    @property
    def _data(self) -> WindowDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, WindowDataModule):
            raise HarError("Give the Trainer a DataModule of har.data: `trainer.fit(task, data)`.")
        return data

    def setup(self, stage: str) -> None:
        data, device = self._data, self.trainer.strategy.root_device
        if stage == "fit":
            self.check_data(data)
            fit_headings(self.network, data)
        self.connect(data, device)
        if stage == "fit":
            self._prepare_to_fit(data, device)
        elif stage == "test" and not set(self.card.schema.classes) & set(data.schema.classes):
            raise HarError(
                f"The model knows {listing(self.card.schema.classes, 6)}, and {data.store.path} "
                "has none of them. Use `map` in the manifest."
            )

    def _prepare_to_fit(self, data: WindowDataModule, device: torch.device) -> None:
        data.check_test_data_is_unseen()
        targets = data.dataset("train").targets
        self.card = describe_training(self.model, self.recipe, data, targets)
        if targets.seconds().sum() < SMALL_SECONDS:
            self._max_temperature = MAX_TEMPERATURE_WITH_FEW_LABELS
        self.class_weights.copy_(balancing_weights(targets, self.recipe.balance))
        if data.split.validation and not data.dataset("validation").targets.seconds().any():
            raise HarError(
                "The validation data of this fold has no labels. Name other data in "
                "`folds.validation`."
            )
        fit_statistics(self.network, data, device)
        self.train()
        self.training_loss.reset()
        reuse_freed_blocks(of_any_size=bool({*data.spec.inputs} & {*data.schema.of_kind("video")}))
        if self.recipe.compile:
            mode = None if self.recipe.compile is True else self.recipe.compile
            self._compiled_loss = torch.compile(self.loss, mode=mode, dynamic=False)

    def configure_optimizers(self) -> Any:
        backbones = self.card.provenance.get("backbones", {})
        pretrained = [name for name, source in backbones.items() if source]
        # A fused optimiser undoes the scaling of float16 gradients itself, which Muon would miss.
        # For that reason Lightning also refuses to clip its gradients in mixed precision.
        precision = str(self.trainer.precision)
        clips = bool(self.trainer.gradient_clip_val) and "mixed" in precision
        fused = not clips and not (self.recipe.muon_lr and precision == "16-mixed")
        optimiser = build_optimiser(self.network, self.recipe, pretrained, fused)
        if self.recipe.schedule == "constant":
            return optimiser
        steps = self.trainer.estimated_stepping_batches
        if not 0 <= steps < np.inf:  # Lightning's signs for training with no end.
            return optimiser
        ends: list[float] = [max(1, int(steps))]
        epochs = self.trainer.max_epochs or 0
        if self.recipe.schedule == "rounds" and self._data.split.validation and epochs > 0:
            ends = [ends[0] * end / epochs for end in round_ends(epochs)]
        schedule = cosine_schedule(optimiser, ends, self.recipe.warmup)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        """The network's outputs for a batch's `inputs`; `classes` are logits per step."""
        return self.network(inputs)

    def loss(self, batch: Batch) -> Tensor:
        """The training loss of a batch."""
        outputs = self.network(batch["inputs"])
        return total_loss(outputs, batch, self.recipe, self.class_weights, self.card.schema.clips)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # Dropout then depends only on the batch's number, so a resumed run repeats a whole one.
        entropy = [self._data.seed, self._data.batches_trained, self.global_rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = (self._compiled_loss or self.loss)(batch)
        if not self.training_loss.update_called:  # Lightning then reads it at the epoch's end.
            self.log("train/loss", self.training_loss, on_step=False, on_epoch=True, batch_size=1)
        self.training_loss.update(loss.detach(), torch.ones_like(loss))
        return loss

    def on_train_epoch_end(self) -> None:
        self._check_finite()

    def _check_finite(self) -> None:
        """Runs before Lightning saves a checkpoint, which would otherwise replace a sound one."""
        sums = [weight.detach().sum() for weight in self.parameters() if weight.requires_grad]
        if not torch.stack(sums).isfinite().all():
            raise HarError(
                f"The loss diverged in epoch {self.current_epoch + 1}. Lower model.recipe.lr from "
                f"{self.recipe.lr:g}, or set trainer.gradient_clip_val. Earlier checkpoints are "
                "untouched."
            )

    def on_validation_epoch_start(self) -> None:
        self.validation.reset()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        outputs = self.network(batch["inputs"])
        logits, shares = outputs["classes"].float(), batch["classes"]
        if self.card.schema.clips:
            logits, shares = pool(logits, outputs["present"]), pool(shares, outputs["present"])
        self.validation.update(logits, shares)

    def on_validation_epoch_end(self) -> None:
        scores = self.validation.scores()
        if scores and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._check_finite()
            temperature = min(self.validation.temperature(), self._max_temperature)
            self.network.temperature.fill_(temperature)
        for name, value in scores.items():
            self.log(f"validation/{name}", value, prog_bar=name == "macro_f1", sync_dist=True)

    def predict_excerpt(self, excerpt: Excerpt) -> Prediction:
        """Label an excerpt as a deployed model would, using any cached features that it has."""
        precomputed = [key.source for key in excerpt.features]
        engine = torch_engine(self.network.answer, self.device)
        prediction = predict(self.card, engine, excerpt, self.network.inputs(precomputed))
        return with_guesses(self.card, engine, excerpt, prediction)

    def on_test_epoch_start(self) -> None:
        self.test_predictions = []

    def test_step(self, excerpt: Excerpt, batch_idx: int) -> None:
        self.test_predictions.append(self.predict_excerpt(excerpt))

    def on_test_epoch_end(self) -> None:
        store, tallies = self._data.store, []
        for prediction in self.test_predictions:
            restated = in_classes(prediction, self.card.schema.classes, store.schema.classes)
            tallies.append(tally(restated, store[prediction.recording], store.schema, self.scoring))
        for name, value in metrics(pooled(tallies), store.schema).items():
            self.log(f"test/{name}", value, sync_dist=True)

    def predict_step(self, excerpt: Excerpt, batch_idx: int = 0) -> Result:
        """A recording's `segments` and `probabilities`."""
        return Result(self.card, self.predict_excerpt(excerpt), excerpt.recording.rate)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["har"] = self.card.to_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A trainer is about to load these weights, which bring with them what they have seen."""
        saved = Card.from_dict(checkpoint.get("har"), "The checkpoint")
        data = self._data
        if self.trainer.state.fn == "fit":
            self.card = self.model.inheriting([saved]).card
            seen = seen_by(saved.provenance, data.store)
            data.check_test_data_is_unseen(seen)
        else:
            self.card = replace(saved, network=self.card.network)
            self.connect(data, self.trainer.strategy.root_device)


def _as_served(card: Card, cache: FeatureCache, excerpt: Excerpt) -> Excerpt:
    return cache.add_features(as_first_trained(card, excerpt))
