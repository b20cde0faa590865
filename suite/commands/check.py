"""`simple-rl check`: is this trainer broken, and how?"""

from __future__ import annotations

import argparse
import dataclasses
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simple_rl_envs import checks
from simple_rl_envs.checks.trainer.faults import FAULTS
from simple_rl_envs.checks.trainer.probes.definitions import FEATURES, PROBES
from simple_rl_envs.checks.trainer.probes.game.rules import ACTIONS, GAMMA_RANGE
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.commands.common import Commands
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidValueError

if TYPE_CHECKING:
    from simple_rl_envs.checks.trainer.training_task import Trainer

_EXIT_CODES = {"passed": 0, "failed": 1, "error": 2, "inconclusive": 3}
_SETTINGS = ("actions", "features", "gamma", "budget", "seed", "allow", "probes")


def add_parser(commands: Commands) -> None:
    summary = "train a trainer on tiny probes, and name its bugs"
    parser = commands.add_parser(
        "check",
        help=summary,
        description=summary,
        epilog="exit codes: 0 passed, 1 faulty, 2 could not run, 3 inconclusive, 130 interrupted",
    )
    parser.set_defaults(run=run)
    trainer = parser.add_mutually_exclusive_group().add_argument
    trainer(
        "trainer",
        metavar="MODULE:FUNCTION",
        nargs="?",
        help="a module or file, and a function if not `train` (default: a built-in learner)",
    )
    trainer("--inject", metavar="FAULT", choices=FAULTS, help="break the learner: %(choices)s")

    add, (low, high) = parser.add_argument, GAMMA_RANGE
    names: dict[str, Any] = {"type": lambda text: text.split(","), "action": "extend"}
    add("--actions", choices=ACTIONS, help=f"the kind of action (default: {Settings.actions})")
    add("--features", metavar="NAMES", help=f"any of {','.join(FEATURES)}", **names)
    add("--gamma", type=float, help=f"the discount, {low} to {high} (default: {Settings.gamma})")
    add("--budget", type=float, help=f"scales the training (default: {Settings.budget:g})")
    add("--seed", type=int, help=f"the seed (default: {Settings.seed})")
    add("--allow", metavar="FAULTS", help="faults that do not fail the check", **names)
    add("--probe", dest="probes", metavar="NAMES", help="run only these probes", **names)
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--html", metavar="PATH", type=Path, help="also write a page that draws each probe")
    place = parser.add_mutually_exclusive_group().add_argument
    place("--jobs", metavar="N", type=int, default=1, help="train in N processes")
    place("--ray", metavar="ADDRESS", help="train on the running Ray cluster at this address")


def run(arguments: argparse.Namespace) -> int:
    page: Path | None = arguments.html
    if page is not None and (page.is_dir() or page.suffix == ".py" or not page.parent.is_dir()):
        raise InvalidValueError(f"--html needs a page's path in an existing folder, got {page}.")
    with ExitStack() as workers:
        with _output_on_stderr():
            train, executor = _prepare(arguments)
            if executor is not None:
                workers.callback(executor.shutdown, cancel_futures=True)
            report = checks.check_trainer(
                train, executor=executor, progress=sys.stderr.isatty(), **_settings(arguments)
            )
        report = dataclasses.replace(report, command=_command(arguments))
        print(report.to_json().rstrip() if arguments.json else report, flush=True)
        if page is not None:
            page.write_text(report.to_html(), encoding="utf-8", errors="backslashreplace")
    if report.interrupted:
        raise KeyboardInterrupt
    return _EXIT_CODES[report.status]


def _settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given. An injected fault brings those under which it shows."""
    implied: dict[str, Any] = {}
    for probe in PROBES.values():
        if probe.fault == arguments.inject:
            implied = {"actions": probe.game.actions[0], "features": filter(None, [probe.feature])}
    given = {name: getattr(arguments, name) for name in _SETTINGS}
    return implied | {name: value for name, value in given.items() if value is not None}


def _prepare(arguments: argparse.Namespace) -> tuple[Trainer, Executor | None]:
    # Imported here, so that other commands start quickly.
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from simple_rl_envs.checks.trainer.baseline.injections import INJECTIONS
    from simple_rl_envs.checks.trainer.baseline.learner import Learner
    from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer

    jobs = validation.integer("--jobs", arguments.jobs, minimum=1)
    named = None if arguments.trainer is None else NamedTrainer.parse(arguments.trainer)
    train = INJECTIONS.get(arguments.inject, Learner)() if named is None else named.load()
    if arguments.ray is not None:
        cluster = checks.RayExecutor(arguments.ray)
        if named is not None:
            cluster.send_by_value(named.module())
        return train, cluster
    if jobs == 1:
        return train, None
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Or each worker would claim every core.
    # Forking is unsafe once a library has started threads, and Windows cannot do it.
    return named or train, ProcessPoolExecutor(jobs, get_context("spawn"))


def _command(arguments: argparse.Namespace) -> str:
    words = ["simple-rl", "check"]
    words += [] if arguments.trainer is None else [arguments.trainer]
    words += [] if arguments.inject is None else ["--inject", arguments.inject]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


@contextmanager
def _output_on_stderr() -> Iterator[None]:
    """Keep what trainers print, in workers and compiled code too, out of the report."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
