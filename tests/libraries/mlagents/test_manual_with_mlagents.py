"""The manual's commands that need ML-Agents."""

import shlex

from mlagents.trainers.demo_loader import load_demonstration

from simple_rl_envs.cli import main
from support.manual import PAGES, commands


def test_the_manuals_demonstration_loads(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (command,) = [line for page in PAGES for line in commands(page) if "--format demo" in line]
    assert main(shlex.split(command)) == 0
    (path,) = tmp_path.glob("*.demo")
    _, pairs, _ = load_demonstration(str(path))
    assert pairs[-1].agent_info.done
