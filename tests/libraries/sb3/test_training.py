"""Stable-Baselines3 learns each task with the skill that it needs, and not without."""

import pytest
import sb3_train
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from simple_rl_envs import evaluate, reference


@pytest.mark.parametrize("name", sb3_train.RECIPES)
def test_the_recipe_solves_the_task(name):
    assert sb3_train.train(name).solved


@pytest.mark.parametrize("name", ["Memory-v0", "Masked-v0"])
def test_plain_ppo_does_not_solve_it(name):
    score = sb3_train.train(name, algorithm=PPO, policy="MlpPolicy")
    assert not score.solved
    assert score.mean_return < reference(name).blind_return + 0.2


def test_ppo_learns_from_an_id():
    torch.set_num_threads(1)
    env_id = "simple_rl_envs:SimpleRL/GoalDiscrete-v0"
    env = make_vec_env(env_id, n_envs=8, seed=0)
    model = PPO("MlpPolicy", env, seed=0, policy_kwargs=sb3_train.SMALL, **sb3_train.SETTINGS)
    assert evaluate(sb3_train.Policy(model.learn(8192)), env_id).solved
