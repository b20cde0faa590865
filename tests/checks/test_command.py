"""`simple-rl check`."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer
from simple_rl_envs.cli import main

TRAINERS = """
import os, time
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

def wanders(task):
    os.chdir(os.path.dirname(os.getcwd()))
    return train(task)

def is_cancelled(task):
    import asyncio
    raise asyncio.CancelledError

def is_noisy(task):
    import atexit, ctypes
    atexit.register(print, "at exit")
    ctypes.CDLL(None).printf(b"from C")
    return train(task)

def hangs(task):
    os.write(2, b"training\\n")
    time.sleep(120)

number = 3
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder of trainers, and gives its exit code, output and errors."""
    (tmp_path / "mine.py").write_text(TRAINERS)
    (tmp_path / "neighbour.py").write_text("GREETING = 'hello'")
    (tmp_path / "unfinished.py").write_text("import a_library_that_is_not_installed")
    (tmp_path / "cancelled.py").write_text("import asyncio; raise asyncio.CancelledError")
    (tmp_path / "moves.py").write_text("from mine import *; os.chdir('..')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        return main(["check", *arguments]), *capfd.readouterr()

    return run


def test_the_built_in_learner_passes(check):
    code, out, _ = check("--inject", "none", "--budget", "0.1")
    assert (code, out.splitlines()[-1]) == (0, "PASSED. 9 of 9 probes passed.")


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
        ("mine.py:is_cancelled", 2, "CancelledError"),
        ("mine.py:miscounts", 3, "INCONCLUSIVE"),
        ("mine.py:stops", 130, "5 of 9 probes passed before the check was interrupted"),
    ],
)
def test_exit_codes(check, trainer, code, verdict):
    outcome = check(trainer)
    assert outcome[0] == code
    assert verdict in outcome[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "simple-rl check -- python train.py"),
        (["--budget", "0.1"], "Say what to check"),
        (["missing.py"], "There is no Python file missing.py"),
        (["missing.module:train"], "There is no module 'missing.module'"),
        (["mine.py:trian"], "Did you mean 'train'?"),
        (["mine.py:number"], "is no function"),
        (["unfinished.py"], "a_library_that_is_not_installed"),
        (["cancelled.py"], "Importing cancelled.py failed"),
        (["--inject", "action-scaling", "--actions", "discrete"], "only with continuous or hybrid"),
        (["--inject", "no-discounting", "--probe", "Cue"], "takes the probe Discount"),
        (["mine.py", "--jobs", "0"], "--jobs must be at least 1"),
        (["mine.py", "--gamma", "1"], "from 0.8 to 0.99"),
        (["mine.py", "--features", "memory,mask"], "Did you mean 'masks'?"),
        (["mine.py", "--html", "no/such/folder.html"], "existing folder"),
        (["mine.py", "--html", "mine.py"], "--html needs"),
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


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("memory-leak", ["--features", "masks", "--probe", "Leak"]),
        ("action-part-untrained", ["--actions", "discrete", "--probe", "Parts"]),
    ],
)
def test_an_injected_fault_shows_beside_other_options(check, fault, options):
    code, out, _ = check("--inject", fault, "--budget", "0.1", *options)
    assert (code, f"FAULTY: {fault}" in out) == (1, True)


def test_the_page_goes_where_it_was_asked_for_when_the_trainer_moves(check, tmp_path):
    assert check("mine.py:wanders", "--probe", "Cue", "--html", "page.html")[0] == 0
    assert (tmp_path / "page.html").exists()


def test_workers_find_a_trainer_that_moves_when_it_is_imported(check):
    assert in_a_new_process("moves.py", "--jobs", "2", "--probe", "Cue").returncode == 0


@pytest.mark.skipif(os.name == "nt", reason="It loads the C library as POSIX does.")
def test_json_stays_clean_of_output_from_c_and_at_exit(check):
    done = in_a_new_process("mine.py:is_noisy", "--json", "--probe", "Cue")
    assert Report.from_json(done.stdout).passed
    assert ("from C" in done.stderr, "at exit" in done.stderr) == (True, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals.")
@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)]
)
def test_no_worker_outlives_the_command(check, sent, code):
    command = [sys.executable, "-m", "simple_rl_envs", "check", "mine.py:hangs", "--jobs", "2"]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        # A test run in the background would hand down that Ctrl-C is ignored.
    ) as process:
        assert process.stderr.readline() == b"training\n"
        process.send_signal(sent)
        process.communicate(timeout=60)  # The pipe ends only when every worker has let go of it.
    assert process.returncode == code
