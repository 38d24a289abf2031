"""The ways of wearing a sensor that are told apart."""

from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

COMMON = 4  # The first of `turns`: none, and the half turns about x, y and z.
SLANT_DEGREES = 15  # By which people differ who wear a sensor in the same way.
# For each angle, the number of axes. Any turn then lies within 40 degrees of one of `turns`.
OBLIQUE = {40: 30, 70: 40, 120: 80, 180: 200}
# A turn up to this may be a stoop, and is left as it is. Two that differ by no more are alike.
TOLERATED_DEGREES = 45
MAX_ALIGNMENT = 0.98  # The cosine above which an oblique axis is x, y or z.


class Turn(NamedTuple):
    """What to call a turn, and the (3, 3) matrix that undoes it. One with no name is no fault."""

    name: str
    matrix: np.ndarray


@cache
def turns() -> list[Turn]:
    """The common turns, all others that swap axes, and those about oblique axes."""
    found = [Turn("", np.eye(3))]
    for name, axis in zip("xyz", np.eye(3), strict=True):
        found.append(Turn(f"by 180 degrees about {name}", _undoing(axis, 180).round()))
    for order, signs in product(list(permutations(range(3)))[1:], product((1, -1), repeat=3)):
        matrix = np.eye(3)[list(order)] * np.array(signs)[:, None]
        if np.linalg.det(matrix) > 0:
            axes = ["-" * (sign < 0) + "xyz"[axis] for axis, sign in zip(order, signs, strict=True)]
            found.append(Turn(f"so that its axes are {' '.join(axes)}", matrix))
    for degrees, count in OBLIQUE.items():
        for axis in _spread_axes(count):
            # A half turn about an axis is also one about its opposite.
            if degrees == 180 and (axis[2] < 0 or np.abs(axis).max() > MAX_ALIGNMENT):
                continue
            name = "by {} degrees about ({:.2f}, {:.2f}, {:.2f})".format(degrees, *axis)
            found.append(Turn(name if degrees > TOLERATED_DEGREES else "", _undoing(axis, degrees)))
    return found


def slants() -> np.ndarray:
    """(6, 3, 3) a slant either way about each axis."""
    return np.array([_undoing(axis, SLANT_DEGREES) for axis in np.r_[np.eye(3), -np.eye(3)]])


@cache
def rivals() -> np.ndarray:
    """(turns, turns) whether it matters which of two is true."""
    matrices = np.array([turn.matrix.ravel() for turn in turns()])
    cosines = (matrices @ matrices.T - 1) / 2
    is_fault = np.array([bool(turn.name) for turn in turns()])
    differ = cosines < np.cos(np.radians(TOLERATED_DEGREES))
    return np.asarray(differ & (is_fault | is_fault[:, None]))


def _spread_axes(count: int) -> np.ndarray:
    """(count, 3) unit vectors along a Fibonacci spiral over the sphere."""
    numbers = np.arange(count) - count // 2
    z = (2 * numbers + 1) / count
    angles = numbers * np.pi * (3 - 5**0.5)
    radii = np.sqrt(1 - z * z)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles), z], axis=1)


def _undoing(axis: np.ndarray, degrees: float) -> np.ndarray:
    """The (3, 3) matrix that turns vectors back by `degrees` about a unit vector."""
    angle = np.radians(degrees)
    along = np.outer(axis, axis)
    across = np.cos(angle) * (np.eye(3) - along) - np.sin(angle) * np.cross(np.eye(3), axis)
    return np.asarray(along + across)
