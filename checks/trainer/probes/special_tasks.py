"""The probes whose observations or actions differ from the usual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from ....envs.protocol.arrays import Array
from ....envs.protocol.specs import BehaviorSpec
from ....envs.rules import (
    Action,
    Agent,
    Dice,
    Operand,
    Outcome,
    Track,
    lookup,
    observation_spec,
)
from .games import BOUNDS, TARGETS, TOLERANCE
from .mdp import State
from .mdp_task import Number, ProbeRules


@dataclass(frozen=True)
class AgentsRules(ProbeRules):
    """Each agent's cues light up elements of their own.

    A network that the agents share could otherwise learn every answer from the one agent whose
    rows happen to be in order.
    """

    def observe(self, agent: Agent) -> Sequence[Operand]:
        return [slot + agent.member * len(self.table.sights) for slot in super().observe(agent)]

    @cached_property
    def _width(self) -> int:
        return self.members * len(self.table.sights)


@dataclass(frozen=True)
class ImageRules(ProbeRules):
    """The cue is the place of a bright square in an image that is wider than it is high."""

    @cached_property
    def spec(self) -> BehaviorSpec:
        image = observation_spec("visual_0", self._images.shape[1:], 0.0, 1.0)
        return BehaviorSpec([image], self.action_spec)

    def paint(self, signals: Array) -> list[Array]:
        return [self._images[signals[:, 0].astype(np.intp)]]

    def track(self, agent: Agent) -> Track:
        image = self._images[self._slots[0][agent.rows[0]]]
        return super().track(agent)._replace(view=image.transpose(1, 2, 0).copy())

    @cached_property
    def _images(self) -> Array:
        # 36 pixels is the least that the usual convolutional encoders take.
        images = np.zeros((len(self.table.sights), 3, 36, 48), np.uint8)
        for slot, image in enumerate(images):
            top, left = 3 + 12 * (slot // 3), 5 + 14 * (slot % 3)
            image[:, top : top + 6, left : left + 6] = 200  # Under 255: a cast to int loses it.
        return images

    def _slot_in(self, observation: Array, lane: int) -> int:
        return int((self._images * (observation > 0)).sum(axis=(1, 2, 3)).argmax())


@dataclass(frozen=True)
class BoundsRules(ProbeRules):
    """The continuous action is a point within `BOUNDS`, paid by its nearness to the cued target.

    As in every task the protocol's action lies within [-1, 1]; the adapters stretch it.
    """

    @cached_property
    def lanes(self) -> Sequence[int]:
        return [0]

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        targets = [TARGETS.get(state.name, 0.0) for state in self.table.states]
        miss = abs(self.stretched(action.continuous[0]) - lookup(targets, agent.rows[0]))
        return super().step(agent, action, dice)._replace(reward=1 - miss / self._half_worst_miss)

    def option_meant(self, state: State, number: float) -> int:
        return int(abs(self.stretched(number) - TARGETS[state.name]) <= TOLERANCE)

    def stretched(self, number: Number) -> Number:
        low, high = BOUNDS
        return low + (number + 1) * ((high - low) / 2)

    def blind_return(self, max_steps: int | None) -> float:
        """The blind player aims at the first target, whatever the cue."""
        first = TARGETS[self.table.states[0].name]
        return fmean(1 - abs(first - target) / self._half_worst_miss for target in TARGETS.values())

    @property
    def _half_worst_miss(self) -> float:
        return max(abs(bound - target) for bound in BOUNDS for target in TARGETS.values()) / 2

    def _number(self, state: State, part: int, option: int) -> float:
        low, high = BOUNDS
        return (TARGETS.get(state.name, 0.0) - low) / (high - low) * 2 - 1
