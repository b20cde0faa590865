"""Keeps every slot in the episode from its first step to its last."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress, count
from typing import Any

from ...envs.protocol.slots import Actions, Seeds, TimeStep
from .slots_wrapper import SlotsWrapper


class FixedAgents(SlotsWrapper):
    """Shows every slot as live while any is, and all ends in the episode's last step.

    Each agent then gets the flag with which it really ended. One that never entered is truncated
    if any other is. Rewards and `acting` stay as they are. The time steps' columns must be lists.
    """

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        self._cut_short: dict[tuple[int, int], bool] = {}  # By block and row, of all who ended.
        return self._rewritten(self.slots.reset(seed, options))

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        return self._rewritten(self.slots.step(actions))

    def _rewritten(self, time_steps: list[Any]) -> list[TimeStep]:
        for block, time_step in enumerate(time_steps):
            for flags, cut in ((time_step.truncated, True), (time_step.terminated, False)):
                self._cut_short.update(((block, row), cut) for row in compress(count(), flags))
        goes_on = any(True in time_step.live for time_step in time_steps)
        any_cut = any(self._cut_short.values())
        for block, time_step in enumerate(time_steps):
            for row in range(len(time_step.live)):
                cut = self._cut_short.get((block, row), any_cut)
                time_step.live[row] = goes_on
                time_step.truncated[row] = not goes_on and cut
                time_step.terminated[row] = not goes_on and not cut
        return time_steps
