"""A seeded slice of the fault-injection study."""

import importlib
import inspect
from pathlib import Path

import pytest
import torch

from simple_rl_envs.checks import FAULTS, check_trainer

SEED = 101
SLICE = [
    "A2C (continuous): healthy",
    "PPO (discrete): untrained",
    "PPO (discrete): nothing is bootstrapped at a time limit",
    "PPO (discrete): a rollout's last value is one step old",
    "PyTorch example (discrete): the dummy step is not masked",
    "MaskablePPO (discrete, masks): predict gets no mask",
    "PPO (discrete): advantages run on into the next episode",
    "DQN (discrete): the terminal observation is not stored",
    "PyTorch example (hybrid): the continuous half is left out of the log-probability",
    "PPO (discrete): the value loss is left out",
    "PPO (discrete): gamma is halved",
]


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    torch.set_num_threads(1)
    return importlib.import_module("benchmarks.fault_study.study")


@pytest.mark.parametrize("case", SLICE)
def test_the_verdict_is_right(study, case):
    (run,) = (run for run in study.plan([SEED], []) if str(run.case) == case)
    outcome = study.perform(run)
    assert outcome.right, outcome
    assert len(outcome.named) <= 1, outcome


def test_the_bugs_cover_every_fault_of_the_probes(study):
    assert {case.fault for case in study.FAULTY} >= {f.id for f in FAULTS.values() if f.learner}
    assert len({case.edit[:3] for case in study.FAULTY}) >= 24


def test_every_edit_changes_its_function_and_is_undone(study):
    for edit in filter(None, (run.case.edit for run in study.plan([SEED], []))):
        function = inspect.unwrap(edit.function)
        original = function.__code__
        with study.applied(edit):
            assert function.__code__ is not original
        assert function.__code__ is original


def test_a_long_warm_up_is_no_fault(study):
    train = study.TRAINERS["TD3, long warm-up"]
    report = check_trainer(train, actions="continuous", budget=0.25, probes=["Bandit"])
    assert (report.status, report.faults) == ("inconclusive", []), str(report)
    assert "as in a warm-up. In 32,768 steps it did learn Cue" in report.results[0].evidence
