"""The offset at which two devices' traces of motion agree, and whether chance could have done as well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from har.errors import HarError
from har.preprocess.sync_signals import RATE, Signal, smooth

SHORTEST_OVERLAP = 3.0  # Seconds.
SAME_PEAK = 0.3  # Offsets closer than this many seconds are one answer.
CHANCE = 3.0  # A score that unrelated traces reach even when they are short.
MARGIN = 1.5  # How many times better than its best rival a match must be for a confidence of 0.5.


@dataclass(frozen=True)
class Lag:
    """B's start on A's clock, the two traces that agree best there, and the score at every offset."""

    offset: float
    confidence: float
    signals: tuple[Signal, Signal]
    scores: Signal


def best_lag(a: Sequence[Signal], b: Sequence[Signal]) -> Lag:
    """Correlate every trace of A with every like trace of B, at every offset.

    The best score is judged against its rivals: the best at any other offset, which is high when the motion repeats,
    and the best with B played backwards, which shows what traces like these reach by chance.
    """
    lengths = [max(len(signal.values) for signal in side) for side in (a, b)]
    size = _fast_size(sum(lengths))
    first, second = ([_Spectra(signal, size) for signal in side if _varies(signal)] for side in (a, b))
    pairs = [(x, y) for x in first for y in second if x.signal.signed == y.signal.signed]
    if not pairs:
        raise HarError(f"Matching motion needs at least {SHORTEST_OVERLAP:g} s of movement in both files.")
    lags = np.arange(1 - lengths[1], lengths[0])
    highest, chance, best, top = np.zeros(len(lags)), CHANCE, pairs[0], np.zeros(len(lags))
    for x, y in pairs:
        forwards, backwards = x.scores(y)
        scores, chance = forwards[lags], max(chance, backwards.max())
        highest = np.maximum(highest, scores)
        if scores.max() > top.max():
            best, top = (x, y), scores
    peak = int(top.argmax())
    rival = max(chance, highest[~_round_peak(highest, peak)].max(initial=0))
    confidence = max(0.0, 1 - 0.5 ** ((top[peak] / rival - 1) / (MARGIN - 1)))
    curve = Signal("score", highest, start=lags[0] / RATE)
    return Lag(
        float(lags[peak] + _vertex(top, peak)) / RATE, float(confidence), (best[0].signal, best[1].signal), curve
    )


class _Spectra:
    """A trace's quick changes, ready to be correlated. Slow ones would match anything and blur the peak."""

    def __init__(self, signal: Signal, size: int) -> None:
        values = smooth(signal.values, 0.08) - smooth(signal.values, 1.5)
        known = ~np.isnan(values)
        # Compressed, so that no single jolt or cut in a video outweighs the rest.
        values = np.arcsinh(np.where(known, values, 0) / (np.abs(values[known]).mean() + 1e-12))
        self.signal, self.size = replace(signal, values=np.where(known, values, np.nan)), size
        self.parts = np.fft.rfft(np.array([values, values**2, known], np.float32), size)
        own = np.fft.irfft(np.abs(self.parts[0]) ** 2, size)
        self.memory = own[: int(2 * RATE)] / own[0]

    def scores(self, other: "_Spectra") -> list[np.ndarray]:
        """By offset, how many standard errors the correlation is from zero; and the same with `other` backwards."""
        # Bartlett's formula: smooth or rhythmic traces hold fewer independent samples.
        per_sample = 1 / max(1.0, 2 * float(self.memory @ other.memory) - 1)
        results = []
        for parts in (other.parts.conj(), other.parts):
            product, own, others, both, count = np.fft.irfft(
                self.parts[[0, 1, 2, 1, 2]] * parts[[0, 2, 1, 1, 2]], self.size
            )
            correlation = product / np.sqrt(np.maximum(own, 1) * np.maximum(others, 1))
            # Where both are mostly still, only the samples in which they move count.
            samples = np.minimum(count, own * others / np.maximum(both, 1))
            score = np.arctanh(np.clip(correlation, -0.99, 0.99)) * np.sqrt(np.maximum(samples * per_sample - 3, 0))
            results.append(
                np.where(count >= SHORTEST_OVERLAP * RATE, np.abs(score) if self.signal.signed else score, 0)
            )
        return results


def _varies(signal: Signal) -> bool:
    known = signal.values[~np.isnan(signal.values)]
    return len(known) >= SHORTEST_OVERLAP * RATE and bool(np.ptp(known) > 1e-6 * np.abs(known).max())


def _round_peak(scores: np.ndarray, peak: int) -> np.ndarray:
    return np.abs(np.arange(len(scores)) - peak) <= SAME_PEAK * RATE


def _vertex(scores: np.ndarray, peak: int) -> float:
    """How far beyond `peak` the top of a parabola through it and its neighbours lies, in samples."""
    before, top, after = np.pad(scores, 1)[peak : peak + 3]
    return float((after - before) / (2 * (2 * top - before - after) + 1e-12))


def _fast_size(least: int) -> int:
    return min(factor << (least // factor).bit_length() for factor in (1, 3, 5))
