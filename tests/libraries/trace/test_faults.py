"""Each kind of bug gets its own name, and no other."""

import numpy as np
import pytest

from simple_rl_envs.checks import FAULTS
from simple_rl_envs.checks.trainer.function_trace import trace_function
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.trace.explain.returns.fit import Form, Targets, fit
from simple_rl_envs.checks.trainer.trace.explain.returns.paths import Shape
from simple_rl_envs.checks.trainer.trace.explain.rows.coverage import coverage
from simple_rl_envs.checks.trainer.trace.explain.run import Run
from simple_rl_envs.checks.trainer.trace.explain.teams.rewards import Pay
from simple_rl_envs.checks.trainer.trace.rule import Reward, Scaling
from support.trainers.common import Variations
from support.trainers.on_policy import ppo
from support.trainers.tracing import traced

BUGS = {
    "agents-mixed": [
        "mappo: rewards-passed-along",
        "mappo: first-reward",
        "mappo: rows-by-agent",
        "mappo: actions-passed-along",
        "qmix: vdn sum actions-passed-along",
        "qmix: iql apart rewards-passed-along",
        "qmix: iql next-agents-observation",
    ],
    "group-reward-ignored": ["qmix: first-reward"],
    "departed-agents-trained": ["mappo groups: dead-trained"],
    "step-after-end": ["reinforce: ignores-truncated"],
    "no-learning": [
        "ppo: wrong-sign",
        "ppo continuous: a2c wrong-sign",
        "sac: td3 wrong-sign",
        "ppo: no-step",
        "ppo: reward-negated",
        "ppo: lr=0",
    ],
    "observation-ignored": ["ppo: next-observation-stored"],
    "no-delayed-credit": ["ppo: sum-forwards"],
    "no-discounting": ["ppo: gamma-ignored", "dqn: 3-step discounted-once"],
    "over-discounting": ["discrete_sac: mean-over-actions", "ppo: gamma-twice", "dqn: early-done"],
    "bootstrap-past-terminal": [
        "sac: entropy-past-end",
        "ppo: no-done-mask",
        "ppo: sum-runs-on",
        "reinforce: episodes=6 normalise-returns sum-runs-on",
        "dqn: c51 no-done-mask",
        "sac: own-gaussian no-done-mask",
        "episodic: last-column-valued standardise-rewards",
    ],
    "truncation-as-terminal": [
        "ppo: flags-merged",
        "ppo: flags-merged normalise-rewards normalise-observations",
        "dqn: 3-step dueling flags-merged",
        "dqn: quantiles flags-merged",
        "dqn images: flags-merged",
        "sac: flags-merged",
    ],
    "bootstrap-from-reset": [
        "ppo: final-from-reset",
        "sac: td3 final-from-reset",
        "qmix: sum final-not-stored",
    ],
    "autoreset-step-stored": ["ppo: next-step-autoreset", "dqn: next-step-autoreset"],
    "mask-ignored": [
        "ppo masks: never-masked",
        "mappo masks: unmasked",
        "qmix masks: sum unmasked-target",
    ],
    "reward-misaligned": ["ppo: reward-late", "dqn: 3-step last-reward-masked"],
    "copies-mixed": [
        "dqn: 3-step small-buffer past-write-position",
        "ppo: flattened-first",
        "ppo: rewards-rolled",
    ],
    "rollout-end-wrong": ["ppo: last-value-missing", "ppo: last-value-stale"],
    "loss-broadcast": [
        "ppo: values-broadcast",
        "ppo: a2c advantages-broadcast",
        "ppo: mean-value-first",
        "dqn: rewards-broadcast",
        "ppo: log-probs-summed",
        "ppo: mean-before-min",
    ],
    "critic-untrained": [
        "ppo: target-is-output",
        "ppo: values-detached",
        "sac: twin-not-in-loss",
        "sac: td3 twin-not-in-loss",
    ],
    "critic-target-wrong": [
        "ppo: advantage-as-target",
        "dqn: worst-action",
        "dqn: c51 mass-lost",
        "dqn: double chosen-too-early",
        "dqn: c51 3-step chosen-too-early",
        "sac: chosen-too-early",
        "maddpg: next-action-early",
        "sac: td3 normalise-observations chosen-too-early",
    ],
    "target-not-detached": [
        "dqn: target-unused target-not-detached",
        "recurrent: target-not-detached",
        "recurrent: baseline-not-detached",
        "reinforce: baseline baseline-not-detached",
    ],
    "entropy-wrong": [
        "ppo: entropy=-0.01",
        "sac: actor-lacks-temperature",
        "sac: own-gaussian noise-scored",
    ],
    "action-scaling": ["sac: td3 wide-bounds half-range", "sac: td3 wide-bounds warm-up-unscaled"],
    "action-part-untrained": ["hybrid: continuous-left-out"],
    "rows-never-sampled": ["dqn: rows=8 last-row-never-drawn"],
    "empty-rows-trained": ["dqn: empty-rows", "dqn images: empty-rows", "sac: td3 empty-rows"],
    "last-step-dropped": ["dqn: tail-dropped", "dqn: 3-step tail-dropped", "sac: tail-dropped"],
    "advantage-misaligned": [
        "ppo: advantages-transposed",
        "ppo continuous: a2c actions-transposed",
        "dqn: trains-greedy-action",
        "sac: td3 actions-as-integers",
    ],
    "log-prob-mismatch": [
        "ppo continuous: clipped-action-stored",
        "ppo masks: mask-not-in-loss",
        "ppo continuous: log-prob-misplaced",
        "ppo continuous: padded log-prob-misplaced",
        "ppo continuous: other-deviation",
        "recurrent: state-stored-late",
        "recurrent: reset-by-next-flag",
    ],
    "clip-inverted": [
        "ppo: clip-inverted",
        "ppo: dual-clip dual-clip-for-all",
        "ppo continuous: clip-inverted normalise-advantages",
        "ppo: clip-values smaller-value-loss",
    ],
    "twin-critic-unused": ["sac: one-twin", "sac: td3 larger-twin", "discrete_sac: one-twin"],
    "target-network-broken": [
        "dqn: target-is-online",
        "dqn: target-aliased",
        "dqn: period=1000000 updates=64 batch-kept",
        "dqn: roles-swapped",
        "dqn: target-head-left-out",
        "sac: twin-left-out",
    ],
    "gradients-wrong": [
        "ppo: no-zero-grad",
        "ppo: zero-grad-late",
        "ppo: critic-not-optimized",
        "ppo continuous: std-not-optimized",
        "sac: td3 other-optimizer-stepped",
    ],
    "input-mismatch": [
        "ppo: normalise-observations final-not-normalised",
        "ppo: normalise-observations statistics-lost",
        "ppo: normalise-observations policy-not-normalised",
        "ppo: normalise-observations critic-raw",
    ],
    "train-mode-acting": ["ppo: dropout no-eval", "dqn: dropout no-eval"],
    "no-exploration": ["sac: td3 greedy", "dqn: greedy", "ppo continuous: greedy"],
}


