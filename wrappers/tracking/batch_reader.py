"""Reads another environment's batches, trusting nothing but what the protocol promises."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...envs.errors import InvalidTypeError, InvalidValueError
from ...envs.protocol.arrays import Array, as_float32
from ...envs.protocol.batch_arrays import read_fields
from ...envs.protocol.specs import BehaviorSpec

_OPTIONAL = ("group_reward", "group_id", "interrupted")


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
    if not len(steps.agent_id):
        return _EMPTY

    def refuse(rule: str, name: str, problem: str) -> None:
        kind = InvalidTypeError if rule == "dtype" else InvalidValueError
        raise kind(f"{name} from behavior {behavior!r} {problem}")

    names = ["obs", "reward", *(n for n in _OPTIONAL if getattr(steps, n, None) is not None)]
    masks = getattr(steps, "action_mask", None)
    masked = masks is not None and len(masks) and spec.action_spec.discrete_branches
    fields = read_fields(steps, spec, [*names, "action_mask"] if masked else names, refuse)
    ids = [int(agent) for agent in fields["agent_id"].tolist()]
    for name, array in fields.items():
        if array.dtype.kind == "f" and (nan := np.isnan(array)).any():
            agent = ids[np.argwhere(nan)[0, 0]]
            refuse("not-finite", name, f"is NaN for agent {agent}; it must be a number.")
    group_reward, group, interrupted = (fields.get(n, np.zeros(len(ids))) for n in _OPTIONAL)
    forbidden = [fields[name] for name in fields if name.startswith("action_mask")]
    return Batch(
        ids,
        [as_float32(fields[name]) for name in fields if name.startswith("obs")],
        as_float32(fields["reward"]),
        as_float32(group_reward),
        group.astype(np.int64),
        interrupted != 0,
        np.concatenate(forbidden, axis=1) == 0 if forbidden else None,
    )


_EMPTY = Batch([], [], np.zeros(0), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool), None)
