"""Trainers that speak only PettingZoo, and the probe in which an agent really leaves."""

import numpy as np
import pettingzoo
import pytest

from simple_rl_envs import reference
from simple_rl_envs.checks import FAULTS, Report, check_trainer, trainer_tests
from simple_rl_envs.checks.trainer.baseline.learner import Learner
from simple_rl_envs.checks.trainer.probes.definitions import FEATURES, PROBES
from simple_rl_envs.cli import main

GIFT = {"features": ["groups"], "probes": ["Gift"], "budget": 0.1}


def parallel_expert(task):
    """Knows the answers, but insists on a Parallel environment and on dicts."""
    env = task.make_env(fixed_agents=True, hold_finished=True)
    assert task.multi_agent
    assert isinstance(env, pettingzoo.ParallelEnv)
    experts = {a: reference(task.env_id, **task.env_kwargs).expert() for a in env.possible_agents}
    if len(experts) > 1:
        return experts["agent_0"]

    def policy(observations, action_mask):
        return {a: experts[a](observations[a], action_mask[a]) for a in env.possible_agents}

    policy.reset = experts["agent_0"].reset
    return policy


def test_every_probe_can_be_taken_through_pettingzoo():
    report = check_trainer(parallel_expert, actions="hybrid", features=FEATURES, multi_agent=True)
    assert report.passed, str(report)
    assert [result.name for result in report.results] == [n for n in PROBES if n != "Critic"]
    assert report.trace.status == "not seen"
    assert Report.from_json(report.to_json()).settings.multi_agent


def test_only_gift_needs_the_claim_to_credit_groups():
    (cases,) = trainer_tests(parallel_expert, multi_agent=True).pytestmark
    assert {"Trace", "Agents", "Gift"} & set(cases.args[1]) == {"Trace", "Agents"}


def test_a_fault_is_named_through_pettingzoo(capsys):
    fault = ["--inject", "truncation-as-terminal", "--probe", "Truncation", "--budget", "0.1"]
    assert main(["check", "--multi-agent", *fault]) == 1
    assert "FAULTY: truncation-as-terminal" in capsys.readouterr().out


def test_a_program_takes_no_such_flag(capsys):
    assert main(["check", "--multi-agent", "--", "python", "train.py"]) == 2
    assert "--multi-agent is for a function" in capsys.readouterr().err


def first_choice_learner(team):
    """Learns Gift's choice from whole returns: the team's, or each agent's own."""

    def train(task):
        if task.name != "Gift":
            return Learner()(task)
        env, rng = task.make_env(), np.random.default_rng(task.seed)
        totals = np.zeros((env.observation_space("agent_0").shape[0], 2, 2))  # Returns, and tries.
        for episode in range(task.steps // 3):
            seen, choice = env.reset(seed=task.seed + episode)[0]["agent_0"], rng.integers(2)
            totals[seen.argmax(), choice, 1] += 1
            while env.agents:
                rewards = env.step(dict.fromkeys(env.agents, choice))[1]
                credited = sum(rewards.values()) if team else rewards.get("agent_0", 0)
                totals[seen.argmax(), choice, 0] += credited
        best = (totals[..., 0] / totals[..., 1].clip(1)).argmax(1)
        return lambda seen: {agent: best[seen[agent].argmax()] for agent in env.possible_agents}

    return train


def test_gift_passes_a_trainer_that_carries_the_credit_and_no_other():
    assert check_trainer(first_choice_learner(team=True), **GIFT).passed
    selfish = check_trainer(first_choice_learner(team=False), **GIFT)
    assert selfish.faults == ["group-reward-ignored"]


def test_a_trainer_that_crashes_on_a_death_does_not_pass_gift():
    def train(task):
        env = task.make_env()
        env.reset()
        while env.agents:
            observations = env.step(dict.fromkeys(env.agents, 0))[0]
            np.stack([observations[agent] for agent in env.possible_agents])
        return reference(task.env_id, **task.env_kwargs).expert()

    report = check_trainer(train, **GIFT)
    assert (report.status, report.results[-1].evidence) == ("error", "KeyError: 'agent_0'")


@pytest.mark.slow
def test_the_learner_passes_through_pettingzoo_and_its_mixed_up_copy_does_not():
    options = {"multi_agent": True, "budget": 0.1}
    report = check_trainer(Learner(), features=FEATURES, **options)
    assert report.passed, str(report)
    assert check_trainer(FAULTS["agents-mixed"].learner(), **options).faults == ["agents-mixed"]