@pytest.mark.parametrize(("fault", "line"), [(f, line) for f in BUGS for line in BUGS[f]])
def test_a_bug_is_named(fault, line):
    report = traced(line)
    assert report.faults == [fault], report
    assert FAULTS[fault].summary in " ".join(str(report).split())
    samples = [finding.sample for finding in report.trace.findings if finding.sample]
    assert all(sample.found is None or sample.found != sample.due for sample in samples)


@pytest.mark.parametrize(
    "line",
    [
        "ppo: a2c log-probs-detached entropy-bonus",
        "ppo continuous: log-probs-detached",
        "sac: td3 action-detached",
    ],
)
def test_a_policy_that_gets_no_gradient_does_not_pass(line):
    report = traced(line)
    assert report.status != "passed", report
    assert set(report.faults) <= {"no-learning"}


def test_a_bug_without_a_name_gets_no_pass():
    report = traced("ppo: tenth-reward-negated")
    assert (report.status, report.faults) == ("inconclusive", []), report
    assert any(row.status == "unexplained" for row in report.trace.lines)


def test_samples_that_are_left_out_are_not_put_down_to_a_clip():
    trace = traced("ppo: a2c tenth-advantage-lost").trace
    assert (trace.status, trace.faults) == ("inconclusive", [])
    assert "clip" in trace.absent


def test_a_bug_in_too_few_samples_for_a_name_gets_no_pass():
    report = traced("recurrent: one-state-late", seed=1)
    assert (report.status, report.faults) == ("inconclusive", []), report


@pytest.fixture(scope="module")
def recorded():
    recording = trace_function(lambda task: ppo(task, Variations("")), Settings()).recording
    run = Run(recording, recording.networks)
    return run, run.samples(next(own for own in run.outputs if own.is_trained))


@pytest.mark.parametrize("scaling", Scaling)
def test_a_batchs_mean_reward_does_not_reproduce_random_targets(recorded, scaling):
    run, samples = recorded
    noise = np.random.default_rng(0).normal(size=len(samples))
    targets = Targets(samples, noise, np.full(len(noise), 1e-4), noise[:, None][:, :0])
    assert fit(run, targets, Form(None, Shape(1), scaling, Pay(Reward.BATCH_MEAN))).share < 0.01


def test_samples_that_any_rule_would_fit_do_not_make_one_exact(recorded):
    run, samples = recorded
    explained, telling = (np.arange(len(samples)) % 10 < share for share in (7, 2))
    assert coverage(run, samples, explained).exact
    assert not coverage(run, samples, explained, telling=telling).exact


@pytest.mark.parametrize(
    "line",
    [
        "ppo: a2c lr=0.3",
        "ppo: lr=0.3 clip=0.9 epochs=4 clip-gradients",
        "ppo: lr=0.05 clip=0.95 epochs=8 batches=1 clip-gradients",
    ],
)
def test_a_policy_that_large_steps_saturate_is_not_accused(line):
    """Its gradients vanish on some seeds, and then look pooled or wiped."""
    assert [traced(line, seed=seed).faults for seed in range(8)] == [[]] * 8


def test_every_fault_of_the_trace_has_a_bug_here():
    assert {fault.id for fault in FAULTS.values() if fault.find} == set(BUGS)


def test_all_faults_of_a_run_are_named_at_once():
    report = traced("ppo: flags-merged next-step-autoreset clip-inverted no-zero-grad gamma-twice")
    assert report.faults == [
        "over-discounting",
        "truncation-as-terminal",
        "autoreset-step-stored",
        "clip-inverted",
        "gradients-wrong",
    ]


def test_an_inverted_mask_is_wrong_within_an_episode_and_at_its_end():
    assert traced("mappo: mask-inverted").faults == ["no-delayed-credit", "bootstrap-past-terminal"]


def test_an_entropy_bonus_at_every_end_is_named_although_truncations_are_ends_too():
    assert "bootstrap-past-terminal" in traced("sac: entropy-past-end flags-merged").faults


def test_a_finding_has_a_sample_and_a_line_of_the_trainer():
    (finding,) = traced("dqn: no-done-mask").trace.findings
    assert 0.1 <= abs(finding.sample.due) <= 0.6  # The bare reward.
    assert finding.sample.found != pytest.approx(finding.sample.due, abs=0.05)
    path, _, number = finding.where.rpartition(":")
    with open(path, encoding="utf-8") as source:
        assert "gaps = own[:, 0] - (rewards" in source.readlines()[int(number) - 1]
