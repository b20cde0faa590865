"""Stable-Baselines3's own checker, and `ToVecEnv` against its `DummyVecEnv`."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

import simple_rl_envs
from simple_rl_envs.catalogue import find
from simple_rl_envs.envs import (
    ActionTuple,
    MultiAgentEnvironment,
    SimpleRLError,
    create_observation_specs_with_shapes,
)
from simple_rl_envs.wrappers import FromGymnasium
from simple_rl_envs.wrappers.sb3 import ToVecEnv
from simple_rl_envs.wrappers.spaces.observation_codec import ObservationCodec
from support import ids
from support.foreign import Opaque
from support.same import assert_same
from support.timing import assert_same_under_unity_timing


def options_for(env_id):
    hybrid = isinstance(gym.make(env_id).action_space, gym.spaces.Dict)
    return {**find(env_id).adapter, "flatten_hybrid": hybrid}


@ids.over(ids.GYMNASIUM)
def test_check_env(env_id):
    options = options_for(env_id)
    with warnings.catch_warnings():
        if "Entities" in env_id:  # A set of rows is neither a vector nor an image.
            warnings.filterwarnings("ignore", ".*unconventional shape")
        if "action_bounds" in options:  # Odd bounds are what that probe is for.
            warnings.filterwarnings("ignore", ".*symmetric and normalized Box")
        check_env(gym.make(env_id, **options))


def history(env, keys=("terminal_observation", "TimeLimit.truncated")):
    env.seed(7)
    env.set_options([{"goal": 1}] + [{"goal": -1}] * (env.num_envs - 1))
    env.action_space.seed(0)
    results = [env.reset()]
    for _ in range(40):
        *step, infos = env.step(np.array([env.action_space.sample() for _ in range(env.num_envs)]))
        results += [step, [[info.get(key) for key in keys] for info in infos]]
        results.append(get_action_masks(env))
    return results


@ids.over([env_id for env_id in ids.TASKS if env_id in ids.GYMNASIUM])
def test_it_equals_dummy_vec_env(env_id):
    options = {**options_for(env_id), "max_episode_steps": 5}
    dummy = DummyVecEnv([lambda: gym.make(env_id, **options)] * 3)
    assert_same(
        history(ToVecEnv(simple_rl_envs.make(env_id, num_envs=3), **options)), history(dummy)
    )


@pytest.mark.parametrize("env_id", ["Group", "Sacrifice"])
def test_groups_give_the_same_through_the_tracker(env_id):
    def play(hide):
        base = simple_rl_envs.make(env_id, num_agents=3, num_envs=4, max_steps=12)
        return history(
            ToVecEnv(hide(base)), ("terminal_observation", "TimeLimit.truncated", "acting")
        )

    assert_same(play(lambda env: env), play(Opaque))


def test_a_finished_member_keeps_its_row_and_shares_the_reward():
    env = ToVecEnv(MultiAgentEnvironment(step_size=1))
    env.set_options({"goal": 1})
    env.reset()
    _, _, dones, infos = env.step([[1], [0]])
    assert (dones.tolist(), [info["acting"] for info in infos]) == ([False] * 2, [False, True])
    _, rewards, dones, _ = env.step([[-1], [1]])
    assert (rewards, dones.tolist()) == (pytest.approx([1.06] * 2), [True] * 2)


def test_what_does_not_fit_is_refused():
    with pytest.raises(SimpleRLError, match="flatten_hybrid=True"):
        ToVecEnv(simple_rl_envs.make("Hybrid"))
    with pytest.raises(SimpleRLError, match=r"lock step.*ToPettingZooParallel"):
        ToVecEnv(simple_rl_envs.make("Staggered")).reset()
    with pytest.raises(SimpleRLError, match="applies to all rows"):
        ToVecEnv(simple_rl_envs.make("Goal", num_envs=2)).env_method("set_parameters", indices=0)


def test_cpu_tensors_are_actions():
    tensor = torch.full((2, 1), 0.125, requires_grad=True)
    assert ActionTuple(tensor).continuous.tolist() == [[0.125]] * 2
    for env, action in [
        (gym.make("SimpleRL/Goal-v0"), tensor[0]),
        (gym.make_vec("SimpleRL/Goal-v0", 2), tensor),
        (gym.make("SimpleRL/GoalDiscrete-v0", step_size=0.125), torch.tensor(1)),
    ]:
        env.reset()
        env.step(action)
        assert env.unwrapped.base_env.state()[0] == 0.125


@pytest.mark.parametrize("env_id", ["GoalDiscrete", "Masked", "Group", "Sacrifice"])
@pytest.mark.parametrize("period", [1, 2, 5])
def test_unity_timing_changes_nothing(env_id, period):
    def play(env, steps, seed):
        return history(env, ("terminal_observation", "TimeLimit.truncated", "acting"))

    assert_same_under_unity_timing(ToVecEnv, play, env_id, period, seed=0, num_envs=3)


def test_idle_rows_take_agents_that_enter_late():
    base = simple_rl_envs.make("Staggered", num_envs=2, seed=0)
    env = ToVecEnv(base, allow_idle=True)
    observations, running, returns = env.reset(), 0, []
    for _ in range(60):
        observations, rewards, dones, _ = env.step(observations.argmax(axis=1))
        running += rewards
        returns += running[dones].tolist()
        running[dones] = 0
    assert returns == pytest.approx([1] * len(base.final_rewards["Staggered"]))


def test_a_sources_info_and_nested_keys_reach_the_learner():
    def nested(observation):
        return {"a": {"x": observation}, "type": observation}

    source = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1", max_episode_steps=3))
    box = source.observation_space
    space = gym.spaces.Dict(a=gym.spaces.Dict(x=box), type=box)
    env = ToVecEnv(FromGymnasium(gym.wrappers.TransformObservation(source, nested, space)))
    model = PPO("MultiInputPolicy", env, n_steps=12, batch_size=12).learn(12)
    assert list(env.observation_space) == ["a_x", "type_"]
    assert [episode["l"] for episode in model.ep_info_buffer] == [3] * 4


def test_safe_keys_avoid_every_word_that_pytorch_keeps_for_itself():
    words = [name for name in dir(torch.nn.ModuleDict()) if "_" not in name]
    specs = create_observation_specs_with_shapes([(1,)] * len(words))
    specs = [item._replace(name=word) for item, word in zip(specs, words, strict=True)]
    keys = ObservationCodec(specs, uint8_visual=False, safe_keys=True).space
    assert len(torch.nn.ModuleDict({key: torch.nn.Identity() for key in keys})) == len(words)
