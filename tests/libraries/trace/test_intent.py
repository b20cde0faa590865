"""Real trainers against their names, their figures and their baselines."""

import functools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from simple_rl_envs.checks import trainer_tests
from simple_rl_envs.checks.trainer.intent.baseline_file import baseline_text
from simple_rl_envs.checks.trainer.intent.comparison import read_intent
from simple_rl_envs.checks.trainer.intent.rules import rule_of
from simple_rl_envs.cli import main
from support.manual import ROOT, blocks
from support.trainers.common import Variations
from support.trainers.off_policy import dqn
from support.trainers.tracing import traced

PPO = "ppo: normalise-advantages clip-values clip-gradients entropy-bonus"
TD3 = "sac: td3 smoothed delayed"
first_run = functools.cache(traced)


def differences(report):
    return [own.name for own in report.compared("differs")]


@pytest.fixture
def baseline_of(tmp_path):
    def write(report):
        (path := tmp_path / "rule.toml").write_text(baseline_text(rule_of(report.trace)))
        return path

    return write


@pytest.mark.parametrize(
    ("line", "name", "other"),
    [
        ("reinforce:", "reinforce", "a2c"),
        ("ppo: a2c", "a2c", "ppo"),
        (PPO, "ppo", "a2c"),
        ("dqn: huber", "dqn", "double-dqn"),
        ("dqn: c51", "c51", "dqn"),
        ("sac:", "sac", "td3"),
        ("discrete_sac:", "sac", "dqn"),
    ],
)
def test_a_trainer_has_its_own_name_and_no_other(line, name, other):
    report = first_run(line)
    assert report.nearest.lower() == name
    verdicts = [report.held_to(read_intent(own, None, None, traced=True)) for own in (name, other)]
    assert [own.status for own in verdicts] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("bug", "twin", "intent", "figure"),
    [
        ("dqn: double target-unused", "dqn:", {"algorithm": "dqn"}, "bootstraps_from"),
        ("dqn:", "dqn: double", {"algorithm": "double-dqn"}, "next_value"),
        ("ppo: a2c rollout-kept", "ppo: a2c", {"algorithm": "a2c"}, "epochs"),
        ("sac: td3 delayed", TD3, {"algorithm": "td3"}, "target_noise"),
        ("sac: td3 smoothed", TD3, {"algorithm": "td3"}, "policy_delay"),
        (f"{TD3} quartered", TD3, {"expect": {"value_coef": 1}}, "value_coef"),
        ("dqn: little-exploration", "dqn: epsilon=1", {"expect": {"epsilon": 1}}, "epsilon"),
        ("dqn: updates=3 batch-kept", "dqn: updates=3", {"algorithm": "dqn"}, "updates_per_batch"),
        ("ppo: values-anew", PPO, {"expect": {"values_taken": "once"}}, "values_taken"),
        (
            "dqn: rows=16 full-buffer-emptied",
            "dqn: rows=16",
            {"expect": {"full_buffer_drops": "oldest"}},
            "full_buffer_drops",
        ),
        (
            "sac: prioritised twin-typo",
            "sac: prioritised",
            {"expect": {"priority": "smaller value", "priority_exponent": 0.24}},
            "priority",
        ),
    ],
)
def test_a_sound_rule_that_was_not_meant_is_named(bug, twin, intent, figure):
    def held(line):
        given = map(intent.get, ("algorithm", "expect", "baseline"))
        return first_run(line).held_to(read_intent(*given, traced=True))

    report = held(bug)
    assert differences(report) == [figure], report
    assert re.search(r"trainers.\w+\.py:\d+$", report.compared("differs")[0].where)
    assert held(twin).passed, held(twin)


def test_without_an_intent_a_departure_is_only_mentioned():
    report = first_run("sac: td3 smoothed")
    assert (report.passed, report.nearest) == (True, "TD3, but with no policy delay")


def test_target_noise_is_read_although_the_actor_is_at_its_bounds():
    assert traced(f"{TD3} saturated", expect={"target_noise": 0.2, "target_noise_clip": 0.5}).passed


@pytest.mark.parametrize("line", [PPO, "reinforce:", "dqn: huber", "sac:", "dqn: prior"])
@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("SEEDS", "1"))))
def test_an_unchanged_trainer_holds_its_baseline_on_another_seed(line, seed, baseline_of):
    report = traced(line, seed=seed, baseline=baseline_of(first_run(line)))
    assert report.passed, report
    assert report.compared("holds")


@pytest.mark.parametrize(
    ("before", "after", "figure"),
    [
        (PPO, f"{PPO} lambda=0.9", "gae_lambda"),
        (PPO, PPO.replace("clip-gradients", ""), "max_grad_norm"),
        (PPO, PPO.replace("clip-values", ""), "value_clip"),
        ("dqn: huber", "dqn: huber prioritised", "sample_weights"),
        ("ppo: a2c", "ppo: a2c tenth-reward-negated", "advantage"),
    ],
)
def test_a_change_fails_its_baseline(before, after, figure, baseline_of):
    report = traced(after, seed=1, baseline=baseline_of(first_run(before)))
    assert (report.status, figure in differences(report)) == ("failed", True), report


def test_the_pytest_helper_reads_its_baseline_only_when_it_runs(tmp_path, baseline_of):
    test = trainer_tests(lambda task: dqn(task, Variations("")), baseline=tmp_path / "rule.toml")
    baseline_of(first_run("dqn: double"))
    with pytest.raises(pytest.fail.Exception, match="next_value is max"):
        test("Trace")


def test_the_page_on_ci_leads_to_a_green_workflow(tmp_path, monkeypatch, capfd):
    page = ROOT / "docs" / "ci.md"
    (update,) = re.findall(r"^\$ simple-rl (.*)", blocks(page, "console")[0], re.MULTILINE)
    (workflow,) = re.findall(r"run: simple-rl (.*)", blocks(page, "yaml")[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    script = Path(shutil.copy(ROOT / "examples" / "ppo_script.py", "train.py"))
    Path("pyproject.toml").write_text(blocks(page, "toml")[0])
    assert main(shlex.split(update)) == 0

    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    script.write_text(script.read_text().replace("torch.manual_seed(0)", "torch.manual_seed(1)"))
    assert main(shlex.split(workflow)) == 0
    assert 'failures="0"' in Path("trainer.xml").read_text()

    script.write_text(script.read_text().replace("0.5 * error**2", "error**2"))
    assert main(shlex.split(workflow)) == 1
    (line,) = re.findall(r"::error file=train.py,line=(\d+),.*value_coef", capfd.readouterr().out)
    assert "error = critic" in script.read_text().splitlines()[int(line) - 1]
