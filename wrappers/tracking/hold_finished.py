"""Keeps agents that have finished until their group ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import compress, count
from operator import and_, gt, or_
from typing import Any, TypeAlias

from ..envs.protocol.slots import Slots
from .ledger import GroupLedger

Seat: TypeAlias = tuple[int, int]  # Block and row.


class Holding:
    """Rewrites frames so that a group's members end together, with its reward and its flags.

    A group ends when none of its earlier members is left; it is truncated if any member was in
    that step. The frames' columns must be lists.
    """

    def __init__(self, slots: Slots, frames: list[Any]) -> None:
        self._slots = slots
        self._playing: list[list[bool]] = [list(frame.live) for frame in frames]
        self._present: list[list[bool]] = [list(frame.live) for frame in frames]  # Or held.
        self._held: dict[int, list[Seat]] = defaultdict(list)
        self._ledgers: dict[int, GroupLedger] = {}  # Only of groups that are paid or joined.

    def restarted(self, rows: list[int]) -> None:
        """New agents have taken these rows of the only block."""
        for row in rows:
            self._playing[0][row] = self._present[0][row] = True

    def apply(self, frames: list[Any]) -> None:
        """Rewrite one step's frames in place."""
        news = len(frames) != len(self._playing) or bool(self._ledgers)
        for block, (_, _, terminated, truncated, _, shared, live, _) in enumerate(frames):
            news = news or live != self._playing[block]
            news = news or any(terminated) or any(truncated) or any(shared or ())
        if news:
            self._update(frames)
        for block, frame in enumerate(frames):
            frame.live[:] = self._present[block]

    def _update(self, frames: list[Any]) -> None:
        groups = [self._slots.groups(block) for block in range(len(frames))]
        going_on: set[int] = set()
        truncated: set[int] = set()
        newcomers: dict[int, list[Seat]] = defaultdict(list)
        leavers: list[Seat] = []
        for block, frame in enumerate(frames):
            if block == len(self._playing) or len(self._playing[block]) != len(frame.live):
                self._playing[block : block + 1] = [[False] * len(frame.live)]
                self._present[block : block + 1] = [[False] * len(frame.live)]
            before, present, own = self._playing[block], self._present[block], groups[block]
            going_on.update(compress(own, map(and_, before, frame.live)))
            ended = list(_rows(map(or_, frame.terminated, frame.truncated)))
            for row in (*_rows(map(gt, frame.live, before)), *ended):
                present[row] = frame.live[row] or bool(own[row])
                if own[row] and not before[row]:
                    newcomers[own[row]].append((block, row))
            leavers += [(block, row) for row in ended if own[row]]

        self._share(frames, groups, newcomers)
        self._playing = [list(frame.live) for frame in frames]
        for block, row in leavers:
            frame, group = frames[block], groups[block][row]
            self._held[group].append((block, row))
            if frame.truncated[row]:
                truncated.add(group)
            frame.terminated[row] = frame.truncated[row] = False
        for group in self._held.keys() - going_on:
            self._ledgers.pop(group, None)
            for block, row in self._held.pop(group):
                flags = frames[block].truncated if group in truncated else frames[block].terminated
                flags[row], self._present[block][row] = True, False

    def _share(
        self, frames: list[Any], groups: list[list[int]], newcomers: dict[int, list[Seat]]
    ) -> None:
        """Give those who are held what their group has been paid since they last heard."""
        paid: set[int] = set()
        for frame, own in zip(frames, groups, strict=True):
            paid.update(compress(own, frame.group_reward or ()))
        for group in (paid | newcomers.keys()) - self._ledgers.keys() - {0}:
            self._ledgers[group] = GroupLedger()
        if not self._ledgers:
            return
        reports: dict[int, dict[Hashable, float]] = defaultdict(dict)
        for block, frame in enumerate(frames):
            for row in _rows(iter(self._playing[block])):
                reward = frame.group_reward[row] if frame.group_reward else 0.0
                if reward or frame.acting[row] or not frame.live[row]:
                    reports[groups[block][row]][block, row] = reward
        for group, ledger in self._ledgers.items():
            ledger.enter(reports[group], newcomers[group])
            for block, row in self._held.get(group, ()):
                if news := ledger.catch_up((block, row)):
                    frames[block].group_reward[row] += news


def _rows(flags: Iterator[bool]) -> Iterator[int]:
    return compress(count(), flags)
