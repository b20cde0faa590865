"""Turns simulation steps into the steps of an adapter: from one decision to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import add, or_
from typing import Any

from ..envs.protocol.arrays import Array
from ..envs.protocol.slots import Actions, Block, Frame, Seeds, Slots, as_list
from .holding import Holding
from .tracker import gave_up


class Turns(Slots):
    """Steps on until somebody must decide or nobody is left, and adds up what happened meanwhile.

    Its frames' columns are lists, and `live` and `acting` are always given.

    Attributes:
        limit: After this many simulation steps since `reset`, all who are live are truncated.
    """

    def __init__(self, slots: Slots, max_empty_steps: int, *, hold: bool = False) -> None:
        self.slots = slots
        self.limit: int | None = None
        self._patience, self._hold = max_empty_steps, hold
        self._holding: Holding | None = None
        self._steps = 0

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return self.slots.blocks

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[Frame]:
        frames = [_listed(frame) for frame in self.slots.reset(seed, options)]
        self._holding = Holding(self.slots, frames) if self._hold else None
        self._steps = 0
        return frames

    def step(self, actions: Sequence[Actions]) -> list[Frame]:
        frames = self._one_step(actions)
        waited = 1
        while not self._due(frames):
            if waited >= self._patience:
                raise gave_up(waited)
            # Nobody is acting, so the actions are not used again.
            later = self._one_step(actions)
            frames = [*map(_merged, frames, later), *later[len(frames) :]]
            waited += 1
        return frames

    def restart(self, rows: Array) -> Frame:
        frame = _listed(self.slots.restart(rows))
        if self._holding:
            self._holding.restarted(rows.tolist())
        return frame

    def groups(self, block: int) -> list[int]:
        return self.slots.groups(block)

    def has_arrivals(self) -> bool:
        return self.slots.has_arrivals()

    def _one_step(self, actions: Sequence[Actions]) -> list[Any]:
        frames: list[Any] = list(map(_listed, self.slots.step(actions)))
        self._steps += 1
        if self._holding:
            self._holding.apply(frames)
        if self.limit is not None and self._steps >= self.limit:
            for frame in frames:
                frame.truncated[:] = map(or_, frame.truncated, frame.live)
                frame.live[:] = frame.acting[:] = [False] * len(frame.live)
        return frames

    def _due(self, frames: list[Any]) -> bool:
        for frame in frames:
            if True in frame.acting:
                return True
        return self.has_arrivals() or not any(True in frame.live for frame in frames)


def _listed(frame: Frame) -> Frame:
    obs, reward, terminated, truncated, allowed, shared, live, acting = frame
    if type(reward) is list and live is not None:
        return frame
    terminated, truncated = as_list(terminated), as_list(truncated)
    if live is None or acting is None:
        live = [not (a or b) for a, b in zip(terminated, truncated, strict=True)]
        acting = list(live)
    shared = None if shared is None else as_list(shared)
    return Frame(
        obs, as_list(reward), terminated, truncated, allowed, shared, as_list(live), as_list(acting)
    )


def _merged(earlier: Any, later: Any) -> Frame:
    if len(earlier.reward) != len(later.reward):  # Its first agents have only just arrived.
        return later
    return later._replace(
        reward=list(map(add, earlier.reward, later.reward)),
        terminated=list(map(or_, earlier.terminated, later.terminated)),
        truncated=list(map(or_, earlier.truncated, later.truncated)),
        group_reward=later.group_reward
        and list(map(add, earlier.group_reward, later.group_reward)),
    )
