"""The base of slots that rewrite the time steps of others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block, Seeds, Slots, TimeStep


class SlotsWrapper(Slots):
    """Passes every call on to `slots`."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return self.slots.blocks

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        return self.slots.reset(seed, options)

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        return self.slots.step(actions)

    def restart(self, rows: Array) -> TimeStep:
        return self.slots.restart(rows)

    def groups(self, block: int) -> list[int]:
        return self.slots.groups(block)

    def has_arrivals(self) -> bool:
        return self.slots.has_arrivals()

    def take_infos(
        self, block: int, rows: Array | slice = slice(None)
    ) -> list[Mapping[str, Any] | None] | None:
        return self.slots.take_infos(block, rows)
