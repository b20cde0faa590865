"""The slot tracker of the PettingZoo adapters: a slot for each name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import TimeStep
from .slot_table import SlotTable
from .tracker import SlotTracker


class NamedAgents(ABC):
    """An environment whose agents have names of their own, which adapters should keep."""

    @property
    @abstractmethod
    def agent_names(self) -> Mapping[str, str]:
        """The behavior of every possible agent, by the agent's name."""

    @abstractmethod
    def agent_name(self, agent_id: int) -> str:
        """The name behind an id."""


class NamedAgentsTracker(SlotTracker):
    """Every behavior, with a slot for each name. No slot is used twice in an episode."""

    def __init__(self, env: Any, max_agents: int | None, max_empty_steps: int) -> None:
        self._max_agents = max_agents
        self._sized: set[str] = set()
        super().__init__(env, max_empty_steps)
        for table in self.tables.values():
            self._size(table)

    def restart(self, rows: Array) -> TimeStep:
        raise NotImplementedError("A name cannot return within an episode.")

    def _follows(self, behavior: str) -> bool:
        return True

    def _assign_first(self, table: SlotTable) -> None:
        self._size(table)
        table.assign(self._slots_for_arrivals(table))

    def _slots_for_arrivals(self, table: SlotTable) -> Sequence[int]:
        return self._unused_slots(table, [table.decisions.ids[r] for r in table.arrivals])

    def _after_step(self) -> None:
        # If the last agent has just ended, the arrivals belong to the next episode.
        goes_on = any(table.slot_of for table in self.tables.values())
        for table in self.tables.values():
            self._size(table)
            if table.ended_early:
                ids = [table.terminals.ids[row] for row in table.ended_early]
                table.assign_ended_early(self._unused_slots(table, ids))
            if goes_on and table.arrivals:
                table.assign(self._slots_for_arrivals(table), pay_now=True)

    def _size(self, table: SlotTable) -> None:
        """Fix a behavior's number of slots, when its first agents show at the latest."""
        behavior = table.block.behavior
        if behavior in self._sized:
            return
        size = len(self._names(behavior)) or self._max_agents
        size = size or len(table.arrivals) + len(table.ended_early)
        if size:
            self._sized.add(behavior)
        table.clear(max(size, 1))

    def _names(self, behavior: str) -> list[str]:
        named = self.env.agent_names if isinstance(self.env, NamedAgents) else {}
        return [name for name, own in named.items() if own == behavior]

    def _unused_slots(self, table: SlotTable, ids: list[int]) -> Sequence[int]:
        if names := self._names(table.block.behavior):
            slots = {name: slot for slot, name in enumerate(names)}
            return [slots[self.env.agent_name(agent)] for agent in ids]
        unused = range(table.slots_used, table.block.size)[: len(ids)]
        table.slots_used += len(unused)
        return unused
