"""One agent's episode, as it is recorded."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .actions import ActionTuple
from .arrays import Array
from .specs import AgentId, BehaviorName, GroupId
from .steps import DecisionStep, TerminalStep


@dataclass(frozen=True, eq=False)
class Episode:
    """One agent's whole episode. Row `t` of each array belongs to its decision `t`.

    Attributes:
        behavior: The agent's behavior.
        agent_id: Its id.
        group_id: Its group, or 0.
        interrupted: Whether the episode was cut short, and did not reach a terminal state.
        obs: One float32 array per observation. It has one more row, the terminal observation.
        action: The action taken from each observation.
        action_mask: One bool array per discrete branch, True where forbidden.
        reward: What followed each action, up to the next decision. Anything that the agent earned
            before its first decision is in the first row.
        group_reward: The same for its group.
    """

    behavior: BehaviorName
    agent_id: AgentId
    group_id: GroupId
    interrupted: bool
    obs: list[Array] = field(repr=False)
    action: ActionTuple = field(repr=False)
    action_mask: list[Array] = field(repr=False)
    reward: Array = field(repr=False)
    group_reward: Array = field(repr=False)

    def __len__(self) -> int:
        """The number of decisions."""
        return len(self.reward)

    @property
    def total_reward(self) -> float:
        """The agent's own return, plus the group reward that it was there to see."""
        return float(self.reward.sum(dtype=float) + self.group_reward.sum(dtype=float))


class Take:
    """An episode that is being recorded. It copies all that it is given.

    Attributes:
        number: How many episodes had begun before this one.
    """

    def __init__(self, behavior: BehaviorName, branches: tuple[int, ...], number: int) -> None:
        self.number = number
        self._behavior = behavior
        self._unmasked = [np.zeros(size, bool) for size in branches]
        self._obs: list[list[Array]] = []
        self._masks: list[list[Array]] = []
        self._rewards: list[tuple[float, float]] = []
        self._actions: list[tuple[Array, Array]] = []

    def ask(self, step: DecisionStep) -> None:
        """Add a row of `DecisionSteps`."""
        self._observe(step)
        self._masks.append([np.array(mask, bool) for mask in step.action_mask or self._unmasked])

    def answer(self, continuous: Array, discrete: Array) -> None:
        """Add the action that was taken from the last observation."""
        self._actions.append((continuous.copy(), discrete.copy()))

    def finish(self, step: TerminalStep) -> Episode:
        """Add the row of `TerminalSteps`."""
        self._observe(step)
        rewards = np.array(self._rewards, np.float32)
        rewards[1] += rewards[0]
        return Episode(
            self._behavior,
            int(step.agent_id),
            int(step.group_id),
            bool(step.interrupted),
            [np.stack(own) for own in zip(*self._obs, strict=True)],
            ActionTuple(*(np.stack(part) for part in zip(*self._actions, strict=True))),
            [np.stack(branch) for branch in zip(*self._masks, strict=True)],
            rewards[1:, 0].copy(),
            rewards[1:, 1].copy(),
        )

    def _observe(self, step: DecisionStep | TerminalStep) -> None:
        self._obs.append([np.array(obs, np.float32) for obs in step.obs])
        self._rewards.append((step.reward, step.group_reward))
