"""Keeps agents in fixed slots, whatever their ids and the order of rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...envs.protocol.actions import ActionTuple
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block, TimeStep
from ...envs.protocol.specs import BehaviorSpec
from .agent_records import BLANK, AgentRecords
from .batch_reader import Batch


class SlotTable:
    """Which agent has which slot. An agent is known here by the number of its record.

    Args:
        behavior, spec: Those of the block.
        expects_masks: If not, masks are passed on only once one has forbidden something.

    Attributes:
        records: What each agent has reported.
        occupants: The agent that is, or last was, in each slot.
        arrivals: Agents that wait for a slot, in the order of their ids. Some may have ended.
        live: The agents that have not ended, by id. Those without a slot get empty actions.
    """

    def __init__(self, behavior: str, spec: BehaviorSpec, expects_masks: bool) -> None:
        self.block = Block(behavior, spec, 0)
        self.records = AgentRecords(spec)
        self.occupants: Array = np.zeros(0, np.intp)
        self.arrivals: list[int] = []
        self.live: dict[int, int] = {}
        self._deciding: list[int] = []
        self._masked, self._expects_masks = False, expects_masks

    def clear(self, size: int) -> None:
        """Empty all slots, and have this many."""
        self.records.release(self.occupants)
        self.block = self.block._replace(size=size)
        self.occupants = np.full(size, BLANK, np.intp)

    def forget_agents(self) -> None:
        """After a reset, nobody goes on. The slots still tell who was there before it."""
        everyone = np.array([*{*self.live.values(), *self.arrivals}], np.intp)
        self.records.columns["live"][everyone] = False
        self.records.release(everyone[self.records.columns["slot"][everyone] < 0])
        self.live, self.arrivals, self._deciding = {}, [], []

    def absorb(self, decisions: Batch, terminals: Batch) -> None:
        """Take in one step. Terminal rows go first, since an id may end and return at once."""
        if not self._masked and decisions.allowed is not None:
            self._masked = self._expects_masks or not decisions.allowed.all()
        known = len(self.arrivals)
        ended = [self.live.pop(agent, BLANK) or self._arrive(agent) for agent in terminals.ids]
        for agent in decisions.ids:
            if agent not in self.live:
                self.live[agent] = self._arrive(agent)
        self._deciding = [self.live[agent] for agent in decisions.ids]
        self.records.update(self._deciding, decisions, ended, terminals)
        if len(self.arrivals) > known:
            self.arrivals.sort(key=self.records.columns["id"].__getitem__)
        if ended:
            slots, waiting = self.records.columns["slot"], set(self.arrivals)
            self.records.release([a for a in ended if slots[a] < 0 and a not in waiting])

    def waiting(self, *, live: bool) -> list[int]:
        """The arrivals that are live, or those that have ended."""
        going_on = self.records.columns["live"]
        return [agent for agent in self.arrivals if going_on[agent] == live]

    def assign(self, agents: Sequence[int], slots: Sequence[int]) -> None:
        """Put arrivals into slots, as far as there are both."""
        count = min(len(agents), len(slots))
        if count:
            agents, slots = list(agents[:count]), list(slots[:count])
            self.records.release(self.occupants[slots])
            self.occupants[slots] = agents
            self.records.columns["slot"][agents] = slots
            self._stop_waiting(agents)

    def dismiss(self, agents: Sequence[int]) -> None:
        """These arrivals get no slot."""
        self.records.release([a for a in agents if not self.records.columns["live"][a]])
        self._stop_waiting(agents)

    def in_slots(self, column: str) -> Array:
        """One column of the records, with a row for each slot."""
        return self.records.columns[column][self.occupants]

    def actions(self, dense: Actions | None) -> ActionTuple:
        """The slots' actions, in the order of the current decisions."""
        slots = self.records.columns["slot"][self._deciding]
        action, assigned = self.block.spec.action_spec.empty_action(len(slots)), slots >= 0
        for part, given in zip((action.continuous, action.discrete), dense or (), strict=False):
            if given is not None and assigned.any():
                part[assigned] = np.reshape(given, (self.block.size, -1))[slots[assigned]]
        np.clip(action.continuous, -1, 1, out=action.continuous)
        return action

    def time_step(self) -> TimeStep:
        """All slots after a step, with the rewards and ends that have not been shown yet."""
        return self.records.take_step(self.occupants, self._masked)

    def first_time_step(self, slots: Array | slice = slice(None)) -> TimeStep:
        """These slots as a reset shows them. Rewards and ends wait for the next step."""
        return self.records.first_step(self.occupants[slots], self._masked)

    def take_infos(self, slots: Array | slice) -> list[Mapping[str, Any] | None] | None:
        """The infos that these slots have not shown yet, or `None` if there never are any."""
        return self.records.take_infos(self.occupants[slots])

    def _arrive(self, agent_id: int) -> int:
        self.arrivals.append(self.records.new(agent_id))
        return self.arrivals[-1]

    def _stop_waiting(self, agents: Sequence[int]) -> None:
        gone = set(agents)
        self.arrivals = [agent for agent in self.arrivals if agent not in gone]
