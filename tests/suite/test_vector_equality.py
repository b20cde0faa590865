"""`gym.make_vec` gives, bit for bit, what `SyncVectorEnv` over `gym.make` gives."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from support import ids
from support.playing import vector_history
from support.same import assert_same

modes = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name)


def pair(env_id, num_envs, mode, **options):
    options["mask_format"] = "flat"
    sync = SyncVectorEnv([lambda: gym.make(env_id, **options)] * num_envs, autoreset_mode=mode)
    return gym.make_vec(env_id, num_envs, autoreset_mode=mode, **options), sync


@modes
@ids.over(ids.GYMNASIUM)
@pytest.mark.parametrize(("num_envs", "limit"), [(3, 3), (24, 5)])
def test_every_id(env_id, mode, num_envs, limit):
    native, sync = pair(env_id, num_envs, mode, max_episode_steps=limit)
    assert (native.observation_space, native.action_space) == (
        sync.observation_space,
        sync.action_space,
    )
    assert_same(*([env.reset(seed=11), *vector_history(env, 20)] for env in (native, sync)))


@modes
@pytest.mark.parametrize("limit", [None, 5, 130, -1])
def test_limits_fall_as_time_limit_has_them(mode, limit):
    size = 0.2 if limit == 5 else 0.1
    native, sync = pair(
        "SimpleRL/GoalDiscrete-v0", 24, mode, max_episode_steps=limit, step_size=size
    )
    ours, theirs = ([env.reset(seed=0), *vector_history(env, 140)] for env in (native, sync))
    assert_same(ours, theirs)
    steps = [result for result in ours if len(result) == 5]
    first_cut = next((n for n, step in enumerate(steps, 1) if step[3].any()), -1)
    assert first_cut == (limit or 100)
    assert limit != 5 or any((step[2] & step[3]).any() for step in steps)


@modes
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Hybrid", {"num_visual": 1, "num_var_len": 1, "uint8_visual": True, "step_size": 1}),
        ("Hybrid", {"flatten_hybrid": True, "action_bounds": (2, 6), "step_size": 1}),
        ("Masked", {"branches": (4, 5), "flatten_branched": True, "group_reward": "separate"}),
        ("Masked", {"branches": (4, 5), "flatten_hybrid": True}),
    ],
)
def test_options(mode, env_id, options):
    envs = pair(f"SimpleRL/{env_id}-v0", 4, mode, **options)
    assert_same(*([env.reset(seed=1), *vector_history(env, 30)] for env in envs))


@modes
@pytest.mark.parametrize("limit", [2, 100])
def test_every_kind_of_reset(mode, limit):
    def play(env):
        history = []
        for arguments in (
            {"seed": [5, 1, 2**40, 0]},
            {},
            {"options": {"goal": 1}},
            {"options": {"unknown": 1}},
            {"seed": [None, 3, None, 3]},
            {"seed": 9, "options": {"reset_mask": np.array([True, False, False, True])}},
            {"options": {"goal": -1, "reset_mask": np.array([False, True, True, False])}},
        ) * 4:
            history += [
                env.reset(**copy.deepcopy(arguments)),
                *vector_history(env, 2, len(history)),
            ]
        return history

    assert_same(
        *map(
            play, pair("SimpleRL/GoalDiscrete-v0", 4, mode, step_size=0.5, max_episode_steps=limit)
        )
    )
