"""Gymnasium's own wrappers and vector environments, unchanged, around the suite's."""

import multiprocessing
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.wrappers import vector as vector_wrappers

import simple_rl_envs  # noqa: F401  (It registers the ids.)
from support.playing import vector_history
from support.same import assert_same

BEST = pytest.approx(1.02)


def play(env, policy, goal=1):
    """The return, the last observation and the last info of one episode."""
    observation, _ = env.reset(seed=0, options={"goal": goal})
    total, ended = 0.0, False
    while not ended:
        assert observation in env.observation_space
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        total, ended = total + reward, terminated or truncated
    return total, observation, info


def test_episode_statistics():
    _, _, info = play(wrappers.RecordEpisodeStatistics(gym.make("SimpleRL/Goal-v0")), np.sign)
    assert (info["episode"]["r"], info["episode"]["l"]) == (BEST, 5)


@pytest.mark.parametrize("goal", [-1, 1])
def test_stacked_frames_stand_in_for_memory(goal):
    env = wrappers.FrameStackObservation(gym.make("SimpleRL/Memory-v0"), 5)
    assert play(env, lambda frames: int(frames.sum() > 0), goal)[0] == BEST


def test_several_observations_are_filtered_and_flattened():
    env = gym.make("SimpleRL/Goal-v0", num_vector=2, num_var_len=1)
    env = wrappers.FlattenObservation(wrappers.FilterObservation(env, ["vector_1", "var_len_0"]))
    total, last, _ = play(env, lambda observation: observation[:1])
    assert (total, last.shape) == (BEST, (51,))


def test_time_aware_observations_find_the_time_limit():
    env = wrappers.TimeAwareObservation(gym.make("SimpleRL/Goal-v0", max_episode_steps=3))
    assert play(env, lambda observation: observation[:1])[1].tolist() == [1, 3]


def test_rescaled_and_clipped_actions():
    env = wrappers.RescaleAction(gym.make("SimpleRL/Goal-v0"), np.float32(10), np.float32(20))
    assert play(wrappers.ClipAction(env), lambda _: np.float32([5]), goal=-1)[0] == BEST


def test_clipped_rewards():
    env = wrappers.ClipReward(gym.make("SimpleRL/Goal-v0"), 0, 1)
    assert play(env, np.sign)[0] == 1


def test_grey_images():
    _, last, _ = play(wrappers.GrayscaleObservation(gym.make("SimpleRL/Visual-v0")), lambda _: 1)
    assert (last.shape, last.min()) == ((36, 44), 0)
    assert last.max() >= 254


def test_rendered_frames_as_observations():
    env = wrappers.AddRenderObservation(gym.make("SimpleRL/Goal-v0", render_mode="rgb_array"))
    first, _ = env.reset(seed=0)
    assert (first != play(env, lambda _: [1])[1]).any()


def test_autoreset():
    env = wrappers.Autoreset(gym.make("SimpleRL/Goal-v0"))
    observation, _ = env.reset(seed=0)
    total = 0.0
    for _ in range(3 * 6):  # Five steps, and one that resets.
        observation, reward, *_ = env.step(observation)
        total += reward
    assert total / 3 == BEST


@pytest.mark.parametrize(
    "wrapper",
    [
        vector_wrappers.NormalizeObservation,
        vector_wrappers.NormalizeReward,
        vector_wrappers.FlattenObservation,
        vector_wrappers.DictInfoToList,
    ],
)
def test_vector_wrappers_give_what_they_give_around_sync_vector_env(wrapper):
    histories = []
    for mode in ("vector_entry_point", "sync"):
        envs = wrapper(gym.make_vec("SimpleRL/Masked-v0", 3, mode))
        histories.append([envs.reset(seed=0), *vector_history(envs, 20)])
    assert_same(*histories)


def test_vector_episode_statistics():
    envs = vector_wrappers.RecordEpisodeStatistics(gym.make_vec("SimpleRL/Goal-v0", 3))
    observations, _ = envs.reset(seed=0)
    for _ in range(2 * 6):
        observations, *_ = envs.step(observations)
    assert (list(envs.return_queue), list(envs.length_queue)) == ([BEST] * 6, [5] * 6)


# Python warns of any fork once threads exist, and pytest-xdist has started some.
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.parametrize("name", ["Hybrid-v0", "Masked-v0"])
def test_async_vector_env_plays_the_same_episodes(name, context):
    if context not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This system cannot {context}.")
    env_id, histories = f"SimpleRL/{name}", []
    for envs in (
        gym.make_vec(env_id, 2, "async", {"context": context}, max_episode_steps=8),
        gym.make_vec(env_id, 2, max_episode_steps=8),
    ):
        with closing(envs):
            histories.append([envs.reset(seed=0), *vector_history(envs, 30)])
    assert_same(*histories)
