"""The pages whose blocks or commands need PyTorch."""

import os
import shlex
import sys

from simple_rl_envs.cli import main
from support.manual import NEEDS_TORCH, PAGES, ROOT, blocks, commands, over_pages, run_blocks


@over_pages([page for page in PAGES if any(map(NEEDS_TORCH.search, blocks(page, "python")))])
def test_python_blocks_run(page, monkeypatch, tmp_path):
    run_blocks(page, blocks(page, "python"), monkeypatch, tmp_path)


@over_pages([page for page in PAGES if any(map(NEEDS_TORCH.search, commands(page)))])
def test_commands_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for command in filter(NEEDS_TORCH.search, commands(page)):
        assert main(shlex.split(command)) == ("ppo_script" in command), command
