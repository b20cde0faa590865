"""Bad input, errors in a trainer, Ctrl-C and executors."""

import asyncio
import builtins
import multiprocessing
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import FAULTS, check_trainer
from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer


def verdicts(report):
    return [(r.name, r.status, r.evidence, [t.answers for t in r.trials]) for r in report.results]


def spawned(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"train": None}, TypeError, "train must be a function"),
        ({"actions": "discreet"}, ValueError, "Did you mean 'discrete'"),
        ({"features": "memory"}, TypeError, "features must be a list"),
        ({"features": ["mask"]}, ValueError, "Did you mean 'masks'"),
        ({"features": ["masks"], "actions": "continuous"}, ValueError, "need discrete or hybrid"),
        ({"gamma": 1}, ValueError, "from 0.8 to 0.99"),
        ({"gamma": float("nan")}, ValueError, "gamma must be finite"),
        ({"budget": 0}, ValueError, "budget must be finite and greater than 0"),
        ({"seed": 1.5}, TypeError, "seed must be an integer"),
        ({"allow": ["no-discount"]}, ValueError, "Did you mean 'no-discounting'"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"probes": []}, ValueError, "at least one probe"),
        ({"probes": ["Bogus"]}, ValueError, "Expected one of: Bandit"),
        ({"probes": ["Recall"]}, ValueError, "Recall does not apply.*memory"),
        ({"feature": []}, TypeError, "Did you mean 'features'"),
    ],
)
def test_bad_input_is_refused_before_any_training(options, error, words):
    trained = []
    with pytest.raises(error, match=words) as raised:
        check_trainer(**{"train": trained.append, **options})
    assert isinstance(raised.value, SimpleRLError)
    assert not trained


def raises(error):
    raise error


class BadValue:
    def __call__(self, observation):
        return np.zeros(1)

    def value(self, observation):
        return float("nan")


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (lambda: raises(ZeroDivisionError("by\nzero")), "ZeroDivisionError: by"),
        (lambda: raises(SystemExit(2)), "SystemExit: 2"),
        (lambda: raises(asyncio.CancelledError()), "CancelledError"),
        (lambda: raises(GeneratorExit()), "GeneratorExit"),
        (lambda: compile("1 +", "mine.py", "exec"), "SyntaxError: invalid syntax"),
        (lambda: None, "train must return a policy"),
        (lambda: lambda observation: raises(KeyError("x")), "KeyError"),
        (lambda: lambda observation: np.array([np.nan]), "policy's action must be finite"),
        (lambda: lambda observation: np.zeros(3), "shape"),
        (lambda: lambda observation: (np.zeros(1), None), "policy's action"),
        (BadValue, "value must be one finite number"),
    ],
)
def test_an_error_belongs_to_its_probe_and_the_rest_is_kept(expert, broken, words):
    def train(task):
        return broken() if task.name == "Reset" else expert(task)

    report = check_trainer(train, actions="continuous", probes=["Delay", "Reset"])
    delay, reset = report.results
    assert (reset.status, delay.status) == ("error", "passed")
    assert (report.status, report.passed, report.faults) == ("error", False, [])
    assert words in reset.evidence
    assert reset.traceback.startswith("Traceback")


def test_a_team_policy_that_forgets_an_agent_is_an_error():
    report = check_trainer(lambda task: lambda seen: {}, features=["groups"], probes=["Agents"])
    assert "gave no action for 'agent_0'" in report.results[0].evidence


def test_one_mistake_is_reported_once():
    report = check_trainer(lambda task: raises(RuntimeError("out of memory")))
    assert {result.status for result in report.results} == {"error"}
    assert str(report).count("Traceback") == 1


@pytest.mark.parametrize("threads", [False, True])
def test_ctrl_c_keeps_what_has_finished(expert, threads):
    def train(task):
        return raises(KeyboardInterrupt) if task.name == "Discount" else expert(task)

    with ThreadPoolExecutor(1) as pool:
        report = check_trainer(train, executor=pool if threads else None)
    statuses = {result.name: result.status for result in report.results}
    assert (report.interrupted, report.passed, report.faults) == (True, False, [])
    assert (statuses["Delay"], statuses["Discount"]) == ("passed", "inconclusive")
    assert "interrupted" in str(report)


@pytest.mark.parametrize("make_pool", [ThreadPoolExecutor, spawned])
@pytest.mark.slow
def test_an_executor_gives_the_same_report(make_pool):
    train = FAULTS["truncation-as-terminal"].learner()
    options = {"budget": 0.1, "probes": ["Reset"]}
    with make_pool(2) as pool:
        report = check_trainer(train, executor=pool, **options)
        assert pool.submit(abs, -1).result() == 1
    assert report.faults == ["truncation-as-terminal"]
    assert verdicts(report) == verdicts(check_trainer(train, **options))


def test_a_worker_that_dies_loses_no_finished_result(tmp_path):
    (tmp_path / "dying.py").write_text(
        "import os, simple_rl_envs\n"
        "def train(task):\n"
        "    if task.name == 'Terminal':\n"
        "        os._exit(1)\n"
        "    return simple_rl_envs.reference(task.env_id, **task.env_kwargs).expert()\n"
    )
    with spawned(1) as pool:
        report = check_trainer(NamedTrainer(str(tmp_path / "dying.py"), "train"), executor=pool)
    assert [result.status for result in report.results] == ["passed"] * 3 + ["error"] * 6
    assert "BrokenProcessPool" in report.results[3].evidence


def test_a_closed_executor_is_an_error_of_every_probe(expert):
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    assert {result.status for result in check_trainer(expert, executor=pool).results} == {"error"}


def test_a_task_that_is_cancelled_from_outside_is_an_error(expert):
    class Cancelling(Executor):
        def submit(self, *call):
            future = Future()
            future.cancel()
            return future

    report = check_trainer(expert, executor=Cancelling(), probes=["Cue"])
    assert (report.status, "CancelledError" in report.results[0].evidence) == ("error", True)


@pytest.mark.skipif(not hasattr(builtins, "ExceptionGroup"), reason="It came with Python 3.11.")
def test_a_group_of_exceptions_is_headed_by_its_first_member():
    group = builtins.ExceptionGroup("tasks failed", [ValueError("no memory"), KeyError()])
    title = str(check_trainer(lambda task: raises(group), probes=["Cue"])).split("\n\n")[1]
    assert title.startswith(
        "Cue could not run: ExceptionGroup: tasks failed (2 sub-exceptions), the first of which is "
        "ValueError: no memory\n"
    )


def test_a_trainer_can_skip_the_test_that_checks_it():
    with pytest.raises(pytest.skip.Exception):
        check_trainer(lambda task: pytest.skip("no GPU"))
