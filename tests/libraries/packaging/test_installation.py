"""A fresh clone, a wheel and a git URL each work on their own, outside the checkout."""

import os
import shlex
import subprocess
import sys

import pytest

from support.manual import PAGES, ROOT, blocks


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_readmes_first_block_runs_in_a_fresh_clone(tmp_path, monkeypatch):
    assert run("git", "clone", ROOT, "clone", folder=tmp_path)[0] == 0
    assert run(sys.executable, "-m", "venv", "--without-pip", "bare", folder=tmp_path)[0] == 0
    python = tmp_path / "bare" / ("Scripts" if os.name == "nt" else "bin") / "python"
    monkeypatch.setenv("PYTEST_ADDOPTS", "tests/stored")  # CI runs all of them in the checkout.
    block = blocks(PAGES[0], "sh")[0]
    smoke, tests = (shlex.split(line, comments=True) for line in block.splitlines())
    for command, words in ((smoke, "runs are as they should be"), (tests, " passed")):
        assert command[0] == "python"
        code, output = run(python, *command[1:], folder=tmp_path / "clone")
        assert (code, words in output) == (0, True), output


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installation(source, tmp_path):
    def succeed(*command):
        code, output = run(*command, folder=tmp_path)
        assert code == 0, output
        return output

    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python, requirement = scripts / "python", f"git+{ROOT.as_uri()}"
    succeed(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        succeed(python, "-m", "pip", "wheel", "--no-deps", "-w", "dist", requirement)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    succeed(python, "-m", "pip", "install", requirement)

    assert "runs are as they should be" in succeed(scripts / "simple-rl", "smoke")
    assert "PASSED" in succeed(
        scripts / "simple-rl", "check", "--inject", "none", "--html", "report.html"
    )
    assert next(tmp_path.glob("venv/**/simple_rl_envs/py.typed"), None)
    for name in ("envs", "wrappers", "checks", "suite"):
        assert "ModuleNotFoundError" in run(python, "-c", f"import {name}", folder=tmp_path)[1]
    code, output = run(scripts / "simple-rl", "show", "Goal", "--gif", "goal.gif", folder=tmp_path)
    assert (code, 'pip install ".[render]"' in output) == (2, True)
