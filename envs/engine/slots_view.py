"""Presents a game to the adapters as dense slots, without the detour through the protocol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ..errors import StateError
from ..protocol.arrays import Array, spans
from ..protocol.slots import Actions, Block, IndependentSlots, Seeds, Slots, TimeStep
from .simulator import Simulator

ADAPTED = "An adapter is driving this environment: call reset() to use the protocol again."
_TAKEN_BACK = "The environment was reset behind the adapter's back: call the adapter's reset()."
_ALL = slice(None)


class Owner(Protocol):
    """What slots need of the environment whose simulators they drive."""

    _not_ready: str | None

    def _take_over(self, options: Mapping[str, Any]) -> list[dict[str, Array]]: ...


class SimulatorSlots(IndependentSlots):
    """All slots of one game as one block. Any other games of the environment get empty actions."""

    def __init__(self, env: Owner, simulators: list[Simulator], chosen: int, behavior: str) -> None:
        self._env, self._simulators, self._simulator = env, simulators, simulators[chosen]
        self._others = [simulator for simulator in simulators if simulator is not self._simulator]
        self._paint = self._simulator.task.paint
        self.blocks = [Block(behavior, self._simulator.task.spec, self._simulator.size)]
        self.independent = self._simulator.lock_step
        self._groups: list[int] = []

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        return [self._reset(_ALL, seed, options)]

    def reset_rows(self, rows: Array, seed: Seeds, options: Mapping[str, Any]) -> TimeStep:
        return self._reset(rows, seed, options)

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        if self._env._not_ready != ADAPTED:
            raise StateError(self._env._not_ready or _TAKEN_BACK)
        if self._others:
            self._step_others()
        ((continuous, discrete),) = actions
        return [self._simulator.step(continuous, discrete)]

    def restart(self, rows: Array) -> TimeStep:
        return self._first_time_step(self._simulator.restart(), rows)

    def groups(self, block: int) -> list[int]:
        self._groups = self._groups or self._simulator.group_ids().tolist()
        return self._groups

    def _step_others(self) -> None:
        for simulator in self._others:
            idle = simulator.task.spec.action_spec.empty_action(simulator.size)
            simulator.step(idle.continuous, idle.discrete)
            simulator.restart()

    def _reset(self, rows: Array | slice, seed: Seeds, options: Mapping[str, Any]) -> TimeStep:
        presets = self._env._take_over(options)
        self._simulator.set_painting(True)
        if options:
            self._simulator.skip_episode(rows)
        for simulator, own in zip(self._simulators, presets, strict=True):
            if simulator is self._simulator:
                result = simulator.reset(seed, own, rows)
            elif rows is _ALL:
                simulator.reset(seed, own)
        return self._first_time_step(result, _ALL)

    def _first_time_step(self, result: TimeStep, rows: Array | slice) -> TimeStep:
        (signals,), _, _, _, allowed, _, live, acting = result
        if rows is not _ALL:
            signals = signals[rows]
            allowed, live, acting = (
                None if column is None else np.asarray(column)[rows]
                for column in (allowed, live, acting)
            )
        count = len(signals)
        reward, flags = np.zeros(count), (np.zeros(count, bool), np.zeros(count, bool))
        return TimeStep(self._paint(signals), reward, *flags, allowed, None, live, acting)


class TeamSlots(Slots):
    """One copy of a game between teams, as a block for each team."""

    def __init__(
        self, whole: SimulatorSlots, behaviors: Sequence[str], teams: Sequence[int]
    ) -> None:
        self._whole = whole
        self._rows = spans(teams)
        spec = whole.blocks[0].spec
        self.blocks = [Block(name, spec, n) for name, n in zip(behaviors, teams, strict=True)]

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        return self._split(*self._whole.reset(seed, options))

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        continuous, discrete = (
            None if parts[0] is None else np.concatenate([np.ravel(part) for part in parts])
            for parts in zip(*actions, strict=True)
        )
        return self._split(*self._whole.step([(continuous, discrete)]))

    def restart(self, rows: Array) -> TimeStep:
        raise NotImplementedError("Teams restart together, through reset.")

    def groups(self, block: int) -> list[int]:
        return self._whole.groups(0)[self._rows[block]]

    def _split(self, time_step: TimeStep) -> list[TimeStep]:
        return [
            TimeStep._make(
                [
                    [obs[rows] for obs in time_step.obs],
                    *(c if c is None else c[rows] for c in time_step[1:]),
                ]
            )
            for rows in self._rows
        ]
