"""Trainer checks on a Ray cluster."""

import os
import subprocess
import sys
import time
from concurrent.futures import wait

import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import FAULTS, RayExecutor, Report, check_trainer
from simple_rl_envs.checks.trainer.baseline.learner import Learner

BUDGET = 0.1


def verdicts(report):
    return [(r.name, r.status, r.evidence, [t.answers for t in r.trials]) for r in report.results]


def test_the_report_is_that_of_a_local_run(ray_address):
    train = FAULTS["bootstrap-from-reset"].learner()
    with RayExecutor() as cluster:
        report = check_trainer(train, budget=BUDGET, executor=cluster)
    assert report.faults == ["bootstrap-from-reset"]
    assert verdicts(report) == verdicts(check_trainer(train, budget=BUDGET))


def test_a_task_whose_worker_is_killed_runs_again_and_no_other_does(ray_address, tmp_path):
    def train(task):
        log = tmp_path / f"{task.name}-{task.steps}-{task.variant}"
        first = not log.exists()
        with log.open("a") as file:
            file.write("x")
        if first and task.name == "Terminal":
            os._exit(1)
        return Learner()(task)

    with RayExecutor() as cluster:
        report = check_trainer(train, budget=BUDGET, executor=cluster)
    assert verdicts(report) == verdicts(check_trainer(Learner(), budget=BUDGET))
    repeated = [log.name for log in tmp_path.iterdir() if log.read_text() != "x"]
    assert [name.partition("-")[0] for name in repeated] == ["Terminal"]


def test_a_task_that_always_kills_its_worker_loses_no_other_result(ray_address):
    def train(task):
        return os._exit(1) if task.name == "Discount" else Learner()(task)

    with RayExecutor(max_retries=0) as cluster:
        report = check_trainer(train, budget=BUDGET, executor=cluster)
    (lost,) = (result for result in report.results if result.status != "passed")
    assert (lost.name, lost.status) == ("Discount", "error")
    assert "WorkerCrashedError" in lost.evidence


def test_shutting_down_can_cancel_what_runs(ray_address):
    cluster = RayExecutor()
    sleeper = cluster.submit(time.sleep, 3600)
    cluster.shutdown(cancel_futures=True)
    assert sleeper.cancelled()
    assert wait([sleeper]).done == {sleeper}
    with pytest.raises(SimpleRLError, match="shut down"):
        cluster.submit(abs, 1)


def test_a_second_connection_is_refused(ray_address):
    with pytest.raises(SimpleRLError, match="already connected"):
        RayExecutor(ray_address)


def check(folder, *arguments):
    command = [sys.executable, "-m", "simple_rl_envs", "check", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_joins_the_cluster_and_brings_its_file(ray_address, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ray\n"
        "from simple_rl_envs.checks.trainer.baseline.learner import Learner\n"
        "def train(task):\n"
        "    assert ray.get_runtime_context().get_task_id() is not None\n"
        "    return Learner()(task)\n"
    )
    done = check(tmp_path, "mine.py", "--ray", ray_address, "--budget", str(BUDGET), "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    local = check_trainer(Learner(), budget=BUDGET)
    assert verdicts(Report.from_json(done.stdout)) == verdicts(local)


def test_the_command_starts_no_cluster(ray_address, tmp_path):
    done = check(tmp_path, "--inject", "none", "--ray", "local")
    assert (done.returncode, "must name a running cluster" in done.stderr) == (2, True)


def test_auto_starts_no_cluster_whatever_the_environment_says(loopback_only, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    done = check(tmp_path, "--inject", "none", "--ray", "auto")
    assert (done.returncode, "stands for RAY_ADDRESS" in done.stderr) == (2, True)
