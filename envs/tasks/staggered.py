"""Staggered: agents decide at different rates, and each must suit its pace to its own."""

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
    clip,
    observation_spec,
    where,
)
from ..task import LARGEST_OPTION, MOST_MEMBERS, average, steps_played

PERIODS = (1, 2, 3)


@dataclass(frozen=True)
class Staggered(Task):
    """Does the trainer keep agents apart when they come, go and decide at different times?

    An agent decides every 1, 2 or 3 steps. Who has which period changes from episode to episode.

    Observation: the agent's period, one-hot.
    Action: the pace that suits a period of 1, 2 or 3. It holds until the next decision.
    Reward: at the right pace the agent moves towards +1, and at any other towards -1. Every step
        pays that progress, which adds up between decisions; a perfect episode earns 1.
    Ending: each agent finishes when its last decision has run its course.

    Attributes:
        num_agents: How many agents a copy has.
        num_late: How many of them enter late. At least one must be there from the start.
        delay: The step at which those enter. It must be less than `decisions`.
        decisions: How many decisions each agent makes.
    """

    num_agents: int = 3
    num_late: int = 1
    delay: int = 2
    decisions: int = 5

    tunable = ("decisions",)
    revealed = ("position",)

    def __post_init__(self) -> None:
        self._settle(
            num_agents=validation.integer("num_agents", self.num_agents, 1, MOST_MEMBERS),
            num_late=validation.integer("num_late", self.num_late),
            delay=validation.integer("delay", self.delay, minimum=1),
            decisions=validation.integer("decisions", self.decisions, 1, LARGEST_OPTION),
        )
        if self.num_late >= self.num_agents:
            raise InvalidValueError(
                f"num_late must be below num_agents, {self.num_agents}, got {self.num_late}."
            )
        if self.num_late and self.delay >= self.decisions:
            raise InvalidValueError(
                f"delay must be below decisions, {self.decisions}, or all could finish before the "
                f"late agents enter; got {self.delay}."
            )

    @property
    def spec(self) -> BehaviorSpec:
        size = len(PERIODS)
        return BehaviorSpec([observation_spec("vector_0", (size,), 0, 1)], ActionSpec(0, (size,)))

    @property
    def teams(self) -> tuple[int, ...]:
        return (self.num_agents,)

    @property
    def grouped(self) -> bool:
        return False

    @property
    def delays(self) -> tuple[int, ...]:
        return (0,) * (self.num_agents - self.num_late) + (self.delay,) * self.num_late

    def start(self, agent: Agent, dice: Dice) -> None:
        agent.period = 1 + (agent.member + dice.shared.below(len(PERIODS))) % len(PERIODS)
        agent.pace = 0
        agent.position = 0.0

    def deciding(self, agent: Agent) -> Value:
        due: Value = agent.age % agent.period == 0
        return due

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        agent.pace = where(self.deciding(agent), 1 + action.discrete[0], agent.pace)
        length = agent.decisions * agent.period
        progress = where(agent.pace == agent.period, 1.0, -1.0) / length
        agent.position = clip(agent.position + progress, -1, 1)
        return Outcome(progress, finished=agent.age + 1 >= length)

    def observe(self, agent: Agent) -> Sequence[Value]:
        return [agent.period == period for period in PERIODS]

    def expert(self) -> Player:
        return lambda obs, allowed: Move(discrete=[int(obs[0].argmax())])

    def blind(self, seed: int) -> Player:
        """Acts as if everyone decided in every step."""
        return lambda obs, allowed: Move(discrete=[0])

    def optimal_return(self, max_steps: int | None) -> float:
        return average(self._share_played(period, max_steps) for period in PERIODS)

    def blind_return(self, max_steps: int | None) -> float:
        first, *others = (self._share_played(period, max_steps) for period in PERIODS)
        return (first - sum(others)) / len(PERIODS)

    def _share_played(self, period: int, max_steps: int | None) -> float:
        """How much of its episode an agent gets to play, on average over those who enter."""
        length = self.decisions * period
        return average(
            steps_played(length, None if max_steps is None else max_steps - delay) / length
            for delay in self.delays
            if max_steps is None or delay < max_steps
        )

    def track(self, agent: Agent) -> Track:
        due = agent.playing and agent.age % agent.period == 0
        return Track([agent.position], 1.0, note=f"every {agent.period}" + ", deciding" * due)
