"""Reads another environment's batches, trusting nothing but what the protocol promises."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...envs.errors import InvalidTypeError, InvalidValueError
from ...envs.protocol.arrays import Array, as_float32
from ...envs.protocol.batch_arrays import read_fields
from ...envs.protocol.specs import BehaviorSpec
from ...envs.protocol.steps import DecisionSteps, TerminalSteps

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
    info: Array | None


def read_batch(steps: Any, spec: BehaviorSpec, behavior: str, first_id: int = 0) -> Batch:
    """Turn a batch's fields, which may be lists, into arrays. Wrong shapes and NaN raise.

    `first_id` is added to each id.
    """
    if not len(steps.agent_id):
        return _EMPTY

    def refuse(rule: str, name: str, problem: str) -> None:
        kind = InvalidTypeError if rule == "dtype" else InvalidValueError
        raise kind(f"{name} from behavior {behavior!r} {problem}")

    names = ["obs", "reward", *(n for n in _OPTIONAL if getattr(steps, n, None) is not None)]
    masks = getattr(steps, "action_mask", None)
    masked = masks is not None and len(masks) and any(spec.action_spec.discrete_branches)
    fields = read_fields(steps, spec, [*names, "action_mask"] if masked else names, refuse)
    ids = [int(agent) for agent in fields["agent_id"].tolist()]
    for name, array in fields.items():
        if array.dtype.kind == "f" and (nan := np.isnan(array)).any():
            agent = ids[np.argwhere(nan)[0, 0]]
            refuse("not-finite", name, f"is NaN for agent {agent}; it must be a number.")
    group_reward, group, interrupted = (fields.get(n, np.zeros(len(ids))) for n in _OPTIONAL)
    forbidden = [fields[name] for name in fields if name.startswith("action_mask")]
    return Batch(
        [agent + first_id for agent in ids] if first_id else ids,
        [as_float32(fields[name]) for name in fields if name.startswith("obs")],
        as_float32(fields["reward"]),
        as_float32(group_reward),
        group.astype(np.int64),
        interrupted != 0,
        np.concatenate(forbidden, axis=1) == 0 if forbidden else None,
        steps.info if isinstance(steps, DecisionSteps | TerminalSteps) else None,
    )


def joined(batches: list[Batch]) -> Batch:
    """The rows of several batches with one spec, in one."""
    batches = [batch for batch in batches if batch.ids]
    if len(batches) < 2:
        return batches[0] if batches else _EMPTY
    ids, obs, reward, group_reward, group, interrupted, allowed, info = zip(*batches, strict=True)

    def filled(parts: tuple[Any, ...], absent: object) -> Array | None:
        given = next((part for part in parts if part is not None), None)
        if given is None:
            return None
        shapes = [(len(own), *given.shape[1:]) for own in ids]
        pairs = zip(parts, shapes, strict=True)
        return np.concatenate([np.full(shape, absent) if p is None else p for p, shape in pairs])

    return Batch(
        [agent for own in ids for agent in own],
        [np.concatenate(parts) for parts in zip(*obs, strict=True)],
        np.concatenate(reward),
        np.concatenate(group_reward),
        np.concatenate(group),
        np.concatenate(interrupted),
        filled(allowed, True),
        filled(info, None),
    )


def without_rewards(batch: Batch, rows: list[bool]) -> Batch:
    """The batch with no rewards in the marked rows."""
    return batch._replace(
        reward=np.where(rows, 0, batch.reward), group_reward=np.where(rows, 0, batch.group_reward)
    )


_EMPTY = Batch(
    [], [], np.zeros(0), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool), None, None
)
