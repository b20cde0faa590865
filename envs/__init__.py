"""The step protocol, and the tasks that speak it. To write a task, see `envs.rules`."""

from typing import TYPE_CHECKING

from .environment import TaskEnvironment
from .errors import SimpleRLError
from .lazy import on_first_use
from .protocol.actions import ActionSpec, ActionTuple
from .protocol.base import BaseEnv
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
from .tasks.entities import Entities
from .tasks.goal import Goal, SimpleEnvironment
from .tasks.group import Group, MultiAgentEnvironment
from .tasks.masked import Masked
from .tasks.masked_group import MaskedGroup
from .tasks.memory import Memory, MemoryEnvironment
from .tasks.sacrifice import Sacrifice
from .tasks.staggered import Staggered
from .tasks.versus import Versus
from .tasks.visual import Visual

if TYPE_CHECKING:
    from .protocol.mock import create_mock_steps
    from .recording.episode import Episode
    from .recording.recorder import RecordEnvironment
    from .unity_timing import UnityTiming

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
    "MaskedGroup",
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
    "UnityTiming",
    "Versus",
    "Visual",
    "create_mock_steps",
    "create_observation_specs_with_shapes",
    "parse_behavior_name",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "Episode": "recording.episode",
            "RecordEnvironment": "recording.recorder",
            "UnityTiming": "unity_timing",
            "create_mock_steps": "protocol.mock",
        },
    )
