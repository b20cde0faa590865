"""SuperSuit's wrappers, unchanged, on the suite's environments."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import supersuit
import supersuit_vector

import simple_rl_envs
from simple_rl_envs.wrappers import ToPettingZooParallel


@pytest.mark.parametrize("processes", [0, 2])
def test_every_row_of_a_vectorised_group_earns_the_optimum(processes):
    with closing(supersuit_vector.make(copies=4, processes=processes)) as envs:
        returns = supersuit_vector.walk_to_the_goals(envs)
    assert returns == pytest.approx([1.02] * 8)


def test_copies_of_a_vectorised_group_play_different_episodes():
    observations, _ = supersuit_vector.make(copies=16).reset(seed=0)
    assert len(np.unique(observations.reshape(16, -1), axis=0)) == 4


@pytest.mark.parametrize("env_id", ["Sacrifice-v0", "Staggered-v0"])
def test_agents_that_come_and_go_are_vectorised_once_they_are_fixed(env_id):
    group = pettingzoo.make("parallel", f"SimpleRL/{env_id}", fixed_agents=True)
    envs = supersuit.pettingzoo_env_to_vec_env_v1(group)
    envs.reset(seed=0)
    ends = sum(envs.step(np.ones(envs.num_envs, int))[2] for _ in range(40))
    assert ends.min() == ends.max() >= 2


def test_agent_indicator_tells_teams_apart():
    env = supersuit.agent_indicator_v0(pettingzoo.make("parallel", "SimpleRL/Versus-v0"))
    observations, _ = env.reset(seed=0)
    assert [own[2:].tolist() for own in observations.values()] == [[1, 0], [0, 1]]


def test_an_aec_environment_takes_wrappers_too():
    env = supersuit.clip_reward_v0(pettingzoo.make("aec", "SimpleRL/Group-v0"), -0.5, 0.5)
    env.reset(seed=0)
    returns = dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        returns[agent] += reward
        env.step(None if terminated or truncated else int(observation[0] > 0))
    assert list(returns.values()) == pytest.approx([0.5 - 4 * 0.01] * 2)


def test_the_usual_image_pipeline():
    env = ToPettingZooParallel(simple_rl_envs.make("Visual-v0", num_envs=2), uint8_visual=True)
    env = supersuit.resize_v1(supersuit.color_reduction_v0(env, "full"), 22, 18)
    env = supersuit.frame_stack_v2(env, 3)
    observations, _ = env.reset(seed=0)
    for agent, image in observations.items():
        assert image in env.observation_space(agent)
        assert image.shape == (18, 22, 3)
        assert image[..., -1].max() > 200


def test_stacked_frames_let_a_policy_without_memory_solve_memory():
    env = supersuit.frame_stack_v2(gym.make("SimpleRL/Memory-v0"), 5)
    for seed in range(4):
        observation, _ = env.reset(seed=seed)
        for _ in range(5):
            observation, reward, terminated, _, _ = env.step(int(observation.sum() > 0))
        assert (reward, terminated) == (pytest.approx(1.06), True)
