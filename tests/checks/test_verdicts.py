"""What is concluded from a policy's answers. The trainers here are scripted."""

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.probes.game.solver import state_values

EVERYTHING = ("memory", "images", "groups")
BLOCKED = {"Reset": "blocked", "Autoreset": "blocked"}


def statuses(report):
    return {result.name: result.status for result in report.results if result.status != "passed"}


def result_of(report, name):
    return next(result for result in report.results if result.name == name)


@pytest.mark.parametrize(
    ("actions", "features", "count"),
    [
        ("discrete", (), 9),
        ("discrete", (*EVERYTHING, "masks", "branches"), 16),
        ("continuous", EVERYTHING, 16),
        ("hybrid", (*EVERYTHING, "masks"), 17),
    ],
)
def test_the_expert_passes_every_probe_at_once(expert, actions, features, count):
    report = check_trainer(expert, actions=actions, features=features)
    assert (report.passed, report.faults, len(report.results)) == (True, [], count)
    assert sum(len(result.trials) for result in report.results) == count + 1


def test_a_fault_is_confirmed_on_fresh_seeds_with_larger_budgets(wrong_in):
    report = check_trainer(wrong_in("Discount"), budget=0.5)
    trials = result_of(report, "Discount").trials
    assert (report.passed, report.faults) == (False, ["no-discounting"])
    assert [trial.steps for trial in trials] == [2048, 6144, 16384]
    assert len({trial.seed for trial in trials}) == len({trial.variant for trial in trials}) == 3


def test_a_fault_blocks_the_probes_that_build_on_it(wrong_in):
    report = check_trainer(wrong_in("Truncation", "Reset"))
    reset = result_of(report, "Reset")
    assert report.faults == ["truncation-as-terminal"]
    assert (reset.status, reset.blocked_by, reset.fault) == ("blocked", "Truncation", None)


def test_unrelated_faults_are_all_named(wrong_in):
    report = check_trainer(wrong_in("Reset", "Discount"))
    assert report.faults == ["no-discounting", "bootstrap-from-reset"]


def test_a_trainer_that_fails_the_bandit_is_blamed_for_nothing_else(contrarian):
    report = check_trainer(contrarian)
    assert report.faults == ["no-learning"]
    assert [result.status for result in report.results] == ["failed", *["blocked"] * 8]


def test_a_lucky_pass_in_between_does_not_shift_the_blame(wrong_in):
    assert check_trainer(wrong_in("Cue", "Reset")).faults == ["observation-ignored"]


def test_an_allowed_fault_passes_and_is_still_shown(wrong_in):
    allow = ["truncation-as-terminal"]
    report = check_trainer(wrong_in("Truncation", "Reset"), allow=allow)
    assert (report.passed, report.faults) == (True, allow)
    assert "PASSED, allowing truncation-as-terminal" in str(report)
    assert not check_trainer(wrong_in("Truncation", "Discount"), allow=allow).passed


def test_a_slow_trainer_passes_with_a_larger_budget(wrong_in):
    report = check_trainer(wrong_in("Truncation", "Reset", up_to=10_000))
    assert report.passed
    assert "after 16,384 steps" in result_of(report, "Truncation").evidence


def test_a_trainer_that_barely_managed_a_simpler_probe_is_not_blamed(wrong_in):
    slow, wrong = wrong_in("Delay", up_to=10_000), wrong_in("Truncation")
    report = check_trainer(lambda task: (slow if task.name == "Delay" else wrong)(task))
    assert (report.faults, statuses(report)) == ([], {"Truncation": "inconclusive", **BLOCKED})
    assert (
        "8 times the budget for Delay, so it may only be slow. Use a budget of 8."
        in result_of(report, "Truncation").evidence
    )


def test_a_trainer_that_misses_the_control_is_not_blamed(wrong_in):
    report = check_trainer(wrong_in("Truncation", "Reset", controls=False))
    assert (report.passed, report.faults) == (False, [])
    assert statuses(report) == {"Truncation": "inconclusive", **BLOCKED}
    assert "Raise the budget" in str(report)


@pytest.mark.parametrize(("share", "status"), [(0.95, "passed"), (0.62, "inconclusive")])
def test_a_sampling_policy_is_never_blamed_for_its_noise(expert, contrarian, share, status):
    def train(task):
        rng, right, wrong = np.random.default_rng(task.seed), expert(task), contrarian(task)
        return lambda seen: right(seen) if rng.random() < share else wrong(seen)

    report = check_trainer(train, probes=["Bandit"])
    assert (report.status, report.faults) == (status, [])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("actions", ["discrete", "hybrid"])
def test_a_random_policy_is_no_learning(actions, seed):
    def train(task):
        space = task.make_env().action_space
        space.seed(task.seed)
        return lambda observation: space.sample()

    report = check_trainer(train, actions=actions, seed=seed, probes=["Bandit", "Cue"])
    assert (report.passed, report.faults) == (False, ["no-learning"])


@pytest.mark.parametrize("seed", range(3))
def test_an_untrained_network_is_no_learning(seed):
    def train(task):
        inputs = task.make_env().observation_space.shape[0]
        weights = np.random.default_rng(task.seed).normal(size=(inputs, 2))
        return lambda observation: (observation @ weights).argmax()

    assert check_trainer(train, seed=seed).faults == ["no-learning"]


