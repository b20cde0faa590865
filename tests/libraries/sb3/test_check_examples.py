"""The example trainers pass their checks."""

import check_sb3
import pytest
import torch_ppo

from simple_rl_envs.checks import check_trainer


@pytest.mark.parametrize("train", [check_sb3.train_ppo, check_sb3.train_dqn])
def test_stable_baselines_passes(train):
    report = check_trainer(train)
    assert report.passed, str(report)


def test_the_pytorch_ppo_passes_every_probe():
    features = ["memory", "masks", "images", "groups"]
    report = check_trainer(torch_ppo.train, actions="hybrid", features=features)
    assert (report.passed, len(report.results)) == (True, 17), str(report)
