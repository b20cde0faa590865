"""Whole programs: the trace on those in JAX, and the probes on those that it cannot read."""

import os
import sys
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program import check as checking
from simple_rl_envs.checks.trainer.program.runs import ProgramError
from simple_rl_envs.cli import main

HERE = Path(__file__).parent
SBX_PPO = [sys.executable, str(HERE / "sbx_trainer.py"), "PPO", "CartPole-v1"]
NUMPY = [sys.executable, str(HERE.parents[1] / "checks" / "programs" / "numpy_trainer.py")]
TOLD = ["--steps", "{steps}", "--gamma", "{gamma}", "--seed", "{seed}"]


@pytest.fixture
def check(capsys):
    def run(options, *command):
        slow = ["--unguarded", "--timeout", "3000"]  # A slow machine is no failure.
        main(["check", "--json", *slow, *options.split(), "--", *command])
        return Report.from_json(capsys.readouterr().out)

    return run


def test_sbx_behind_a_wrapper_with_one_done_flag_is_caught(check):
    report = check("", *SBX_PPO, "--bug", "one-done-flag")
    assert report.faults == ["truncation-as-terminal"], str(report)


def test_a_script_on_gymnax_is_stopped_within_its_scan(check, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HERE.parents[1]), prepend=os.pathsep)
    report = check("", sys.executable, str(HERE / "gymnax_trainer.py"))
    assert report.passed, str(report)
    assert (report.trace.gamma, report.trace.rule["at_truncation"]) == (0.99, "next")


def test_a_script_that_imports_pytorch_and_cannot_be_read_goes_on_to_the_probes(check, monkeypatch):
    surveys, survey = [], checking.Program.survey

    def only_survey(program, seed):
        surveys.append(survey(program, seed))
        raise ProgramError("The probes would take minutes.")

    monkeypatch.setattr(checking.Program, "survey", only_survey)
    report = check("", sys.executable, str(HERE / "equinox_trainer.py"))
    assert report.trace.status == "not seen"
    assert "Equinox" in report.trace.reason
    assert len(surveys) == 1


@pytest.mark.parametrize("options", ["--method actor", "--method gaussian --env Pendulum-v1"])
def test_a_policy_that_samples_is_read(check, options):
    report = check("--probe Reset", *NUMPY, *options.split())
    assert report.passed, str(report)


def test_a_linear_model_is_not_accused(check):
    report = check("--probe Cue", *NUMPY, *TOLD, "--hidden", "0")
    assert report.status == "inconclusive", str(report)
