"""What an adapter needs for one behavior: spaces, the masks in force, rewards and infos."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...envs.protocol.arrays import Array
from ...envs.protocol.masks import illegal_choices, refuse_illegal
from ...envs.protocol.slots import Actions, Block, Column, TimeStep, as_list
from ..common.options import AdapterOptions
from .action_codec import ActionCodec
from .masked_observations import MaskedObservationCodec
from .observation_codec import ObservationCodec


class BehaviorCodec:
    """One block of slots, as Gymnasium, PettingZoo and Stable-Baselines3 want to see it."""

    def __init__(self, block: Block, options: AdapterOptions) -> None:
        self.size = block.size
        bare = ObservationCodec(
            block.spec.observation_specs, options.uint8_visual, options.safe_keys
        )
        self.actions = ActionCodec(block.spec.action_spec, options)
        self.observations = (
            MaskedObservationCodec(bare, self.actions) if options.observes_masks else bare
        )
        self.separate = options.group_reward == "separate"
        #: The masks that the next actions are held against; `None` while nothing is masked.
        self.allowed: Array | None = None
        self._strict = options.strict_masks
        self._flat = options.mask_format == "flat"

    def remember_masks(self, time_step: TimeStep) -> None:
        """Note what the time step's deciding agents may do. The others' actions are ignored."""
        if time_step.allowed is not None:
            ended = np.logical_or(time_step.terminated, time_step.truncated)
            self.allowed = time_step.allowed | ended[:, None]

    def validate(self, actions: Actions) -> Array | None:
        """Who chose a masked action, if there are masks. With `strict_masks`, that raises."""
        if self.allowed is None:
            return None
        discrete = np.reshape(actions[1], (self.size, -1))  # type: ignore[arg-type]
        if self._strict:
            refuse_illegal(discrete, self.allowed, self.actions.branches)
        return illegal_choices(discrete, self.allowed, self.actions.branches)

    def check_one(self, row: int, action: Any, name: str) -> None:
        """Raise what decoding and `validate` would raise for one slot's action."""
        allowed = None if self.allowed is None else self.allowed[row : row + 1]
        _, discrete = self.actions.one(action, allowed, name)
        if self._strict and allowed is not None:
            refuse_illegal(np.array([discrete]), allowed, self.actions.branches)

    def masks(self) -> Array:
        """A flat int8 mask per slot; all ones where nothing is masked."""
        everything = np.ones((self.size, sum(self.actions.branches)), bool)
        if not self.actions.branches:
            return everything.astype(np.int8)
        return self.actions.flat_masks(everything if self.allowed is None else self.allowed)

    def rewards(self, time_step: TimeStep) -> Column:
        """Each slot's own reward, with its group's unless that is kept separate."""
        own, shared = time_step.reward, time_step.group_reward
        if shared is None or self.separate:
            return own
        if isinstance(own, list):
            return [a + b for a, b in zip(own, shared, strict=True)] if any(shared) else own
        return own + shared

    def info_columns(self, time_step: TimeStep, illegal: Array | None = None) -> dict[str, Array]:
        """The infos of all rows of a time step, an array per key."""
        columns: dict[str, Array] = {}
        rows = len(time_step.reward)
        if time_step.allowed is not None:
            columns["action_mask"] = self.actions.flat_masks(time_step.allowed)
            columns["illegal_action"] = np.zeros(rows, bool) if illegal is None else illegal
        if self.separate:
            shared = time_step.group_reward
            columns["group_reward"] = np.zeros(rows) if shared is None else np.array(shared, float)
        return columns

    def fill_infos(
        self, infos: list[dict[str, Any]], time_step: TimeStep, illegal: Array | None = None
    ) -> list[dict[str, Any]]:
        """Add the same to one dict per row."""
        for key, column in self.info_columns(time_step, illegal).items():
            if key != "action_mask":
                values = as_list(column)
            else:
                values = list(column if self._flat else map(self.actions.sample_mask, column))
            for info, value in zip(infos, values, strict=True):
                info[key] = value
        return infos


def with_source_infos(
    infos: list[dict[str, Any]], source: Sequence[Mapping[str, Any] | None] | None
) -> list[dict[str, Any]]:
    """Each row's info on top of what the adapted environment gave, if it gave any."""
    if not source:
        return infos
    return [{**(given or {}), **own} for given, own in zip(source, infos, strict=True)]
