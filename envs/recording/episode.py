"""One agent's episode, as it is recorded."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..protocol.actions import ActionTuple
from ..protocol.arrays import Array
from ..protocol.specs import AgentId, BehaviorName, GroupId
from ..protocol.steps import DecisionSteps, TerminalSteps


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
            before its first decision is in the first row, unless a reset came between.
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


class EpisodeBuffer:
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

    def ask(self, batch: DecisionSteps, row: int) -> None:
        """Add the agent's row of a `DecisionSteps`."""
        self._observe(batch, row)
        masks = () if batch.action_mask is None else batch.action_mask
        self._masks.append([np.array(mask[row], bool) for mask in masks] or self._unmasked)

    def drop_reward(self) -> None:
        """Forget the reward of the last row, which belongs to an episode before a reset."""
        self._rewards[-1] = (0.0, 0.0)

    def answer(self, continuous: Array, discrete: Array) -> None:
        """Add the action that was taken from the last observation."""
        self._actions.append((continuous.copy(), discrete.copy()))

    def finish(self, batch: TerminalSteps, row: int) -> Episode:
        """Add its row of a `TerminalSteps`."""
        self._observe(batch, row)
        rewards = np.array(self._rewards, np.float32)
        rewards[1] += rewards[0]
        return Episode(
            self._behavior,
            int(batch.agent_id[row]),
            int(batch.group_id[row]),
            bool(batch.interrupted[row]),
            [np.stack(own) for own in zip(*self._obs, strict=True)],
            ActionTuple(*(np.stack(part) for part in zip(*self._actions, strict=True))),
            [np.stack(branch) for branch in zip(*self._masks, strict=True)],
            rewards[1:, 0].copy(),
            rewards[1:, 1].copy(),
        )

    def _observe(self, batch: DecisionSteps | TerminalSteps, row: int) -> None:
        self._obs.append([np.array(obs[row], np.float32) for obs in batch.obs])
        self._rewards.append((batch.reward[row], batch.group_reward[row]))
