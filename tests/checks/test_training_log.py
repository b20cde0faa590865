"""What the environments see of training: warm-ups, steps after an end, and the last actions."""

import numpy as np
import pytest

from simple_rl_envs.checks import TrainingTask, check_trainer
from simple_rl_envs.checks.trainer.probes.playing.environment import watching
from simple_rl_envs.checks.trainer.probes.playing.tally import Tally
from simple_rl_envs.checks.trainer.probes.playing.training_log import TrainingLog
from simple_rl_envs.checks.trainer.training_task import rules_of


def logged(name, actions, play):
    task = TrainingTask(name, actions, gamma=0.9, steps=0, seed=1, variant=5)
    with watching(log := TrainingLog(rules_of(task))):
        play(task)
    return log


def play_batches(task, act, steps=32):
    envs = task.make_vec(32)
    envs.reset(seed=task.seed)
    envs.action_space.seed(task.seed)
    for _ in range(steps):
        envs.step(act(envs.action_space.sample()))


@pytest.mark.parametrize(
    ("actions", "act", "uniform"),
    [
        ("discrete", lambda drawn: drawn, True),
        ("continuous", lambda drawn: drawn, True),
        ("hybrid", lambda drawn: drawn, True),
        ("discrete", lambda drawn: drawn * np.roll(drawn, 1), False),
        ("continuous", lambda drawn: drawn / 2, False),
        ("hybrid", lambda drawn: {**drawn, "discrete": 0 * drawn["discrete"]}, False),
    ],
)
def test_uniform_actions_are_told_from_a_policys(actions, act, uniform):
    assert (
        logged("Bandit", actions, lambda task: play_batches(task, act)).looks_uniform() is uniform
    )


def test_too_few_actions_are_not_judged():
    assert (
        logged("Bandit", "discrete", lambda task: play_batches(task, abs, 1)).looks_uniform()
        is None
    )


def test_the_last_actions_of_training_give_answers(expert, contrarian):
    def play(task):
        env = task.make_env()
        for episode in range(400):
            (observation, _), ended = env.reset(seed=episode), False
            policy = contrarian(task) if episode < 100 else expert(task)
            while not ended:
                observation, _, ended, *_ = env.step(policy(observation))

    log = logged("Delay", "discrete", play)
    tally = Tally(log.rules)
    for decision in log.decisions():
        tally.add(*decision)
    assert [answer.share for answer in tally.answers()] == [1] * 4
    assert sum(answer.visits for answer in tally.answers()) == 256


def warming_up(expert, warm_up):
    """A trainer that acts at random, and learns nothing, until its warm-up is over."""

    def train(task):
        if task.steps > warm_up:
            return expert(task)
        play_batches(task, lambda drawn: drawn)
        env = task.make_env()
        env.action_space.seed(task.seed)
        action = env.action_space.sample()
        return lambda observation: action

    return train


@pytest.mark.parametrize(
    ("actions", "warm_up", "budget"), [("continuous", 25_000, 16), ("discrete", 50_000, 64)]
)
def test_a_long_warm_up_is_no_fault_and_the_named_budget_passes(expert, actions, warm_up, budget):
    train = warming_up(expert, warm_up)
    report = check_trainer(train, actions=actions, probes=["Bandit"])
    assert (report.status, report.faults) == ("inconclusive", [])
    assert "uniformly random actions, as in a warm-up" in report.results[0].evidence
    assert f"use a budget of {budget}." in report.results[0].evidence
    assert check_trainer(train, actions=actions, probes=["Bandit"], budget=budget).passed


def test_a_policy_that_stays_uniform_for_ever_does_not_learn(expert):
    report = check_trainer(warming_up(expert, float("inf")), probes=["Bandit"])
    assert report.faults == ["no-learning"]
    assert "Nor did it learn Cue in 131,072 steps" in report.results[0].evidence


def never_resets(task):
    env = task.make_env()
    env.reset(seed=0)
    for _ in range(10):
        env.step(dict.fromkeys(env.possible_agents, 0) if task.multi_agent else 0)


def leaves_rows_ended(task):
    envs = task.make_vec(2, autoreset_mode="Disabled")
    envs.reset(seed=0)
    for _ in range(10):
        envs.step([0, 0])


@pytest.mark.parametrize(
    ("train", "probe"),
    [(never_resets, "Cue"), (never_resets, "Agents"), (leaves_rows_ended, "Cue")],
)
def test_a_step_after_an_end_is_a_fault(train, probe):
    report = check_trainer(train, features=["groups"], probes=[probe])
    assert (report.status, report.faults) == ("failed", ["step-after-end"])
    assert f"in {train.__name__}" in str(report)


def test_a_step_before_any_reset_is_only_an_error():
    assert check_trainer(lambda task: task.make_env().step(0), probes=["Cue"]).status == "error"
