"""Keeps agents that have finished until their group ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import compress, count
from operator import and_, gt, or_
from typing import Any, TypeAlias

from ...envs.protocol.slots import WHOLE_GAME, Slots
from .group_rewards import GroupRewards

Slot: TypeAlias = tuple[int, int]  # Block and row.


class HoldFinished:
    """Rewrites time steps so that a group's members end together, with its reward and its flags.

    A group ends when none of its earlier members is left or yet to ask; it is truncated if any
    member was in that step. In `WHOLE_GAME`, which shares nothing, each keeps its own flag. The
    time steps' columns must be lists.
    """

    def __init__(self, slots: Slots, time_steps: list[Any]) -> None:
        self._slots = slots
        self._playing: list[list[bool]] = [list(time_step.live) for time_step in time_steps]
        self._present = [list(own) for own in self._playing]  # Playing or held.
        # Who is held in each group, and whether its own episode was cut short.
        self._held: dict[int, dict[Slot, bool]] = defaultdict(dict)
        self._group_rewards: dict[int, GroupRewards] = {}  # Only of groups that are paid or joined.
        self._regrouping: set[int] = set()  # Groups that have nobody playing, and yet go on.

    def restarted(self, rows: list[int], live: list[bool]) -> None:
        """New agents have taken those of these rows of the only block that are `live`."""
        groups = self._slots.groups(0) if self._group_rewards else []
        for row in compress(rows, live):
            self._playing[0][row] = self._present[0][row] = True
            if groups and groups[row] in self._group_rewards:  # It joins a group in mid-episode.
                self._group_rewards[groups[row]].enter({}, [(0, row)])

    def apply(self, time_steps: list[Any]) -> None:
        """Rewrite one step's time steps in place."""
        if self._has_news(time_steps):
            self._update(time_steps)
        if self._held:
            for block, present in enumerate(self._present):
                time_steps[block].live[:] = present

    def _has_news(self, time_steps: list[Any]) -> bool:
        """Whether anybody has come, gone or been paid as a group. In most steps nobody has."""
        if self._group_rewards or self._regrouping or len(time_steps) != len(self._playing):
            return True
        for block, playing in enumerate(self._playing):
            _, _, terminated, truncated, _, shared, live, _ = time_steps[block]
            if live != playing or True in terminated or True in truncated or any(shared or ()):
                return True
        return False

    def _update(self, time_steps: list[Any]) -> None:
        groups = [self._slots.groups(block) for block in range(len(time_steps))]
        going_on: set[int] = set()
        truncated: set[int] = set()
        newcomers: dict[int, list[Slot]] = defaultdict(list)
        leavers: list[Slot] = []
        for block, time_step in enumerate(time_steps):
            if block == len(self._playing) or len(self._playing[block]) != len(time_step.live):
                self._playing[block : block + 1] = [[False] * len(time_step.live)]
                self._present[block : block + 1] = [[False] * len(time_step.live)]
            before, present, own = self._playing[block], self._present[block], groups[block]
            going_on.update(compress(own, map(and_, before, time_step.live)))
            ended = list(_rows(map(or_, time_step.terminated, time_step.truncated)))
            for row in (*_rows(map(gt, time_step.live, before)), *ended):
                present[row] = time_step.live[row] or bool(own[row])
                if own[row] and not before[row]:
                    newcomers[own[row]].append((block, row))
            leavers += [(block, row) for row in ended if own[row]]

        for block, row in leavers:
            time_step, group = time_steps[block], groups[block][row]
            self._held[group][block, row] = time_step.truncated[row]
            if time_step.truncated[row]:
                truncated.add(group)
            time_step.terminated[row] = time_step.truncated[row] = False
        self._share(time_steps, groups, newcomers)
        self._playing = [list(time_step.live) for time_step in time_steps]
        deserted = self._held.keys() - going_on
        self._regrouping = set(filter(self._slots.is_regrouping, deserted - truncated))
        for group in deserted - self._regrouping:
            self._group_rewards.pop(group, None)
            for (block, row), was_cut in self._held.pop(group).items():
                cut = was_cut if group == WHOLE_GAME else group in truncated
                flags = time_steps[block].truncated if cut else time_steps[block].terminated
                flags[row], self._present[block][row] = True, False

    def _share(
        self, time_steps: list[Any], groups: list[list[int]], newcomers: dict[int, list[Slot]]
    ) -> None:
        """Give those who are held what their group has been paid since they last heard."""
        paid: set[int] = set()
        for time_step, own in zip(time_steps, groups, strict=True):
            paid.update(compress(own, time_step.group_reward or ()))
        for group in (paid | newcomers.keys()) - self._group_rewards.keys() - {0}:
            self._group_rewards[group] = GroupRewards()
        if not self._group_rewards:
            return
        reports: dict[int, dict[Hashable, float]] = defaultdict(dict)
        for block, time_step in enumerate(time_steps):
            for row in _rows(iter(self._playing[block])):
                reward = time_step.group_reward[row] if time_step.group_reward else 0.0
                if reward or time_step.acting[row] or not time_step.live[row]:
                    reports[groups[block][row]][block, row] = reward
        for group, rewards in self._group_rewards.items():
            held = self._held.get(group, {})
            rewards.enter(reports[group], newcomers[group], held)
            for block, row in held:
                if news := rewards.catch_up((block, row)):
                    time_steps[block].group_reward[row] += news


def _rows(flags: Iterator[bool]) -> Iterator[int]:
    return compress(count(), flags)
