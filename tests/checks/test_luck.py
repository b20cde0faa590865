"""Luck passes a probe less than once in 1,000."""

import math

import numpy as np
import pytest

from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.probes.definitions import PROBES
from simple_rl_envs.checks.trainer.probes.game.rules import Parts
from simple_rl_envs.checks.trainer.probes.investigation import BUDGETS


def chance_unvouched(probe):
    """At most how often a network that has not trained gets through, in any attempt or lane."""
    tries = len(BUDGETS) * (2 if probe.game.parts is Parts.ANY else 1)
    if probe.runs_unvouched:
        return tries / 2**probe.runs_unvouched
    # Its best case is to answer half of the cues each way. The variant shuffles which those are.
    cues = len({state.label for state in probe.game.table(0.9).questions})
    arrangements = math.comb(cues, cues // 2)
    return tries / arrangements ** min(probe.game.agents, 2)


@pytest.mark.parametrize("probe", PROBES.values(), ids=PROBES)
def test_each_probe_or_its_voucher_has_too_many_questions_for_luck(probe):
    chance = chance_unvouched(PROBES[probe.voucher or probe.name])
    assert chance + (chance_unvouched(probe) if probe.runs_unvouched else 0) < 1 / 1000


def test_right_answers_count_for_nothing_from_a_trainer_that_has_not_learned_the_cues(wrong_in):
    report = check_trainer(wrong_in("Cue"), features=["memory", "masks"])
    passed = [result for result in report.results if result.status == "passed"]
    assert [(result.name, len(result.trials)) for result in passed] == [("Bandit", 14)]


def test_luck_within_a_warm_up_does_not_hide_a_fault(expert, contrarian):
    def train(task):
        trained = task.steps > 10_000
        wrong = task.name == ("Truncation" if trained else "Cue")  # Elsewhere it is always lucky.
        return contrarian(task) if wrong else expert(task)

    report = check_trainer(train)
    assert report.status == "inconclusive"
    assert "Use a budget of 8." in next(
        r.evidence for r in report.results if r.name == "Truncation"
    )
    assert check_trainer(train, budget=8).faults == ["truncation-as-terminal"]


@pytest.mark.parametrize("budget", [0.01, 100])
def test_an_unseeded_untrained_network_passes_nothing(budget):
    rng = np.random.default_rng(0)

    def train(task):
        weights = rng.normal(size=(task.make_env().observation_space.shape[0], 2))
        return lambda observation: (observation @ weights).argmax()

    assert "passed" not in {result.status for result in check_trainer(train, budget=budget).results}


def test_the_trained_half_of_a_hybrid_action_does_not_vouch_for_the_other(expert):
    def train(task):
        policy = expert(task)

        def act(observation):
            return {**policy(observation), "discrete": [0, 0]}

        act.reset = policy.reset
        return act if task.name == "Parts" else policy

    report = check_trainer(train, actions="hybrid", probes=["Delay"])
    assert [(r.name, r.status) for r in report.results if r.status != "passed"] == [
        ("Parts", "failed"),
        ("Delay", "blocked"),
    ]
