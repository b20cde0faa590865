"""Versus: two teams pull one rope towards opposite walls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import validation
from ..protocol.actions import ActionSpec
from ..protocol.specs import BehaviorSpec
from ..rules import (
    Action,
    Agent,
    Dice,
    Move,
    Outcome,
    Player,
    Task,
    Track,
    Value,
    clip,
    group_sum,
    observation_spec,
    where,
)
from ..task import LARGEST_OPTION, MOST_MEMBERS, steps_played


@dataclass(frozen=True)
class Versus(Task):
    """Does the trainer keep teams apart, as self-play needs?

    Observation: (the wall of team 0, the agent's side). The wall is -1 or +1 and changes from
        episode to episode. The side is +1 in team 0 and -1 in team 1, whose wall is the other one.
    Action: 0 pulls the rope left and 1 right. All agents are equally strong; pulling together in
        every round, they would just reach a wall.
    Reward: on the last step, how far the rope is towards the team's wall. The teams' rewards add
        up to zero. If any team has several agents, each team is a group and this is its reward.
    Ending: after `rounds` steps.

    Attributes:
        team_sizes: How many agents each team has. Unequal teams make the game asymmetric.
        rounds: The length of an episode.
    """

    team_sizes: tuple[int, int] = (1, 1)
    rounds: int = 5

    tunable = ("rounds",)
    revealed = ("rope", "wall", "side")

    def __post_init__(self) -> None:
        self._settle(
            team_sizes=validation.integers("team_sizes", self.team_sizes, 1, 2, MOST_MEMBERS // 2),
            rounds=validation.integer("rounds", self.rounds, 1, LARGEST_OPTION),
        )

    @property
    def spec(self) -> BehaviorSpec:
        return BehaviorSpec([observation_spec("vector_0", (2,), -1, 1)], ActionSpec(0, (2,)))

    @property
    def teams(self) -> tuple[int, ...]:
        return self.team_sizes

    def start(self, agent: Agent, dice: Dice) -> None:
        agent.wall = dice.shared.sign()
        agent.side = where(agent.member < self.team_sizes[0], 1.0, -1.0)
        agent.pulled = 0  # Counted in whole pulls, so that a draw is exactly 0.
        agent.rope = 0.0

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        agent.pulled = agent.pulled + group_sum(2 * action.discrete[0] - 1)
        agent.rope = clip(agent.pulled / (agent.rounds * self.members), -1, 1)
        last_step = agent.age + 1 >= agent.rounds
        pay = where(last_step & (agent.pulled != 0), agent.rope * agent.wall * agent.side, 0.0)
        if self.grouped:
            return Outcome(0.0, finished=last_step, group_reward=pay)
        return Outcome(pay, finished=last_step)

    def observe(self, agent: Agent) -> Sequence[Value]:
        return [agent.wall, agent.side]

    def expert(self) -> Player:
        return lambda obs, allowed: Move(discrete=[int(obs[0][0] * obs[0][1] > 0)])

    def blind(self, seed: int) -> Player:
        """Ignores its side, and always pulls for the larger team."""
        side = 1 if self.team_sizes[0] >= self.team_sizes[1] else -1
        return lambda obs, allowed: Move(discrete=[int(obs[0][0] * side > 0)])

    def optimal_return(self, max_steps: int | None) -> float:
        """Against the expert, one side wins what the other loses, and both sides are played."""
        return 0.0

    def blind_return(self, max_steps: int | None) -> float:
        if steps_played(self.rounds, max_steps) < self.rounds:
            return 0.0
        return -min(self.team_sizes) / self.members

    def track(self, agent: Agent) -> Track:
        return Track([agent.rope], agent.wall * agent.side, note=f"team {int(agent.side < 0)}")
