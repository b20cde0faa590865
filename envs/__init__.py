"""The step protocol, and the tasks that speak it. To write a task, see `envs.rules`."""

from .environment import TaskEnvironment
from .errors import SimpleRLError
from .goal import SimpleEnvironment
from .group import MultiAgentEnvironment
from .memory import MemoryEnvironment
from .protocol.actions import ActionSpec, ActionTuple
from .protocol.base import BaseEnv
from .protocol.mock import create_mock_steps
from .protocol.specs import (
    AgentId,
    BehaviorMapping,
    BehaviorName,
    BehaviorSpec,
    DimensionProperty,
    GroupId,
    ObservationSpec,
    ObservationType,
    create_observation_specs_with_shapes,
    parse_behavior_name,
)
from .protocol.steps import DecisionStep, DecisionSteps, TerminalStep, TerminalSteps

__all__ = [
    "ActionSpec",
    "ActionTuple",
    "AgentId",
    "BaseEnv",
    "BehaviorMapping",
    "BehaviorName",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "GroupId",
    "MemoryEnvironment",
    "MultiAgentEnvironment",
    "ObservationSpec",
    "ObservationType",
    "SimpleEnvironment",
    "SimpleRLError",
    "TaskEnvironment",
    "TerminalStep",
    "TerminalSteps",
    "create_mock_steps",
    "create_observation_specs_with_shapes",
    "parse_behavior_name",
]
