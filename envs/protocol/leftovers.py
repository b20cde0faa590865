"""Keeps rewards from crossing a reset."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any


class LeftoverRewards:
    """Tells whose next report carries a reward from before the last reset.

    Unity does not clear unsent rewards at a reset. They arrive with each agent's first report after
    it, which is the first step with a decision, or a later one if agents decide at different times.
    """

    def __init__(self) -> None:
        self._live: set[Hashable] = set()
        # Who may come back under the same id, oldest first, and whether a reset has come between.
        self._away: dict[Hashable, bool] = {}
        self._opening = True

    def reset(self) -> None:
        """Note a reset of the environment."""
        self._away = dict.fromkeys([*self._away, *self._live], True)
        self._live, self._opening = set(), True

    def read(self, deciding: Iterable[Hashable], ended: Iterable[Hashable]) -> set[Hashable]:
        """Take in one step's agents, of all behaviors, and return those whose rewards to drop."""
        leftovers = set()
        for agent in ended:
            if self._opening or self._away.get(agent):
                leftovers.add(agent)
            if agent in self._live or agent in self._away:
                self._live.discard(agent)
                self._away[agent] = False
        new = set(deciding) - self._live
        strangers = len(new - self._away.keys())
        leftovers.update(agent for agent in new if self._away.pop(agent, False) or self._opening)
        # A new id stands in for one that will not return, so fresh ids take no memory.
        for agent in list(self._away)[:strangers]:
            del self._away[agent]
        self._live |= new
        self._opening = self._opening and not new
        return leftovers

    def read_steps(self, steps: Mapping[str, Any]) -> set[Hashable]:
        """The same for the two batches of each behavior. An agent is a pair (behavior, id)."""
        deciding, ended = (
            [(name, int(agent)) for name, own in steps.items() for agent in own[kind].agent_id]
            for kind in range(2)
        )
        return self.read(deciding, ended)
