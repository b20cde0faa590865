"""Stable-Baselines3 learns from a player in another process, where ML-Agents is not installed."""

from importlib.util import find_spec

import pytest
import sb3_train
import unity_sb3
from stable_baselines3.common.utils import set_random_seed

from simple_rl_envs import evaluate, reference
from support.unity import build


@pytest.mark.parametrize("timing", [[], ["--decision-period=5"]], ids=["plain", "unity-timing"])
def test_ppo_learns_goal(tmp_path, timing):
    assert find_spec("mlagents_envs") is None
    set_random_seed(0)
    model, mean_return = unity_sb3.train(build(tmp_path, "Goal", *timing))
    assert mean_return > reference("Goal").threshold
    assert evaluate(sb3_train.Policy(model), "Goal").solved
