"""Memory: walk to a wall that is named only at the start."""

from __future__ import annotations

import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from .. import validation
from ..environment import TaskEnvironment
from ..protocol.arrays import Array
from ..rules import (
    Agent,
    Move,
    Operand,
    Player,
    Track,
    where,
)
from ..task import LARGEST_OPTION
from .goal import Goal
from .walk import STEP_REWARD, WALL_REWARD

ALWAYS = LARGEST_OPTION  # A cue that outlasts any episode.


@dataclass(frozen=True)
class Memory(Goal):
    """Goal, with a cue that fades.

    Attributes:
        cue_steps: How many observations show the goal. Later ones show 0.
    """

    cue_steps: int = 3

    tunable = ("step_size", "cue_steps")

    def __post_init__(self) -> None:
        super().__post_init__()
        steps = ALWAYS if self.cue_steps is None else self.cue_steps
        self._settle(cue_steps=min(validation.integer("cue_steps", steps, minimum=1), ALWAYS))

    @property
    def needs_memory(self) -> bool:
        return self.cue_steps < self.steps_to_wall

    @property
    def coin_pays(self) -> bool:
        """Whether, once the cue is gone, tossing a coin beats never having looked at the cue."""
        far, ahead = self.steps_to_wall, self.cue_steps
        # A fair walk that starts `ahead` of the middle ends at the near wall by ahead / far more
        # often than at the other, after far**2 - ahead**2 steps on average.
        extra_steps = ahead + far**2 - ahead**2 - far
        return self.needs_memory and WALL_REWARD * ahead / far + STEP_REWARD * extra_steps > 0

    def observe(self, agent: Agent) -> Sequence[Operand]:
        return [where(agent.age < agent.cue_steps, agent.goal, 0.0)]

    def expert(self) -> Player:
        first: list[float] = []

        def play(obs: Sequence[Array], allowed: object) -> Move:
            first[:] = first or [obs[0].flat[0]]
            return self.towards(first[0])

        return play

    def blind(self, seed: int) -> Player:
        """Follows the cue while it shows, and then a fair coin, unless that takes too long."""
        if not self.coin_pays:
            return super().blind(seed)
        coin = random.Random(seed)

        def play(obs: Sequence[Array], allowed: object) -> Move:
            cue = obs[0].flat[0]
            return self.towards(cue if abs(cue) > 0.5 else coin.random() - 0.5)

        return play

    def blind_return(self, max_steps: int | None) -> float:
        if not self.coin_pays:
            return super().blind_return(max_steps)
        right, wrong = self.arrivals_by_coin(max_steps)
        return self.walking_cost(right + wrong, max_steps) + WALL_REWARD * (right - wrong).sum()

    def arrivals_by_coin(self, max_steps: int | None) -> tuple[Array, Array]:
        """The blind player's chance to reach the right wall, and the wrong one, at each step."""
        chances = np.zeros(2 * self.steps_to_wall + 1)  # From the wrong wall to the right one.
        chances[self.steps_to_wall + self.cue_steps] = 1.0
        right, wrong = [0.0] * self.cue_steps, [0.0] * self.cue_steps
        for step in count(self.cue_steps):
            if (max_steps is not None and step >= max_steps) or chances.sum() < 1e-12:
                break
            chances = np.convolve(chances, (0.5, 0.0, 0.5), "same")
            right.append(chances[-1])
            wrong.append(chances[0])
            chances[0] = chances[-1] = 0.0
        return np.array(right[:max_steps]), np.array(wrong[:max_steps])

    def walking_cost(self, arrivals: Array, max_steps: int | None) -> float:
        """The expected reward of all steps but the one that reaches a wall."""
        steps = arrivals @ np.arange(len(arrivals)) + (1 - arrivals.sum()) * (max_steps or 0)
        return float(STEP_REWARD * steps)

    def track(self, agent: Agent) -> Track:
        return Track(agent.position, agent.goal, cue_visible=agent.age < agent.cue_steps)


def warn_if_no_memory_is_needed(task: object) -> None:
    """Warn the caller of an environment's constructor about a cue that never runs out in time."""
    assert isinstance(task, Memory)
    if not task.needs_memory:
        warnings.warn(
            f"With step_size={task.step_size} the wall is {task.steps_to_wall} steps away and the "
            "cue lasts that long, so this tests no memory. Lower cue_steps or step_size.",
            stacklevel=3,
        )


class MemoryEnvironment(TaskEnvironment):
    """Memory: does the trainer carry information through an episode?

    Observation: the goal in the first `cue_steps` observations, and 0 in later ones.
    Action, reward, ending: as in `SimpleEnvironment`.
    Arguments: those of `Memory` and of `TaskEnvironment`.
    """

    def __init__(
        self, brain_names: Sequence[str] = ("Simple",), step_size: float = 0.2, **options: Any
    ) -> None:
        super().__init__(Memory(), brain_names, step_size=step_size, **options)
        warn_if_no_memory_is_needed(self.task)
