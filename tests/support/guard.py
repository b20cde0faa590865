"""Puts the check into each mode of its guard, whichever this machine would choose."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from simple_rl_envs.checks.trainer.program.guard import modes
from simple_rl_envs.checks.trainer.program.guard.keeper import Plan
from simple_rl_envs.checks.trainer.program.guard.modes import Mode
from simple_rl_envs.checks.trainer.program.process import run_program

#: Root, as in CI, and an ordinary user get their namespaces in different ways.
GUARDS = {
    "root namespaces": Mode.NAMESPACES,
    "user namespaces": Mode.NAMESPACES,
    "landlock": Mode.LANDLOCK,
    "unguarded": Mode.UNGUARDED,
}
NAMESPACES = ["root namespaces", "user namespaces"]
COPIES = ["landlock", "unguarded"]
KERNEL_GUARDS = [*NAMESPACES, "landlock"]
IS_ROOT = os.name == "posix" and os.geteuid() == 0
PLAYS = """
import gymnasium as gym
env = gym.make("CartPole-v1")
env.reset()
while True:
    if any(env.step(env.action_space.sample())[2:4]):
        env.reset()
"""

_AS_A_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
_TIMEOUT = 120  # Only a hang takes so long.


def use_guard(name, monkeypatch):
    """Skips the test if the machine lacks this guard."""
    if name == "root namespaces" and not IS_ROOT:
        pytest.skip("It takes root.")
    if name == "user namespaces" and IS_ROOT:
        if not shutil.which("unshare") or subprocess.run([*_AS_A_USER, "true"]).returncode:
            pytest.skip("Root cannot become an ordinary user here.")
        command = Plan.keeper_command
        monkeypatch.setattr(Plan, "keeper_command", lambda plan: [*_AS_A_USER, *command(plan)])
    if not modes.is_available(GUARDS[name]):
        pytest.skip(f"This machine does not allow {GUARDS[name].value}.")
    monkeypatch.setattr(modes, "best_mode", lambda: GUARDS[name])


def as_parameters(names):
    """The quick tests take the guard that this user would get. The others are slow."""
    usual = "root namespaces" if IS_ROOT else "user namespaces"
    return [pytest.param(name, marks=() if name == usual else pytest.mark.slow) for name in names]


def under(*names):
    """Runs a test in these guards only."""
    return pytest.mark.parametrize("guard", as_parameters(names), indirect=True)


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")


def contents(folder):
    """All that a program could change about the files in a folder."""

    def facts(path):
        status = path.lstat()
        is_small = path.is_file() and status.st_size < 1 << 20
        # Git refreshes the time of an object that it would write, even in a store that it borrows.
        time = None if ".git/objects" in path.as_posix() else status.st_mtime_ns
        return status.st_mode, status.st_size, time, is_small and path.read_bytes()

    return {path: facts(path) for path in folder.rglob("*")}


def run_harmlessly(folder, source, *command):
    """Run `train.py` as the trace would, and require that `folder` is left as it was."""
    write("train.py", source)
    before = contents(folder)
    command = command or (sys.executable, "train.py")
    outcome = run_program(command, {"seed": 0, "gamma": None}, _TIMEOUT)
    assert contents(folder) == before
    return outcome


def assert_ran(outcome):
    """It came to its end, with the hook in place."""
    assert (outcome.code, bool(outcome.reports["loaded"])) == (0, True), outcome.output
