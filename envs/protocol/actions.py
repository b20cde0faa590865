"""Batches of actions, and the spec that they must fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import validation
from ..errors import InvalidTypeError, InvalidValueError
from .arrays import (
    Array,
    as_float32,
    as_int32,
    numeric_array,
    require_finite,
    require_options,
    require_shape,
)


class ActionTuple:
    """The actions of a batch of agents, one row each.

    `continuous` is float32 and `discrete` int32, both of shape (agents, size). A part that was not
    given has shape (agents, 0).
    """

    def __init__(
        self, continuous: ArrayLike | None = None, discrete: ArrayLike | None = None
    ) -> None:
        self._continuous: Array | None = None
        self._discrete: Array | None = None
        if continuous is not None:
            self.add_continuous(continuous)
        if discrete is not None:
            self.add_discrete(discrete)

    @property
    def continuous(self) -> Array:
        """The continuous part."""
        if self._continuous is None:
            return np.zeros((_rows(self._discrete), 0), np.float32)
        return self._continuous

    @property
    def discrete(self) -> Array:
        """The discrete part."""
        if self._discrete is None:
            return np.zeros((_rows(self._continuous), 0), np.int32)
        return self._discrete

    @property
    def discrete_dtype(self) -> type[np.int32]:
        """The dtype of the discrete part."""
        return np.int32

    def add_continuous(self, continuous: ArrayLike) -> None:
        """Set the continuous part."""
        self._continuous = as_float32(_matrix("continuous actions", continuous))

    def add_discrete(self, discrete: ArrayLike) -> None:
        """Set the discrete part. Whole floats are accepted; fractions are refused."""
        self._discrete = as_int32("discrete actions", _matrix("discrete actions", discrete))

    def __repr__(self) -> str:
        return f"ActionTuple(continuous={self.continuous!r}, discrete={self.discrete!r})"


def _rows(part: Array | None) -> int:
    return 0 if part is None else len(part)


def _matrix(name: str, value: ArrayLike) -> Array:
    array = numeric_array(name, value)
    if array.ndim != 2:
        raise InvalidValueError(f"{name} must have shape (agents, size), got {array.shape}.")
    return array


class ActionSpec(NamedTuple):
    """How many continuous actions a behavior takes, and the options in each discrete branch."""

    continuous_size: int
    discrete_branches: tuple[int, ...]

    def __str__(self) -> str:
        return f"Continuous: {self.continuous_size}, Discrete: {self.discrete_branches}"

    @property
    def discrete_size(self) -> int:
        """The number of discrete branches."""
        return len(self.discrete_branches)

    def is_continuous(self) -> bool:
        """Whether there are continuous actions and no others."""
        return self.continuous_size > 0 and not self.discrete_branches

    def is_discrete(self) -> bool:
        """Whether there are discrete actions and no others."""
        return self.continuous_size == 0 and self.discrete_size > 0

    def empty_action(self, n_agents: int) -> ActionTuple:
        """All zeros: what an agent does when it is given no action."""
        rows = validation.integer("n_agents", n_agents)
        return ActionTuple(
            np.zeros((rows, self.continuous_size), np.float32),
            np.zeros((rows, self.discrete_size), np.int32),
        )

    def random_action(
        self, n_agents: int, rng: np.random.Generator | int | None = None
    ) -> ActionTuple:
        """Uniform actions, drawn from `rng` (a generator or a seed), never from a global one."""
        rows = validation.integer("n_agents", n_agents)
        rng = np.random.default_rng(rng)
        sizes = np.array(self.discrete_branches, np.int32)
        return ActionTuple(
            rng.uniform(-1, 1, (rows, self.continuous_size)),
            rng.integers(0, sizes, (rows, len(sizes)), dtype=np.int32),
        )

    @staticmethod
    def create_continuous(continuous_size: int) -> ActionSpec:
        """A spec with continuous actions only."""
        return ActionSpec.create_hybrid(continuous_size, ())

    @staticmethod
    def create_discrete(discrete_branches: Sequence[int]) -> ActionSpec:
        """A spec with discrete branches only."""
        return ActionSpec.create_hybrid(0, discrete_branches)

    @staticmethod
    def create_hybrid(continuous_size: int, discrete_branches: Sequence[int]) -> ActionSpec:
        """A spec with both kinds of action."""
        return ActionSpec(
            validation.integer("continuous_size", continuous_size),
            validation.integers("discrete_branches", discrete_branches, minimum=1),
        )


def with_empty_branches(action: ActionTuple, branches: Sequence[int], agents: int) -> ActionTuple:
    """The action, with a 0 for each of these branches that has no options.

    A Unity scene may declare such a branch. Nobody chooses in it, but Unity wants a value.
    """
    if all(branches):
        return action
    discrete = np.zeros((agents, len(branches)), np.int32)
    discrete[:, np.flatnonzero(branches)] = action.discrete.reshape(
        agents, np.count_nonzero(branches)
    )
    return ActionTuple(action.continuous, discrete)


def checked_action(action: Any, spec: ActionSpec, agents: int, behavior: str) -> ActionTuple:
    """Hold anything shaped like an `ActionTuple` against `spec`, for this many deciding agents."""
    if not (hasattr(action, "continuous") and hasattr(action, "discrete")):
        raise InvalidTypeError(f"action must be an ActionTuple, got {type(action).__name__}.")
    if not isinstance(action, ActionTuple):
        action = ActionTuple(action.continuous, action.discrete)
    assert isinstance(action, ActionTuple)
    continuous, discrete = action.continuous, action.discrete
    if spec.continuous_size or continuous.size:
        name = f"continuous actions of {behavior!r}"
        require_shape(name, continuous, (agents, spec.continuous_size))
        require_finite(name, continuous)
    if spec.discrete_branches or discrete.size:
        name = f"discrete actions of {behavior!r}"
        require_shape(name, discrete, (agents, spec.discrete_size))
        require_options(name, discrete, spec.discrete_branches)
    return action
