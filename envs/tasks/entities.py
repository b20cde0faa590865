"""Entities: walk to the wall that one flagged row among many names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import validation
from ..protocol.arrays import Array
from ..protocol.specs import BehaviorSpec
from ..rules import (
    Agent,
    Dice,
    Move,
    Player,
    Track,
    Value,
    observation_spec,
    where,
)
from ..task import MOST_UNROLLED, average
from .walk import Walk

_PRESENT, _FLAG, _SIDE = range(3)


@dataclass(frozen=True)
class Entities(Walk):
    """Can the policy pick one row out of a set of varying length?

    Observation: `max_entities` rows of (present, flag, side). Each episode fills a random number of
        them; the rest are zeros. The one flagged row, in a random place, has the goal as its side.
        One other has the opposite side and the rest random ones, so the sides alone say nothing.
    Action, reward, ending: as in Goal.

    Attributes:
        min_entities: The fewest rows that are filled, at least 3.
        max_entities: The most.
    """

    min_entities: int = 4
    max_entities: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        fewest = validation.integer("min_entities", self.min_entities, 3, MOST_UNROLLED)
        most = validation.integer("max_entities", self.max_entities, fewest, MOST_UNROLLED)
        self._settle(min_entities=fewest, max_entities=most)

    @property
    def spec(self) -> BehaviorSpec:
        rows = observation_spec("var_len_0", (self.max_entities, 3), -1, 1)
        return BehaviorSpec([rows], self.action_spec)

    def start(self, agent: Agent, dice: Dice) -> None:
        super().start(agent, dice)
        agent.count = self.min_entities + dice.below(self.max_entities - self.min_entities + 1)
        agent.flagged = dice.below(agent.count)
        contrary = (agent.flagged + 1 + dice.below(agent.count - 1)) % agent.count
        agent.agrees = [  # +1 where the row's side is the goal, and -1 where it is the opposite.
            where(agent.flagged == row, 1.0, where(contrary == row, -1.0, dice.sign()))
            for row in range(self.max_entities)
        ]

    def observe(self, agent: Agent) -> Sequence[Value]:
        signals = []
        for row, agrees in enumerate(agent.agrees):
            present = row < agent.count
            signals += [present, agent.flagged == row, where(present, agrees * agent.goal, 0.0)]
        return signals

    def paint(self, signals: Array) -> list[Array]:
        return [signals.reshape(-1, self.max_entities, 3)]

    def expert(self) -> Player:
        return lambda obs, allowed: self.towards(np.dot(obs[0][:, _FLAG], obs[0][:, _SIDE]))

    def blind(self, seed: int) -> Player:
        """Reads one fixed row: it follows it if flagged, and otherwise does the opposite."""

        def play(obs: Sequence[Array], allowed: object) -> Move:
            first = obs[0][0]
            return self.towards(first[_SIDE] if first[_FLAG] else -first[_SIDE])

        return play

    def blind_return(self, max_steps: int | None) -> float:
        # It is right if that row is the flagged or the contrary one, and else half the time.
        counts = range(self.min_entities, self.max_entities + 1)
        return self.return_when_right(average(0.5 + 1 / n for n in counts), max_steps)

    def track(self, agent: Agent) -> Track:
        sides = ["+" if agrees * agent.goal > 0 else "-" for agrees in agent.agrees[: agent.count]]
        sides[agent.flagged] = f"[{sides[agent.flagged]}]"
        return Track(agent.position, agent.goal, note="rows " + " ".join(sides))
