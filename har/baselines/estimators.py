"""Shallow classifiers as heads. Once fitted they are held as tensors, so nothing is pickled."""

import warnings
from collections.abc import Mapping
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from har.baselines.gaussians import SHRINKAGE, Gaussians, whitening
from har.errors import HarError
from har.grid import Grid
from har.models.heads import FittedHead

ABSENT_LOGIT = -1e4  # Of a class that the training data lacked.
SLOPES = np.geomspace(0.1, 20, 31)  # Those tried, in log odds per unit of an SVM's margin.
MAX_LOG_ODDS = 30.0


class ShallowHead(FittedHead):
    """Classifies each step alone. A subclass sees only the classes shown to it, numbered from 0.

    Args:
        classes: How many the data has.
        buffers: The names of the tensors that `learn` will set.

    Attributes:
        place: (shown, classes) one-hot rows that put each shown class among all classes.
    """

    place: Tensor

    def __init__(self, classes: int, *buffers: str) -> None:
        super().__init__()
        self.register_buffer("place", torch.zeros(0, classes))
        for name in buffers:
            self.register_buffer(name, torch.zeros(0))

    def fit(self, features: np.ndarray, labels: np.ndarray, seed: int = 0) -> None:
        """Learn from (windows, width) float32 features and (windows,) class numbers."""
        shown, shown_labels = np.unique(labels, return_inverse=True)
        if len(shown) < 2:
            raise HarError(
                "The training windows show fewer than two classes. "
                "Use other folds, or label more data."
            )
        self.set_buffers(place=np.eye(self.place.shape[1])[shown])
        self.learn(features, shown_labels, seed)

    def set_buffers(self, **arrays: np.ndarray) -> None:
        """Keep arrays as int64 or float32 tensors."""
        for name, array in arrays.items():
            dtype = torch.int64 if array.dtype.kind == "i" else torch.float32
            setattr(self, name, torch.tensor(array, dtype=dtype))

    def learn(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        """Fit the classifier and set its buffers. `labels` numbers the shown classes."""
        raise NotImplementedError

    def logits(self, rows: Tensor) -> Tensor:
        """(rows, width) features to (rows, shown) logits."""
        raise NotImplementedError

    def forward(self, features: Tensor, present: Tensor) -> dict[str, Tensor]:
        with torch.autocast(features.device.type, enabled=False):
            shown = self.logits(features.float().flatten(0, 1)).log_softmax(-1)
            logits = shown @ self.place + ABSENT_LOGIT * (1 - self.place.sum(0))
        batch, steps, _ = features.shape
        return {"classes": logits.reshape(batch, steps, self.place.shape[1])}


class QDA(ShallowHead):
    """Quadratic discriminant analysis.

    Args:
        shrinkage: The share of each covariance that is the identity. It keeps them invertible
            with few windows.
    """

    means: Tensor
    whitening: Tensor
    offsets: Tensor

    def __init__(
        self,
        width: int,
        classes: int,
        grid: Grid,
        max_ahead: int | None,
        shrinkage: PositiveFloat = SHRINKAGE,
    ) -> None:
        super().__init__(classes, "means", "whitening", "offsets")
        self.shrinkage = min(shrinkage, 1.0)

    def learn(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        gaussians = Gaussians.fit(features, labels, self.shrinkage)
        inverses, log_volumes = whitening(gaussians.covariances)
        self.set_buffers(
            means=gaussians.means[:, None],
            whitening=inverses.mT,
            offsets=gaussians.log_priors - log_volumes,
        )

    def logits(self, rows: Tensor) -> Tensor:
        whitened = (rows - self.means) @ self.whitening  # (shown, rows, width)
        return self.offsets - 0.5 * (whitened * whitened).sum(-1).T


class SVM(ShallowHead):
    """A support vector machine per pair of classes, with kernel `(x . y / width + 1) ** degree`.

    A pair's log odds are its margin times one slope, which is fitted on half of the training
    windows with machines of the other half. The pairs' odds are coupled into class probabilities.

    Args:
        degree: Of the kernel.
        cost: The penalty on errors, known as C.
        most_windows: More are sampled at random, since time and memory grow with their square.
    """

    vectors: Tensor  # (support vectors, width)
    weights: Tensor  # (support vectors, pairs)
    offsets: Tensor  # (pairs,)
    sides: Tensor  # (pairs, shown): 1 for a pair's first class, and -1 for its second
    slope: Tensor  # (1,), or empty in the checkpoints of har 0.1.0

    def __init__(
        self,
        width: int,
        classes: int,
        grid: Grid,
        max_ahead: int | None,
        degree: PositiveInt = 3,
        cost: PositiveFloat = 1.0,
        most_windows: PositiveInt = 10_000,
    ) -> None:
        super().__init__(classes, "vectors", "weights", "offsets", "sides", "slope")
        self.width = width
        self.degree = degree
        self.cost = cost
        self.max_windows = most_windows

    def fit(self, features: np.ndarray, labels: np.ndarray, seed: int = 0) -> None:
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        kept = np.sort(shuffled[: self.max_windows])
        super().fit(features[kept], labels[kept], seed)

    def learn(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        held = _later_half(labels)
        self._fit_machines(features[~held], labels[~held])
        margins = self._margins(torch.tensor(features[held], dtype=torch.float32))
        self.set_buffers(slope=self._best_slope(margins, torch.tensor(labels[held])))
        self._fit_machines(features, labels)

    def _best_slope(self, margins: Tensor, labels: Tensor) -> np.ndarray:
        """(1,) the slope with the least cross-entropy, for held-out (windows, pairs) margins."""
        # As in Platt scaling, the targets are as if one more window had been wrong.
        smoothing = 1 / (len(labels) + 2)
        losses = []
        for slope in SLOPES:
            logits = self._coupled(float(slope) * margins)
            losses.append(F.cross_entropy(logits, labels, label_smoothing=smoothing).item())
        return SLOPES[[np.argmin(losses)]]

    def _fit_machines(self, features: np.ndarray, labels: np.ndarray) -> None:
        from sklearn.svm import SVC

        # One matrix product is many times faster than libsvm's own kernel.
        rows = torch.tensor(features, dtype=torch.float64)
        kernel = self._kernel(rows, rows).numpy()
        machine = SVC(C=self.cost, kernel="precomputed").fit(kernel, labels)

        shown = len(self.place)
        pairs = list(combinations(range(shown), 2))
        vector_labels = labels[machine.support_]
        weights = np.zeros((len(pairs), len(vector_labels)))
        sides = np.zeros((len(pairs), shown))
        for pair, (first, second) in enumerate(pairs):
            # libsvm gives each vector a coefficient against each class but its own.
            weights[pair] += machine.dual_coef_[second - 1] * (vector_labels == first)
            weights[pair] += machine.dual_coef_[first] * (vector_labels == second)
            sides[pair, [first, second]] = 1, -1
        sign = -1 if shown == 2 else 1  # For two classes, scikit-learn turns libsvm's signs round.
        self.set_buffers(
            vectors=features[machine.support_],
            weights=sign * weights.T,
            offsets=sign * machine.intercept_,
            sides=sides,
        )

    def _kernel(self, rows: Tensor, vectors: Tensor) -> Tensor:
        return (rows @ vectors.T).div_(self.width).add_(1).pow_(self.degree)

    def _margins(self, rows: Tensor) -> Tensor:
        return self._kernel(rows, self.vectors) @ self.weights + self.offsets

    def logits(self, rows: Tensor) -> Tensor:
        if not len(self.slope):
            return self._votes(self._margins(rows))
        return self._coupled(self.slope * self._margins(rows))

    def _coupled(self, log_odds: Tensor) -> Tensor:
        """A class's probability is 1 over 1 plus the sum of every other class's odds against it."""
        odds = log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS).exp()  # Of each pair's first class.
        firsts, seconds = self.sides.relu(), (-self.sides).relu()
        against = odds.reciprocal() @ firsts + odds @ seconds
        return -(1 + against).log()

    def _votes(self, margins: Tensor) -> Tensor:
        """What a checkpoint without a slope answers: the pairs' votes, which are not calibrated."""
        votes = torch.where(margins >= 0, 0.5, -0.5) @ self.sides
        summed = margins @ self.sides
        tie_breaker = summed / (3 * (summed.abs() + 1))  # Always less than a third of a vote.
        return votes + tie_breaker

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *args: Any) -> None:
        super()._load_from_state_dict({f"{prefix}slope": torch.zeros(0), **state}, prefix, *args)


def _later_half(labels: np.ndarray) -> np.ndarray:
    """Whether each window is in the later half of its class. Neighbours share samples."""
    later = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        later[own[ceil(len(own) / 2) :]] = True
    return later


class MLP(ShallowHead):
    """scikit-learn's multi-layer perceptron, with one hidden layer.

    Args:
        hidden: Units in that layer.
        iterations: The most epochs. It stops earlier when its loss no longer falls.
    """

    first: Tensor
    first_bias: Tensor
    second: Tensor
    second_bias: Tensor

    def __init__(
        self,
        width: int,
        classes: int,
        grid: Grid,
        max_ahead: int | None,
        hidden: PositiveInt = 100,
        iterations: PositiveInt = 500,
    ) -> None:
        super().__init__(classes, "first", "first_bias", "second", "second_bias")
        self.hidden = hidden
        self.iterations = iterations

    def learn(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        perceptron = MLPClassifier((self.hidden,), max_iter=self.iterations, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            perceptron.fit(features, labels)
        first, second = perceptron.coefs_
        first_bias, second_bias = perceptron.intercepts_
        if len(self.place) == 2:  # Its one output is the second class's logit against the first.
            second = second * [0, 1]
            second_bias = second_bias * [0, 1]
        self.set_buffers(first=first, first_bias=first_bias, second=second, second_bias=second_bias)

    def logits(self, rows: Tensor) -> Tensor:
        hidden = (rows @ self.first + self.first_bias).relu()
        return hidden @ self.second + self.second_bias
