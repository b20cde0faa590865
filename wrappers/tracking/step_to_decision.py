"""Turns simulation steps into the steps of an adapter: from one decision to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import add, or_
from typing import Any

from ...envs.protocol.abilities import TimeLimit
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Seeds, Slots, TimeStep, as_list
from .hold_finished import HoldFinished
from .slots_wrapper import SlotsWrapper
from .tracker import gave_up


class StepToDecision(SlotsWrapper):
    """Steps on until somebody must decide or nobody is left, and adds up what happened meanwhile.

    Its time steps' columns are lists, and `live` and `acting` are always given.

    Attributes:
        limit: After this many steps since `reset`, all who are live are truncated at the next
            decision. A step counts if an agent with a slot decides in it, or if it is empty.
    """

    def __init__(self, slots: Slots, max_empty_steps: int, hold: bool) -> None:
        super().__init__(slots)
        self.limit: TimeLimit | None = None
        self._patience, self._hold = max_empty_steps, hold
        self._holding: HoldFinished | None = None
        self._steps = 0

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        time_steps = [_listed(time_step) for time_step in self.slots.reset(seed, options)]
        self._holding = HoldFinished(self.slots, time_steps) if self._hold else None
        self._steps = 0
        return time_steps

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        time_steps: list[Any] = []
        for _ in range(self._patience):
            # After the first round nobody is acting, so the actions are not used again.
            latest: list[Any] = []
            for time_step in self.slots.step(actions):  # For a few blocks, quicker than map.
                latest.append(_listed(time_step))
            if self._holding:
                self._holding.apply(latest)
            if self.limit:
                self._count(latest, self.limit.steps)
            if time_steps:
                latest[: len(time_steps)] = map(_merged, time_steps, latest)
            time_steps = latest
            for time_step in time_steps:
                if True in time_step.acting:
                    return time_steps
            if self._nobody_to_wait_for(time_steps):
                return time_steps
        raise gave_up(self._patience)

    def restart(self, rows: Array) -> TimeStep:
        time_step = _listed(self.slots.restart(rows))
        if self._holding:
            self._holding.restarted(rows.tolist(), as_list(time_step.live or []))
        return time_step

    def _count(self, time_steps: list[Any], limit: int | None) -> None:
        deciding = any(True in time_step.acting for time_step in time_steps)
        self._steps += deciding or self.slots.quiet
        if deciding and limit and self._steps >= limit:
            for time_step in time_steps:
                time_step.truncated[:] = map(or_, time_step.truncated, time_step.live)
                time_step.live[:] = time_step.acting[:] = [False] * len(time_step.live)

    def _nobody_to_wait_for(self, time_steps: list[Any]) -> bool:
        if not any(True in time_step.live for time_step in time_steps):
            return True
        return self.slots.can_begin(free=time_steps[0].live.count(False))


def _listed(time_step: TimeStep) -> TimeStep:
    if type(time_step.reward) is list and time_step.live is not None:
        return time_step
    obs, reward, terminated, truncated, allowed, shared, live, acting = time_step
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
