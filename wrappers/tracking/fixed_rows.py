"""The slot tracker of the Gymnasium and Stable-Baselines3 adapters: a fixed number of rows."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...envs.errors import InvalidValueError, StateError, UnknownNameError, unknown
from ...envs.protocol.abilities import agent_names
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import WHOLE_GAME, TimeStep
from ...envs.protocol.specs import BehaviorSpec
from .rows import Rows, only_behavior
from .slot_table import SlotTable
from .tracker import SlotTracker, gave_up


class FixedRowsTracker(SlotTracker):
    """Behaviors with equal spaces in one block of rows, each refilled when its agent has ended."""

    def __init__(self, env: Any, rows: Rows, max_empty_steps: int) -> None:
        self._rows, self.behaviors = rows, list(rows.behaviors)
        self._warned = False
        self._wanted = 0  # How many rows `restart` is waiting to fill.
        self._expected: dict[
            int, set[int]
        ] = {}  # By group: the ids that its first members precede.
        try:
            super().__init__(env, max_empty_steps)
        except StateError:
            if self.tables or not self._specs:
                raise
        self._require_behaviors()
        (self._table,) = self.tables
        names = [own for own in agent_names(env).values() if own in self.behaviors]
        self._one_game = bool(names)
        known = len(names) if rows.allow_idle else 0
        self._table.clear(rows.count or known or len(self._table.waiting(live=True)))

    def has_arrivals(self) -> bool:
        return self._any_arrivals()

    def can_begin(self, free: int) -> bool:
        waiting = len(self._table.waiting(live=True))
        fits = waiting > free or (waiting == free and self._rows.hold) or self._rows.allow_idle
        return bool(waiting) and (fits or not self._only_revived())

    def is_regrouping(self, group: int) -> bool:
        expected = self._expected.get(group)
        if not expected:
            return False
        table, columns = self._table, self._table.records.columns
        members = table.occupants[table.in_slots("group") == group]
        if any(columns["decisions"][a] > 1 and columns["id"][a] not in expected for a in members):
            return False  # A whole period has passed.
        arriving = {columns["id"][a] for a in table.arrivals if columns["group"][a] == group}
        return not arriving or not expected.isdisjoint(arriving)

    def restart(self, rows: Array) -> TimeStep:
        table = self._table
        if not table.in_slots("live").any():  # With nobody playing, waiting loses nothing.
            self._wanted = len(rows)
            try:
                if not self._wait_for_arrivals():
                    raise gave_up(self._patience)
            finally:
                self._wanted = 0
        self._fill(rows.tolist())
        return table.first_time_step(rows)

    def groups(self, block: int) -> list[int]:
        groups = super().groups(block)
        return [group or WHOLE_GAME for group in groups] if self._one_game else groups

    def _follow(self, behavior: str) -> None:
        self.behaviors = self.behaviors or [only_behavior(self.env.behavior_specs)]
        if behavior not in self.behaviors:
            return
        if not self.tables:
            self.tables.append(self._new_table(behavior))
            self._followed.append(self.behaviors)
        first = self.tables[0].block
        if not _same_spaces(self._specs[first.behavior], self._specs[behavior]):
            raise InvalidValueError(
                f"Behaviors {first.behavior!r} and {behavior!r} differ in their observations or "
                "actions, so one policy cannot play both. Choose one, or use ToPettingZooParallel."
            )

    def _require_behaviors(self) -> None:
        """Refuse a name that has not shown up, unless `max_agents` leaves room for it to come."""
        for behavior in self.behaviors:
            if behavior not in self._specs:
                complaint = unknown("behavior", behavior, self._specs)
                if not (self.tables and self._rows.count):
                    raise UnknownNameError(complaint)
                if self._specs.keys() - self.behaviors:
                    warnings.warn(f"{complaint} It gets rows if it shows up later.", stacklevel=2)

    def _others_due(self) -> bool:
        if self._rows.allow_idle:
            return False
        return len(self._table.arrivals) < self._wanted if self._wanted else super()._others_due()

    def _assign_first(self, table: SlotTable) -> None:
        self._expected.clear()
        table.clear(table.block.size)
        table.assign(table.waiting(live=True) + table.waiting(live=False), range(table.block.size))

    def _after_step(self) -> None:
        if self._table.arrivals:
            self._leave_out_ended(room=int((~self._table.in_slots("live")).sum()))

    def _fill(self, free: list[int]) -> None:
        """Each arrival takes its own last row, or else one of its group's, or else any."""
        table = self._table
        self._leave_out_ended(room=len(free))
        if self._rows.hold and self._rows.allow_idle:
            self._expect_teammates(free)
        for column in ("id", "group"):
            rows_of: dict[int, list[int]] = defaultdict(list)
            for row, key in zip(free, table.in_slots(column)[free].tolist(), strict=True):
                rows_of[key].append(row)
            keys = table.records.columns[column][table.arrivals].tolist()
            pairs = zip(table.arrivals, keys, strict=True)
            taken = {rows_of[key].pop(0): agent for agent, key in pairs if rows_of[key]}
            table.assign(list(taken.values()), list(taken))
            free = [row for row in free if row not in taken]
        table.assign(table.arrivals, free)

    def _expect_teammates(self, free: list[int]) -> None:
        """Note the groups that begin an episode with new ids alone, and fewer than they had."""
        table, columns = self._table, self._table.records.columns
        ids, groups = table.in_slots("id"), table.in_slots("group")
        for group, count in self._arriving_groups().items():
            self._expected.pop(group, None)
            rows = np.flatnonzero(groups == group).tolist()
            earlier = set(ids[rows].tolist())
            all_new = earlier.isdisjoint(columns["id"][table.arrivals].tolist())
            if all_new and count < len(rows) and set(rows) <= set(free):
                self._expected[group] = earlier

    def _leave_out_ended(self, room: int) -> None:
        """An arrival that has already ended gets a row only if no live one needs it."""
        ended = self._table.waiting(live=False)
        room -= len(self._table.arrivals) - len(ended)
        if surplus := ended[max(room, 0) :]:
            self._table.dismiss(surplus)
            if not self._warned:
                self._warned = True
                warnings.warn(
                    f"An agent of {self._table.block.behavior!r} ended without ever asking for a "
                    "decision that could be shown. Such an episode has no step, and is left out; "
                    "ToPettingZooParallel reports it.",
                    stacklevel=2,
                )


def _same_spaces(first: BehaviorSpec, second: BehaviorSpec) -> bool:
    def described(spec: BehaviorSpec) -> Sequence[Any]:
        return [
            (item.shape, np.asarray(item.low).tolist(), np.asarray(item.high).tolist())
            for item in spec.observation_specs
        ]

    return first.action_spec == second.action_spec and described(first) == described(second)
