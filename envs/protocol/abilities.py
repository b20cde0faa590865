"""What an environment may offer the adapters beyond the protocol. Our wrappers hide none of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .arrays import Array
from .slots import Slots
from .specs import BehaviorName
from .wrapper import EnvWrapper


@dataclass
class TimeLimit:
    """An adapter's limit. It holds in place of `max_steps` while that adapter drives.

    Attributes:
        steps: The length at which episodes are interrupted, or `None` if the adapter cuts them.
        both_flags: Whether a terminal last step counts as truncated too, as in Gymnasium.
    """

    steps: int | None
    both_flags: bool = False


class SlotSource(ABC):
    """One of the suite's environments: it has dense slots, a time limit, a state and pictures."""

    #: The length at which episodes are interrupted. No adapter changes it.
    max_steps: int | None
    strict_masks: bool

    @property
    @abstractmethod
    def _decides_together(self) -> bool:
        """Whether every live agent asks for a decision in every step."""

    @property
    @abstractmethod
    def _has_masks(self) -> bool:
        """Whether an action can be masked. If not, the protocol's masks are only there for form."""

    @abstractmethod
    def _slots(self, behavior: BehaviorName | None, max_agents: int | None) -> Slots | None:
        """Hand over dense slots, or `None` if the caller must go through the protocol.

        With a `behavior` they hold all its copies. Without, they hold every behavior, in slots that
        no later agent uses again. Either way a behavior has `max_agents` slots, if that is given.
        """

    @abstractmethod
    def _copies(self, behavior: BehaviorName) -> list[int]:
        """The copy of the game that each of the behavior's agents is in."""

    @abstractmethod
    def _impose(self, limit: TimeLimit | None) -> None:
        """Put this limit in force until the protocol's next `reset`; `None` is `max_steps`."""

    @abstractmethod
    def state(self) -> Array:
        """The true state of all agents, as one float32 vector within [-1, 1]."""

    @abstractmethod
    def render(
        self, mode: str = "ansi", behavior: BehaviorName | None = None, copy: int | None = None
    ) -> str | Array:
        """Draw the agents as text (`"ansi"`) or as a picture (`"rgb_array"`)."""


class NamedAgents(ABC):
    """One game, whose agents have names of their own, and which restarts when none is left."""

    #: Whether every live agent asks for a decision in every step.
    _decides_together: bool

    @property
    @abstractmethod
    def agent_names(self) -> Mapping[str, BehaviorName]:
        """The behavior of every possible agent, by the agent's name."""

    @abstractmethod
    def agent_name(self, agent_id: int) -> str:
        """The name behind an id."""


def innermost(env: Any) -> Any:
    """The environment inside all of this package's wrappers."""
    while isinstance(env, EnvWrapper):
        env = env.env
    return env


def agent_names(env: Any) -> Mapping[str, BehaviorName]:
    """The behavior of each agent by name, or nothing if the agents have no names of their own."""
    return env.agent_names if isinstance(innermost(env), NamedAgents) else {}
