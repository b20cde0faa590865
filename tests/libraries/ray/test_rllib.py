"""RLlib's PPO, sampling in remote environment runners."""

import pytest
import rllib_train

pytestmark = pytest.mark.usefixtures("ray_address")


def test_ppo_solves_hybrid_with_its_dict_actions():
    score = rllib_train.solve_hybrid()
    assert score.solved, score


def test_ppo_solves_group_as_a_multi_agent_environment():
    score = rllib_train.solve_group()
    assert score.solved, score
