"""Keeps the agents of one behavior in fixed slots, whatever their ids and the order of rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...envs.protocol.actions import ActionTuple
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block, TimeStep
from ...envs.protocol.specs import BehaviorSpec
from .batch_reader import Batch


class SlotTable:
    """Which agent has which slot, and the latest that each slot reported.

    Attributes:
        arrivals: Rows of the current decisions whose agents are new and have no slot yet.
        ended_early: Rows of the current terminal steps whose agents were never seen deciding.
        unassigned: Ids of live agents that found no slot. They get empty actions.
    """

    def __init__(self, behavior: str, spec: BehaviorSpec) -> None:
        self.block = Block(behavior, spec, 0)
        self.arrivals: list[int] = []
        self.ended_early: list[int] = []
        self.unassigned: set[int] = set()
        self._masked = False
        self.clear(0)

    def clear(self, size: int) -> None:
        """Empty all slots, and have this many."""
        spec = self.block.spec
        self.block = self.block._replace(size=size)
        self.slots_used = 0
        self.slot_of: dict[int, int] = {}
        self.obs = [np.zeros((size, *item.shape), np.float32) for item in spec.observation_specs]
        self.group = np.zeros(size, np.int64)
        self._allowed = np.ones((size, sum(spec.action_spec.discrete_branches)), bool)
        self._rewards = np.zeros((2, size))  # Own and group.
        self._pending = np.zeros((2, size))  # Came with a first decision; paid with the next step.
        self._terminated, self._truncated, self._acting, self._live = np.zeros((4, size), bool)

    def absorb(self, decisions: Batch, terminals: Batch) -> None:
        """Take in one step. Terminal rows go first, since an id may end and return at once."""
        self.decisions, self.terminals = decisions, terminals
        self._masked |= decisions.allowed is not None
        self._rewards, self._pending = self._pending, np.zeros_like(self._pending)
        self._terminated[:] = self._truncated[:] = self._acting[:] = False
        self._allowed[:] = True

        slots = np.array([self.slot_of.pop(agent, -1) for agent in terminals.ids], np.intp)
        self.ended_early = self._new_rows(terminals, slots)
        self.unassigned.difference_update(terminals.ids)
        self._end(np.flatnonzero(slots >= 0), slots[slots >= 0])

        self._slots = np.array([self.slot_of.get(agent, -1) for agent in decisions.ids], np.intp)
        self.arrivals = self._new_rows(decisions, self._slots)
        rows = np.flatnonzero(self._slots >= 0)
        self._decide(rows, self._slots[rows], self._rewards)

    def assign(self, slots: Sequence[int] | Array, *, pay_now: bool = False) -> None:
        """Put the first arrivals, in the order of their ids, into these slots.

        A reward that they bring is paid with the next step, since a reset shows none, unless
        `pay_now` says that this time step is that of a step.
        """
        rows, self.arrivals = self.arrivals[: len(slots)], self.arrivals[len(slots) :]
        taken = np.array(slots[: len(rows)], np.intp)
        self._slots[rows] = taken
        self.slot_of.update(zip((self.decisions.ids[r] for r in rows), taken.tolist(), strict=True))
        self._terminated[taken] = self._truncated[taken] = False
        self._rewards[:, taken] = 0
        self._decide(np.array(rows, np.intp), taken, self._rewards if pay_now else self._pending)

    def assign_ended_early(self, slots: Sequence[int]) -> None:
        """Show the first agents that ended before acting in these slots."""
        self._end(np.array(self.ended_early[: len(slots)], np.intp), np.array(slots, np.intp))

    def actions(self, dense: Actions | None) -> ActionTuple | None:
        """The slots' actions in the order of the current decisions; `None` if there are none."""
        self.unassigned.update(self.decisions.ids[row] for row in self.arrivals)
        self.arrivals = []
        if not self.decisions.ids:
            return None
        action = self.block.spec.action_spec.empty_action(len(self._slots))
        assigned = self._slots >= 0
        for part, given in zip((action.continuous, action.discrete), dense or (), strict=False):
            if given is not None and assigned.any():
                part[assigned] = np.reshape(given, (self.block.size, -1))[self._slots[assigned]]
        np.clip(action.continuous, -1, 1, out=action.continuous)
        return action

    def time_step(self, rows: Array | None = None) -> TimeStep:
        """A copy of these slots, or of all."""
        rows = np.arange(self.block.size) if rows is None else rows
        return TimeStep(
            [obs[rows] for obs in self.obs],
            self._rewards[0, rows],
            self._terminated[rows],
            self._truncated[rows],
            self._allowed[rows] if self._masked else None,
            self._rewards[1, rows],
            self._live[rows],
            self._acting[rows],
        )

    def _new_rows(self, batch: Batch, slots: Array) -> list[int]:
        rows = [
            r for r in np.flatnonzero(slots < 0).tolist() if batch.ids[r] not in self.unassigned
        ]
        return sorted(rows, key=batch.ids.__getitem__)

    def _end(self, rows: Array, slots: Array) -> None:
        self._copy(self.terminals, rows, slots, self._rewards)
        self._truncated[slots] = self.terminals.interrupted[rows]
        self._terminated[slots] = ~self._truncated[slots]
        self._live[slots] = False

    def _decide(self, rows: Array, slots: Array, account: Array) -> None:
        self._copy(self.decisions, rows, slots, account)
        self._live[slots] = self._acting[slots] = True
        if self.decisions.allowed is not None:
            self._allowed[slots] = self.decisions.allowed[rows]

    def _copy(self, batch: Batch, rows: Array, slots: Array, account: Array) -> None:
        if len(rows):
            for kept, new in zip(self.obs, batch.obs, strict=True):
                kept[slots] = new[rows]
            self.group[slots] = batch.group[rows]
            account[0, slots] += batch.reward[rows]
            account[1, slots] += batch.group_reward[rows]
