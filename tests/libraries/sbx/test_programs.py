"""The probes on whole programs: SBX, which trains in JAX, and the longer runs of a NumPy script."""

import subprocess
import sys
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main

HERE = Path(__file__).parent
SBX_PPO = [sys.executable, str(HERE / "sbx_trainer.py"), "PPO", "CartPole-v1"]
NUMPY = [sys.executable, str(HERE.parents[1] / "checks" / "programs" / "numpy_trainer.py")]
TOLD = ["--steps", "{steps}", "--gamma", "{gamma}", "--seed", "{seed}"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A checked program can read caches but not write them, so one ordinary run fills them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("jax")))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        subprocess.run([*SBX_PPO, "--steps", "2048"], check=True)
        yield


@pytest.fixture
def probe(capsys):
    def run(name, *command):
        options = ["--json", "--unguarded", "--timeout", "3000"]  # A slow machine is no failure.
        main(["check", *options, "--probe", name, "--", *command])
        return Report.from_json(capsys.readouterr().out)

    return run


def test_sbx_handles_a_time_limit(compiled, probe):
    report = probe("Truncation", *SBX_PPO, *TOLD)
    assert report.passed, str(report)


def test_sbx_behind_a_wrapper_with_one_done_flag_does_not(compiled, probe):
    report = probe("Truncation", *SBX_PPO, *TOLD, "--bug", "one-done-flag")
    assert report.status == "inconclusive", str(report)
    assert any("That is truncation-as-terminal, unless" in own.evidence for own in report.results)


@pytest.mark.parametrize("options", ["--method actor", "--method gaussian --env Pendulum-v1"])
def test_a_policy_that_samples_is_read(probe, options):
    report = probe("Reset", *NUMPY, *options.split())
    assert report.passed, str(report)


def test_a_linear_model_is_not_accused(probe):
    report = probe("Cue", *NUMPY, *TOLD, "--hidden", "0")
    assert report.status == "inconclusive", str(report)
