"""Is a difference real? Intervals from resampling whole groups, such as people."""

from collections.abc import Mapping, Sequence

import numpy as np

from har.evaluation.scores import Tally, metrics
from har.recording import Schema

RESAMPLES = 1000


def resampled(seeds: Sequence[Mapping[str, Tally]], schema: Schema, names: Sequence[str]) -> dict[str, np.ndarray]:
    """(RESAMPLES,) values of each named score, as the mean over seeds, given each seed's counts by group.

    The draws depend only on the number of groups, so two models' values are paired and can be subtracted.
    """
    groups = sorted(seeds[0])
    if len(groups) < 2:
        return {name: np.full(RESAMPLES, np.nan) for name in names}
    draws = np.random.default_rng(0).multinomial(len(groups), np.full(len(groups), 1 / len(groups)), RESAMPLES)
    distinct, which = np.unique(draws, axis=0, return_inverse=True)
    values = np.zeros((len(distinct), len(names)))
    for counts in seeds:
        stacked = {key: np.stack([counts[group][key] for group in groups]) for key in counts[groups[0]]}
        sums = {key: np.tensordot(distinct, stack, 1) for key, stack in stacked.items()}
        for row in range(len(distinct)):
            found = metrics({key: total[row] for key, total in sums.items()}, schema)
            values[row] += [found.get(name, np.nan) for name in names]
    return dict(zip(names, values[which.ravel()].T / len(seeds), strict=True))


def interval(values: np.ndarray) -> tuple[float, float]:
    """The central 95 % of the resampled values that exist."""
    known = values[~np.isnan(values)]
    low, high = np.percentile(known, [2.5, 97.5]) if len(known) else (np.nan, np.nan)
    return float(low), float(high)


def interval_text(values: np.ndarray) -> str | None:
    """In brackets, since a spreadsheet would take a leading minus for a formula."""
    low, high = interval(values)
    return None if np.isnan(low) else f"[{low:z.3f}, {high:z.3f}]"
