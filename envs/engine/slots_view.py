"""Presents a game to the adapters as dense slots, without the detour through the protocol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import StateError
from ..protocol.arrays import Array, spans
from ..protocol.slots import Actions, Block, Frame, IndependentSlots, Seeds, Slots
from .game import Game

if TYPE_CHECKING:
    from ..environment import TaskEnvironment

ADAPTED = "An adapter is driving this environment: call reset() to use the protocol again."
_TAKEN_BACK = "The environment was reset behind the adapter's back: call the adapter's reset()."
_ALL = slice(None)


class GameSlots(IndependentSlots):
    """All slots of one game as one block. Any other games of the environment get empty actions."""

    def __init__(self, env: TaskEnvironment, games: list[Game], chosen: int, behavior: str) -> None:
        self._env, self._games, self._game = env, games, games[chosen]
        self._others = [game for game in games if game is not self._game]
        self._paint = self._game.task.paint
        self.blocks = [Block(behavior, self._game.task.spec, self._game.size)]
        self.independent = self._game.lock_step
        self._groups: list[int] = []

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[Frame]:
        return [self._reset(_ALL, seed, options)]

    def reset_rows(self, rows: Array, seed: Seeds, options: Mapping[str, Any]) -> Frame:
        return self._reset(rows, seed, options)

    def step(self, actions: Sequence[Actions]) -> list[Frame]:
        if self._env._not_ready != ADAPTED:
            raise StateError(self._env._not_ready or _TAKEN_BACK)
        if self._others:
            self._step_others()
        ((continuous, discrete),) = actions
        return [self._game.step(continuous, discrete)]

    def restart(self, rows: Array) -> Frame:
        return self._first_frame(self._game.restart(), rows)

    def groups(self, block: int) -> list[int]:
        self._groups = self._groups or self._game.group_ids().tolist()
        return self._groups

    def impose_time_limit(self, steps: int | None) -> None:
        self._env.max_steps = steps
        self._game.set_limit(steps, both_flags=True)

    def _step_others(self) -> None:
        for game in self._others:
            idle = game.task.spec.action_spec.empty_action(game.size)
            game.step(idle.continuous, idle.discrete)
            game.restart()

    def _reset(self, rows: Array | slice, seed: Seeds, options: Mapping[str, Any]) -> Frame:
        presets = self._env._take_over(options)
        self._game.set_painting(True)
        if options:
            self._game.skip_episode(rows)
        for game, own in zip(self._games, presets, strict=True):
            if game is self._game:
                result = game.reset(seed, own, rows)
            elif rows is _ALL:
                game.reset(seed, own)
        return self._first_frame(result, _ALL)

    def _first_frame(self, result: Frame, rows: Array | slice) -> Frame:
        (signals,), _, _, _, allowed, _, live, acting = result
        if rows is not _ALL:
            signals = signals[rows]
            allowed, live, acting = (
                None if column is None else np.asarray(column)[rows]
                for column in (allowed, live, acting)
            )
        count = len(signals)
        reward, flags = np.zeros(count), (np.zeros(count, bool), np.zeros(count, bool))
        return Frame(self._paint(signals), reward, *flags, allowed, None, live, acting)


class TeamSlots(Slots):
    """One copy of a game between teams, as a block for each team."""

    def __init__(self, whole: GameSlots, behaviors: Sequence[str], teams: Sequence[int]) -> None:
        self._whole = whole
        self._rows = spans(teams)
        spec = whole.blocks[0].spec
        self.blocks = [Block(name, spec, n) for name, n in zip(behaviors, teams, strict=True)]

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[Frame]:
        return self._split(*self._whole.reset(seed, options))

    def step(self, actions: Sequence[Actions]) -> list[Frame]:
        continuous, discrete = (
            None if parts[0] is None else np.concatenate([np.ravel(part) for part in parts])
            for parts in zip(*actions, strict=True)
        )
        return self._split(*self._whole.step([(continuous, discrete)]))

    def restart(self, rows: Array) -> Frame:
        raise NotImplementedError("Teams restart together, through reset.")

    def groups(self, block: int) -> list[int]:
        return self._whole.groups(0)[self._rows[block]]

    def _split(self, frame: Frame) -> list[Frame]:
        return [
            Frame._make(
                [
                    [obs[rows] for obs in frame.obs],
                    *(c if c is None else c[rows] for c in frame[1:]),
                ]
            )
            for rows in self._rows
        ]
