"""Group: several agents walk, each to its own goal, and are paid together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import validation
from ..environment import TaskEnvironment
from ..rules import (
    Action,
    Agent,
    Dice,
    Outcome,
    group_sum,
    minimum,
    where,
)
from ..task import MOST_MEMBERS
from .memory import ALWAYS, Memory, warn_if_no_memory_is_needed
from .walk import STEP_REWARD, WALL_REWARD


@dataclass(frozen=True)
class Group(Memory):
    """Walks whose outcomes are pooled when the last member arrives.

    Attributes:
        num_agents: How many agents a group has.
        cue_steps: As in `Memory`. By default, or with `None`, the cue stays.
    """

    cue_steps: int = ALWAYS
    num_agents: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(num_agents=validation.integer("num_agents", self.num_agents, 1, MOST_MEMBERS))

    @property
    def teams(self) -> tuple[int, ...]:
        return (self.num_agents,)

    @property
    def grouped(self) -> bool:
        return True

    def start(self, agent: Agent, dice: Dice) -> None:
        super().start(agent, dice)
        agent.result = 0.0  # Its outcome, kept for the group after it has left.

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        arrived = self.move(agent, action)
        agent.result = where(agent.playing & arrived, self.outcome(agent), agent.result)
        all_arrived = group_sum(agent.playing & ~arrived) == 0
        parting_reward = where(all_arrived, 0.0, minimum(STEP_REWARD, agent.result))
        return Outcome(
            reward=where(arrived, parting_reward, STEP_REWARD),
            finished=arrived,
            group_reward=where(all_arrived, group_sum(agent.result) / self.num_agents, 0.0),
        )

    def blind_return(self, max_steps: int | None) -> float:
        if not self.coin_pays:
            return super().blind_return(max_steps)
        right, wrong = self.arrivals_by_coin(max_steps)
        others_arrived = (right + wrong).cumsum() ** (self.num_agents - 1)  # By each step.
        parting = (1 - others_arrived) @ (right * STEP_REWARD - wrong * WALL_REWARD)
        pooled = others_arrived[-1] * WALL_REWARD * (right - wrong).sum()
        return float(self.walking_cost(right + wrong, max_steps) + parting + pooled)


class MultiAgentEnvironment(TaskEnvironment):
    """Group: does the trainer learn from a reward that agents share?

    Observation, action: as in `SimpleEnvironment`; each agent has a goal of its own.
    Reward: -0.01 a step. Call what Goal would pay at the wall the agent's outcome. An agent that
        arrives while others go on leaves with min(-0.01, outcome). Those that arrive last get 0,
        and as group reward the mean outcome of all members.
    Ending: when all have arrived. At the time limit no group reward is paid.
    Arguments: those of `Group` and of `TaskEnvironment`.
    """

    def __init__(
        self, brain_names: Sequence[str] = ("Simple",), step_size: float = 0.2, **options: Any
    ) -> None:
        super().__init__(Group(), brain_names, step_size=step_size, **options)
        if options.get("cue_steps") is not None:
            warn_if_no_memory_is_needed(self.task)
