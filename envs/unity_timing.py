"""Gives an environment the timing of a Unity scene."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from . import validation
from .errors import UnknownNameError, unknown
from .protocol.abilities import agent_names
from .protocol.actions import ActionTuple, checked_action
from .protocol.specs import AgentId, BehaviorName, GroupId, own_spec
from .protocol.steps import DecisionSteps, TerminalSteps
from .protocol.wrapper import EnvWrapper

#: What an agent is paid for each tick between its end and its next first decision.
IDLE_REWARD = 0.01

# An environment that is quiet for longer gets an empty step, so that its caller can give up.
_MOST_SKIPPED_STEPS = 1000


class _Row(NamedTuple):
    """What becomes of one row of the inner environment's batches."""

    row: int
    inner_id: AgentId
    lasting_id: AgentId
    extra_reward: float
    tick: int


class _Place(NamedTuple):
    """Where an agent plays. The next one there takes over its id."""

    behavior: BehaviorName
    group: GroupId
    name: Any


class UnityTiming(EnvWrapper):
    """A `BaseEnv` that plays the episodes of the one inside, and reports them as Unity would.

    Each step of `env` becomes one decision period. Decisions fall on its last tick, and episodes
    end on each of its ticks in turn. A tick with nothing to report is skipped. So:

    - An agent keeps its id from one episode to the next.
    - Most terminal rows come in a step of their own, in which nobody decides.
    - After an end on the last tick, the same id is in both batches.
    - A first decision carries 0.01 for each tick since the agent's end. The agent's next reward
      is lower by as much, so returns, experts and thresholds stay those of `env`.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        decision_period: How many ticks there are from one decision to the next.
    """

    @validation.checks_option_names
    def __init__(self, env: Any, decision_period: int = 5) -> None:
        super().__init__(env)
        self._period = validation.integer("decision_period", decision_period, minimum=1)
        self._named = bool(agent_names(env))
        self._last_end = 0  # The next end falls on the tick after this one.
        self._forget_agents()

    @property
    def decision_period(self) -> int:
        """How many ticks there are from one decision to the next."""
        return self._period

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        super().reset(seed, options)
        if seed is not None:
            self._last_end = int(seed) % self._period
        self._forget_agents()
        self._read()

    def step(self) -> None:
        if len(self._ticks) > 1:
            self.env.get_steps(next(iter(self._ends)))  # It raises if the environment is closed.
            del self._ticks[0]
            return
        for _ in range(_MOST_SKIPPED_STEPS):
            self.env.step()
            self._read()
            if self._ticks:
                return

    def get_steps(self, behavior_name: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        deciding, ended = self.env.get_steps(behavior_name)
        spec = own_spec(self.behavior_specs[behavior_name])
        decisions, terminals = DecisionSteps.empty(spec), TerminalSteps.empty(spec)
        if rows := self._now(self._decisions, behavior_name):
            _fill(decisions, deciding, rows)
            if deciding.action_mask is not None:
                decisions.action_mask = [np.array(mask, bool) for mask in deciding.action_mask]
        if rows := self._now(self._ends, behavior_name):
            _fill(terminals, ended, rows)
            terminals.interrupted = np.asarray(ended.interrupted, bool)[[r.row for r in rows]]
        return decisions, terminals

    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        if self._now(self._decisions, behavior_name):
            self.env.set_actions(behavior_name, action)
        else:
            self.env.get_steps(behavior_name)  # It raises for an unknown behavior.
            spec = own_spec(self.behavior_specs[behavior_name]).action_spec
            checked_action(action, spec, 0, behavior_name)

    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        inner_ids = {r.lasting_id: r.inner_id for r in self._now(self._decisions, behavior_name)}
        if not isinstance(agent_id, Integral) or agent_id not in inner_ids:
            self.env.get_steps(behavior_name)  # It raises for an unknown behavior.
            kind = f"deciding agent of {behavior_name!r}"
            raise UnknownNameError(unknown(kind, agent_id, inner_ids))
        self.env.set_action_for_agent(behavior_name, inner_ids[agent_id], action)

    def agent_name(self, agent_id: AgentId) -> str:
        """The name behind a lasting id, if the agents inside have names."""
        name: str = self._places[agent_id].name
        return name

    def _now(self, rows: Mapping[BehaviorName, list[_Row]], behavior: object) -> list[_Row]:
        own = rows.get(behavior, []) if isinstance(behavior, str) else []
        return [row for row in own if row.tick == self._ticks[0]]

    def _forget_agents(self) -> None:
        self._ticks: list[int] = []  # The current tick, and the later ones of its period.
        self._decisions: dict[BehaviorName, list[_Row]] = {}
        self._ends: dict[BehaviorName, list[_Row]] = {}
        self._places: list[_Place] = []  # Of each lasting id.
        # By behavior and inner id: the lasting id, and what the first decision paid in advance.
        self._live: dict[tuple[BehaviorName, AgentId], tuple[AgentId, float]] = {}
        # A heap of the ids that wait to restart in each place, with their idle ticks.
        self._ended: dict[_Place, list[tuple[AgentId, int]]] = defaultdict(list)

    def _read(self) -> None:
        """Spread the inner environment's latest step over the ticks of one period."""
        tick_of: dict[object, int] = {}
        for behavior in list(self.behavior_specs):
            decisions, terminals = self.env.get_steps(behavior)
            self._ends[behavior] = []
            for row, agent, group in _agents(terminals):
                together = group or (behavior, agent)  # The members of a group end on one tick.
                if together not in tick_of:
                    tick_of[together] = self._last_end = self._last_end % self._period + 1
                tick = tick_of[together]
                known = self._live.pop((behavior, agent), None)
                lasting_id, advance = known or (self._free_id(behavior, group, agent)[0], 0.0)
                waiting = self._ended[self._places[lasting_id]]
                heapq.heappush(waiting, (lasting_id, self._period - tick))
                self._ends[behavior].append(_Row(row, agent, lasting_id, -advance, tick))
            self._decisions[behavior] = []
            for row, agent, group in _agents(decisions):
                if (behavior, agent) in self._live:
                    lasting_id, advance = self._live[behavior, agent]
                    extra, advance = -advance, 0.0
                else:
                    lasting_id, idle_ticks = self._free_id(behavior, group, agent)
                    extra = advance = IDLE_REWARD * idle_ticks
                self._live[behavior, agent] = lasting_id, advance
                self._decisions[behavior].append(_Row(row, agent, lasting_id, extra, self._period))
        batches = (*self._ends.values(), *self._decisions.values())
        self._ticks = sorted({row.tick for rows in batches for row in rows})

    def _free_id(self, behavior: BehaviorName, group: GroupId, agent: AgentId) -> tuple[int, int]:
        """An id for a new agent, and how many ticks it has been idle."""
        place = _Place(behavior, group, self.env.agent_name(agent) if self._named else None)
        if waiting := self._ended[place]:
            return heapq.heappop(waiting)
        self._places.append(place)
        return len(self._places) - 1, 0


def _agents(batch: Any) -> list[tuple[int, AgentId, GroupId]]:
    """Each row's number, agent and group."""
    pairs = zip(batch.agent_id, batch.group_id, strict=True)
    return [(row, int(agent), int(group)) for row, (agent, group) in enumerate(pairs)]


def _fill(batch: DecisionSteps | TerminalSteps, inner: Any, rows: list[_Row]) -> None:
    chosen = [row.row for row in rows]
    batch.obs = [np.asarray(obs, np.float32)[chosen] for obs in inner.obs]
    batch.agent_id = np.array([row.lasting_id for row in rows], np.int32)
    batch.reward = np.asarray(inner.reward, np.float32)[chosen]
    batch.reward += [row.extra_reward for row in rows]
    batch.group_id = np.asarray(inner.group_id, np.int32)[chosen]
    batch.group_reward = np.asarray(inner.group_reward, np.float32)[chosen]
    if isinstance(inner, DecisionSteps | TerminalSteps) and inner.info is not None:
        batch.info = inner.info[chosen]
