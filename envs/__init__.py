"""The step protocol, and the tasks that speak it. To write a task, see `envs.rules`."""

from .entities import Entities
from .environment import TaskEnvironment
from .errors import SimpleRLError
from .goal import Goal, SimpleEnvironment
from .group import Group, MultiAgentEnvironment
from .masked import Masked
from .memory import Memory, MemoryEnvironment
from .protocol.actions import ActionSpec, ActionTuple
from .protocol.base import BaseEnv
from .protocol.episode import Episode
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
from .recording import RecordEnvironment
from .sacrifice import Sacrifice
from .staggered import Staggered
from .versus import Versus
from .visual import Visual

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
    "Entities",
    "Episode",
    "Goal",
    "Group",
    "GroupId",
    "Masked",
    "Memory",
    "MemoryEnvironment",
    "MultiAgentEnvironment",
    "ObservationSpec",
    "ObservationType",
    "RecordEnvironment",
    "Sacrifice",
    "SimpleEnvironment",
    "SimpleRLError",
    "Staggered",
    "TaskEnvironment",
    "TerminalStep",
    "TerminalSteps",
    "Versus",
    "Visual",
    "create_mock_steps",
    "create_observation_specs_with_shapes",
    "parse_behavior_name",
]
