"""Every adapter shows the same episodes over `UnityTiming` as over the bare protocol."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simple_rl_envs
from simple_rl_envs.envs import UnityTiming
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from support import ids
from support.playing import gymnasium_history, parallel_history, vector_history
from support.timing import assert_same_under_unity_timing

SOLO = [env_id for env_id in ids.TASKS if env_id in ids.GYMNASIUM]
SEVERAL = [env_id for env_id in ids.TASKS if env_id in ids.PETTINGZOO]

seeds, periods = st.integers(0, 2**32), st.integers(1, 6)
few = settings(max_examples=25)


def aec_history(env, steps, seed):
    for number, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed + number)
    history = []
    for _ in range(steps):
        agent, (_, _, terminated, truncated, _) = env.agent_selection, env.last()
        history.append((agent, env.last()))
        env.step(None if terminated or truncated else env.action_space(agent).sample())
        if not env.agents:
            env.reset()
    return history


@few
@given(st.sampled_from(SOLO), periods, seeds, st.sampled_from([None, 3]))
def test_single(env_id, period, seed, limit):
    assert_same_under_unity_timing(
        lambda env: ToGymnasium(env, max_episode_steps=limit),
        gymnasium_history,
        env_id,
        period,
        seed,
    )


@few
@given(st.sampled_from(SOLO), periods, seeds, st.integers(1, 6))
def test_vector(env_id, period, seed, rows):
    assert_same_under_unity_timing(
        ToGymnasiumVector, vector_history, env_id, period, seed, num_envs=rows
    )


@few
@given(st.sampled_from(SEVERAL), periods, seeds, st.booleans(), st.booleans())
def test_pettingzoo(env_id, period, seed, hold, aec):
    adapter, play = (
        (ToPettingZooAEC, aec_history) if aec else (ToPettingZooParallel, parallel_history)
    )
    # One who enters late is shown its first reward at once, so only its return stays the same.
    options = {"num_late": 0} if "Staggered" in env_id else {}
    assert_same_under_unity_timing(
        lambda env: adapter(env, hold_finished=hold), play, env_id, period, seed, **options
    )


def test_agents_that_enter_late_get_their_whole_returns():
    env = ToPettingZooParallel(UnityTiming(simple_rl_envs.make("Staggered", seed=0)), max_agents=3)
    for _ in range(6):
        (observations, _), returns = env.reset(), Counter()
        while env.agents:
            observations, rewards, *_ = env.step({a: observations[a].argmax() for a in env.agents})
            returns.update(rewards)
        assert list(returns.values()) == pytest.approx([1] * 3)


@pytest.mark.parametrize("wrap", [lambda env: env, UnityTiming], ids=["bare", "UnityTiming"])
def test_idle_rows_lose_no_reward_and_no_end(wrap):
    base = simple_rl_envs.make("Staggered", num_envs=2)
    env = ToGymnasiumVector(wrap(base), allow_idle=True)
    observations, infos = env.reset(seed=0)
    assert (env.num_envs, infos["acting"].sum()) == (6, 4)
    running, returns = 0, []
    for _ in range(60):
        # The expert's action where one is asked for, and a wrong one where it must be ignored.
        actions = (observations.argmax(axis=1) + ~infos["acting"]) % 3
        observations, rewards, terminated, _, infos = env.step(actions)
        running += rewards
        returns += running[terminated].tolist()
        running[terminated] = 0
    assert len(returns) == len(base.final_rewards["Staggered"]) > 18
    assert returns == pytest.approx([1] * len(returns), abs=1e-5)
