"""Presents a game through the step protocol: agent ids, automatic restarts and batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..protocol.actions import ActionTuple
from ..protocol.arrays import Array, spans
from ..protocol.masks import split_branches
from ..protocol.slots import Column, as_float_observation
from ..protocol.steps import DecisionSteps, TerminalSteps
from .simulator import Simulator

_NO_ROWS = np.zeros(0, np.intp)


class StepsView:
    """Steps one game, restarts whoever has ended, and builds batches when they are asked for."""

    def __init__(self, simulator: Simulator, new_ids: Callable[[int], Array]) -> None:
        self.simulator = simulator
        self.ids = np.zeros(simulator.size, np.int32)
        self._new_ids = new_ids
        self._spec = simulator.task.spec
        self._groups = simulator.group_ids()
        self._members = spans(simulator.task.teams)

    def reset(self, seed: int | None, presets: Mapping[str, Array]) -> None:
        """Start every copy anew."""
        self.simulator.set_painting(False)  # Only the rows that are asked for get painted.
        self._now = self._last = self.simulator.reset(seed, presets)
        self._ended = _NO_ROWS
        self._ended_ids = self.ids[_NO_ROWS]
        self._live = np.zeros(self.simulator.size, bool)
        self._welcome(np.arange(self.simulator.size))

    def step(self, actions: Sequence[ActionTuple | None]) -> None:
        """Advance with each team's actions."""
        self._now = self._last = self.simulator.step(*self._dense(actions))
        self._ended = np.logical_or(self._last.terminated, self._last.truncated).nonzero()[0]
        self._ended_ids = self.ids[self._ended]
        if len(self._ended):
            self._now = self.simulator.restart()
        self._welcome(self._ended)

    def deciding(self, team: int) -> Array | slice:
        """The slots of the team that ask for a decision."""
        if self._now.acting is None:
            return slice(None)
        rows = np.flatnonzero(self._now.acting)
        return rows[self._in_team(rows, team)]

    def allowed(self, team: int) -> Array | None:
        """What the team's deciding agents may do."""
        return None if self._now.allowed is None else self._now.allowed[self.deciding(team)]

    def decision_steps(self, team: int) -> DecisionSteps:
        """A fresh batch of the team's deciding agents."""
        rows, allowed = self.deciding(team), self.allowed(team)
        ids, branches = self.ids[rows].copy(), self._spec.action_spec.discrete_branches
        if allowed is None:
            masks = [np.zeros((len(ids), size), bool) for size in branches]
        else:
            masks = [~part for part in split_branches(allowed, branches)]
        # An ended agent's reward is not its successor's.
        reward, group_reward = self._rewards(slice(None))
        reward[self._ended] = group_reward[self._ended] = 0
        return DecisionSteps(
            self._observations(self._now.obs[0][rows].copy()),
            reward[rows],
            ids,
            masks or None,
            self._groups[rows].copy(),
            group_reward[rows],
        )

    def terminal_steps(self, team: int) -> TerminalSteps:
        """A fresh batch of the team's agents that ended in the last step."""
        own = self._in_team(self._ended, team)
        rows = self._ended[own]
        if not len(rows):
            return TerminalSteps.empty(self._spec)
        reward, group_reward = self._rewards(rows)
        return TerminalSteps(
            self._observations(self._last.obs[0][rows]),
            reward,
            ~np.asarray(self._last.terminated)[rows],
            self._ended_ids[own].copy(),
            self._groups[rows],
            group_reward,
        )

    def held_ids(self) -> Array:
        """The ids that a new agent must not get."""
        return np.concatenate([self.ids, self._ended_ids])

    def _welcome(self, vacated: Array) -> None:
        """Give ids to the agents that have just entered."""
        entered = vacated
        if self._now.live is not None:
            self._live[vacated] = False
            live = np.array(self._now.live)
            entered, self._live = np.flatnonzero(live & ~self._live), live
        if len(entered):
            self.ids[entered] = self._new_ids(len(entered))

    def _dense(self, actions: Sequence[ActionTuple | None]) -> tuple[Array, Array]:
        if self.simulator.lock_step and actions[0] is not None:
            return actions[0].continuous, actions[0].discrete
        dense = self._spec.action_spec.empty_action(self.simulator.size)
        for team, action in enumerate(actions):
            if action is not None and action.continuous.size:
                dense.continuous[self.deciding(team)] = action.continuous
            if action is not None and action.discrete.size:
                dense.discrete[self.deciding(team)] = action.discrete
        return dense.continuous, dense.discrete

    def _in_team(self, rows: Array, team: int) -> Array | slice:
        if len(self._members) == 1:
            return slice(None)
        span, members = self._members[team], rows % self.simulator.task.members
        return (span.start <= members) & (members < span.stop)

    def _observations(self, signals: Array) -> list[Array]:
        return [as_float_observation(obs) for obs in self.simulator.task.paint(signals)]

    def _rewards(self, rows: Array | slice) -> list[Array]:
        count = self.simulator.size if isinstance(rows, slice) else len(rows)
        columns: list[Column | None] = [self._last.reward, self._last.group_reward]
        return [
            np.zeros(count, np.float32) if c is None else np.asarray(c)[rows].astype(np.float32)
            for c in columns
        ]
