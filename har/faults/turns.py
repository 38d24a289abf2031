"""Recognising that a sensor is worn turned: by the turn that makes its movement look usual."""

from functools import cache

import numpy as np

from har.faults.evidence import UNSURE, Choice
from har.faults.fault import Fault
from har.faults.rotations import COMMON, rivals, turns
from har.faults.sensors import MOVING, Seconds, Sensor
from har.faults.wearing import Wearing, turnings

# In log-likelihoods: the most that one second can say for a turn, and what is taken off that.
# The rare turns are many, so that one may fit by chance.
MAX_EVIDENCE, DOUBT, RARE_DOUBT = 8.0, 0.5, 1.0
# What all seconds must come to for a turn from the start, and for any change later.
START, CHANGE = 35.0, 120.0
# Live, time is withheld unless one way of wearing leads all its rivals by this much.
LEAD = 15.0
GLANCE = 4  # A first look at a whole recording takes one in this many seconds of movement.
SECONDS_AT_ONCE = 64  # So that the work stays in the processor's cache.
SEEMS_TURNED = "seems to be turned"


@cache
def _doubts(strangers: bool) -> np.ndarray:
    """(turns,) what is taken off each second's evidence. Nothing is, for what is no fault."""
    doubts = np.array([RARE_DOUBT if turn.name else 0 for turn in turns()], np.float32)
    if strangers:
        doubts[1:COMMON] = DOUBT
    return doubts


class TurnCheck:
    """Finds the seconds in which a sensor is worn turned.

    Only movement counts as evidence: at rest, a turned sensor looks like another posture.

    Args:
        sensor: What is checked.
        hindsight: Whether a verdict reaches back to where its evidence began.
        usual: How it was worn in training.
        strangers: Whether the wearers may be others than those from whom `usual` was learned.
    """

    def __init__(
        self, sensor: Sensor, hindsight: bool, usual: Wearing, strangers: bool = True
    ) -> None:
        self.sensor, self.hindsight, self.usual = sensor, hindsight, usual
        self.strangers = strangers
        self._choice = Choice(len(turns()), START, CHANGE, hindsight, LEAD, rivals())

    def advance(
        self, seconds: Seconds, described: np.ndarray
    ) -> tuple[dict[Fault, np.ndarray], np.ndarray]:
        """The (seconds,) in which each fault is found, and those that are far even so."""
        far = self.usual.judge(described)[1] > self.usual.far
        moving = seconds.motion > MOVING
        if self.hindsight and self._is_plainly_unturned(described[moving]):
            return {}, far
        evidence = np.zeros((len(described), len(turns())), np.float32)
        evidence[moving] = self._evidence(described[moving])
        choices = self._choice.advance(evidence)
        found = {}
        for choice in sorted(set(choices.tolist())):
            own = choices == choice
            if choice == UNSURE:
                found[self._withheld(SEEMS_TURNED)] = own
                far[own] = False
            elif turns()[choice].name:
                found[self._fault(choice)] = own
                distances = self.usual.judge(described[own] @ turnings(self.usual.width)[choice])[1]
                far[own] = distances > self.usual.far
        return found, far

    def _fault(self, choice: int) -> Fault:
        name, matrix = turns()[choice]
        if self.sensor.has_orientation:  # That could not be put right with the vectors.
            return self._withheld(f"turned {name}")
        return Fault.corrected(self.sensor, f"turned {name}", self.sensor.vectors, matrix)

    def _withheld(self, cause: str) -> Fault:
        return Fault(self.sensor.name, cause, "withheld", self.sensor.stream)

    def _is_plainly_unturned(self, described: np.ndarray) -> bool:
        """Whether a glance at a recording's movement finds no turn, even at half the price.

        That is the usual case, and spares most of the work.
        """
        choice = Choice(len(turns()), START / 2, CHANGE / 2, hindsight=True)
        return not choice.advance(GLANCE * self._evidence(described[::GLANCE])).any()

    def _evidence(self, described: np.ndarray) -> np.ndarray:
        """(seconds, turns) what each second says for each turn. One that none fits says nothing."""
        evidence = np.zeros((len(described), len(turns())), np.float32)
        for first in range(0, len(described), SECONDS_AT_ONCE):
            rows = slice(first, first + SECONDS_AT_ONCE)
            likelihoods, fits = self.usual.judge_turned(described[rows])
            own = self._allowing_for_slant(likelihoods)
            own = np.maximum(own - own.max(1, keepdims=True), -MAX_EVIDENCE)
            evidence[rows][fits] = own[fits] - _doubts(self.strangers)
        return evidence

    def _allowing_for_slant(self, likelihoods: np.ndarray) -> np.ndarray:
        """The (seconds, turns) part of (seconds, turnings) likelihoods.

        Everybody has a slant of their own, for which a rare turn must not get the credit. With
        strangers, nor must a common one.
        """
        own, slanted = likelihoods[:, : len(turns())], likelihoods[:, len(turns()) :]
        common = own[:, :COMMON]
        at_best = np.maximum(common, slanted.reshape(len(own), -1, COMMON).max(1))
        if self.strangers:
            common[:] = at_best
        else:
            common += (at_best.max(1) - common.max(1))[:, None]
        return own
