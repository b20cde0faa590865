"""Keeps agents that have finished until their group ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count
from operator import and_, gt, or_
from typing import Any, TypeAlias

from ..envs.protocol.slots import Slots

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
        # Members report the same group reward at different times, so it is shared out by totals.
        self._group_total: dict[int, float] = {}
        self._member_total: dict[Seat, float] = {}

    def restarted(self, rows: list[int]) -> None:
        """New agents have taken these rows of the only block."""
        groups = self._slots.groups(0)
        for row in rows:
            self._playing[0][row] = self._present[0][row] = True
            self._member_total[0, row] = self._group_total.get(groups[row], 0.0)

    def apply(self, frames: list[Any]) -> None:
        """Rewrite one step's frames in place."""
        changed, paid = len(frames) != len(self._playing), bool(self._group_total)
        for block, (_, _, terminated, truncated, _, shared, live, _) in enumerate(frames):
            changed = changed or live != self._playing[block] or any(terminated) or any(truncated)
            paid = paid or any(shared or ())
        if changed or paid:
            self._update(frames, paid)
        for block, frame in enumerate(frames):
            frame.live[:] = self._present[block]

    def _update(self, frames: list[Any], paid: bool) -> None:
        groups = [self._slots.groups(block) for block in range(len(frames))]
        going_on: set[int] = set()
        truncated: set[int] = set()
        joined: list[Seat] = []
        for block, frame in enumerate(frames):
            if block == len(self._playing) or len(self._playing[block]) != len(frame.live):
                self._playing[block : block + 1] = [[False] * len(frame.live)]
                self._present[block : block + 1] = [[False] * len(frame.live)]
            before, present, own = self._playing[block], self._present[block], groups[block]
            going_on.update(compress(own, map(and_, before, frame.live)))
            joined += [(block, row) for row in _rows(map(gt, frame.live, before))]
            for row in _rows(map(or_, frame.terminated, frame.truncated)):
                present[row] = bool(own[row])
                if own[row]:
                    self._held[own[row]].append((block, row))
                    truncated.update([own[row]] if frame.truncated[row] else [])
        if paid:
            self._share(frames, groups)
        for block, frame in enumerate(frames):
            self._playing[block] = list(frame.live)
            for row in _rows(map(or_, frame.terminated, frame.truncated)):
                if groups[block][row]:
                    frame.terminated[row] = frame.truncated[row] = False
        for group in self._held.keys() - going_on:
            self._group_total.pop(group, None)
            for block, row in self._held.pop(group):
                flags = frames[block].truncated if group in truncated else frames[block].terminated
                flags[row], self._present[block][row] = True, False
        for block, row in joined:
            self._present[block][row] = True
            self._member_total[block, row] = self._group_total.get(groups[block][row], 0.0)

    def _share(self, frames: list[Any], groups: list[list[int]]) -> None:
        """Give held agents what their group has been paid since they last heard."""
        for block, frame in enumerate(frames):
            reporting = map(or_, frame.acting, map(or_, frame.terminated, frame.truncated))
            for row in _rows(map(and_, reporting, self._playing[block])):
                group, reward = groups[block][row], frame.group_reward[row]
                if group and (reward or group in self._group_total):
                    total = self._member_total.get((block, row), 0.0) + reward
                    self._group_total[group] = self._member_total[block, row] = total
        for group in self._held.keys() & self._group_total.keys():
            for block, row in self._held[group]:
                total = self._group_total[group]
                frames[block].group_reward[row] += total - self._member_total.get((block, row), 0.0)
                self._member_total[block, row] = total


def _rows(flags: Iterator[bool]) -> Iterator[int]:
    return compress(count(), flags)
