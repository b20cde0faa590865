"""`simple-rl check -- COMMAND`: what it says of programs that go wrong, and what it leaves behind.

None of these programs uses PyTorch. tests/libraries/trace has those that do.
"""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program import confine
from simple_rl_envs.cli import main

PLAYS = """
import gymnasium as gym
env = gym.make("CartPole-v1")
env.reset()
while True:
    if any(env.step(env.action_space.sample())[2:4]):
        env.reset()
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def check(project, capsys):
    def run(source, *options, command=("train.py",)):
        Path("train.py").write_text(textwrap.dedent(source), encoding="utf-8")
        code = main(
            ["check", "--json", "--methods", "trace", *options, "--", sys.executable, *command]
        )
        return code, Report.from_json(capsys.readouterr().out)

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_trainer_without_pytorch_is_not_seen_and_does_not_pass(check):
    code, report = check(PLAYS)
    assert (code, report.status, report.trace.status) == (3, "inconclusive", "not seen")
    assert "no PyTorch loss" in report.trace.reason


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (
            "any(env.step(env.action_space.sample())[2:4])",
            "env.step(env.action_space.sample())[2]",
            "step-after-end",
        ),
        ("        env.reset()", "        pass", "step-after-end"),
        ("env.action_space.sample()", "0", "no-exploration"),
    ],
)
def test_faults_that_need_no_hook(check, old, new, fault):
    code, report = check(PLAYS.replace(old, new), command=("-m", "train"))
    assert (code, report.faults) == (1, [fault])


@pytest.mark.parametrize(
    "making",
    [
        'gym.make_vec("Pendulum-v1", 3, vectorization_mode="async")',
        'gym.vector.AsyncVectorEnv([lambda: gym.make("Acrobot-v1")] * 3, context="spawn")',
        'gym.make_vec("CartPole-v1", num_envs=3)',
    ],
)
def test_vector_environments_are_followed(check, making):
    _, report = check(f"""
        import gymnasium as gym
        envs = {making}
        envs.reset(seed=0)
        while True:
            envs.step(envs.action_space.sample())
    """)
    assert (report.trace.copies, report.faults, report.error) == (3, [], "")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("print('done')", "made no environment"),
        ("import missing_library", "ModuleNotFoundError: No module named 'missing_library'"),
        ("import sys; sys.exit('needs --env')", "exit code 1: needs --env"),
        (PLAYS.replace("while True", "while 1 / 0"), "ZeroDivisionError"),
        ("input('Go on? ')", "EOFError"),
    ],
)
def test_a_program_that_cannot_be_checked_is_told_why(check, source, words):
    code, report = check(source)
    assert (code, report.status) == (2, "error")
    assert words in report.error.splitlines()[0]
    assert words in str(report)


@linux_only
def test_a_hang_is_stopped_and_located(check):
    code, report = check("import time\ntime.sleep(600)", "--timeout", "2")
    assert code == 2
    assert "after 2 s, and was stopped at" in report.error
    assert "train.py:2" in report.error


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--", "Give a command"),
        ("-- train.py", "Put python before it"),
        ("--jobs 2 -- python", "takes no"),
        ("--timeout 0 -- python", "--timeout must be"),
        ("--gamma 1.5 -- python", "--gamma must be"),
        ("--inject none --timeout 5", "is for a program"),
    ],
)
def test_a_bad_command_line(project, capsys, line, words):
    assert main(["check", *line.split()]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("kernel_guard", [True, False])
def test_the_program_sees_its_own_writes_and_the_user_none(
    check, project, monkeypatch, kernel_guard
):
    if not kernel_guard:
        monkeypatch.setattr(confine, "landlock_version", lambda: 0)
    elsewhere = project.parent / "results"
    for folder in (project / "runs" / "old", elsewhere):
        folder.mkdir(parents=True)
        for name in ("model.pt", "log.txt", "stale.txt"):
            (folder / name).write_text("precious")
    (project / "latest").symlink_to(elsewhere / "model.pt")
    (project / "config.json").write_text('{"steps": 5}')
    (project / "sibling.py").write_text("NAME = 'sibling'")
    source = f"""
        import glob, json, logging, os, shutil, sqlite3, tempfile, pathlib
        import numpy as np, sibling
        assert json.load(open("config.json")) == {{"steps": 5}}
        assert os.environ["WANDB_MODE"] == "disabled" and os.environ["HF_HUB_OFFLINE"] == "1"
        for folder in map(pathlib.Path, ("runs/old", {str(elsewhere)!r})):
            (folder / "model.pt").write_text("new")
            with open(folder / "log.txt", "a") as log:
                log.write(" and more")
            assert (folder / "log.txt").read_text() == "precious and more"
            os.remove(folder / "stale.txt")
            os.replace(folder / "model.pt", folder / "best.pt")
            np.save(folder / "returns.npy", np.ones(3))
            assert sorted(os.listdir(folder)) == ["best.pt", "log.txt", "returns.npy"]
            assert np.load(glob.glob(f"{{folder}}/*.npy")[0]).sum() == 3
        open("latest", "w").write("through a link")
        shutil.copytree("runs", "backup")
        shutil.rmtree("runs")
        assert not os.path.exists("runs")
        os.makedirs("runs/new")
        assert os.listdir("runs") == ["new"]
        shutil.copy("config.json", "runs/new")
        shutil.move("backup", "runs/backup")
        logging.basicConfig(filename="runs/new/train.log")
        sqlite3.connect("study.db").execute("create table trials (x)")
        tempfile.mkstemp(dir=".")
        os.chdir("runs/new")
        assert open("../../config.json").read() == open("config.json").read()
        open("../../sibling.py", "w").close()
    """
    (project / "train.py").write_text(textwrap.dedent(source) + PLAYS, encoding="utf-8")
    before = contents(project.parent)
    _, report = check(textwrap.dedent(source) + PLAYS)
    assert (report.error, report.trace.steps > 0) == ("", True)
    assert contents(project.parent) == before


def test_a_write_that_cannot_be_redirected_fails(check, project, monkeypatch):
    monkeypatch.setattr(confine, "landlock_version", lambda: 0)
    (project / "model.pt").write_text("precious")
    _, report = check("import io; io.FileIO('model.pt', 'w')")
    assert "A check may not change this file" in report.error
    assert (project / "model.pt").read_text() == "precious"


@pytest.mark.skipif(not confine.landlock_version(), reason="The kernel has no Landlock.")
def test_the_kernel_stops_other_programs_from_writing(check, project):
    (project / "model.pt").write_text("precious")
    _, report = check("import os; os.system('echo new > model.pt; rm model.pt; touch new')" + PLAYS)
    assert report.trace.steps > 0
    assert sorted(path.name for path in project.iterdir()) == ["model.pt", "train.py"]
    assert (project / "model.pt").read_text() == "precious"


def running(token):
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            lines.append(path.read_bytes())
        except OSError:
            continue
    return [line for line in lines if token.encode() in line and b"simple_rl_envs" not in line]


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@linux_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL", "evidence"])
def test_no_process_outlives_the_check(project, tmp_path, ending):
    token = str(project / "token")
    source = f"""
        import signal, subprocess, sys, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        waits = [sys.executable, "-c", "import time; time.sleep(600)", {token!r}]
        subprocess.Popen(waits), subprocess.Popen(waits, start_new_session=True)
    """
    rest = PLAYS if ending == "evidence" else "time.sleep(600)"
    Path("train.py").write_text(textwrap.dedent(source) + rest)
    (tmp_path / "tmp").mkdir()
    command = ["check", "--json", "--methods", "trace", "--", sys.executable, "train.py", token]
    with subprocess.Popen(
        [sys.executable, "-m", "simple_rl_envs", *command],
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
    ) as check:
        if ending == "evidence":
            assert json.loads(check.stdout.read())["trace"]["steps"] > 0
        else:
            assert wait_until(lambda: len(running(token)) == 3)
            check.send_signal(getattr(signal, ending))
            check.stdout.read()
    assert wait_until(lambda: not running(token))
    if ending != "SIGKILL":
        assert check.returncode == (3 if ending == "evidence" else 130)
        assert not list((tmp_path / "tmp").iterdir())
