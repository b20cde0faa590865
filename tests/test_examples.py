"""The examples that need only the package. Each asserts its own result."""

import subprocess
import sys

import pytest

from support.manual import ROOT


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (["gymnasium_loop.py"], "Return: 1.02"),
        (["pettingzoo_loop.py"], "'agent_2': 1.02"),
        (["protocol_loop.py"], "256 episodes, the worst with a return of 1.02"),
        (["-m", "pytest", "-p", "no:cacheprovider", "test_my_trainer.py"], "2 passed"),
    ],
    ids=["gymnasium", "pettingzoo", "protocol", "pytest"],
)
def test_example(command, printed):
    command = [sys.executable, "-W", "error", *command]
    done = subprocess.run(command, cwd=ROOT / "examples", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert printed in done.stdout
