"""What a Gymnasium or PettingZoo environment gives is carried over, and described rightly."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from simple_rl_envs import RecordEnvironment, SimpleRLError
from simple_rl_envs.envs import DimensionProperty, UnityTiming
from simple_rl_envs.wrappers import (
    FromGymnasium,
    FromPettingZoo,
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from support.same import assert_same

wrappers = pytest.mark.parametrize(
    "wrap", [lambda env: env, RecordEnvironment, UnityTiming], ids=["bare", "recorder", "timing"]
)


class Counting(gym.Env):
    """Episodes of two steps, with an info that differs in each."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.float32([0]), {"level": "first"}

    def step(self, action):
        self.steps += 1
        ended = self.steps == 2
        info = {"steps": self.steps, **({"episode": {"r": 2.0}} if ended else {})}
        return np.float32([self.steps]), 1.0, ended, False, info


class Pair(pettingzoo.ParallelEnv):
    """`a_0` is cut short at once, and is then in `truncations` only. `a_1` ends a step later."""

    possible_agents = ("a_0", "a_1")

    def observation_space(self, agent):
        return spaces.Discrete(2)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {agent: {"name": agent} for agent in self.agents}

    def step(self, actions):
        present, leaver = list(self.agents), self.agents.pop(0)
        infos = {agent: {"left": len(self.agents)} for agent in present}
        flags = ({}, {leaver: True}) if self.agents else ({leaver: True}, {})
        return dict.fromkeys(present, 1), dict.fromkeys(present, 1.0), *flags, infos


@wrappers
def test_infos_reach_gymnasium(wrap):
    env = ToGymnasium(wrap(FromGymnasium(Counting())))
    infos = [env.reset()[1], env.step(0)[4], env.step(0)[4], env.reset()[1]]
    first, last = {"level": "first"}, {"steps": 2, "episode": {"r": 2.0}}
    assert infos == [first, {"steps": 1}, last, first]


@wrappers
def test_infos_reach_a_vector_in_gymnasiums_own_layout(wrap):
    ours = ToGymnasiumVector(wrap(FromGymnasium(Counting())))
    theirs = gym.vector.SyncVectorEnv([Counting], autoreset_mode="SameStep")
    assert_same(
        *([env.reset()[1], *(env.step([0])[4] for _ in range(3))] for env in (ours, theirs))
    )


@wrappers
def test_infos_reach_pettingzoo_and_an_agent_may_be_in_truncations_only(wrap):
    env = ToPettingZooParallel(wrap(FromPettingZoo(Pair())))
    assert env.reset()[1]["a_1"] == {"name": "a_1", "acting": True}
    _, _, terminated, truncated, infos = env.step({})
    assert (terminated, truncated) == ({"a_0": False, "a_1": False}, {"a_0": True, "a_1": False})
    assert infos == {"a_0": {"left": 1, "acting": False}, "a_1": {"left": 1, "acting": True}}

    env = ToPettingZooAEC(wrap(FromPettingZoo(Pair())))
    env.reset()
    assert env.last()[4]["name"] == "a_0"


def test_a_mask_method_counts_whatever_else_the_source_has():
    class Masking(Counting):
        base_env = "an attribute of its own"

        def action_masks(self):
            return np.array([True, False, True])

    class Narrowing(gym.Wrapper):
        def action_masks(self):
            return np.array([False, True])

    ours = gym.make("SimpleRL/GoalDiscrete-v0")
    for source, mask in [(Masking(), [1, 0, 1]), (Narrowing(ours), [0, 1])]:
        assert ToGymnasium(FromGymnasium(source)).reset()[1]["action_mask"].tolist() == mask


@pytest.mark.parametrize(
    ("shape", "option", "channel_axis"),
    [
        ((8, 8, 111), None, 2),
        ((9, 9, 17), None, 2),
        ((6, 7, 2), None, 2),
        ((210, 160, 3), None, 2),
        ((5, 5, 5), None, 2),
        ((4, 84, 84), None, 0),
        ((111, 8, 8), None, 0),
        ((3, 210, 160), None, 0),
        ((6, 7, 20), False, 2),
        ((3, 3, 64), True, 0),
    ],
)
def test_which_axis_holds_the_channels(shape, option, channel_axis):
    source = Counting()
    source.observation_space = spaces.Box(0, 1, shape)
    (spec,) = FromGymnasium(source, channels_first=option).behavior_specs.values()
    assert (
        spec.observation_specs[0].dimension_property.index(DimensionProperty.NONE) == channel_axis
    )


def test_a_space_that_cannot_be_mapped_is_named_with_a_remedy():
    source = Counting()
    source.observation_space = spaces.Dict(image=spaces.Box(0, 1), mission=spaces.Text(5))
    with pytest.raises(SimpleRLError, match=r"Text at 'mission'.*FilterObservation"):
        FromGymnasium(source)
    with pytest.raises(SimpleRLError, match="channels_first must be True or False"):
        FromGymnasium(Counting(), channels_first="last")


def test_of_an_aec_environment_one_agent_decides_at_a_time():
    original = pettingzoo.make("aec", "SimpleRL/Sacrifice-v0")
    trip = ToPettingZooAEC(FromPettingZoo(pettingzoo.make("aec", "SimpleRL/Sacrifice-v0")))
    turns = []
    for env in (original, trip):
        env.reset(seed=0)
        turns.append([])
        for number, agent in enumerate(env.agent_iter()):
            observation, reward, terminated, _, _ = env.last()
            turns[-1].append((agent, observation.tolist(), round(reward, 5), terminated))
            env.step(None if terminated else int(number == 1))
    assert turns[0] == turns[1]
