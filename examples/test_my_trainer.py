"""A smoke test to copy into your CI. Replace `train` with a call to your own trainer."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

import simple_rl_envs


def train(env, seed):
    """Monte Carlo control with one random action per episode. Returns the greedy policy."""
    returns = defaultdict(list)
    env.action_space.seed(seed)
    for episode in range(40):
        first, _ = env.reset(seed=seed + episode)
        action, total, ended = env.action_space.sample(), 0.0, False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
        returns[first.tobytes(), action].append(total)

    def policy(observation):
        actions = range(env.action_space.n)
        return max(actions, key=lambda a: np.mean(returns[observation.tobytes(), a] or [-np.inf]))

    return policy


@pytest.mark.parametrize("env_id", ["SimpleRL/GoalDiscrete-v0"])
@pytest.mark.parametrize("seed", [0, 1])
def test_my_trainer_learns(env_id, seed):
    policy = train(gym.make(env_id), seed)
    score = simple_rl_envs.evaluate(policy, env_id)
    assert score.solved, score
