"""How an inertial sensor is usually worn and moved."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from har.faults.rotations import COMMON, slants, turns
from har.faults.sensors import Seconds, Sensor
from har.io.units import GRAVITY

# Added to the variances, so that the shape of a resting sensor's noise counts for little.
ACC_NOISE, GYRO_NOISE = 0.03, 0.003
COMPONENTS = 8
SECONDS_PER_COMPONENT = 100
MIN_SECONDS, MAX_SECONDS = 120, 3000  # Of training data that are fitted.
BLUR = 0.01  # The least variance of a component, in every direction.
NEAR_SHARE = 0.9  # Of training seconds, which are said to fit well.
# Far is this many times the distance that 99 % of training seconds keep within, and at least this
# many standard deviations.
FAR_FACTOR, MIN_FAR = 1.5, 6.0
_ROWS, _COLUMNS = np.triu_indices(3)
ACC_WIDTH = 10


def describe_seconds(sensor: Sensor, seconds: Seconds, gyro_scale: Any = None) -> np.ndarray:
    """(seconds, 10 or 17) gravity, then how much and along which axes the sensor moves.

    Args:
        gyro_scale: What brings the gyroscope to rad/s, for all seconds or for each. None leaves
            the gyroscope out.
    """
    parts = [seconds.mean[:, sensor.acc] / GRAVITY]
    parts += _size_and_shape(seconds.acc, ACC_NOISE)
    if gyro_scale is not None:
        parts += _size_and_shape(seconds.gyro * np.reshape(gyro_scale, (-1, 1, 1)) ** 2, GYRO_NOISE)
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _size_and_shape(products: np.ndarray, noise: float) -> list[np.ndarray]:
    size = products.trace(axis1=1, axis2=2)[:, None] + noise
    return [np.log10(size) / 2, products[:, _ROWS, _COLUMNS] / size]


def turning(rotations: np.ndarray, width: int) -> np.ndarray:
    """(n, width, width) by which descriptions are multiplied for (n, 3, 3) turns of a sensor."""
    products = np.einsum("nik,njl->nklij", rotations, rotations)[..., _ROWS, _COLUMNS]
    shapes = (products + products.transpose(0, 2, 1, 3))[:, _ROWS, _COLUMNS]
    shapes[:, _ROWS == _COLUMNS] /= 2
    matrices = np.tile(np.eye(width, dtype=np.float32), (len(rotations), 1, 1))
    matrices[:, :3, :3] = rotations.transpose(0, 2, 1)
    for first in range(4, width, 7):
        matrices[:, first : first + 6, first : first + 6] = shapes
    return matrices


@cache
def turnings(width: int) -> np.ndarray:
    """What `turning` gives for each of `turns`, and then for each slant of the common ones."""
    matrices = np.array([turn.matrix for turn in turns()])
    slanted = slants()[:, None] @ matrices[:COMMON]
    return turning(np.concatenate([matrices, *slanted]), width)


@cache
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count)


@dataclass(frozen=True)
class Wearing:
    """A Gaussian mixture of the seconds that `describe_seconds` gave in training.

    Attributes:
        weights: (components,).
        means: (components, width).
        whitening: (components, width, width) turns an offset from a mean into deviations.
        near: The distance, in deviations from the nearest component, of a second that fits well.
        far: That beyond which a second is unlike training.
    """

    weights: list[float]
    means: list[list[float]]
    whitening: list[list[list[float]]]
    near: float
    far: float

    @classmethod
    def fit(cls, described: np.ndarray) -> Self | None:
        """Learn from (seconds, width) descriptions. None if too few of them are known."""
        described = described[np.isfinite(described).all(1)].astype(float)
        if len(described) < MIN_SECONDS:
            return None
        from sklearn.mixture import GaussianMixture

        described = described[:: 1 + len(described) // MAX_SECONDS]
        components = min(COMPONENTS, len(described) // SECONDS_PER_COMPONENT)
        mixture = GaussianMixture(
            components, reg_covar=BLUR, tol=0.02, init_params="k-means++", random_state=0
        ).fit(described)
        fitted = (mixture.weights_, mixture.means_, mixture.precisions_cholesky_)
        weights, means, whitening = (values.round(4).tolist() for values in fitted)
        distances = cls(weights, means, whitening, 0.0, 0.0).judge(described)[1]
        near, rare = np.quantile(distances, [NEAR_SHARE, 0.99]).round(2).tolist()
        return cls(weights, means, whitening, near, round(max(MIN_FAR, FAR_FACTOR * rare), 2))

    @property
    def width(self) -> int:
        """The length of a description."""
        return len(self.means[0])

    def joined(self, other: Self) -> Self:
        """One that knows the seconds of both."""
        weights = [weight / 2 for weight in self.weights + other.weights]
        means, whitening = self.means + other.means, self.whitening + other.whitening
        return type(self)(
            weights, means, whitening, max(self.near, other.near), max(self.far, other.far)
        )

    def judge(self, described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood and the distance of (..., width) descriptions, each as (...)."""
        whitening, offsets, log_weights = self._arrays
        flat = described.reshape(-1, self.width)
        deviations = (whitening @ flat.T - offsets).reshape(len(log_weights), self.width, -1)
        squares = np.einsum("cws,cws->cs", deviations, deviations)
        likelihood = (log_weights - squares / 2).max(0)
        shape = described.shape[:-1]
        return likelihood.reshape(shape), np.sqrt(squares.min(0)).reshape(shape)

    def judge_turned(self, described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Judge (seconds, width) descriptions after each of `turnings`.

        Returns:
            The (seconds, turnings) log-likelihoods, and (seconds,) whether any is not far.
        """
        log_weights = self._arrays[2]
        rows, columns = _pairs(self.width + 1)
        padded = np.ones((len(described), self.width + 1), np.float32)
        padded[:, :-1] = described
        halves = (padded[:, rows] * padded[:, columns]) @ self._quadratic_forms
        fits = halves.min(1) < self.far**2 / 2
        halves = halves.reshape(len(described), len(log_weights), -1)
        return np.subtract(log_weights, halves, out=halves).max(1), fits

    @cached_property
    def _quadratic_forms(self) -> np.ndarray:
        """(pairs, components * turnings) half of each squared distance, as a polynomial.

        Its terms are the products of any two of a description's numbers and 1. One product with
        this is several times faster than turning each description and then whitening it.
        """
        whitening = np.array(self.whitening, np.float32)
        linear = turnings(self.width) @ whitening[:, None]
        offsets = self._arrays[1].reshape(len(whitening), 1, 1, self.width)
        affine = np.concatenate([linear, -offsets.repeat(linear.shape[1], axis=1)], axis=2)
        rows, columns = _pairs(self.width + 1)
        forms = (affine @ affine.swapaxes(2, 3))[..., rows, columns]
        forms[..., rows == columns] /= 2
        return np.ascontiguousarray(forms.reshape(-1, len(rows)).T)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        whitening = np.array(self.whitening, np.float32)
        offsets = np.einsum("cv,cvw->cw", np.array(self.means, np.float32), whitening)
        volumes = np.log(whitening.diagonal(axis1=1, axis2=2)).sum(1)
        log_weights = np.log(np.maximum(self.weights, 1e-4), dtype=np.float32) + volumes
        stacked = whitening.transpose(0, 2, 1).reshape(-1, self.width)
        return stacked, offsets.reshape(-1, 1), log_weights[:, None]
