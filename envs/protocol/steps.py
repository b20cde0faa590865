"""What a behavior's agents report after a step: who must decide, and whose episode has ended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from ..errors import UnknownNameError, unknown
from .arrays import Array
from .specs import AgentId, BehaviorSpec, GroupId


class DecisionStep(NamedTuple):
    """One agent's row of a `DecisionSteps`."""

    obs: list[Array]
    reward: float
    agent_id: AgentId
    action_mask: list[Array] | None
    group_id: GroupId
    group_reward: float


class TerminalStep(NamedTuple):
    """One agent's row of a `TerminalSteps`."""

    obs: list[Array]
    reward: float
    interrupted: bool
    agent_id: AgentId
    group_id: GroupId
    group_reward: float


Step = TypeVar("Step", DecisionStep, TerminalStep)


class _Steps(Mapping[AgentId, Step]):
    """A batch with one row per agent, which is also a mapping from agent id to that row."""

    agent_id: Array
    #: An object array with a dict per row, if an adapted environment gave any of them an info.
    info: Array | None = None

    @cached_property
    def agent_id_to_index(self) -> dict[AgentId, int]:
        """The row of each agent."""
        return {agent: row for row, agent in enumerate(self)}

    def __iter__(self) -> Iterator[AgentId]:
        return iter(np.asarray(self.agent_id).tolist())

    def __len__(self) -> int:
        return len(self.agent_id)

    def __contains__(self, agent_id: object) -> bool:
        return agent_id in self.agent_id_to_index

    def __repr__(self) -> str:
        return f"{type(self).__name__}(agent_id={self.agent_id})"

    def _row(self, agent_id: AgentId) -> int:
        if agent_id not in self:
            raise UnknownNameError(unknown(f"agent id in {type(self).__name__}", agent_id, self))
        return self.agent_id_to_index[agent_id]


class DecisionSteps(_Steps[DecisionStep]):
    """The agents of one behavior that need an action.

    Attributes:
        obs: One float32 array per observation, of shape (agents, *shape).
        reward: float32. Each agent's own reward since it last reported.
        agent_id: int32.
        action_mask: One bool array per discrete branch, where **True means forbidden**, or `None`.
        group_id: int32. 0 means no group.
        group_reward: float32. The group's reward since the agent last reported.
    """

    def __init__(
        self,
        obs: list[Array],
        reward: Array,
        agent_id: Array,
        action_mask: list[Array] | None,
        group_id: Array,
        group_reward: Array,
    ) -> None:
        self.obs = obs
        self.reward = reward
        self.agent_id = agent_id
        self.action_mask = action_mask
        self.group_id = group_id
        self.group_reward = group_reward

    def __getitem__(self, agent_id: AgentId) -> DecisionStep:
        row = self._row(agent_id)
        return DecisionStep(
            [batch[row] for batch in self.obs],
            self.reward[row],
            agent_id,
            None if self.action_mask is None else [mask[row] for mask in self.action_mask],
            self.group_id[row],
            self.group_reward[row],
        )

    @staticmethod
    def empty(spec: BehaviorSpec) -> DecisionSteps:
        """A batch of no agents, whose observations keep their shapes."""
        none = TerminalSteps.empty(spec)
        return DecisionSteps(
            none.obs, none.reward, none.agent_id, None, none.group_id, none.group_reward
        )


class TerminalSteps(_Steps[TerminalStep]):
    """The agents of one behavior whose episodes ended in the last step.

    The attributes are those of `DecisionSteps`, without a mask and with `interrupted`: a bool
    array, True where the episode was cut short and did not reach a terminal state.
    """

    def __init__(
        self,
        obs: list[Array],
        reward: Array,
        interrupted: Array,
        agent_id: Array,
        group_id: Array,
        group_reward: Array,
    ) -> None:
        self.obs = obs
        self.reward = reward
        self.interrupted = interrupted
        self.agent_id = agent_id
        self.group_id = group_id
        self.group_reward = group_reward

    def __getitem__(self, agent_id: AgentId) -> TerminalStep:
        row = self._row(agent_id)
        return TerminalStep(
            [batch[row] for batch in self.obs],
            self.reward[row],
            bool(self.interrupted[row]),
            agent_id,
            self.group_id[row],
            self.group_reward[row],
        )

    @staticmethod
    def empty(spec: BehaviorSpec) -> TerminalSteps:
        """A batch of no agents, whose observations keep their shapes."""
        return TerminalSteps(
            obs=[np.zeros((0, *item.shape), np.float32) for item in spec.observation_specs],
            reward=np.zeros(0, np.float32),
            interrupted=np.zeros(0, bool),
            agent_id=np.zeros(0, np.int32),
            group_id=np.zeros(0, np.int32),
            group_reward=np.zeros(0, np.float32),
        )
