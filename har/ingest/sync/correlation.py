"""The offset at which two devices' traces of motion agree, and whether chance could do as well.

Agreement is scored in two ways. `_Detail` adds up evidence from many small movements, even if the
traces are only loosely alike, as those of a hand and a box are. `_Outline` finds the one large turn
that a stabilised camera shares with its gyroscope. Unrelated files can hold a like turn too, so it
only suggests an offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from har.errors import HarError
from har.ingest.sync.traces import RATE, Signal, smooth

MIN_OVERLAP = 3.0  # Seconds.
MIN_OUTLINE_OVERLAP = 0.5  # Share of the longer trace.
SAME_PEAK = 0.3  # Offsets closer than this many seconds are one answer.
CHANCE = 3.0  # A score that unrelated traces reach however short they are.
MARGIN = 1.5  # How many times better than its best rival a match must be to be sure.
SURE = 0.5


@dataclass(frozen=True)
class Lag:
    """Where two devices' traces agree best.

    Attributes:
        offset: B's start on A's clock, in seconds.
        confidence: From 0 to 1; below `SURE` the offset is not to be used.
        signals: The two traces that agree best there.
        scores: The best score at every offset.
        coarse: Only the outlines agree, so the offset is a candidate to check by eye.
    """

    offset: float
    confidence: float
    signals: tuple[Signal, Signal]
    scores: Signal
    coarse: bool = False


def best_lag(a: Sequence[Signal], b: Sequence[Signal]) -> Lag:
    """Correlate every trace of A with every like trace of B, at every offset."""
    length_a = max(len(signal.values) for signal in a)
    length_b = max(len(signal.values) for signal in b)
    lags = np.arange(1 - length_b, length_a)
    size = _fast_size(length_a + length_b)
    details = _like_pairs(_Detail, a, b, size)
    if not details:
        raise HarError(
            f"Matching motion needs at least {MIN_OVERLAP:g} s of movement in both files."
        )
    in_detail = _judge(details, lags)
    if in_detail.confidence >= SURE:
        return in_detail
    outlines = _like_pairs(_Outline, a, b, size)
    if outlines:
        in_outline = _judge(outlines, lags)
        if in_outline.confidence >= SURE:
            return replace(in_outline, confidence=in_detail.confidence, coarse=True)
    return in_detail


def _like_pairs(
    kind: "type[_Trace]", a: Sequence[Signal], b: Sequence[Signal], size: int
) -> list[tuple["_Trace", "_Trace"]]:
    traces_a = [kind(signal, size) for signal in a if kind.takes(signal)]
    traces_b = [kind(signal, size) for signal in b if kind.takes(signal)]
    return [(x, y) for x, y in product(traces_a, traces_b) if x.signal.kind == y.signal.kind]


def _judge(pairs: Sequence[tuple[Any, Any]], lags: np.ndarray) -> Lag:
    """Weigh the best score against its rivals.

    Those are the best at any other offset, which is high when the motion repeats, and the best with
    B played backwards, which shows what traces like these reach by chance.
    """
    highest = np.zeros(len(lags))
    best_scores = np.zeros(len(lags))
    best_a, best_b = pairs[0]
    chance = CHANCE
    for a, b in pairs:
        scores = a.scores(b, b.spectra.conj())[lags]
        backwards = a.scores(b, b.spectra)
        highest = np.maximum(highest, scores)
        chance = max(chance, backwards.max())
        if scores.max() > best_scores.max():
            best_a, best_b, best_scores = a, b, scores
    peak = int(best_scores.argmax())
    elsewhere = np.abs(lags - lags[peak]) > SAME_PEAK * RATE
    rival = highest[elsewhere].max(initial=chance)
    margins = float((best_scores[peak] / rival - 1) / (MARGIN - 1))
    return Lag(
        offset=float(lags[peak] + _vertex(best_scores, peak)) / RATE,
        confidence=max(0.0, 1 - (1 - SURE) ** margins),
        signals=(best_a.signal, best_b.signal),
        scores=Signal("score", highest, start=lags[0] / RATE),
    )


class _Trace:
    """A trace, with spectra that give sums over its overlap with another at all offsets."""

    def __init__(self, signal: Signal, size: int) -> None:
        self.signal = signal
        self.size = size
        values = np.nan_to_num(signal.values)
        # The power 0 is 0 in gaps, which leaves them out of every sum.
        powers = np.array([~np.isnan(signal.values), values, values**2], np.float32)
        self.spectra = np.fft.rfft(powers, size)

    @classmethod
    def takes(cls, signal: Signal) -> bool:
        """Whether the signal is long enough, and moves."""
        known = signal.values[~np.isnan(signal.values)]
        if len(known) < MIN_OVERLAP * RATE:
            return False
        return bool(np.ptp(known) > 1e-6 * np.abs(known).max())

    def sums(self, spectra: np.ndarray, *powers: tuple[int, int]) -> np.ndarray:
        """For each pair of powers `(p, q)`, the sum of `own**p * other**q` at every offset."""
        own, others = np.transpose(powers)
        return np.fft.irfft(self.spectra[own] * spectra[others], self.size)


class _Detail(_Trace):
    def __init__(self, signal: Signal, size: int) -> None:
        # Slow changes would match anything and blur the peak.
        quick = smooth(signal.values, 0.08) - smooth(signal.values, 1.5)
        # Compression stops one jolt from outweighing the rest.
        compressed = np.arcsinh(quick / (np.nanmean(np.abs(quick)) + 1e-30))
        super().__init__(replace(signal, values=compressed), size)
        (covariance,) = self.sums(self.spectra.conj(), (1, 1))
        self.autocorrelation = covariance[: int(2 * RATE)] / (covariance[0] + 1e-30)

    def scores(self, other: "_Detail", spectra: np.ndarray) -> np.ndarray:
        """How many standard errors the correlation is from zero."""
        count, xy, xx, yy, xxyy = self.sums(spectra, (0, 0), (1, 1), (2, 0), (0, 2), (2, 2))
        spread = np.maximum(xx, 1) * np.maximum(yy, 1)
        both_moving = np.minimum(count, spread / np.maximum(xxyy, 1))
        # By Bartlett's formula, smooth or rhythmic traces have fewer independent samples.
        independent = both_moving / max(1, 2 * self.autocorrelation @ other.autocorrelation - 1)
        score = _fisher(xy / np.sqrt(spread)) * np.sqrt(np.maximum(independent - 3, 0))
        if self.signal.kind != "amount":
            score = np.abs(score)
        return np.where(count >= MIN_OVERLAP * RATE, score, 0)


class _Outline(_Trace):
    def __init__(self, signal: Signal, size: int) -> None:
        values = smooth(signal.values, 0.08)
        standardised = (values - np.nanmean(values)) / np.nanstd(values)
        super().__init__(replace(signal, values=standardised), size)

    @classmethod
    def takes(cls, signal: Signal) -> bool:
        return signal.kind == "turning" and super().takes(signal)

    def scores(self, other: "_Outline", spectra: np.ndarray) -> np.ndarray:
        """Pearson's correlation, on a scale where 0.87 is chance and 0.97 is just enough."""
        count, x, y, xy, xx, yy = self.sums(spectra, (0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2))
        count = np.maximum(count, 1)
        spread = np.maximum(xx - x * x / count, 1) * np.maximum(yy - y * y / count, 1)
        correlation = (xy - x * y / count) / np.sqrt(spread)
        score = 0.75 * CHANCE * np.abs(_fisher(correlation))
        longer = max(len(self.signal.values), len(other.signal.values))
        return np.where(count >= MIN_OUTLINE_OVERLAP * longer, score, 0)


def _fisher(correlation: np.ndarray) -> np.ndarray:
    return np.arctanh(0.995 * np.clip(correlation, -1, 1))


def _vertex(scores: np.ndarray, peak: int) -> float:
    """Samples from `peak` to the top of a parabola through it and its neighbours."""
    before, top, after = np.pad(scores, 1)[peak : peak + 3]
    return float((after - before) / (2 * (2 * top - before - after) + 1e-12))


def _fast_size(least: int) -> int:
    """A length above `least` at which the Fourier transform is quick."""
    return min(factor << (least // factor).bit_length() for factor in (1, 3, 5))
