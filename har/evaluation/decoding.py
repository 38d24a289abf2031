"""From class probabilities per step to labels that follow the order and the durations seen in training.

The decoder is a hidden Markov model in which each class is a chain of states. A segment has to pass through its whole
chain, so its length follows a negative binomial distribution and brief flickers are improbable.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from har.recording import UNLABELLED, runs

_MOST_STATES = 200
_LONGEST_CHAIN = 8
_FLOOR = 1e-6
_UNSEEN = 0.5  # Transitions added to each class's counts, shared among the others, so that none is impossible.
_EVIDENCE = 0.1  # Seconds of probabilities that count as one observation.


@dataclass(frozen=True)
class Decoder:
    """What the training labels say about order and duration.

    Attributes:
        transitions: Per class, the chance of each other class coming next.
        durations: Mean steps in a segment of each class.
        chains: States of each class. The more there are, the closer its segments keep to the mean.
        weight: The power to which a step's probabilities are raised. Very short steps repeat the same evidence.
    """

    transitions: tuple[tuple[float, ...], ...]
    durations: tuple[float, ...]
    chains: tuple[int, ...]
    weight: float

    @classmethod
    def fit(cls, label_sequences: Iterable[np.ndarray], classes: int, step: float) -> "Decoder":
        """Learns from (steps,) class numbers, `UNLABELLED` where unknown, at `step` seconds."""
        counts = np.full((classes, classes), _UNSEEN / max(classes - 1, 1))
        lengths: list[list[int]] = [[] for _ in range(classes)]
        for labels in label_sequences:
            first, last = runs(labels)
            order = labels[first]
            known = order != UNLABELLED
            pairs = known[:-1] & known[1:]
            np.add.at(counts, (order[:-1][pairs], order[1:][pairs]), 1)
            for label, length in zip(order[known], (last - first)[known], strict=True):
                lengths[label].append(int(length))
        if classes > 1:
            np.fill_diagonal(counts, 0)
        longest = int(np.clip(_MOST_STATES // classes, 1, _LONGEST_CHAIN))
        return cls(
            tuple(map(tuple, (counts / counts.sum(1, keepdims=True)).tolist())),
            tuple(float(np.mean(seen or [1])) for seen in lengths),
            tuple(min(_chain(seen), longest) for seen in lengths),
            min(step / _EVIDENCE, 1.0),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Decoder":
        transitions = tuple(map(tuple, content["transitions"]))
        return cls(transitions, tuple(content["durations"]), tuple(content["chains"]), content["weight"])

    def smooth(self, probabilities: np.ndarray) -> np.ndarray:
        """(steps, classes) to probabilities of the same shape given all steps, by forward-backward."""
        evidence = self._evidence(probabilities)
        beliefs = _expectations(self._matrix, self._start, evidence, self._owner)
        beliefs *= _expectations(self._matrix.T.copy(), np.ones(len(self._owner)), evidence[::-1], self._owner)[::-1]
        smoothed = np.add.reduceat(beliefs, self._firsts, axis=1) * evidence
        return smoothed / smoothed.sum(1, keepdims=True)

    def advance(self, state: np.ndarray | None, probabilities: np.ndarray) -> tuple[np.ndarray, int]:
        """The causal form: the next state, and the label of a step with (classes,) probabilities. Start with None."""
        belief = (self._start if state is None else state @ self._matrix) * self._evidence(probabilities)[self._owner]
        belief /= belief.sum()
        return belief, int(np.add.reduceat(belief, self._firsts).argmax())

    def _evidence(self, probabilities: np.ndarray) -> np.ndarray:
        return np.fmax(probabilities, _FLOOR, dtype=np.float64) ** self.weight

    @cached_property
    def _owner(self) -> np.ndarray:
        """The class of each state."""
        return np.repeat(np.arange(len(self.chains)), self.chains)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return runs(self._owner)[0]

    @cached_property
    def _start(self) -> np.ndarray:
        return 1 / np.array(self.chains)[self._owner]

    @cached_property
    def _matrix(self) -> np.ndarray:
        """(states, states) weights of going from the row's state to the column's."""
        leave = np.minimum(np.divide(self.chains, self.durations), 0.9)
        deviation = np.sqrt(self.chains * (1 - leave) / leave**2 + 1)
        lasts = self._firsts + self.chains - 1
        onward = np.eye(len(self._owner), k=1)
        onward[lasts] = 0
        # Ending a segment of a widely varying length at any one step is improbable, but the network has allowed for
        # that already. Half of the cost, in logarithms, is given back, or short actions in long pauses would be erased.
        onward[np.ix_(lasts, self._firsts)] = self.transitions * np.sqrt(deviation)[:, None]
        leave = leave[self._owner]
        # The small constant keeps every state within reach, and within the range of float32.
        return np.diag(1 - leave) + leave[:, None] * onward + 1e-12


def _chain(lengths: list[int]) -> int:
    """The chain whose durations vary as much as `lengths` do, and by a quarter more for people not yet seen."""
    if len(lengths) < 3:
        return 1
    mean = float(np.mean(lengths))
    return max(1, min(round(mean**2 / (float(np.var(lengths)) + (mean / 4) ** 2 + mean)), min(lengths) + 1))


def _expectations(matrix: np.ndarray, start: np.ndarray, evidence: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """(steps, states) weights of the states at each step, given the (steps, classes) evidence before it."""
    expected = np.empty((len(evidence), len(owner)), np.float32)
    belief = start
    for first in range(0, len(evidence), 4096):
        block = evidence[first : first + 4096][:, owner]
        for index, row in enumerate(block):
            after = (belief * row).dot(matrix)
            row[:] = belief
            # Scaling costs as much as the step itself, and float64 lasts for eight steps without it.
            belief = after if index % 8 else after / after.sum()
        expected[first : first + 4096] = block / block.sum(1, keepdims=True)
    return expected


def boundaries(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(runs + 1,) edges of the runs of (steps,) `labels`, in steps from the start of the first.

    An edge moves by less than half a step, to where the two classes' (steps, classes) `probabilities` cross when they
    are interpolated between the steps' centres. Edges stay in order. An edge draws on the step after it.
    """
    edges = runs(labels)[0][1:]
    old, new = labels[edges - 1], labels[edges]
    lead = np.maximum(probabilities[edges - 1, old] - probabilities[edges - 1, new], 0) + _FLOOR
    lag = np.maximum(probabilities[edges, new] - probabilities[edges, old], 0) + _FLOOR
    return np.r_[0.0, edges + 0.9 * (lead / (lead + lag) - 0.5), len(labels)]
