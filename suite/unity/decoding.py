"""From messages to specs, steps and actions. Whatever does not fit is refused by name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from simple_rl_envs.envs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DecisionSteps,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    TerminalSteps,
)
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.envs.protocol.masks import split_branches
from simple_rl_envs.envs.protocol.slots import as_float_observation
from simple_rl_envs.unity.errors import UnityError
from simple_rl_envs.unity.images import decode_image
from simple_rl_envs.unity.messages import FLOAT32, PNG, UNCOMPRESSED, Observation, malformed, parse

_OLD_CONTINUOUS = 1  # BrainParameters.old_action_type
_FIELDS = attrgetter("reward", "group_reward", "id", "group_id", "done", "observations")


def declared_actions(brain: Any) -> ActionSpec:
    """A behavior's actions as its parameters have them, with any branches of size 0."""
    size, branches = brain.action_spec.continuous_size, brain.action_spec.discrete_branches
    if not size and not branches:  # Before version 1.3 of the protocol.
        if brain.old_action_type == _OLD_CONTINUOUS:
            size = sum(brain.old_action_sizes)
        else:
            branches = brain.old_action_sizes
    return ActionSpec(size, tuple(branches))


def decode_spec(brain: Any, agent: Any) -> BehaviorSpec:
    """A behavior's spec: the actions from its parameters, the observations from one agent."""
    size, branches = declared_actions(brain)
    try:
        observations = [_observation_spec(parse(data, Observation)) for data in agent.observations]
        return BehaviorSpec(
            observations, ActionSpec.create_hybrid(size, [n for n in branches if n])
        )
    except ValueError as error:
        raise malformed(f"in the spec of {brain.name!r}, {str(error).rstrip('.')}") from error


def _observation_spec(observation: Any) -> ObservationSpec:
    shape, name = tuple(observation.shape), observation.name
    axes = tuple(observation.dimension_properties) or (0,) * len(shape)
    if not shape or min(shape + axes) < 0 or len(axes) != len(shape):
        raise ValueError(f"{name!r} has the shape {shape} and the dimension properties {axes}")
    kind = ObservationType(observation.type)
    # Only a PNG is known to be an image. A grid sensor sends counts and tags as plain floats.
    bounds = (0.0, 1.0) if observation.compression == PNG else (None, None)
    return ObservationSpec(shape, tuple(map(DimensionProperty, axes)), kind, name, *bounds)


class SceneReader:
    """Follows a player's outputs, and keeps the latest steps of each behavior.

    Attributes:
        specs: Those of the behaviors whose first agent has reported.
        declared_branches: The sizes of their branches. The specs leave out those of size 0.
    """

    def __init__(self) -> None:
        self.declared_branches: dict[str, tuple[int, ...]] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        self._brains: dict[str, Any] = {}
        self._tables: dict[str, AgentTable] = {}

    def read(self, output: Any) -> None:
        """Take up a `UnityOutput`."""
        if output.HasField("initialization"):
            self._brains.update((brain.name, brain) for brain in output.initialization.brains)
        self._tables = {}
        for behavior in output.rl.behaviors:
            name, agents = behavior.name, behavior.agents.rows
            if not agents:
                continue
            if name not in self._brains:
                raise malformed(f"it has agents of {name!r}, whose brain parameters never came")
            if name not in self.specs:
                self.specs[name] = decode_spec(self._brains[name], agents[0])
                self.declared_branches[name] = declared_actions(
                    self._brains[name]
                ).discrete_branches
            self._tables[name] = AgentTable(name, self.specs[name], agents)

    def steps(self, behavior: str) -> tuple[DecisionSteps, TerminalSteps]:
        """Fresh batches of a behavior that has a spec."""
        if behavior in self._tables:
            return self._tables[behavior].steps()
        return DecisionSteps.empty(self.specs[behavior]), TerminalSteps.empty(self.specs[behavior])

    def deciding_ids(self, behavior: str) -> Array:
        """The ids of the behavior's agents that need an action, in order."""
        table = self._tables.get(behavior)
        return table.deciding_ids() if table else np.zeros(0, np.int32)


