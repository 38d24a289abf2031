"""The plan: rules that turn a summary of the training data into a config's `auto` settings.

After nnU-Net (Isensee et al., Nature Methods 2021). docs/plan.md gives the reason for each rule.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from har.data.augment import Augmentation
from har.data.datamodules import WindowDataModule
from har.grid import Grid
from har.models.checkpoint import read_card
from har.models.lara.frames import thinning
from har.models.lara.tower import lost_frames
from har.models.network import has_input, offered_streams
from har.models.spec import NetworkSpec
from har.models.tensor_files import read_tensors
from har.recording import Schema
from har.settings import check, merge
from har.training.config import BACKBONE, PUBLISHED, ModelConfig
from har.training.data_summary import SMALL_SECONDS, DataSummary

STEPS = (0.05, 0.1, 0.2, 0.4)  # The seconds between which the plan chooses.
USUAL_STEP, CLIP_STEP = 0.2, 0.1  # Longer steps average away the shape of a movement.
STEPS_PER_SHORTEST, MIN_STEPS_PER_SHORTEST = 6, 2
STEPS_PER_LONGEST = 64
STEPS_PER_LOOK_AHEAD = 4
CONTEXT_SECONDS = 12.8
MIN_REACH_STEPS, MAX_REACH_STEPS = 32, 256
STEPS_PER_BATCH = 2000
COSTLY_STEPS_PER_BATCH = 320  # Where a video network or a large backbone learns.
LARGE_BACKBONE = 50e6  # Weights.
VIDEO_CROP = 8.0
MAX_BATCH_SIZE = 16
MIN_BATCHES, BATCHES_FOR_AN_HOUR, MAX_BATCHES = 70, 100, 1000  # In an epoch.
SMALL_DATA_BATCHES = 40
CNN_SECONDS = 1.8
ADAMW_LR, MUON_LR, ADAMW_ALONE_LR = 0.008, 1.875, 0.012
FEW_PEOPLE, MANY_PEOPLE = 4, 16
SMALL_BACKBONE, SMALL_BACKBONE_LR = 2e6, 0.3  # Weights, and their share of the learning rate.


@dataclass(frozen=True, repr=False)
class Plan:
    """The values chosen for a config's `auto` settings. It prints as YAML.

    Attributes:
        choices: By dotted key, as an override takes it.
        summary: The training data that they were chosen for.
    """

    choices: Mapping[str, Any] = field(default_factory=dict)
    summary: DataSummary | None = None

    def applied_to(self, config: ModelConfig) -> ModelConfig:
        """The config with nothing left `auto`. A setting that has no choice keeps its default."""
        return check(type(config), merge(config.with_defaults(), self.choices), "the plan")

    def as_yaml(self) -> str:
        """A config that holds just the choices."""
        if not self.choices:
            return "# No setting was left to a plan.\n"
        choices = yaml.safe_dump(dict(self.choices), sort_keys=False)
        return f"# Planned for {self.summary}.\n{choices}"

    __repr__ = as_yaml

    def brief(self) -> str:
        """One line."""
        choices = [f"{key.rpartition('.')[2]} {value}" for key, value in self.choices.items()]
        return f"planned {', '.join(choices)}"


def make_plan(
    config: ModelConfig,
    data: WindowDataModule,
    backbone: Path | str | None = None,
    checkpoint: Path | str | None = None,
) -> Plan:
    """Choose a config's `auto` settings. Rules build on the values that the config does give.

    Args:
        config: The model.
        data: Only its training split is looked at.
        backbone: The file for encoders whose `weights` is `backbone`.
        checkpoint: A model that is trained further, whose network stays as it is.
    """
    if not config.auto:
        return Plan()
    summary = DataSummary.of(data.store, data.split.train, data.split.unlabelled)
    chooser = _Chooser(config, data, checkpoint)
    spec = config.model.network
    schema = offered_streams(spec, data.schema)
    rates = [info.rate for info in schema.streams.values()]
    files = _backbone_files(spec, backbone)
    weights = _count_weights(files)

    wanted_step = _step(summary, spec, [*rates, *_frame_rates(files)])
    grid = Grid.nearest(chooser.choose("model.network.step", wanted_step), None, rates)
    reach = _plan_head(chooser, summary, spec, grid)
    _plan_temporal_cnns(chooser, spec, schema, grid)
    _plan_optimiser(chooser, summary, weights)

    crop, batch_steps = round(2 * reach, 1), STEPS_PER_BATCH
    for part in spec.encoders.values():
        if part.frozen or not has_input(part, schema):
            continue
        if part.type == "video":
            crop, batch_steps = min(crop, VIDEO_CROP), COSTLY_STEPS_PER_BATCH
        elif part.weights and weights > LARGE_BACKBONE:
            batch_steps = COSTLY_STEPS_PER_BATCH
    crop = chooser.choose("data.batching.crop", crop)
    crop_steps = max(1, round(min(crop, summary.recording) / grid.step))
    chooser.choose("data.batching.size", min(ceil(batch_steps / crop_steps), MAX_BATCH_SIZE))
    chooser.choose("data.batching.per_epoch", _per_epoch(summary, grid.step))
    if schema.of_kind("imu", "signal"):
        _plan_augmentation(chooser, summary)
    return Plan(chooser.choices, summary)


class _Chooser:
    """Takes a rule's value only where nothing else has settled a setting."""

    def __init__(
        self, config: ModelConfig, data: WindowDataModule, checkpoint: Path | str | None
    ) -> None:
        from_data = _flat({"data": {"batching": data.batching_changes}})
        self.given = _flat(config.with_defaults()) | from_data
        self.auto = set(config.auto) - set(from_data)
        self.trained = {}
        if checkpoint:
            self.trained = _flat({"model": {"network": read_card(checkpoint).network}})
        self.choices: dict[str, Any] = {}

    def choose(self, key: str, value: Any) -> Any:
        """The value in effect for a dotted key, for which the rule gives `value`."""
        if key not in self.auto:
            return self.given.get(key, value)
        if self.trained and key.startswith("model.network."):
            if key not in self.trained:  # The checkpoint has the default, and so must this.
                return value
            value = self.trained[key]
        self.choices[key] = value
        return value


