"""The slot tracker of the PettingZoo adapters: a slot for each name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..envs.protocol.arrays import Array
from ..envs.protocol.slots import Frame
from .seating import Seating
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


class RosterTracker(SlotTracker):
    """Every behavior, with a slot for each name. No slot is used twice in an episode."""

    def __init__(self, env: Any, max_agents: int | None, max_empty_steps: int) -> None:
        self._max_agents = max_agents
        self._sized: set[str] = set()
        super().__init__(env, max_empty_steps)
        for seating in self.seatings.values():
            self._size(seating)

    def restart(self, rows: Array) -> Frame:
        raise NotImplementedError("A name cannot return within an episode.")

    def _follows(self, behavior: str) -> bool:
        return True

    def _seat_first(self, seating: Seating) -> None:
        self._size(seating)
        seating.seat(self._slots_for_arrivals(seating))

    def _slots_for_arrivals(self, seating: Seating) -> Sequence[int]:
        return self._unused_slots(seating, [seating.decisions.ids[r] for r in seating.arrivals])

    def _after_step(self) -> None:
        # If the last agent has just ended, the arrivals belong to the next episode.
        goes_on = any(seating.slot_of for seating in self.seatings.values())
        for seating in self.seatings.values():
            self._size(seating)
            if seating.fleeting:
                ids = [seating.terminals.ids[row] for row in seating.fleeting]
                seating.seat_fleeting(self._unused_slots(seating, ids))
            if goes_on and seating.arrivals:
                seating.seat(self._slots_for_arrivals(seating), pay_now=True)

    def _size(self, seating: Seating) -> None:
        """Fix a behavior's number of slots, when its first agents show at the latest."""
        behavior = seating.block.behavior
        if behavior in self._sized:
            return
        size = len(self._names(behavior)) or self._max_agents
        size = size or len(seating.arrivals) + len(seating.fleeting)
        if size:
            self._sized.add(behavior)
        seating.clear(max(size, 1))

    def _names(self, behavior: str) -> list[str]:
        named = self.env.agent_names if isinstance(self.env, NamedAgents) else {}
        return [name for name, own in named.items() if own == behavior]

    def _unused_slots(self, seating: Seating, ids: list[int]) -> Sequence[int]:
        if names := self._names(seating.block.behavior):
            slots = {name: slot for slot, name in enumerate(names)}
            return [slots[self.env.agent_name(agent)] for agent in ids]
        unused = range(seating.slots_used, seating.block.size)[: len(ids)]
        seating.slots_used += len(unused)
        return unused
