"""The built-in learner passes, and each of its injected faults is named."""

import collections

import pytest

from simple_rl_envs.checks import FAULTS, check_trainer
from simple_rl_envs.checks.trainer.baseline.learner import Learner
from simple_rl_envs.checks.trainer.probes.definitions import PROBES

BUDGET = 0.1  # It needs far less than a neural network does.


@pytest.mark.slow
@pytest.mark.parametrize("actions", ["discrete", "continuous", "hybrid"])
def test_the_learner_passes(actions):
    features = ["memory", "images", "groups"]
    features += [] if actions == "continuous" else ["masks", "branches"]
    budget = BUDGET if actions == "discrete" else 0.5
    report = check_trainer(Learner(), actions=actions, features=features, budget=budget)
    assert report.passed, str(report)


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_learner_recalls_on_any_seed(seed):
    options = {"features": ["memory"], "probes": ["Recall"], "budget": BUDGET}
    assert check_trainer(Learner(), seed=seed, **options)


def test_every_fault_can_be_injected():
    injectable = {fault.id for fault in FAULTS.values() if fault.learner}
    assert injectable == {"step-after-end", *(probe.fault for probe in PROBES.values())}


@pytest.mark.slow
@pytest.mark.parametrize("probe", PROBES.values(), ids=lambda probe: probe.fault)
def test_an_injected_fault_is_named(probe):
    features = [probe.feature] if probe.feature else []
    train = FAULTS[probe.fault].learner()
    options = {"actions": probe.game.actions[0], "features": features, "probes": [probe.name]}
    budget = BUDGET if options["actions"] == "discrete" else 0.5
    report = check_trainer(train, budget=budget, **options)
    assert report.faults == [probe.fault], str(report)


@pytest.mark.parametrize("fault", ["critic-untrained", "over-discounting", "step-after-end"])
@pytest.mark.slow
def test_a_whole_check_names_this_fault_and_no_other(fault):
    report = check_trainer(FAULTS[fault].learner(), budget=0.1)
    assert report.faults == [fault], str(report)
    assert {result.status for result in report.results} <= {"passed", "failed", "blocked"}


class ShortMemory(Learner):
    """Its policy forgets whatever it saw more than four steps ago."""

    def __call__(self, task):
        policy, seen = super().__call__(task), collections.deque(maxlen=5)

        def act(observation):
            seen.append(observation)
            policy.reset()
            return [*map(policy, seen)][-1]

        act.reset = seen.clear
        return act


def test_a_memory_of_a_few_steps_is_not_enough():
    report = check_trainer(ShortMemory(), features=["memory"], budget=0.1, probes=["Recall"])
    assert report.faults == ["memory-unused"], str(report)


@pytest.mark.slow
def test_an_untrained_half_of_a_hybrid_action_is_not_no_learning():
    train = FAULTS["action-part-untrained"].learner()
    report = check_trainer(train, actions="hybrid", budget=0.5, probes=["Bandit", "Delay"])
    assert report.faults == ["action-part-untrained"], str(report)


def test_a_leak_is_found_in_a_trainer_that_is_slow_to_learn_to_remember():
    def train(task):
        return FAULTS["memory-unused" if task.steps < 300 else "memory-leak"].learner()(task)

    report = check_trainer(train, features=["memory"], budget=BUDGET, probes=["Leak"])
    assert report.faults == ["memory-leak"], str(report)
