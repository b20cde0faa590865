"""The rules as plain Python: a debugger's way in, and a reference beside the compiler."""

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.envs import Group, SimpleRLError
from simple_rl_envs.envs.rules import Move, PlainEnvironment
from support import ids
from support.echo import Echo, paying
from support.reference import assert_plays_as_plain_python


@ids.over(ids.GYMNASIUM)
def test_the_compiled_rules_play_the_same_episodes(env_id):
    assert_plays_as_plain_python(simple_rl_envs.make(env_id).task, "numpy")


def test_step_is_called_each_time_with_values_that_can_be_read():
    seen = []

    def reward(agent, action, dice):
        seen.append(f"{agent.age} {action.discrete} {agent.age / 4:.2f} {bool(agent.age == 1)}")
        return 1

    env = PlainEnvironment(paying(reward))
    env.reset()
    for choice in (1, 0):
        env.step(Move(discrete=[choice]))
    assert seen == ["0 [1] 0.00 False", "1 [0] 0.25 True"]
    assert (env.agent.age, type(env.agent.coin)) == (2, int)


def test_bad_calls_are_refused():
    env = PlainEnvironment(Echo(rounds=1))
    with pytest.raises(SimpleRLError, match=r"call reset"):
        env.step(Move(discrete=[0]))
    env.reset()
    for move, message in [
        (1, "takes a Move"),
        (Move(discrete=[2]), "from 0 to 1"),
        (Move([np.nan], [0]), "0 continuous and 1 discrete"),
    ]:
        with pytest.raises(SimpleRLError, match=message):
            env.step(move)
    assert env.step(Move(discrete=[0])).terminated
    with pytest.raises(SimpleRLError, match="one agent, but Group has 2"):
        PlainEnvironment(Group())
