"""The slot tracker of the Gymnasium and Stable-Baselines3 adapters: a fixed number of rows."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from ...envs.errors import InvalidValueError, StateError, UnknownNameError, unknown
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import TimeStep
from .slot_table import SlotTable
from .tracker import SlotTracker, gave_up


class FixedRowsTracker(SlotTracker):
    """One behavior in a fixed number of rows, each refilled when its agent has ended."""

    def __init__(self, env: Any, behavior: str | None, max_empty_steps: int) -> None:
        self._behavior = behavior
        self._warned = False
        try:
            super().__init__(env, max_empty_steps)
        except StateError:
            if self.tables or not self._idle:
                raise
            raise UnknownNameError(unknown("behavior", behavior, self._idle)) from None
        (self._table,) = self.tables.values()
        self._table.clear(len(self._table.arrivals))

    def has_arrivals(self) -> bool:
        return self._any_arrivals()

    def restart(self, rows: Array) -> TimeStep:
        # With nobody playing, waiting loses nothing.
        if not self._table.slot_of and not self._wait_for_arrivals():
            raise gave_up(self._patience)
        self._table.assign(rows)
        return self._table.time_step(rows)

    def _follows(self, behavior: str) -> bool:
        if self._behavior is None:
            self._behavior = only_behavior(self.env.behavior_specs)
        return behavior == self._behavior

    def _assign_first(self, table: SlotTable) -> None:
        table.assign(range(table.block.size))

    def _after_step(self) -> None:
        if self._table.ended_early and not self._warned:
            self._warned = True
            warnings.warn(
                f"An agent of {self._behavior!r} ended without ever asking for a decision. Such an "
                "episode has no step to show, and is left out; ToPettingZooParallel reports it.",
                stacklevel=2,
            )


def only_behavior(specs: Mapping[str, Any]) -> str:
    """The name of the only behavior, or an error that says how to choose."""
    if len(specs) > 1:
        raise InvalidValueError(
            f"The environment has several behaviors, {list(specs)}. Choose one with behavior=, and "
            "the others get empty actions; or use ToPettingZooParallel, which drives them all."
        )
    return next(iter(specs))
