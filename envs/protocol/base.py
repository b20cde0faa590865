"""The interface of an environment that speaks the step protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

from .actions import ActionTuple
from .specs import AgentId, BehaviorName, BehaviorSpec
from .steps import DecisionSteps, TerminalSteps

Self = TypeVar("Self", bound="BaseEnv")


class BaseEnv(ABC):
    """A simulation in which agents, grouped by behavior, ask for decisions.

    A loop reads `get_steps`, answers with `set_actions` and calls `step`. Agents restart by
    themselves, so `reset` is needed only once. Leaving a `with` block closes the environment.
    """

    @property
    @abstractmethod
    def behavior_specs(self) -> Mapping[BehaviorName, BehaviorSpec]:
        """The spec of each behavior."""

    @abstractmethod
    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a new episode for every agent. Unknown keys in `options` are ignored."""

    @abstractmethod
    def step(self) -> None:
        """Advance one step. A deciding agent that was given no action does the empty action."""

    @abstractmethod
    def get_steps(self, behavior_name: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        """Who must decide and who has ended, since the last `step` or `reset`."""

    @abstractmethod
    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        """Set the next step's actions: one row per deciding agent, in the order of `get_steps`."""

    @abstractmethod
    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        """Set one deciding agent's next action, given as a batch of one row."""

    @abstractmethod
    def close(self) -> None:
        """Release what the environment holds. Closing twice is harmless."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
