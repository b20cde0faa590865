"""A wheel and a git URL each install into a fresh environment, and work outside the checkout."""

import os
import subprocess
import sys

import pytest

from support.manual import ROOT


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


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
    assert "PASSED" in succeed(scripts / "simple-rl", "check", "--html", "report.html")
    assert next(tmp_path.glob("venv/**/simple_rl_envs/py.typed"), None)
    for name in ("envs", "wrappers", "checks", "suite"):
        assert "ModuleNotFoundError" in run(python, "-c", f"import {name}", folder=tmp_path)[1]
    code, output = run(scripts / "simple-rl", "show", "Goal", "--gif", "goal.gif", folder=tmp_path)
    assert (code, 'pip install ".[render]"' in output) == (2, True)
