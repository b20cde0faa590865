"""Holds an adapter's results over `UnityTiming` against those over the bare protocol."""

import numpy as np

import simple_rl_envs
from simple_rl_envs.envs import UnityTiming
from simple_rl_envs.envs.protocol.wrapper import EnvWrapper


def assert_same_under_unity_timing(adapter, play, env_id, period, seed, **options):
    histories = []
    for wrap in (EnvWrapper, lambda env: UnityTiming(env, period)):
        env = adapter(wrap(simple_rl_envs.make(env_id, seed=seed, max_steps=9, **options)))
        histories.append([env.reset(), play(env, 30, seed)])
    assert_close(*histories)


def assert_close(a, b):
    """Equal but for float32 rounding, which a reward that is paid in two parts brings."""
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        a, b = [a[key] for key in a], [b[key] for key in a]
    if isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        for pair in zip(a, b, strict=True):
            assert_close(*pair)
    elif a is None or isinstance(a, str):
        assert a == b
    else:
        assert np.shape(a) == np.shape(b)
        assert np.all(np.abs(np.subtract(a, b, dtype=float)) < 1e-6), (a, b)
