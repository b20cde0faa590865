"""Dense slots: the form in which adapters see every environment.

The protocol reports only the agents that have something to say, in any order. Slots give each
agent a fixed row instead. The suite's engine keeps its agents that way to begin with; for any other
environment the slot tracker does the bookkeeping.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .arrays import Array
from .specs import BehaviorName, BehaviorSpec

# A value per slot. With few agents it is a list, which Python reads much faster than an array.
Column: TypeAlias = "list[Any] | Array"

# The continuous and the discrete actions of all slots of a block, already checked. Each part is a
# (slots, size) array or a flat list in the same order; a part of size 0 may be `None`.
Actions: TypeAlias = "tuple[Column | None, Column | None]"

Seeds: TypeAlias = "int | Sequence[int | None] | None"

#: The group of agents that are in none, but whose game restarts only when all of them have ended.
WHOLE_GAME = -(2**31) - 1


class Block(NamedTuple):
    """The slots of one behavior."""

    behavior: BehaviorName
    spec: BehaviorSpec
    size: int


class TimeStep(NamedTuple):
    """One block after one step. It is the receiver's to keep or change.

    Attributes:
        obs: Each slot's latest observation, the terminal one if it has ended. Arrays keep their own
            dtype: float32, or uint8 for an image whose protocol values are these over 255.
        reward: The own reward reported in this step.
        terminated: Who reached a terminal state in this step.
        truncated: Who was cut short in this step.
        allowed: (slots, options) bools, or `None` if nothing is ever masked.
        group_reward: The group reward reported in this step, or `None` if there never is any.
        live: Whose episode goes on. `None` in lock step, where it is all who have not just ended.
        acting: Who asks for a decision. `None` in lock step, where all the live do.
    """

    obs: list[Array]
    reward: Column
    terminated: Column
    truncated: Column
    allowed: Array | None
    group_reward: Column | None
    live: Column | None
    acting: Column | None


class Slots(ABC):
    """An environment as blocks of slots. No slot restarts until `restart` or `reset` asks it to."""

    blocks: list[Block]

    #: Whether every slot decides in every step, and can be reset and limited on its own.
    independent = False
    #: Whether the last step reported nothing at all, not even of agents that have no slot.
    quiet = False

    @abstractmethod
    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        """Start new episodes in all blocks."""

    @abstractmethod
    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        """Advance one step. The actions of slots that are not acting are ignored."""

    @abstractmethod
    def restart(self, rows: Array) -> TimeStep:
        """Put new agents, if there are any, in these free rows of the only block; return those."""

    @abstractmethod
    def groups(self, block: int) -> list[int]:
        """The group id of the agent that is, or last was, in each slot."""

    def has_arrivals(self) -> bool:
        """Whether new agents are waiting for `restart` to give them slots."""
        return False

    def can_begin(self, free: int) -> bool:
        """Whether new agents wait, and should take the `free` slots though no others decide."""
        return False

    def is_regrouping(self, group: int) -> bool:
        """Whether revived members have begun the group's episode, and the rest are yet to ask."""
        return False

    def take_infos(
        self, block: int, rows: Array | slice = slice(None)
    ) -> list[Mapping[str, Any] | None] | None:
        """The environment's own info for each row, once only; `None` if it never gives any."""
        return None


class IndependentSlots(Slots):
    """Slots with an extra control that holds when `independent` is true."""

    @abstractmethod
    def reset_rows(self, rows: Array, seed: Seeds, options: Mapping[str, Any]) -> TimeStep:
        """Start new episodes in these rows only, and return all rows."""


def as_list(column: Column) -> list[Any]:
    """A column as Python numbers."""
    return column if isinstance(column, list) else column.tolist()


def as_float_observation(obs: Array) -> Array:
    """A slot's observation as the protocol gives it."""
    return obs / np.float32(255) if obs.dtype == np.uint8 else obs
