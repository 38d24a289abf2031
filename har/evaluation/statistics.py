"""Confidence intervals by a bootstrap over whole groups, such as people."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from har.evaluation.scores import Tally, metrics, pooled
from har.recording import Schema

RESAMPLES = 1000
MEANS = {"macro_f1": "f1/", "attribute_f1": "attribute_f1/"}  # And how their terms' names start.


def resampled(
    seeds: Sequence[Mapping[str, Tally]], schema: Schema, names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Bootstrap scores by drawing groups with replacement.

    The draws depend only on the number of groups, so two models' values are paired and can be
    subtracted. A bootstrap of few groups varies too little, so the values are spread out as
    Student's t is against the normal distribution.

    Args:
        seeds: For each seed, the counts of each group.
        schema: The data's classes and attributes.
        names: The scores wanted, as `metrics` names them.

    Returns:
        (RESAMPLES,) values of each score, as the mean over seeds. One group gives only NaN.
    """
    groups = sorted(seeds[0])
    if len(groups) < 2:
        return {name: np.full(RESAMPLES, np.nan) for name in names}
    chances = np.full(len(groups), 1 / len(groups))
    draws = np.random.default_rng(0).multinomial(len(groups), chances, RESAMPLES)
    # Few groups allow few distinct draws, and each is scored once.
    distinct, draw_numbers = np.unique(draws, axis=0, return_inverse=True)

    totals = np.zeros((len(distinct), len(names)))
    for counts in seeds:
        tallies = [counts[group] for group in groups]
        overall = metrics(pooled(tallies), schema)
        for row, drawn in enumerate(_weighted_sums(tallies, distinct)):
            scores = _over_the_same_classes(metrics(drawn, schema), overall)
            totals[row] += [scores.get(name, np.nan) for name in names]
    means = totals[draw_numbers.ravel()] / len(seeds)
    spread = {}
    for name, values in zip(names, means.T, strict=True):
        centre = 0.0 if np.isnan(values).all() else np.nanmean(values)
        spread[name] = centre + (values - centre) * widened_limit(len(groups)) / ndtri(0.975)
    return spread


def _over_the_same_classes(drawn: dict[str, float], overall: dict[str, float]) -> dict[str, float]:
    """A draw's scores. In its means, a class that it lacks keeps its `overall` F1.

    Rare classes are often the hard ones, so leaving them out would raise the mean.
    """
    scores = dict(drawn)
    for mean, start in MEANS.items():
        terms = [drawn.get(name, overall[name]) for name in overall if name.startswith(start)]
        if terms and not np.isnan(drawn[mean]):
            scores[mean] = sum(terms) / len(terms)
    return scores


def widened_limit(count: int) -> float:
    """How many deviations of a bootstrap over `count` units reach to the end of a 95 % interval."""
    return float(stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1)))


def _weighted_sums(tallies: Sequence[Tally], weights: np.ndarray) -> list[Tally]:
    """The sum of `tallies` under each row of (draws, tallies) `weights`."""
    sums: list[Tally] = [{} for _ in weights]
    for name in tallies[0]:
        stacked = np.stack([counts[name] for counts in tallies])
        for row, total in enumerate(np.tensordot(weights, stacked, 1)):
            sums[row][name] = total
    return sums


def interval(values: np.ndarray, difference: bool = False) -> tuple[float, float]:
    """The central 95 % of the bootstrap values of a score, or of a `difference` between two."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.nan, np.nan
    low, high = np.percentile(known, [2.5, 97.5]).clip(-1 if difference else 0, 1)
    return float(low), float(high)


def interval_text(values: np.ndarray, difference: bool = False) -> str | None:
    """The `interval` in brackets, since a spreadsheet would take a leading minus for a formula."""
    low, high = interval(values, difference)
    if np.isnan(low):
        return None
    return f"[{low:z.3f}, {high:z.3f}]"
