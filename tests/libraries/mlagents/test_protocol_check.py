"""`check_protocol` and `RecordEnvironment` take ML-Agents' own classes."""

import pytest
from mlagents_envs.mock_communicator import MockCommunicator
from unity_adapters import mock_unity

from simple_rl_envs import RecordEnvironment, make
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.wrappers.mlagents import ToMLAgents


@pytest.mark.parametrize("discrete", [False, True])
def test_unitys_environment_passes_bare_and_inside_a_recorder(discrete):
    env = mock_unity(MockCommunicator(discrete_action=discrete, visual_inputs=0))
    report = check_protocol(env)
    assert report.passed, str(report)
    with pytest.warns(UserWarning, match="takes no seed"):
        report = check_protocol(RecordEnvironment(env))
    assert report.passed, str(report)
    env.close()


@pytest.mark.parametrize("env_id", ["Hybrid", "Masked", "Visual", "Staggered", "Versus"])
def test_the_suite_passes_in_ml_agents_classes(env_id):
    report = check_protocol(ToMLAgents(make(env_id, seed=0)), episodes=2)
    assert report.passed, str(report)