def _plan_head(chooser: _Chooser, summary: DataSummary, spec: NetworkSpec, grid: Grid) -> float:
    """Returns the seconds of receptive field to either side. Other heads get crops for it too."""
    reach = _reach(summary, grid.step)
    if spec.head.type == "dilated":
        reach = chooser.choose("model.network.head.reach", reach)
        chooser.choose("model.network.head.channels", _channels(summary))
    return reach


def _plan_temporal_cnns(chooser: _Chooser, spec: NetworkSpec, schema: Schema, grid: Grid) -> None:
    for name, part in spec.encoders.items():
        if part.type != "temporal_cnn" or not has_input(part, schema):
            continue
        if not part.weights:
            window = _window(part.settings, schema, grid)
            chooser.choose("model.network.window", window)
            chooser.choose(f"model.network.encoders.{name}.window", window)
        if spec.look_ahead is not None:
            chooser.choose(f"model.network.encoders.{name}.ahead", 0.0)


def _plan_optimiser(chooser: _Chooser, summary: DataSummary, backbone_weights: int) -> None:
    if summary.is_small:  # Muon fits faster, and so learns a few minutes of work by rote.
        chooser.choose("model.recipe.lr", ADAMW_ALONE_LR)
        chooser.choose("model.recipe.muon_lr", None)
    else:
        chooser.choose("model.recipe.lr", ADAMW_LR)
        chooser.choose("model.recipe.muon_lr", MUON_LR)
    if backbone_weights:  # The more there are, the less each may move before its use is lost.
        share = SMALL_BACKBONE_LR * min(1.0, SMALL_BACKBONE / backbone_weights) ** 0.5
        chooser.choose("model.recipe.backbone_lr", round(share, 3))


