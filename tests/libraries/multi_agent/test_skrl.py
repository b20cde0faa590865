"""skrl's MAPPO, with no glue but this package's options."""

import pytest
import skrl_mappo

from simple_rl_envs.checks import check_trainer


@pytest.mark.parametrize("env_id", ["SimpleRL/Group-v0", "SimpleRL/Staggered-v0"])
def test_mappo_solves(env_id):
    score = skrl_mappo.solve(env_id)
    assert score.solved, score


def test_mappo_takes_a_probe_of_one_agent():
    report = check_trainer(skrl_mappo.train, multi_agent=True, probes=["Truncation"])
    assert report.passed, str(report)


def test_the_trace_reads_mappo():
    report = check_trainer(skrl_mappo.train, multi_agent=True, methods=["trace"], algorithm="mappo")
    assert report.passed, str(report)
    assert (report.trace.rule["networks"], report.trace.rule["reward"]) == ("own", "handed")
