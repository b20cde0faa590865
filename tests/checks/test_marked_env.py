"""The marked environment takes every kind of action through the step protocol."""

import pytest

from simple_rl_envs.checks import check_trainer


@pytest.mark.parametrize("actions", ["discrete", "continuous", "hybrid"])
def test_it_steps_as_a_base_env(actions):
    ends = []

    def train(task):
        env = task.make_base_env()
        env.reset()
        ((name, spec),) = env.behavior_specs.items()
        for _ in range(40):
            decisions, terminals = env.get_steps(name)
            ends.extend(terminals.agent_id)
            env.set_actions(name, spec.action_spec.random_action(len(decisions)))
            env.step()

    report = check_trainer(train, actions=actions, methods=["trace"])
    assert "raised" not in report.trace.reason
    assert len(ends) >= 4