class AgentTable:
    """One behavior's agents in one message, as arrays with a row for each.

    Args:
        behavior: The name, for errors.
        spec: What the agents must fit.
        agents: `AgentInfo` messages, at least one.
    """

    def __init__(self, behavior: str, spec: BehaviorSpec, agents: Sequence[Any]) -> None:
        self._behavior, self._spec, agents = behavior, spec, list(agents)
        reward, group_reward, ids, groups, done, sensors = zip(*map(_FIELDS, agents), strict=True)
        self._ids, self._groups = np.array([ids, groups], np.int32)
        self._reward = self._finite("reward", np.array(reward, np.float32))
        self._group_reward = self._finite("group reward", np.array(group_reward, np.float32))
        ended = np.array(done, bool)
        self._ended, self._deciding = ended.nonzero()[0], (~ended).nonzero()[0]
        self._interrupted = [agents[row].interrupted for row in self._ended.tolist()]
        self._require_sizes("observations", sensors, len(spec.observation_specs))
        self._obs = [
            self._observations(item, [own[index] for own in sensors])
            for index, item in enumerate(spec.observation_specs)
        ]
        self._masks = None
        if options := sum(spec.action_spec.discrete_branches):
            unmasked = bytes(options)
            masks = [
                unmasked if over else agent.action_mask or unmasked
                for agent, over in zip(agents, done, strict=True)
            ]
            self._require_sizes("entries in its action mask", masks, options)
            self._masks = np.frombuffer(b"".join(masks), np.uint8).reshape(-1, options) != 0

    def deciding_ids(self) -> Array:
        """The ids of the agents that need an action, in order."""
        return self._ids[self._deciding]

    def steps(self) -> tuple[DecisionSteps, TerminalSteps]:
        """Batches that share no memory with the table."""
        rows, masks = self._deciding, None
        if self._masks is not None and len(rows):
            masks = split_branches(self._masks[rows], self._spec.action_spec.discrete_branches)
        obs, reward, ids, *group = self._select(rows)
        decisions = DecisionSteps(obs, reward, ids, masks, *group)
        obs, reward, ids, *group = self._select(self._ended)
        return decisions, TerminalSteps(obs, reward, np.array(self._interrupted, bool), ids, *group)

    def _select(self, rows: Array) -> tuple[list[Array], Array, Array, Array, Array]:
        obs = [as_float_observation(batch.take(rows, axis=0)) for batch in self._obs]
        return (
            obs,
            self._reward[rows],
            self._ids[rows],
            self._groups[rows],
            self._group_reward[rows],
        )

    def _observations(self, spec: ObservationSpec, messages: list[bytes]) -> Array:
        """One sensor's batch. Images stay uint8, a quarter of the size, for as long as they can."""
        batch = _floats_in_one_layout(spec, messages)
        if batch is None:
            rows = [self._observation(spec, row, data) for row, data in enumerate(messages)]
            if all(row.dtype == np.uint8 for row in rows):
                return np.array(rows)
            batch = np.array(list(map(as_float_observation, rows)))
        return self._finite(f"observation {spec.name!r}", batch)

    def _observation(self, spec: ObservationSpec, row: int, data: bytes) -> Array:
        observation = parse(data, Observation)
        if (shape := tuple(observation.shape)) != spec.shape:
            raise self._misfit(row, f"{spec.name!r} of shape {shape}, not {spec.shape}")
        if observation.compression == PNG:
            return decode_image(observation.pngs, observation.channel_mapping, spec)
        if observation.compression != UNCOMPRESSED:
            raise self._misfit(row, f"{spec.name!r} in compression {observation.compression}")
        floats = observation.floats.data
        if (count := len(floats) / FLOAT32.itemsize) != math.prod(shape):
            raise self._misfit(row, f"{count:g} values in {spec.name!r}, of shape {shape}")
        return np.frombuffer(floats, FLOAT32).reshape(shape)

    def _require_sizes(self, what: str, values: Sequence[Any], size: int) -> None:
        if set(map(len, values)) != {size}:
            row = next(row for row, value in enumerate(values) if len(value) != size)
            raise self._misfit(row, f"{len(values[row])} {what}, not {size}")

    def _misfit(self, row: int, what: str) -> UnityError:
        return malformed(f"agent {self._ids[row]} of {self._behavior!r} has {what}")

    def _finite(self, what: str, batch: Array) -> Array:
        if 0 in np.isfinite(batch).tobytes():  # Several times quicker than all() on small batches.
            place = tuple(np.argwhere(~np.isfinite(batch))[0])
            raise UnityError(
                f"The {what} of agent {self._ids[place[0]]} of {self._behavior!r} must be finite, "
                f"got {batch[place]}."
            )
        return batch


def _floats_in_one_layout(spec: ObservationSpec, messages: list[bytes]) -> Array | None:
    """The batch in `Observation` messages that fit the spec and differ only in their floats.

    That is what a sensor usually sends. One message is parsed, and the floats are cut out of the
    others at the same place. For any other messages this gives `None`.
    """
    first, size = parse(messages[0], Observation), FLOAT32.itemsize * math.prod(spec.shape)
    field = first.floats.SerializeToString()  # The floats, after their tag and length.
    place = messages[0].find(field)
    fits = (first.compression, tuple(first.shape)) == (UNCOMPRESSED, spec.shape)
    if not fits or len(first.floats.data) != size or not 0 <= place == messages[0].rfind(field):
        return None
    start, stop = place + len(field) - size, place + len(field)
    if len({(len(data), data[:start], data[stop:]) for data in messages}) > 1:
        return None
    floats = b"".join([data[start:stop] for data in messages])
    return np.frombuffer(floats, FLOAT32).reshape(len(messages), *spec.shape)


def decode_actions(behavior: str, spec: ActionSpec, actions: Sequence[Any]) -> ActionTuple:
    """`AgentAction` messages as one batch."""
    continuous = [action.continuous for action in actions]
    discrete = [list(action.discrete) for action in actions]
    for floats, choices in zip(continuous, discrete, strict=True):
        sizes = len(floats) / FLOAT32.itemsize, len(choices)
        if sizes != (spec.continuous_size, spec.discrete_size):
            raise malformed(
                f"an action for {behavior!r} has {sizes[0]:g} continuous and {sizes[1]} discrete "
                f"values, not {spec.continuous_size} and {spec.discrete_size}"
            )
    return ActionTuple(
        np.frombuffer(b"".join(continuous), FLOAT32).reshape(len(actions), spec.continuous_size),
        np.array(discrete, np.int32).reshape(len(actions), spec.discrete_size),
    )
