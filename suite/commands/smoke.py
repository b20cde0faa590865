"""`simple-rl smoke`: every id through every API, held against its known optimum."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, dataclass

from simple_rl_envs.catalogue import Entry, entries, find
from simple_rl_envs.commands.common import Commands, table
from simple_rl_envs.envs.task import average
from simple_rl_envs.evaluation import TOLERANCE
from simple_rl_envs.known import reference
from simple_rl_envs.rollouts import apis, play

FORMAT_VERSION = 1
_EPISODES = 8


@dataclass(frozen=True)
class Row:
    """One id through one API. `problem` is `None` if all is well."""

    id: str
    api: str
    optimal_return: float
    expert_return: float
    random_return: float
    problem: str | None


def add_parser(commands: Commands) -> None:
    summary = "play every id through every API, with the expert and at random"
    parser = commands.add_parser("smoke", help=summary, description=summary)
    parser.add_argument("ids", metavar="ID", nargs="*", help="the ids to play (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="the seed (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    chosen = [find(env_id) for env_id in arguments.ids] or entries()
    by_id = [[_try(entry, api, arguments.seed) for api in apis(entry)] for entry in chosen]
    rows = [row for own in by_id for row in own]
    failed = sum(row.problem is not None for row in rows)
    if arguments.json:
        results = [asdict(row) for row in rows]
        report = {"version": FORMAT_VERSION, "passed": not failed, "results": results}
        print(json.dumps(report, indent=2))
    else:
        print(table(["id", "through", "expert", "random", "result"], list(map(_cells, by_id))))
        print(f"\n{len(rows) - failed} of {len(rows)} runs are as they should be.")
    return 1 if failed else 0


def _cells(rows: list[Row]) -> list[str | float]:
    """One id's line: its mean returns over the APIs, and the problem of each API that has one."""
    problems = "; ".join(f"{row.api}: {row.problem}" for row in rows if row.problem)
    expert = average([row.expert_return for row in rows])
    random = average([row.random_return for row in rows])
    return [rows[0].id, ", ".join(row.api for row in rows), expert, random, problems or "ok"]


def _try(entry: Entry, api: str, seed: int) -> Row:
    best = reference(entry.id).optimal_return
    expert = play(entry, api, "expert", _EPISODES, seed)
    random = play(entry, api, "random", _EPISODES, seed)
    problem = None
    if not entry.scored_by_return:
        # The same seeds give the same episodes, so every API must agree with the protocol.
        gaps = zip(expert, play(entry, "protocol", "expert", _EPISODES, seed), strict=True)
        if not all(abs(here - there) <= TOLERANCE for here, there in gaps):
            problem = "the expert's returns differ from those through the protocol"
    elif not max(expert + random) <= best + TOLERANCE:
        problem = f"an episode beat the optimum with {max(expert + random):.6f}"
    elif not min(expert) >= best - TOLERANCE:
        problem = f"the expert missed the optimum with {min(expert):.6f}"
    return Row(entry.id, api, best, average(expert), average(random), problem)