def _plan_augmentation(chooser: _Chooser, summary: DataSummary) -> None:
    """It stands in for other people's ways of wearing a sensor, so many people need less of it."""
    strength = float(np.interp(summary.people, [FEW_PEOPLE, MANY_PEOPLE], [1.0, 0.5]))
    for name in ("sensor_rotation", "wander"):
        strongest = getattr(Augmentation(), name)
        chooser.choose(f"data.batching.augmentation.{name}", round(strongest * strength, 2))


def _step(summary: DataSummary, spec: NetworkSpec, rates: list[float]) -> float:
    """Short enough for the briefest class, unless the longest would then be out of reach."""
    limit = min(summary.shortest / STEPS_PER_SHORTEST, USUAL_STEP)
    for_longest = summary.longest / STEPS_PER_LONGEST
    limit = max(limit, min(for_longest, summary.shortest / MIN_STEPS_PER_SHORTEST))
    if summary.clips:
        limit = min(limit, CLIP_STEP)
    if spec.look_ahead is not None:
        limit = min(limit, spec.look_ahead / STEPS_PER_LOOK_AHEAD)
    wanted = max((step for step in STEPS if step <= limit), default=STEPS[0])
    return Grid.nearest(max(wanted, Grid.finest_step(rates)), None, rates).step


def _reach(summary: DataSummary, step: float) -> float:
    """From anywhere in the longest activity, both of its ends are in view."""
    # The activities before and after help too, unless there are so few that it learns them by rote.
    around = min(summary.cycle, CONTEXT_SECONDS) / (2 if summary.is_small else 1)
    seconds = summary.longest if summary.clips else max(2 * summary.longest, around)
    steps = np.clip(seconds / step, MIN_REACH_STEPS, MAX_REACH_STEPS)
    return round(2 ** round(np.log2(steps)) * step, 3)  # Each layer doubles it.


def _channels(summary: DataSummary) -> int:
    hours = summary.labelled / 3600
    if hours < 5:
        return 64
    return 96 if hours < 20 else 128


def _window(settings: Mapping[str, Any], schema: Schema, grid: Grid) -> float:
    """The temporal CNN's usual window, or a longer one where a slow stream has too few frames."""
    frames = lost_frames(settings.get("kernel", 5)) + 4
    window = CNN_SECONDS
    for name in schema.of_kind("body", "imu"):
        rate = schema.streams[name].rate
        window = max(window, frames * thinning(grid, rate, settings.get("rate")) / rate)
    return round(window, 3)


def _per_epoch(summary: DataSummary, step: float) -> int:
    """Four times the labels get twice the batches. Very long activities are learned slowly."""
    if summary.labelled < SMALL_SECONDS:
        return SMALL_DATA_BATCHES
    batches = BATCHES_FOR_AN_HOUR * (summary.labelled / 3600) ** 0.5
    if step > 1.5 * USUAL_STEP:
        batches *= 1.5
    return int(np.clip(round(batches, -1), MIN_BATCHES, MAX_BATCHES))


def _backbone_files(spec: NetworkSpec, backbone: Path | str | None) -> list[Path]:
    files = []
    for part in spec.encoders.values():
        path = backbone if part.weights == BACKBONE else part.weights
        if path:
            files.append(Path(path))
    return files


def _count_weights(files: list[Path]) -> int:
    weights = 0
    for path in files:
        if path.suffix == PUBLISHED:
            weights += path.stat().st_size // 4
        else:
            weights += sum(tensor.numel() for tensor in read_tensors(path)["state_dict"].values())
    return weights


def _frame_rates(files: list[Path]) -> Iterator[float]:
    """Those of pretrained temporal CNNs, for which a step must be a whole number of frames."""
    for path in files:
        if path.suffix == PUBLISHED:  # These read every sample.
            continue
        card = read_card(path)
        for saved in card.network["encoders"].values():
            if saved["type"] == "temporal_cnn":
                thins = saved["thin"] if "streams" in saved else {saved["stream"]: saved["thin"]}
                for stream, thin in thins.items():
                    yield card.schema.streams[stream].rate / thin


def _flat(block: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested blocks as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in block.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
