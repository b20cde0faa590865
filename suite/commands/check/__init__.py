"""`simple-rl check`: is this trainer broken, and how?"""

from __future__ import annotations

import argparse
import atexit
import os
import traceback

from simple_rl_envs.commands.check.options import add_options
from simple_rl_envs.commands.common import Commands
from simple_rl_envs.envs.errors import SimpleRLError

# The gravest status comes first.
_EXIT_CODES = {"failed": 1, "error": 2, "inconclusive": 3, "passed": 0}


def add_parser(commands: Commands) -> None:
    summary = "name the bugs of a trainer: a train function, or an unmodified program"
    parser = commands.add_parser(
        "check",
        help=summary,
        description=summary,
        usage="%(prog)s [OPTIONS] MODULE:FUNCTION\n       %(prog)s [OPTIONS] -- COMMAND...\n"
        "       %(prog)s [OPTIONS] RECORDING\n       %(prog)s [OPTIONS]",
        epilog="With no trainer, it runs the checks under [tool.simple-rl] in pyproject.toml. "
        "{steps}, {gamma} and {seed} in a COMMAND are filled in. "
        "Exit codes: 0 passed, 1 faulty, 2 could not run, 3 inconclusive, 130 interrupted",
    )
    parser.set_defaults(run=run)
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands start quickly.
    from simple_rl_envs.commands.check.named import chosen_checks
    from simple_rl_envs.commands.check.session import run_checks

    try:
        statuses = {report.status for report in run_checks(chosen_checks(arguments))}
    except (SimpleRLError, OSError, KeyboardInterrupt):
        raise
    except BaseException:  # Python would exit with 1, which here says that the trainer is faulty.
        traceback.print_exc()
        statuses = {"error"}
    finally:
        if arguments.json:  # Registered last, so that it runs before the trainer's own handlers.
            atexit.register(os.dup2, 2, 1)
    return next(code for status, code in _EXIT_CODES.items() if status in statuses)
