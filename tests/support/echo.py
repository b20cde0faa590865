"""A small task as a user would write it, and a way to swap its rules."""

from dataclasses import dataclass

from simple_rl_envs.envs import ActionSpec, BehaviorSpec
from simple_rl_envs.envs.rules import Move, Outcome, Task, Track, observation_spec, where


@dataclass(frozen=True)
class Echo(Task):
    """Name the coin that is showing."""

    rounds: int = 4

    tunable = ("rounds",)

    @property
    def spec(self):
        return BehaviorSpec([observation_spec("coin", (1,), 0, 1)], ActionSpec(0, (2,)))

    def start(self, agent, dice):
        agent.coin = dice.below(2)

    def reward(self, agent, action, dice):
        return where(action.discrete[0] == agent.coin, 1.0, 0.0)

    def step(self, agent, action, dice):
        reward = self.reward(agent, action, dice)
        agent.coin = dice.below(2)
        return Outcome(reward, finished=agent.age + 1 >= agent.rounds)

    def observe(self, agent):
        return [agent.coin]

    def expert(self):
        return lambda obs, allowed: Move(discrete=[int(obs[0][0])])

    def blind(self, seed):
        return lambda obs, allowed: Move(discrete=[0])

    def optimal_return(self, max_steps):
        return min(self.rounds, max_steps or self.rounds)

    def blind_return(self, max_steps):
        return self.optimal_return(max_steps) / 2

    def track(self, agent):
        return Track([agent.age / agent.rounds])


def echo_with(**members):
    """An Echo whose class has these methods or attributes in place of its own."""
    return type("Echo", (Echo,), members)()


def paying(reward):
    """An Echo that pays `reward(agent, action, dice)`."""
    return echo_with(reward=staticmethod(reward))
