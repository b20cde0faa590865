"""`simple-rl list`: the ids and their known returns."""

from __future__ import annotations

import argparse

from simple_rl_envs.catalogue import CATALOGUE
from simple_rl_envs.commands.common import Commands, table
from simple_rl_envs.known import reference


def add_parser(commands: Commands) -> None:
    summary = "list the ids and their known returns"
    commands.add_parser("list", help=summary, description=summary).set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    rows: list[list[str | float]] = []
    for entry in CATALOGUE:
        known = reference(entry.id)
        returns: list[str | float] = [known.blind_return, known.threshold, known.optimal_return]
        if not entry.scored_by_return:  # In a probe, the right policy may earn less.
            returns = ["-"] * 3
        rows.append([entry.id, entry.api, *returns, entry.skill])
    print(table(["id", "api", "blind", "threshold", "optimal", "tests"], rows))
    return 0
