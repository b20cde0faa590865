"""The walk to a wall, which Goal and the tasks built on it share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from .. import validation
from ..errors import InvalidValueError
from ..protocol.actions import ActionSpec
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
    every,
    mean,
    minimum,
    where,
)
from ..task import MOST_UNROLLED, steps_played

STEP_REWARD = -0.01
WALL_REWARD = 1.06
WALL = 1 - 1e-6  # Ten steps of 0.1 add up to a little less than 1.

_SMALLEST_STEP = 2.0**-53  # Near the wall, adding less than this to a position changes nothing.
_MOST_STEPS_ADDED = 10**6


@dataclass(frozen=True)
class Walk(Task):
    """An agent has a position on [-1, 1] for each action, and must take all to its goal's wall.

    Subclasses say how the goal shows.

    Attributes:
        step_size: How far a discrete action moves, and a continuous one at most.
        action_sizes: The numbers of continuous actions and of discrete branches of two.
    """

    step_size: float = 0.2
    action_sizes: tuple[int, int] = (0, 1)

    tunable: ClassVar[tuple[str, ...]] = ("step_size",)
    presets: ClassVar = {"goal": (-1, 1)}
    revealed = ("position", "goal")

    def __post_init__(self) -> None:
        self._settle(
            step_size=validation.number("step_size", self.step_size, above=0),
            action_sizes=validation.integers(
                "action_sizes", self.action_sizes, 0, 2, MOST_UNROLLED
            ),
        )
        if self.step_size < _SMALLEST_STEP:
            raise InvalidValueError(
                f"step_size must be at least {_SMALLEST_STEP:.3g} to reach a wall, "
                f"got {self.step_size}."
            )
        if not any(self.action_sizes):
            raise InvalidValueError("action_sizes must give at least one action, got (0, 0).")

    @property
    def action_spec(self) -> ActionSpec:
        continuous, discrete = self.action_sizes
        return ActionSpec(continuous, (2,) * discrete)

    def start(self, agent: Agent, dice: Dice) -> None:
        agent.goal = dice.sign()
        agent.position = [0.0] * sum(self.action_sizes)
        agent.reach = minimum(agent.step_size, 1.0)

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        arrived = self.move(agent, action)
        return Outcome(where(arrived, self.outcome(agent), STEP_REWARD), finished=arrived)

    def move(self, agent: Agent, action: Action) -> Value:
        """Move the agent, and tell whether all its positions are at a wall."""
        moves = action.clamped(agent.reach)
        moves += [(choice * 2.0 - 1.0) * agent.step_size for choice in action.discrete]
        agent.position = [clip(x + dx, -1, 1) for x, dx in zip(agent.position, moves, strict=True)]
        return every(abs(x) >= WALL for x in agent.position)

    def outcome(self, agent: Agent) -> Value:
        """What the agent's positions are worth at the walls."""
        return WALL_REWARD * mean([x * agent.goal for x in agent.position])

    def towards(self, side: float) -> Move:
        """The full step towards the wall on the side of this sign."""
        continuous, discrete = self.action_sizes
        return Move([1.0 if side > 0 else -1.0] * continuous, [int(side > 0)] * discrete)

    @cached_property
    def steps_to_wall(self) -> int:
        """Added up as `move` does, since rounding decides whether 9 steps of 0.111111 arrive."""
        about = math.ceil(WALL / self.step_size)
        if about > _MOST_STEPS_ADDED:
            return about
        return int(np.full(about + 1, min(self.step_size, 1.0)).cumsum().searchsorted(WALL)) + 1

    def float32_options(self) -> dict[str, float]:
        """The float32 nearest to `step_size` that takes as many steps to the wall."""
        size, steps = np.float32(min(self.step_size, 2.0)), self.steps_to_wall
        if steps <= _MOST_STEPS_ADDED:
            while np.float32(steps * float(size)) < np.float32(WALL):
                size = np.nextafter(size, np.float32(2))
            while np.float32((steps - 1) * float(size)) >= np.float32(WALL):
                size = np.nextafter(size, np.float32(0))
        return {"step_size": float(size)}

    def return_when_right(self, chance: float, max_steps: int | None) -> float:
        """The mean return of walking straight to a wall that is the goal's with this chance."""
        steps = steps_played(self.steps_to_wall, max_steps)
        if steps < self.steps_to_wall:
            return STEP_REWARD * steps
        return STEP_REWARD * (steps - 1) + WALL_REWARD * (2 * chance - 1)

    def optimal_return(self, max_steps: int | None) -> float:
        return self.return_when_right(1.0, max_steps)

    def blind(self, seed: int) -> Player:
        return lambda obs, allowed: self.towards(1)

    def blind_return(self, max_steps: int | None) -> float:
        return self.return_when_right(0.5, max_steps)

    def track(self, agent: Agent) -> Track:
        return Track(agent.position, agent.goal)
