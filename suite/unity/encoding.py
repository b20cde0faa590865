"""From specs, steps and actions to messages. Each function fills in a message that it is given."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np

from simple_rl_envs.envs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DecisionSteps,
    ObservationSpec,
    TerminalSteps,
)
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.unity.images import CHANNELS_LAST, encode_image
from simple_rl_envs.unity.messages import FLOAT32, PNG, Observation
from simple_rl_envs.wrappers.spaces.observation_codec import observation_bounds


def encode_brain(brain: Any, behavior: str, spec: ActionSpec) -> None:
    """Fill in a `BrainParameters`."""
    brain.name = behavior
    brain.action_spec.continuous_size = spec.continuous_size
    brain.action_spec.discrete_size = spec.discrete_size
    brain.action_spec.discrete_branches.extend(spec.discrete_branches)


def add_observation(agent: Any, spec: ObservationSpec, **content: Any) -> None:
    """Add an `Observation` to an `AgentInfo`."""
    observation = Observation(
        name=spec.name,
        shape=spec.shape,
        dimension_properties=[int(axis) for axis in spec.dimension_property],
        type=spec.observation_type.value,
        **content,
    )
    agent.observations.append(observation.SerializeToString())


def as_floats(values: Array) -> dict[str, Any]:
    """The content of an uncompressed `Observation`."""
    return {"floats": {"data": _packed(values)}}


def encode_steps(agents: Any, spec: BehaviorSpec, steps: DecisionSteps | TerminalSteps) -> None:
    """Add a row to an `AgentInfos` for each agent, as Unity's package 3.0 would."""
    if not len(steps.agent_id):
        return
    columns = {
        "id": np.asarray(steps.agent_id).tolist(),
        "reward": np.asarray(steps.reward).tolist(),
        "group_id": np.asarray(steps.group_id).tolist(),
        "group_reward": np.asarray(steps.group_reward).tolist(),
    }
    if hasattr(steps, "interrupted"):
        columns["done"] = [True] * len(steps.agent_id)
        columns["interrupted"] = np.asarray(steps.interrupted, bool).tolist()
    elif steps.action_mask:
        columns["action_mask"] = [row.tobytes() for row in np.hstack(steps.action_mask) != 0]
    rows = [
        agents.rows.add(**dict(zip(columns, values, strict=True)))
        for values in zip(*columns.values(), strict=True)
    ]
    for item, batch in zip(spec.observation_specs, steps.obs, strict=True):
        item, batch = channels_first(item, np.asarray(batch, np.float32))
        for row, content in zip(rows, _contents(item, batch), strict=True):
            add_observation(row, item, **content)


def channels_first(spec: ObservationSpec, batch: Array) -> tuple[ObservationSpec, Array]:
    """A spec and its batch, with any image in the only order that ML-Agents' trainers take."""
    if spec.dimension_property != CHANNELS_LAST:
        return spec, batch
    batch, axes = np.moveaxis(batch, -1, 1), (CHANNELS_LAST[-1], *CHANNELS_LAST[:-1])
    return spec._replace(shape=batch.shape[1:], dimension_property=axes), batch


def _contents(spec: ObservationSpec, batch: Array) -> list[dict[str, Any]]:
    """PNGs for a batch of images that loses nothing by it, and floats for anything else.

    A PNG tells the trainer that the observation always lies in [0, 1], so the spec must say so.
    """
    if batch.ndim == 4 and batch.size and all(map(_is_in_unit, (*observation_bounds(spec), batch))):
        levels = np.rint(batch * 255).astype(np.uint8)
        if np.array_equal(levels / np.float32(255), batch):
            return [
                {"compression": PNG, "pngs": pngs, "channel_mapping": mapping}
                for pngs, mapping in map(encode_image, levels)
            ]
    return [as_floats(row) for row in batch]


def _is_in_unit(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def encode_action(message: Any, continuous: Array, discrete: Array) -> None:
    """Fill in an `AgentAction`."""
    message.continuous = _packed(continuous)
    message.discrete.extend(discrete.tolist())


def encode_actions(actions: Any, action: ActionTuple, *, old: bool = False) -> None:
    """Add a row to an `AgentActions` for each agent. `old` is for a protocol before 1.3."""
    # A part of no width need not have a row for each agent.
    parts = zip_longest(action.continuous, action.discrete, fillvalue=np.zeros(0, np.int32))
    for continuous, discrete in parts:
        row = actions.rows.add()
        encode_action(row, continuous, discrete)
        if old:
            row.old_floats = _packed(continuous) + _packed(discrete)


def _packed(values: Array) -> bytes:
    return values.astype(FLOAT32, copy=False).tobytes()
