"""From a model's answer at each step to the events of activities starting and ending."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from har.deploy.result import attribute_confidence, attribute_label, attribute_names
from har.evaluation.decoding import boundaries
from har.models.card import Card
from har.models.predicting import edge_times


@dataclass(frozen=True)
class Event:
    """Something that a live stream found.

    Attributes:
        kind: An activity's `start` or `end`, or a sensor that is `lost` or `back`.
        time: When it happened, in seconds on the samples' clock.
        label: The activity, or the sensor's stream.
        confidence: The activity's probability: at its first step for a start, and the mean for an end.
        delay: Seconds from `time` to the sample that let it be known.
    """

    kind: Literal["start", "end", "lost", "back"]
    time: float
    label: str
    confidence: float
    delay: float


class Activities:
    """Follows the label from step to step. Its events have times from step 0, and no delay yet."""

    def __init__(self, card: Card, rate: float, attributes: bool) -> None:
        """Events fall on frames at `rate`."""
        self.card, self.rate = card, rate
        self.attributes = attribute_names(card) if attributes or not card.schema.classes else []
        self.label: str | None = None
        self.latest: Mapping[str, np.ndarray] = {}
        self._step = 0
        self._belief: np.ndarray | None = None
        self._last: tuple[int, np.ndarray] | None = None
        self._total, self._steps = 0.0, 0

    def advance(self, steps: Iterable[Mapping[str, np.ndarray]]) -> list[Event]:
        """Take the heads (1, 1, ...) of the next steps."""
        return [event for heads in steps for event in self._take({name: head[0, 0] for name, head in heads.items()})]

    def _take(self, heads: Mapping[str, np.ndarray]) -> list[Event]:
        step, last, self.latest = self._step, self._last, heads
        self._step += 1
        label, confidence = self._decide(heads)
        events = []
        if label != self.label:
            time = self._edge(step, last) if step else 0.0
            events = self.end(time) + ([Event("start", time, label, confidence, 0.0)] if label is not None else [])
            self.label = label
        self._total, self._steps = self._total + confidence, self._steps + 1
        return events

    def end(self, time: float) -> list[Event]:
        events = [] if self.label is None else [Event("end", time, self.label, self._total / self._steps, 0.0)]
        self.label, self._total, self._steps = None, 0.0, 0
        return events

    def _decide(self, heads: Mapping[str, np.ndarray]) -> tuple[str | None, float]:
        # Absurd values, such as 1e38, overflow inside the network.
        if not heads["present"] or np.isnan(heads["attributes" if self.attributes else "classes"][0]):
            self._belief = self._last = None
            return None, 0.0
        if self.attributes:
            return attribute_label(self.attributes, heads["attributes"]), float(
                attribute_confidence(heads["attributes"])
            )
        shares, number = heads["classes"], int(heads["classes"].argmax())
        if self.card.decoder:
            self._belief, number = self.card.decoder.advance(self._belief, shares)
        self._last = number, shares
        return self.card.schema.classes[number], float(shares[number])

    def _edge(self, step: int, last: tuple[int, np.ndarray] | None) -> float:
        """As for a whole file, a model that is not causal places the edge between two classes within the step."""
        edge = np.array(float(step))
        if last and self._last and not self.card.causal:
            labels, shares = map(np.array, zip(last, self._last, strict=True))
            edge += boundaries(labels, shares)[1] - 1
        return float(edge_times(self.card.grid, 0.0, edge, self.rate))
