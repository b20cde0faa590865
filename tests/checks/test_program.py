"""`simple-rl check -- COMMAND`: what it says of programs that go wrong.

None of these programs uses PyTorch. tests/libraries/trace has those that do.
"""

import sys
import textwrap
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main
from support.guard import PLAYS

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
        given = ["--json", "--unguarded", "--methods", "trace", *options]
        code = main(["check", *given, "--", sys.executable, *command])
        return code, Report.from_json(capsys.readouterr().out)

    return run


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
        ("--unguarded -- train.py", "Put python before it"),
        ("--jobs 2 -- python", "takes no"),
        ("--timeout 0 -- python", "--timeout must be"),
        ("--gamma 1.5 -- python", "--gamma must be"),
        ("--unguarded --env Maze -- python", "--env must be MODULE:CLASS"),
        ("--inject none --env envs:Maze", "--env is for a program"),
        ("--inject none --timeout 5", "--timeout is for a program"),
        ("--inject none --unguarded", "--unguarded is for a program"),
    ],
)
def test_a_bad_command_line(project, capsys, line, words):
    assert main(["check", *line.split()]) == 2
    assert words in capsys.readouterr().err
