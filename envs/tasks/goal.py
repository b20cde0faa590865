"""Goal: walk to the wall that the observation names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import validation
from ..environment import TaskEnvironment
from ..errors import InvalidValueError
from ..protocol.arrays import Array
from ..protocol.specs import BehaviorSpec, ObservationType
from ..rules import (
    Agent,
    Operand,
    Player,
    observation_spec,
)
from .walk import Walk

_MOST_OBSERVATIONS = 10_000


@dataclass(frozen=True)
class Goal(Walk):
    """A walk whose goal, -1 or +1, fills every observation.

    Attributes:
        num_vector: How many vector observations there are, each of `vec_obs_size` numbers.
        num_visual: How many images follow them, each of shape `vis_obs_size`, channels first.
        num_var_len: How many sets of rows follow those, each of shape `var_len_obs_size`.
        goal_indices: The observations to mark as `GOAL_SIGNAL`.
    """

    action_sizes: tuple[int, int] = (1, 0)
    num_vector: int = 1
    num_visual: int = 0
    num_var_len: int = 0
    vec_obs_size: int = 1
    vis_obs_size: tuple[int, int, int] = (3, 20, 20)
    var_len_obs_size: tuple[int, int] = (10, 5)
    goal_indices: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = {
            name: validation.integer(name, getattr(self, name))
            for name in ("num_vector", "num_visual", "num_var_len")
        }
        marked = () if self.goal_indices is None else self.goal_indices
        self._settle(
            **counts,
            vec_obs_size=validation.integer("vec_obs_size", self.vec_obs_size, minimum=1),
            vis_obs_size=validation.integers("vis_obs_size", self.vis_obs_size, 1, length=3),
            var_len_obs_size=validation.integers("var_len_obs_size", self.var_len_obs_size, 1, 2),
            goal_indices=validation.integers("goal_indices", marked),
        )
        total = sum(counts.values())
        if not total:
            raise InvalidValueError(
                "num_vector, num_visual and num_var_len are all 0: there must be an observation."
            )
        if total > _MOST_OBSERVATIONS:
            raise InvalidValueError(
                f"num_vector, num_visual and num_var_len add up to {total}, and at most "
                f"{_MOST_OBSERVATIONS} observations are allowed. Use fewer and larger ones."
            )
        if max(self.goal_indices or [0]) >= total:
            raise InvalidValueError(
                f"goal_indices must be below {total}, the number of observations, got {marked!r}."
            )

    @cached_property
    def spec(self) -> BehaviorSpec:
        kinds: list[tuple[str, int, tuple[int, ...]]] = [
            ("vector", self.num_vector, (self.vec_obs_size,)),
            ("visual", self.num_visual, self.vis_obs_size),
            ("var_len", self.num_var_len, self.var_len_obs_size),
        ]
        specs = [
            observation_spec(f"{kind}_{i}", shape, -1.0, 1.0)
            for kind, count, shape in kinds
            for i in range(count)
        ]
        for index in self.goal_indices or ():
            specs[index] = specs[index]._replace(observation_type=ObservationType.GOAL_SIGNAL)
        return BehaviorSpec(specs, self.action_spec)

    def observe(self, agent: Agent) -> Sequence[Operand]:
        return [agent.goal]

    def paint(self, signals: Array) -> list[Array]:
        if self._one_number:
            return [signals]
        shapes = (spec.shape for spec in self.spec.observation_specs)
        return [signals.repeat(math.prod(shape), axis=1).reshape(-1, *shape) for shape in shapes]

    @cached_property
    def _one_number(self) -> bool:
        return [spec.shape for spec in self.spec.observation_specs] == [(1,)]

    def expert(self) -> Player:
        return lambda obs, allowed: self.towards(obs[0].flat[0])


class SimpleEnvironment(TaskEnvironment):
    """Goal: can the trainer learn anything at all?

    Observation: the goal, -1 or +1, in every element.
    Action: moves one position each; continuous ones by at most `step_size`.
    Reward: -0.01 a step, and at the end 1.06 times the mean of position times goal.
    Ending: when all positions are at a wall.
    Arguments: those of `Goal` and of `TaskEnvironment`.
    """

    def __init__(
        self, brain_names: Sequence[str] = ("Simple",), step_size: float = 0.2, **options: Any
    ) -> None:
        super().__init__(Goal(), brain_names, step_size=step_size, **options)
