"""Makes the action mask a part of the observation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block, IndependentSlots, Seeds, Slots, TimeStep
from .slots_wrapper import SlotsWrapper


class ObservedMasks(SlotsWrapper, IndependentSlots):
    """Adds `allowed` to each time step's `obs`, so that it goes wherever observations do."""

    def __init__(self, slots: Slots) -> None:
        super().__init__(slots)
        self.independent = slots.independent

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        return list(map(_with_mask, self.slots.reset(seed, options), self.blocks))

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        return list(map(_with_mask, self.slots.step(actions), self.blocks))

    def restart(self, rows: Array) -> TimeStep:
        return _with_mask(self.slots.restart(rows), self.blocks[0])

    def reset_rows(self, rows: Array, seed: Seeds, options: Mapping[str, Any]) -> TimeStep:
        assert isinstance(self.slots, IndependentSlots)
        return _with_mask(self.slots.reset_rows(rows, seed, options), self.blocks[0])


def _with_mask(time_step: TimeStep, block: Block) -> TimeStep:
    allowed = np.ones((len(time_step.reward), sum(block.spec.action_spec.discrete_branches)), bool)
    if time_step.allowed is not None:
        allowed &= time_step.allowed
    return time_step._replace(obs=[*time_step.obs, allowed])
