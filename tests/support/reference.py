"""Holds a backend against the rules run as plain Python."""

import numpy as np

from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.rules import Move, PlainEnvironment


def assert_plays_as_plain_python(task, backend, steps=30):
    """For a task of one agent that decides in every step."""
    env = TaskEnvironment(task, ["A"], seed=5, max_steps=7, backend=backend)
    plain, rng = PlainEnvironment(task, seed=5, max_steps=7), np.random.default_rng(0)
    env.reset()
    expected = plain.reset()
    for _ in range(steps):
        decisions, terminals = env.get_steps("A")
        assert len(terminals) == (expected.terminated or expected.truncated)
        if len(terminals):
            _assert_reports(terminals, expected)
            assert terminals.interrupted[0] == expected.truncated
            expected = plain.reset()
        _assert_reports(decisions, expected)
        for mask, allowed in zip(decisions.action_mask or (), expected.allowed or (), strict=False):
            assert np.array_equal(~mask[0], allowed)
        action = task.spec.action_spec.random_action(1, rng)
        env.set_actions("A", action)
        env.step()
        expected = plain.step(Move(action.continuous[0], action.discrete[0]))


def _assert_reports(batch, expected):
    assert (batch.reward[0], batch.group_reward[0]) == (expected.reward, expected.group_reward)
    for obs, plain in zip(batch.obs, expected.obs, strict=True):
        assert np.array_equal(obs[0], plain)
