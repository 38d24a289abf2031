"""What all benchmarks share: timing by the median of repeats, and the row that each reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Row:
    """Two rates in `unit` (such as `windows/s`), so that higher is better and `ratio` is ours over the baseline's.

    Attributes:
        ceiling: What bounds our rate on this machine, and how near to that we are.
    """

    name: str
    ours: float
    baseline: float
    ratio: float = field(init=False)
    unit: str
    ceiling: str = ""

    def __post_init__(self) -> None:
        self.ratio = self.ours / self.baseline


def timed(work: Callable[[], T], repeats: int = 3, warm_up: bool = True) -> tuple[float, T]:
    """The median of the seconds that `work` takes, and its last result."""
    if warm_up:
        work()
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        result = work()
        seconds.append(perf_counter() - start)
    return median(seconds), result


def require(agreed: object, what: str) -> None:
    """Stop a benchmark whose two sides did not do the same work."""
    if not agreed:
        raise AssertionError(f"Ours and the baseline disagree: {what}.")