@pytest.mark.parametrize(
    ("reach", "faults"), [(lambda steps: 1.0, ["action-scaling"]), (lambda steps: steps / 3e4, [])]
)
def test_an_action_that_is_still_on_its_way_is_not_stuck(expert, reach, faults):
    def train(task):
        policy = expert(task)
        if task.name != "Bounds":
            return policy
        return lambda observation: expert(task)(observation).clip(None, reach(task.steps))

    report = check_trainer(train, actions="continuous", probes=["Bounds"])
    assert (report.passed, report.faults) == (False, faults)


def with_values(expert, scale):
    def train(task):
        rules, policy = task.make_base_env().task, expert(task)
        exact = state_values(rules.table, task.gamma)
        by_slot = dict(zip(rules._slots[0], exact.values(), strict=True))
        policy.value = lambda observation: scale * by_slot[observation.argmax()]
        return policy

    return train


def test_exact_values_pass(expert):
    report = check_trainer(with_values(expert, 1))
    assert report.passed
    assert "so were its values" in result_of(report, "Reset").evidence


def test_wrong_values_keep_a_probe_from_passing_but_name_no_fault(expert):
    report = check_trainer(with_values(expert, 0), probes=["Reset"])
    assert (report.status, report.faults) == ("inconclusive", [])
    assert (
        "value() gave -0.00 for 'poor', which is worth -1.00" in result_of(report, "Reset").evidence
    )


def test_wrong_values_do_not_hide_a_fault(expert, wrong_in):
    inflated, wrong = with_values(expert, 10), wrong_in("Terminal")
    report = check_trainer(lambda task: (wrong if task.name == "Terminal" else inflated)(task))
    assert report.faults == ["bootstrap-past-terminal"]


def test_a_flattened_hybrid_action_is_understood():
    def train(task):
        options = {**task.env_kwargs, "flatten_hybrid": True}
        return simple_rl_envs.reference(task.env_id, **options).expert()

    assert check_trainer(train, actions="hybrid", features=["masks"]).passed


def test_one_probe_reruns_alone_and_as_it_did_in_the_whole_check(expert, wrong_in):
    def layouts(report):
        return [(trial.seed, trial.variant) for trial in result_of(report, "Reset").trials]

    assert [result.name for result in check_trainer(expert, probes=["Reset"]).results] == ["Reset"]
    whole = check_trainer(wrong_in("Reset"), seed=4)
    assert "check_trainer(train, seed=4, probes=['Reset'])" in str(whole)
    alone = check_trainer(wrong_in("Reset"), seed=4, probes=["Reset"])
    assert (alone.faults, layouts(alone)) == (whole.faults, layouts(whole))
    assert layouts(check_trainer(wrong_in("Reset"), seed=5, probes=["Reset"])) != layouts(whole)


def test_what_an_allowed_fault_hides_is_counted_as_untested(wrong_in):
    report = check_trainer(wrong_in("Terminal", "Reset"), allow=["bootstrap-past-terminal"])
    assert (report.passed, statuses(report)) == (True, {"Terminal": "failed", "Reset": "blocked"})
    assert "untested until Terminal passes" in str(report)
    assert str(report).endswith("7 of 9 probes passed, and 1 went untested.")


@pytest.mark.parametrize("name", ["Discount", "Terminal"])
def test_right_answers_from_too_little_training_are_no_pass(expert, contrarian, name):
    def train(task):
        if task.name != name:
            return expert(task)
        spoiled = contrarian(task)  # Right in the controls alone.
        return spoiled if task.steps > 4096 else lambda observation: 1 - spoiled(observation)

    report = check_trainer(train, probes=[name])
    assert (result_of(report, name).status, len(report.faults)) == ("failed", 1)


def test_no_learning_is_not_named_while_another_probe_shows_learning(wrong_in):
    report = check_trainer(wrong_in("Bandit"))
    assert (report.faults, statuses(report)) == ([], {"Bandit": "inconclusive"})
    assert "right in Cue, which rules out no-learning" in report.results[0].evidence


def test_a_constant_value_is_an_untrained_critic_and_no_fault_of_time_limits(wrong_in):
    def train(task):
        policy = wrong_in("Truncation")(task)
        policy.value = lambda observation: 0.0
        return policy

    report = check_trainer(train, allow=["critic-untrained"])
    assert (report.passed, report.faults) == (True, ["critic-untrained"]), str(report)
    assert result_of(report, "Truncation").blocked_by == "Critic"


def test_the_evidence_is_that_of_the_attempt_that_it_cites(expert, contrarian):
    def train(task):
        if task.name != "Delay":
            return expert(task)
        policy = contrarian(task) if task.steps > 10_000 else expert(task)
        policy.value = lambda observation: 10.0
        return policy

    delay = result_of(check_trainer(train, probes=["Delay"]), "Delay")
    assert delay.status == "inconclusive"
    assert "0%, 0% and 100% of the time after 2,048, 6,144 and 16,384 steps" in delay.evidence
    assert "were right" not in delay.evidence
