"""Sacrifice: one agent must leave, at its own cost, for the group to be paid later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import validation
from ..errors import InvalidValueError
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
    group_sum,
    observation_spec,
    where,
)
from ..task import LARGEST_OPTION, MOST_MEMBERS

PRIZE = 1.0
FALSE_START = -0.1


@dataclass(frozen=True)
class Sacrifice(Task):
    """Does a group's reward reach an agent that has left?

    Observation: (whether the agent is the chosen one, whether this is the first step, whether the
        gate is open), each 0 or 1. Who is chosen changes from episode to episode.
    Action: 0 stays and 1 leaves. Only the chosen agent can leave, and only on the first step.
        That opens the gate.
    Reward: leaving costs `cost`, and trying in vain 0.1. If the gate is open, the group gets 1 on
        the last step. A selfish agent therefore stays, and the team earns nothing.
    Ending: after `rounds` steps, or on leaving.

    Attributes:
        num_agents: How many agents a group has, at least 2.
        rounds: The length of an episode, at least 2.
        cost: What leaving costs. It must be less than `num_agents`, or the team gains nothing.
    """

    num_agents: int = 2
    rounds: int = 5
    cost: float = 0.4

    tunable = ("rounds", "cost")
    revealed = ("chosen", "gate_open", "progress")

    def __post_init__(self) -> None:
        self._settle(
            num_agents=validation.integer("num_agents", self.num_agents, 2, MOST_MEMBERS),
            rounds=validation.integer("rounds", self.rounds, 2, LARGEST_OPTION),
            cost=validation.number("cost", self.cost, above=0),
        )
        if self.cost >= PRIZE * self.num_agents:
            raise InvalidValueError(f"cost must be below {self.num_agents}, got {self.cost}.")

    @property
    def spec(self) -> BehaviorSpec:
        return BehaviorSpec([observation_spec("vector_0", (3,), 0, 1)], ActionSpec(0, (2,)))

    @property
    def teams(self) -> tuple[int, ...]:
        return (self.num_agents,)

    def start(self, agent: Agent, dice: Dice) -> None:
        agent.chosen = dice.shared.below(self.num_agents) == agent.member
        agent.gate_open = False
        agent.progress = 0.0

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        tries = action.discrete[0] == 1
        leaves = tries & agent.chosen & (agent.age == 0)
        last_step = agent.age + 1 >= agent.rounds
        agent.gate_open = agent.gate_open | (group_sum(leaves) > 0)
        agent.progress = (agent.age + 1) / agent.rounds
        return Outcome(
            reward=where(leaves, -agent.cost, where(tries, FALSE_START, 0.0)),
            finished=leaves | last_step,
            group_reward=where(last_step & agent.gate_open, PRIZE, 0.0),
        )

    def observe(self, agent: Agent) -> Sequence[Value]:
        return [agent.chosen, agent.age == 0, agent.gate_open]

    def expert(self) -> Player:
        return lambda obs, allowed: Move(discrete=[int(obs[0][0] and obs[0][1])])

    def blind(self, seed: int) -> Player:
        """Looks after its own return, and stays."""
        return lambda obs, allowed: Move(discrete=[0])

    def optimal_return(self, max_steps: int | None) -> float:
        if max_steps is not None and max_steps < self.rounds:
            raise InvalidValueError(
                f"A time limit of {max_steps} falls before the prize in round {self.rounds}, so "
                "there is no sacrifice to score."
            )
        return PRIZE - self.cost / self.num_agents

    def blind_return(self, max_steps: int | None) -> float:
        return 0.0

    def track(self, agent: Agent) -> Track:
        if agent.chosen and agent.gate_open:
            return Track([-1.0], note="left to open the gate")
        role = "chosen" if agent.chosen else "gate open" if agent.gate_open else "gate shut"
        return Track([agent.progress], float(agent.gate_open), note=role)
