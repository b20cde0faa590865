"""MaskedGroup: several agents play Masked, each under a mask of its own, and are paid together."""

from __future__ import annotations

from dataclasses import dataclass

from .. import validation
from ..rules import Action, Agent, Dice, Outcome, group_sum
from ..task import MOST_MEMBERS
from .masked import Masked


@dataclass(frozen=True)
class MaskedGroup(Masked):
    """Does the trainer give each agent its own mask?

    Observation, action: as in Masked. Each agent has a goal and a mask of its own, so a teammate's
        mask is worth no more than none.
    Reward: in every step, the group gets the mean of what Masked would pay its members.
    Ending: after `rounds` steps.

    Attributes:
        num_agents: How many agents a group has, at least 2.
    """

    num_agents: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(num_agents=validation.integer("num_agents", self.num_agents, 2, MOST_MEMBERS))

    @property
    def teams(self) -> tuple[int, ...]:
        return (self.num_agents,)

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        own = super().step(agent, action, dice)
        return Outcome(0.0, own.finished, group_reward=group_sum(own.reward) / self.num_agents)
