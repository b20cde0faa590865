"""`mask_format="observation"` puts the mask where PettingZoo's classic games have it."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from simple_rl_envs import SimpleRLError, evaluate, make, reference
from simple_rl_envs.wrappers import ToPettingZooParallel
from support.foreign import Opaque

OBSERVED = {"mask_format": "observation"}


@pytest.mark.parametrize("env_id", ["Masked", "MaskedGroup"])
@pytest.mark.parametrize("flatten_branched", [False, True])
def test_the_expert_needs_nothing_but_the_observation(env_id, flatten_branched):
    options = {**OBSERVED, "branches": (4, 5), "flatten_branched": flatten_branched}
    expert = reference(env_id, **options).expert()
    score = evaluate(lambda observation: expert(observation), env_id, episodes=5, **options)
    assert score.mean_return == pytest.approx(1)


def test_each_turn_of_aec_shows_that_agents_mask():
    env = pettingzoo.make("aec", "SimpleRL/MaskedGroup-v0", **OBSERVED)
    env.reset(seed=0)
    for agent in env.agent_iter():
        observation, _, terminated, _, info = env.last()
        assert observation in env.observation_space(agent)
        assert observation["action_mask"].tolist() == info["action_mask"].tolist()
        env.step(None if terminated else env.action_space(agent).sample(observation["action_mask"]))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_shows_the_mask_of_the_episode_that_it_shows(mode):
    options = {"autoreset_mode": mode, "max_episode_steps": 2, **OBSERVED}
    envs = gym.make_vec("SimpleRL/Masked-v0", 3, **options)
    envs.reset(seed=0)
    for _ in range(6):
        observations, *_, infos = envs.step(np.zeros(3, int))
        assert observations in envs.observation_space
        assert observations["action_mask"].tolist() == infos["action_mask"].tolist()
        for row, final in enumerate(infos.get("final_obs", ())):
            assert final["action_mask"].tolist() == infos["final_info"]["action_mask"][row].tolist()


@pytest.mark.parametrize("hide", [lambda env: env, Opaque])
def test_a_task_without_masks_allows_everything(hide):
    env = ToPettingZooParallel(hide(make("Group", num_visual=1)), **OBSERVED)
    observation = env.reset()[0]["agent_0"]
    assert observation in env.observation_space("agent_0")
    assert observation["action_mask"].tolist() == [1, 1]


def test_continuous_actions_have_no_mask_to_show():
    with pytest.raises(SimpleRLError, match="can have no effect"):
        gym.make("SimpleRL/Goal-v0", **OBSERVED)
