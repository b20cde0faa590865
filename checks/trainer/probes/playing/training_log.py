"""What a probe's environments saw while a trainer played in them."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from .....envs.protocol.arrays import Array
from ..game.mdp import State
from ..game.rules import ProbeRules

_FEWEST_TO_JUDGE = 64
# Uniform actions stray further than this, over the root of their number, under once in 1,000.
_CRITICAL_DISTANCE = 2.0


class Decision(NamedTuple):
    """The state of each of an agent's lanes, and the numbers of the action that it took there."""

    states: list[State]
    numbers: list[float]


class TrainingLog:
    """The latest decisions of training, over all copies of one game."""

    def __init__(self, rules: ProbeRules, length: int = 512) -> None:
        self.rules = rules
        self._rows: deque[tuple[Array, Array]] = deque(maxlen=length)

    def add(self, state: Array, numbers: Array) -> None:
        """Log a step: the engine's `state()` before it, and each agent's numbers."""
        self._rows.extend(zip(state.reshape(len(numbers), -1), numbers, strict=True))

    def decisions(self) -> list[Decision]:
        """The oldest first. An action that only restarted an episode is left out."""
        return [
            Decision(self.rules.states_in(state)[0], numbers.tolist())
            for state, numbers in self._rows
            if state[-1]
        ]

    def looks_uniform(self) -> bool | None:
        """Whether the actions look uniformly random, or `None` if too few were seen."""
        numbers = np.array([decision.numbers for decision in self.decisions()])
        if len(numbers) < _FEWEST_TO_JUDGE:
            return None
        limit = _CRITICAL_DISTANCE / math.sqrt(len(numbers))
        return all(self._distance(numbers[:, part], part) < limit for part in self.rules.lanes)

    def _distance(self, numbers: Array, part: int) -> float:
        """The Kolmogorov-Smirnov distance from the uniform distribution."""
        if not self.rules.is_continuous(part):
            return float(abs(numbers.mean() - 0.5))
        return float(abs(np.sort(numbers) - np.linspace(-1, 1, len(numbers))).max() / 2)
