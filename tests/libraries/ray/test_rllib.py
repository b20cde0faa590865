"""RLlib's PPO, sampling in remote environment runners."""

import check_rllib
import pytest
import rllib_train

from simple_rl_envs.checks import check_trainer

pytestmark = pytest.mark.usefixtures("ray_address")


def test_ppo_solves_hybrid_with_its_dict_actions():
    score = rllib_train.solve_hybrid()
    assert score.solved, score


def test_ppo_solves_group_as_a_multi_agent_environment():
    score = rllib_train.solve_group()
    assert score.solved, score


@pytest.mark.filterwarnings("ignore:.*Overriding environment rllib-single-agent-env")
@pytest.mark.parametrize("actions", ["continuous", "hybrid"])
def test_the_trace_passes_ppo_with_its_padded_episodes_and_its_one_head_for_all_parts(actions):
    report = check_trainer(check_rllib.train_ppo, actions=actions, methods=["trace"])
    assert report.passed, str(report)
    assert "twin critics" not in [line.topic for line in report.trace.lines], str(report)
