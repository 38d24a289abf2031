"""Adding up evidence from second to second, in a live stream or a whole recording alike.

With `hindsight` a whole recording is given at once, and a verdict reaches back to where its
evidence began. Without, it depends on no later second.
"""

import numpy as np

from har.recording import runs

UNSURE = -1  # What a `Choice` gives while no explanation has a clear lead.


class Streak:
    """Holds once something has been true for `seconds` in a row."""

    def __init__(self, seconds: int, hindsight: bool) -> None:
        self.seconds, self.hindsight = seconds, hindsight
        self._length = 0

    def advance(self, flags: np.ndarray) -> np.ndarray:
        """The (seconds,) verdicts for the next (seconds,) flags."""
        if not flags.any():
            self._length = 0
            return flags
        verdicts = np.zeros_like(flags)
        for first, last in zip(*runs(flags), strict=True):
            earlier = self._length
            self._length = earlier + last - first if flags[first] else 0
            if self._length >= self.seconds:
                wait = 0 if self.hindsight else max(0, self.seconds - earlier - 1)
                verdicts[first + wait : last] = True
        return verdicts


class Latch:
    """Holds while something stays true, once a second thing has also been true in that time."""

    def __init__(self, hindsight: bool) -> None:
        self.hindsight = hindsight
        self._holds = False

    def advance(self, flags: np.ndarray, triggers: np.ndarray) -> np.ndarray:
        """The (seconds,) verdicts for the next (seconds,) flags and triggers."""
        if not flags.any():
            self._holds = False
            return flags
        verdicts = np.zeros_like(flags)
        for first, last in zip(*runs(flags), strict=True):
            own = np.logical_or.accumulate(triggers[first:last] | self._holds) & flags[first]
            self._holds = bool(own[-1])
            verdicts[first:last] = self._holds if self.hindsight else own
        return verdicts


class Majority:
    """Holds where something is true in most of `seconds` in a row, and in at least two."""

    def __init__(self, seconds: int, hindsight: bool) -> None:
        self.seconds, self.hindsight = seconds, hindsight
        self._recent = np.zeros(0, bool)

    def advance(self, flags: np.ndarray) -> np.ndarray:
        """The (seconds,) verdicts for the next (seconds,) flags."""
        seen = np.concatenate([self._recent, flags])
        self._recent = seen[1 - self.seconds :]
        if not seen.any():
            return flags
        first = len(seen) - len(flags) + (self.seconds // 2 if self.hindsight else 0)
        own = slice(first, first + len(flags))
        window = np.ones(self.seconds)
        true = np.convolve(seen, window)[own]
        counted = np.convolve(np.ones(len(seen)), window)[own]
        return true > np.maximum(counted / 2, 1)


class Choice:
    """The best of several explanations at each second, where a change of mind has a price.

    This is Viterbi's algorithm. Explanation 0 is that all is well.

    Args:
        count: How many there are.
        start: The evidence that another needs to hold from the start.
        change: That which any change needs later.
        hindsight: See the module.
        lead: Without hindsight, that by which the best must lead its rivals, or it is `UNSURE`.
        rivals: (count, count) which explanations are rivals; by default all that differ.
    """

    def __init__(
        self,
        count: int,
        start: float,
        change: float,
        hindsight: bool,
        lead: float = 0.0,
        rivals: np.ndarray | None = None,
    ) -> None:
        self.price, self.hindsight, self.lead = change, hindsight, lead
        self._rivals = ~np.eye(count, dtype=bool) if rivals is None else rivals
        self._scores = np.full(count, -float(start))
        self._scores[0] = 0

    def advance(self, evidence: np.ndarray) -> np.ndarray:
        """The (seconds,) explanations, given the next (seconds, count) log-likelihoods."""
        if self._all_stays_well(evidence):
            return np.zeros(len(evidence), int)
        history = np.empty_like(evidence, float)
        scores = self._scores
        for second, row in enumerate(evidence):
            scores = history[second] = np.maximum(scores - scores.max(), -self.price) + row
        self._scores = scores
        history -= history.max(1, keepdims=True)
        choices = history.argmax(1)
        if self.hindsight:
            for second in range(len(choices) - 2, -1, -1):
                if history[second, choices[second + 1]] > -self.price:
                    choices[second] = choices[second + 1]
        elif self.lead:
            close = self._rivals[choices] & (history > -self.lead)
            choices[close.any(1)] = UNSURE
        return choices

    def _all_stays_well(self, evidence: np.ndarray) -> bool:
        """The usual case, which needs no loop. If it holds, the scores are brought up to date."""
        if not len(evidence):
            return True
        if self._scores.argmax():
            return False
        gains = evidence - evidence[:, :1]
        totals = gains.cumsum(0, dtype=float)
        lowest = np.minimum.accumulate(totals - gains)
        scores = totals + np.maximum(self._scores - self._scores[0], -self.price - lowest)
        if scores[:, 1:].max() > -self.lead:
            return False
        self._scores = scores[-1]
        return True
