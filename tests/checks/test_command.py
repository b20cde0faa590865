"""`simple-rl check`."""

import os
import shlex
import subprocess
import sys

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer
from simple_rl_envs.cli import main

TRAINERS = """
import simple_rl_envs
from neighbour import GREETING

def train(task):
    print(GREETING)
    return simple_rl_envs.reference(task.env_id, **task.env_kwargs).expert()

def miscounts(task):
    policy = train(task)
    policy.value = lambda observation: 100
    return policy

def crashes(task):
    raise ValueError("\\N{GREEK SMALL LETTER GAMMA} is missing")

def stops(task):
    if task.name == "Discount":
        raise KeyboardInterrupt
    return train(task)

number = 3
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder of trainers, and gives its exit code, output and errors."""
    (tmp_path / "mine.py").write_text(TRAINERS)
    (tmp_path / "neighbour.py").write_text("GREETING = 'hello'")
    (tmp_path / "unfinished.py").write_text("import a_library_that_is_not_installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        return main(["check", *arguments]), *capfd.readouterr()

    return run


def test_the_built_in_learner_passes(check):
    code, out, _ = check("--budget", "0.1")
    assert (code, out.splitlines()[-1]) == (0, "PASSED. 8 of 8 probes passed.")


def test_an_injected_fault_brings_its_feature_and_its_rerun_line_works(check):
    code, out, _ = check("--inject", "mask-ignored", "--budget", "0.1")
    assert (code, "FAULTY: mask-ignored" in out) == (1, True)
    rerun = shlex.split(out.partition("Rerun:")[2].splitlines()[0])
    assert rerun[:2] == ["simple-rl", "check"]
    code, out, _ = check(*rerun[2:], "--allow", "mask-ignored")
    assert (code, "allowing mask-ignored" in out, "Discount" in out) == (0, True, False)


@pytest.mark.parametrize(
    ("trainer", "code", "verdict"),
    [
        ("mine.py", 0, "PASSED"),
        ("mine:train", 0, "PASSED"),
        ("mine.py:crashes", 2, "COULD NOT RUN"),
        ("mine.py:miscounts", 3, "INCONCLUSIVE"),
        ("mine.py:stops", 130, "3 of 8 probes passed before the check was interrupted"),
    ],
)
def test_exit_codes(check, trainer, code, verdict):
    outcome = check(trainer)
    assert outcome[0] == code
    assert verdict in outcome[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "There is no Python file missing.py"),
        (["missing.module:train"], "There is no module 'missing.module'"),
        (["mine.py:trian"], "Did you mean 'train'?"),
        (["mine.py:number"], "is no function"),
        (["unfinished.py"], "a_library_that_is_not_installed"),
        (["--jobs", "0"], "--jobs must be at least 1"),
        (["--gamma", "1"], "from 0.8 to 0.99"),
        (["--features", "memory,mask"], "Did you mean 'masks'?"),
        (["--html", "no/such/folder.html"], "existing folder"),
        (["--html", "mine.py"], "--html needs"),
    ],
)
def test_what_cannot_run_says_why(check, arguments, words):
    code, out, err = check(*arguments)
    assert (code, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        (r"C:\work\mine.py", (r"C:\work\mine.py", "train")),
        (r"C:\work\mine.py:fit", (r"C:\work\mine.py", "fit")),
        ("package.module", ("package.module", "train")),
    ],
)
def test_names(name, parts):
    assert NamedTrainer.parse(name) == NamedTrainer(*parts)


def in_a_new_process(*arguments, **environment):
    command = [sys.executable, "-m", "simple_rl_envs", "check", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_json_stays_clean_while_workers_print(check, tmp_path):
    done = in_a_new_process("mine.py", "--jobs", "2", "--json", "--html", "report.html")
    assert (done.returncode, "hello" in done.stderr) == (0, True)
    report = Report.from_json(done.stdout)
    assert report.passed
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report.to_html()


def test_a_narrow_console_shows_any_error(check):
    done = in_a_new_process("mine.py:crashes", PYTHONIOENCODING="ascii")
    assert (done.returncode, "\\u03b3 is missing" in done.stdout) == (2, True)
