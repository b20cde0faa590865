"""Reads another environment's batches, trusting nothing but what the protocol promises."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...envs.errors import InvalidValueError
from ...envs.protocol.arrays import Array, as_float32, numeric_array, require_shape
from ...envs.protocol.specs import BehaviorSpec


class Batch(NamedTuple):
    """A checked `DecisionSteps` or `TerminalSteps`."""

    ids: list[int]
    obs: list[Array]
    reward: Array
    group_reward: Array
    group: Array
    interrupted: Array
    allowed: Array | None


def read_batch(steps: Any, spec: BehaviorSpec, behavior: str) -> Batch:
    """Turn a batch's fields, which may be lists, into arrays. Wrong shapes and NaN raise."""
    ids = [int(agent) for agent in steps.agent_id]
    if not ids:
        return _EMPTY
    if len(set(ids)) < len(ids):
        raise InvalidValueError(f"Behavior {behavior!r} reported an agent twice in a batch: {ids}.")

    def field(name: str, value: Any, *shape: int) -> Array:
        label = f"{name} from behavior {behavior!r}"
        array = np.zeros(len(ids)) if value is None else numeric_array(label, value)
        require_shape(label, array, (len(ids), *shape))
        if array.dtype.kind == "f" and (nan := np.isnan(array)).any():
            agent = ids[np.argwhere(nan)[0, 0]]
            raise InvalidValueError(f"{label} is NaN for agent {agent}; it must be a number.")
        return array

    def one_each(name: str, parts: Any, expected: int) -> None:
        if len(parts) != expected:
            raise InvalidValueError(
                f"Behavior {behavior!r} gave {len(parts)} {name}, and its spec says {expected}."
            )

    one_each("observations", steps.obs, len(spec.observation_specs))
    obs = [
        as_float32(field(f"observation {i}", batch, *item.shape))
        for i, (batch, item) in enumerate(zip(steps.obs, spec.observation_specs, strict=True))
    ]
    masks, branches = getattr(steps, "action_mask", None), spec.action_spec.discrete_branches
    allowed = None
    if masks is not None and len(masks) and branches:
        one_each("action masks", masks, len(branches))
        parts = [field("action_mask", m, n) for m, n in zip(masks, branches, strict=True)]
        allowed = np.concatenate(parts, axis=1) == 0
    return Batch(
        ids,
        obs,
        as_float32(field("reward", steps.reward)),
        as_float32(field("group_reward", getattr(steps, "group_reward", None))),
        field("group_id", getattr(steps, "group_id", None)).astype(np.int64),
        field("interrupted", getattr(steps, "interrupted", None)) != 0,
        allowed,
    )


_EMPTY = Batch([], [], np.zeros(0), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool), None)
