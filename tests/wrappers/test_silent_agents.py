"""An agent that is not asked does the empty action, through every API."""

import numpy as np
import pytest

from simple_rl_envs.envs import ActionTuple, TaskEnvironment
from simple_rl_envs.envs.rules import Move, Outcome, PlainEnvironment, group_sum
from simple_rl_envs.wrappers import ToGymnasium, ToGymnasiumVector, ToPettingZooParallel
from support.echo import echo_with

#: Nine steps, each of which pays its action, and a decision in every third.
EVERY_THIRD = echo_with(
    deciding=lambda self, agent: agent.age % 3 == 0,
    step=lambda self, agent, action, dice: Outcome(action.discrete[0], agent.age == 8),
)


def through_the_protocol(env):
    env.reset()
    for _ in range(9):
        asking = len(env.get_steps("Echo")[0])
        env.set_actions("Echo", ActionTuple(discrete=np.ones((asking, 1), int)))
        env.step()
    return env.final_rewards["Echo"][0]


def through_plain_python(env):
    plain = PlainEnvironment(env.task)
    plain.reset()
    return sum(plain.step(Move(discrete=[1])).reward for _ in range(9))


def through_gymnasium(env):
    adapter = ToGymnasium(env)
    adapter.reset()
    return sum(adapter.step(1)[1] for _ in range(3))


def through_a_vector(env):
    adapter = ToGymnasiumVector(env)
    adapter.reset()
    return sum(adapter.step([1])[1][0] for _ in range(3))


def through_pettingzoo(env):
    adapter = ToPettingZooParallel(env)
    adapter.reset()
    return sum(adapter.step({"agent_0": 1})[1]["agent_0"] for _ in range(3))


@pytest.mark.parametrize(
    "play",
    [
        through_the_protocol,
        through_plain_python,
        through_gymnasium,
        through_a_vector,
        through_pettingzoo,
    ],
)
def test_an_action_is_not_repeated_between_decisions(play):
    assert play(TaskEnvironment(EVERY_THIRD)) == 3


def test_the_action_in_the_row_of_an_agent_that_has_left_reaches_nobody():
    def step(self, agent, action, dice):
        return Outcome(group_sum(action.discrete[0]), finished=agent.member == 0)

    env = ToGymnasiumVector(TaskEnvironment(echo_with(teams=(2,), step=step)), allow_idle=True)
    env.reset()
    assert [env.step([1, 1])[1][1] for _ in range(2)] == [2, 1]
