"""What a sweep searches, and the study that a choice of values makes."""

from collections.abc import Mapping
from typing import Any, Self

import optuna
from pydantic import model_validator

from har.errors import HarError
from har.settings import CONFIGS, Settings, check, find_config, merge, read_yaml
from har.studies.study import Study

PRETRAIN = "pretrain."


class Range(Settings):
    """Whole numbers if both ends are written as such. `log` spreads the draws evenly over orders of magnitude."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log`")
        return self


Space = Mapping[str, Range | list[Any]]


def read_space(name: str | None, model: str) -> Space:
    """A file, or a name in configs/sweeps, in which each dotted setting has a list of choices or a range."""
    shipped = [path for path in (CONFIGS / "sweeps").glob("*.yaml") if model.startswith(path.stem)]
    if not name and not shipped:
        raise HarError(f"Say what to search for {model}: give --search a YAML file such as those in configs/sweeps.")
    path = find_config(name, "sweeps") if name else shipped[0]
    content = read_yaml(path)
    if not content or not all(values and isinstance(values, list | dict) for values in content.values()):
        raise HarError(f"Give each setting in {path} a list of choices, or a range such as {{low: 0.1, high: 0.5}}.")
    return {
        str(key): values if isinstance(values, list) else check(Range, values, f"{key} of {path}")
        for key, values in content.items()
    }


def extremes(space: Space) -> list[dict[str, Any]]:
    """Each choice and each end of a range, one setting at a time."""
    ends = {key: values if isinstance(values, list) else [values.low, values.high] for key, values in space.items()}
    return [{key: value} for key, values in ends.items() for value in values]


def draw(space: Space, trial: optuna.Trial) -> dict[str, Any]:
    return {key: _value(key, values, trial) for key, values in space.items()}


def _value(key: str, values: Range | list[Any], trial: optuna.Trial) -> Any:
    if isinstance(values, list):  # Optuna stores only scalars, and a choice may be a list or a block.
        texts = list(map(repr, values))
        return values[texts.index(trial.suggest_categorical(key, texts))]
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(key, values.low, values.high, log=values.log)
    return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.3g}")


def blocks(study: Study, model: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The blocks of the study's file that give `model` these values."""
    own = {key: value for key, value in values.items() if not key.startswith(PRETRAIN)}
    pretrain = {key.removeprefix(PRETRAIN): value for key, value in values.items() if key not in own}
    changed: dict[str, Any] = {"models": {model: merge(merge({}, study.models.get(model) or {}), own)}}
    return changed | ({"pretrain": merge(merge({}, study.pretrain), pretrain)} if pretrain else {})


def with_values(study: Study, model: str, values: Mapping[str, Any]) -> Study:
    for key, value in values.items():
        probe = merge({}, {key.removeprefix(PRETRAIN): value})
        if merge(merge(probe, study.common), probe) != merge(probe, study.common):
            raise HarError(f"The study's `common` block would override {key}. Move that setting to its `models`.")
    changed = blocks(study, model, values)
    return study.model_copy(update=changed | {"models": study.models | changed["models"]})
