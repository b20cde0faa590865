"""Masked: reach the goal through whichever options the mask leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from .. import validation
from ..errors import InvalidValueError
from ..protocol.actions import ActionSpec
from ..protocol.arrays import Array
from ..protocol.specs import BehaviorSpec
from ..rules import (
    Action,
    Agent,
    Dice,
    Move,
    Outcome,
    Player,
    Task,
    Track,
    Value,
    clip,
    mean,
    observation_spec,
    where,
)
from ..task import LARGEST_OPTION, MOST_UNROLLED, average, steps_played


@dataclass(frozen=True)
class Masked(Task):
    """Does the trainer use action masks?

    Observation: the goal, -1 or +1.
    Action: an option in each branch. Even options move that branch's position left and odd ones
        right, but at each step only one of each is allowed, drawn anew. Others do nothing.
    Reward: the mean progress towards the goal, so that a perfect episode earns 1.
    Ending: after `rounds` steps.

    Attributes:
        branches: The number of options in each branch, at least 4.
        rounds: The length of an episode.
    """

    branches: tuple[int, ...] = (6,)
    rounds: int = 5

    tunable = ("rounds",)
    presets: ClassVar = {"goal": (-1, 1)}
    revealed = ("position", "goal")

    def __post_init__(self) -> None:
        self._settle(
            branches=validation.integers("branches", self.branches, 4, maximum=MOST_UNROLLED),
            rounds=validation.integer("rounds", self.rounds, 1, LARGEST_OPTION),
        )
        if not self.branches:
            raise InvalidValueError("branches must give at least one branch, got ().")
        validation.integer("The sum of branches", sum(self.branches), maximum=MOST_UNROLLED)

    @property
    def spec(self) -> BehaviorSpec:
        return BehaviorSpec(
            [observation_spec("vector_0", (1,), -1, 1)], ActionSpec(0, self.branches)
        )

    def start(self, agent: Agent, dice: Dice) -> None:
        agent.goal = dice.sign()
        agent.position = [0.0] * len(self.branches)
        self.deal(agent, dice)

    def deal(self, agent: Agent, dice: Dice) -> None:
        agent.left = [2 * dice.below((size + 1) // 2) for size in self.branches]
        agent.right = [2 * dice.below(size // 2) + 1 for size in self.branches]

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        gains = []
        for branch, choice in enumerate(action.discrete):
            left, right = choice == agent.left[branch], choice == agent.right[branch]
            gain = where(right, agent.goal, where(left, -agent.goal, 0.0)) / agent.rounds
            agent.position[branch] = clip(agent.position[branch] + gain * agent.goal, -1, 1)
            gains.append(gain)
        self.deal(agent, dice)
        return Outcome(mean(gains), finished=agent.age + 1 >= agent.rounds)

    def observe(self, agent: Agent) -> Sequence[Value]:
        return [agent.goal]

    def legal(self, agent: Agent) -> Sequence[Value]:
        return [
            (right if option % 2 else left) == option
            for size, left, right in zip(self.branches, agent.left, agent.right, strict=True)
            for option in range(size)
        ]

    def expert(self) -> Player:
        def play(obs: Sequence[Array], allowed: Sequence[Array] | None) -> Move:
            if allowed is None:
                raise InvalidValueError("Masked's expert needs action_mask=info['action_mask'].")
            side = int(obs[0][0] > 0)
            return Move(discrete=[2 * int(options[side::2].argmax()) + side for options in allowed])

        return play

    def blind(self, seed: int) -> Player:
        """Knows the way, and hopes that the first option for it is the open one."""
        return lambda obs, allowed: Move(discrete=[int(obs[0][0] > 0)] * len(self.branches))

    def optimal_return(self, max_steps: int | None) -> float:
        return steps_played(self.rounds, max_steps) / self.rounds

    def blind_return(self, max_steps: int | None) -> float:
        luck = average(1 / ((size + odd) // 2) for size in self.branches for odd in (0, 1))
        return luck * self.optimal_return(max_steps)

    def track(self, agent: Agent) -> Track:
        pairs = " ".join(f"{a}/{b}" for a, b in zip(agent.left, agent.right, strict=True))
        return Track(agent.position, agent.goal, note=f"allowed {pairs}" if agent.playing else "")
