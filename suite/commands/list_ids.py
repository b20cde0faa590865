"""`simple-rl list`: the ids and their known returns."""

from __future__ import annotations

import argparse

from simple_rl_envs.catalogue import TASKS, entries
from simple_rl_envs.commands.common import Commands, table
from simple_rl_envs.known import reference


def add_parser(commands: Commands) -> None:
    summary = "list the tasks and their known returns"
    parser = commands.add_parser("list", help=summary, description=summary)
    parser.add_argument("--probes", action="store_true", help="list the checker's probes instead")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    print(_probes() if arguments.probes else _tasks())
    return 0


def _tasks() -> str:
    rows: list[list[str | float]] = []
    for task in TASKS:
        known = reference(task.id)
        returns = (known.blind_return, known.threshold, known.optimal_return)
        rows.append([task.id, task.api, *returns, task.skill])
    return table(["id", "api", "blind", "threshold", "optimal", "tests"], rows)


def _probes() -> str:
    """They have no returns to list: in several, the right policy earns less."""
    rows = [[entry.id, entry.api, entry.skill] for entry in entries() if entry not in TASKS]
    return table(["id", "api", "tests"], rows)
