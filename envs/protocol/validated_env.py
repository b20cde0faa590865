"""The input checks and bookkeeping that every `BaseEnv` of this package shares."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import validation
from ..errors import StateError, UnknownNameError, unknown
from .actions import ActionTuple, checked_action
from .arrays import Array
from .base import BaseEnv
from .specs import AgentId, BehaviorMapping, BehaviorName, BehaviorSpec
from .steps import DecisionSteps, TerminalSteps

NOT_RESET = "No episode has begun: call reset() first."
CLOSED = "The environment is closed: make a new one."


class ValidatedEnv(BaseEnv):
    """A `BaseEnv` that refuses bad calls before they change anything, and collects actions."""

    def __init__(self, specs: Mapping[BehaviorName, BehaviorSpec]) -> None:
        self._specs = BehaviorMapping(specs)
        self._not_ready: str | None = NOT_RESET
        self._actions: dict[BehaviorName, ActionTuple] = {}
        self._rows: dict[BehaviorName, dict[AgentId, int]] = {}

    @abstractmethod
    def _reset(self, seed: int | None, options: Mapping[str, Any]) -> None:
        """Start new episodes. The arguments have been checked."""

    @abstractmethod
    def _step(self, actions: Mapping[BehaviorName, ActionTuple]) -> None:
        """Advance. A behavior that was given no action at all is not in `actions`."""

    @abstractmethod
    def _steps(self, behavior: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        """Build fresh batches for a behavior that exists."""

    @abstractmethod
    def _deciding(self, behavior: BehaviorName) -> Array:
        """The ids in the behavior's `DecisionSteps`, in order."""

    def _validate(self, behavior: BehaviorName, action: ActionTuple, rows: slice) -> None:
        """Raise if a well-formed action for these rows of the `DecisionSteps` is unwelcome."""

    @property
    def behavior_specs(self) -> BehaviorMapping:
        return self._specs

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._require_open()
        self._reset(validation.optional_integer("seed", seed), validation.reset_options(options))
        self._not_ready, self._actions, self._rows = None, {}, {}

    def step(self) -> None:
        self._require_ready()
        self._step(self._actions)
        self._actions, self._rows = {}, {}

    def get_steps(self, behavior_name: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        self._spec(behavior_name)
        return self._steps(behavior_name)

    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        spec = self._spec(behavior_name).action_spec
        action = checked_action(action, spec, len(self._deciding(behavior_name)), behavior_name)
        self._validate(behavior_name, action, slice(None))
        self._actions[behavior_name] = ActionTuple(action.continuous.copy(), action.discrete.copy())

    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        spec = self._spec(behavior_name).action_spec
        if behavior_name not in self._rows:
            ids = self._deciding(behavior_name).tolist()
            self._rows[behavior_name] = {agent: row for row, agent in enumerate(ids)}
        rows = self._rows[behavior_name]
        if not isinstance(agent_id, int | np.integer) or agent_id not in rows:
            raise UnknownNameError(unknown(f"deciding agent of {behavior_name!r}", agent_id, rows))
        row = slice(rows[agent_id], rows[agent_id] + 1)
        action = checked_action(action, spec, 1, behavior_name)
        self._validate(behavior_name, action, row)
        if behavior_name not in self._actions:
            self._actions[behavior_name] = spec.empty_action(len(rows))
        if spec.continuous_size:
            self._actions[behavior_name].continuous[row] = action.continuous
        if spec.discrete_size:
            self._actions[behavior_name].discrete[row] = action.discrete

    def close(self) -> None:
        self._not_ready = CLOSED

    def _spec(self, behavior: BehaviorName) -> BehaviorSpec:
        spec = self._specs[behavior]
        self._require_ready()
        return spec

    def _require_ready(self) -> None:
        if self._not_ready:
            raise StateError(self._not_ready)

    def _require_open(self) -> None:
        if self._not_ready == CLOSED:
            raise StateError(CLOSED)
