"""The slot tracker of the PettingZoo adapters: a slot for each name."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ...envs.protocol.abilities import SlotSource, agent_names, innermost
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import TimeStep
from .agent_records import BLANK
from .slot_table import SlotTable
from .tracker import SlotTracker


class NamedAgentsTracker(SlotTracker):
    """Every behavior, with a slot for each name. No slot is used twice in an episode."""

    def __init__(self, env: Any, max_agents: int | None, max_empty_steps: int) -> None:
        self._max_agents = max_agents
        self._sized: set[str] = set()
        self._warned = False
        super().__init__(env, max_empty_steps)
        for table in self.tables:
            self._size(table)

    def restart(self, rows: Array) -> TimeStep:
        raise NotImplementedError("A name cannot return within an episode.")

    def _follow(self, behavior: str) -> None:
        self.tables.append(self._new_table(behavior))
        self._followed.append([behavior])

    def _assign_first(self, table: SlotTable) -> None:
        self._size(table)
        table.clear(table.block.size)
        self._name(table, table.arrivals)

    def _after_step(self) -> None:
        # If the last agent has just ended, the live arrivals belong to the next episode.
        goes_on = any(table.in_slots("live").any() for table in self.tables)
        for table in self.tables:
            self._size(table)
            if table.arrivals:
                self._name(table, table.waiting(live=False) + table.waiting(live=True) * goes_on)

    def _size(self, table: SlotTable) -> None:
        """Fix a behavior's number of slots, when its first agents show at the latest."""
        behavior = table.block.behavior
        if behavior in self._sized:
            return
        size = len(self._names(behavior)) or self._max_agents or self._expected_agents(table)
        if size:
            self._sized.add(behavior)
        table.clear(max(size, 1))

    def _expected_agents(self, table: SlotTable) -> int:
        """The suite's environments know of those who enter late. Of others, the first ones tell."""
        inner = innermost(self.env)
        known = inner._copies(table.block.behavior) if isinstance(inner, SlotSource) else ()
        return len(known or table.arrivals)

    def _names(self, behavior: str) -> list[str]:
        return [name for name, own in agent_names(self.env).items() if own == behavior]

    def _name(self, table: SlotTable, agents: list[int]) -> None:
        """Give these arrivals their own names, or else unused ones while there are any."""
        if names := self._names(table.block.behavior):
            ids = table.records.columns["id"][agents].tolist()
            slot_of = {name: slot for slot, name in enumerate(names)}
            slots = [slot_of[self.env.agent_name(agent_id)] for agent_id in ids]
        else:
            slots = np.flatnonzero(table.occupants == BLANK).tolist()
        table.assign(agents, slots)
        if nameless := agents[len(slots) :]:
            table.dismiss(nameless)
            self._warn_of_unseen_episodes(table)

    def _warn_of_unseen_episodes(self, table: SlotTable) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"An agent of {table.block.behavior!r} began an episode after all "
                f"{table.block.size} names were used. Until the next reset, such episodes are "
                "played with empty actions and not shown. ToGymnasiumVector and "
                "wrappers.sb3.ToVecEnv use every episode of every area. Here, a larger max_agents "
                "gives more names.",
                stacklevel=2,
            )
