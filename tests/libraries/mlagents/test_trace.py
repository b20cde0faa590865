"""The trace of ML-Agents' PPO, which plays several copies through the step protocol."""

import pytest
from check_mlagents import CHECKS

from simple_rl_envs.checks import check_trainer


@pytest.mark.parametrize("name", ["discrete", "continuous", "lstm"])
def test_its_update_is_explained(name):
    trainer, options = CHECKS[name]
    report = check_trainer(trainer, methods=["trace"], algorithm="ppo", **options)
    assert report.passed, report


def test_a_ratio_for_each_part_of_the_action_is_left_to_the_probes():
    trainer, options = CHECKS["hybrid"]
    trace = check_trainer(trainer, methods=["trace"], **options).trace
    assert (trace.status, trace.faults, trace.strays) == ("inconclusive", [], 0)
