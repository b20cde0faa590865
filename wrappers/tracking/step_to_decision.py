"""Turns simulation steps into the steps of an adapter: from one decision to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import add, or_
from typing import Any

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block, Seeds, Slots, TimeStep, as_list
from .hold_finished import HoldFinished
from .tracker import gave_up


class StepToDecision(Slots):
    """Steps on until somebody must decide or nobody is left, and adds up what happened meanwhile.

    Its time steps' columns are lists, and `live` and `acting` are always given.

    Attributes:
        limit: After this many simulation steps since `reset`, all who are live are truncated.
    """

    def __init__(self, slots: Slots, max_empty_steps: int, *, hold: bool = False) -> None:
        self.slots = slots
        self.limit: int | None = None
        self._patience, self._hold = max_empty_steps, hold
        self._holding: HoldFinished | None = None
        self._steps = 0

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return self.slots.blocks

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        time_steps = [_listed(time_step) for time_step in self.slots.reset(seed, options)]
        self._holding = HoldFinished(self.slots, time_steps) if self._hold else None
        self._steps = 0
        return time_steps

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        time_steps = self._one_step(actions)
        waited = 1
        while not self._due(time_steps):
            if waited >= self._patience:
                raise gave_up(waited)
            # Nobody is acting, so the actions are not used again.
            later = self._one_step(actions)
            time_steps = [*map(_merged, time_steps, later), *later[len(time_steps) :]]
            waited += 1
        return time_steps

    def restart(self, rows: Array) -> TimeStep:
        time_step = _listed(self.slots.restart(rows))
        if self._holding:
            self._holding.restarted(rows.tolist())
        return time_step

    def groups(self, block: int) -> list[int]:
        return self.slots.groups(block)

    def has_arrivals(self) -> bool:
        return self.slots.has_arrivals()

    def _one_step(self, actions: Sequence[Actions]) -> list[Any]:
        time_steps: list[Any] = list(map(_listed, self.slots.step(actions)))
        self._steps += 1
        if self._holding:
            self._holding.apply(time_steps)
        if self.limit is not None and self._steps >= self.limit:
            for time_step in time_steps:
                time_step.truncated[:] = map(or_, time_step.truncated, time_step.live)
                time_step.live[:] = time_step.acting[:] = [False] * len(time_step.live)
        return time_steps

    def _due(self, time_steps: list[Any]) -> bool:
        for time_step in time_steps:
            if True in time_step.acting:
                return True
        return self.has_arrivals() or not any(True in time_step.live for time_step in time_steps)


def _listed(time_step: TimeStep) -> TimeStep:
    obs, reward, terminated, truncated, allowed, shared, live, acting = time_step
    if type(reward) is list and live is not None:
        return time_step
    terminated, truncated = as_list(terminated), as_list(truncated)
    if live is None or acting is None:
        live = [not (a or b) for a, b in zip(terminated, truncated, strict=True)]
        acting = list(live)
    shared = None if shared is None else as_list(shared)
    return TimeStep(
        obs, as_list(reward), terminated, truncated, allowed, shared, as_list(live), as_list(acting)
    )


def _merged(earlier: Any, later: Any) -> TimeStep:
    if len(earlier.reward) != len(later.reward):  # Its first agents have only just arrived.
        return later
    return later._replace(
        reward=list(map(add, earlier.reward, later.reward)),
        terminated=list(map(or_, earlier.terminated, later.terminated)),
        truncated=list(map(or_, earlier.truncated, later.truncated)),
        group_reward=later.group_reward
        and list(map(add, earlier.group_reward, later.group_reward)),
    )
