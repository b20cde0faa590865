"""Checks what a command line names: a program, a recording, a function or the built-in learner."""

from __future__ import annotations

import argparse
import dataclasses
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from simple_rl_envs import checks
from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.baseline.learner import Learner
from simple_rl_envs.checks.trainer.faults import FAULTS
from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer
from simple_rl_envs.checks.trainer.probes.game.rules import GAMMA_RANGE
from simple_rl_envs.checks.trainer.reports.findings import command_line
from simple_rl_envs.checks.trainer.reports.recorded import judge_recording
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.training_task import Trainer
from simple_rl_envs.checks.trainer.worker_pool import worker_pool
from simple_rl_envs.commands.check.options import TIMEOUT
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidValueError

_SETTINGS = (
    "actions",
    "features",
    "gamma",
    "budget",
    "seed",
    "allow",
    "probes",
    "methods",
    "multi_agent",
)
_OF_A_PROGRAM = ("timeout", "env", "unguarded")


def is_traced(arguments: argparse.Namespace) -> bool:
    """Whether the trace is among the methods."""
    settings = Settings()
    return settings.plan(arguments.methods, arguments.probes and settings.routine)[0]


def check_subject(arguments: argparse.Namespace, workers: ExitStack) -> Report:
    """The report. Any processes that trained are shut down with `workers`."""
    settings = _settings(arguments)
    values = {name: getattr(arguments, name) for name in _OF_A_PROGRAM}
    misplaced = [name for name, own in values.items() if own is not None and own is not False]
    if arguments.program is not None:
        report = _check_program(arguments, settings)
    elif misplaced:
        raise InvalidValueError(f"--{misplaced[0]} is for a program: simple-rl check -- COMMAND...")
    elif _names_a_recording(arguments.trainer):
        report = _judge_again(arguments, settings)
    else:
        with _output_on_stderr():
            train, executor = _prepare(arguments, workers)
            report = checks.check_trainer(
                train, executor=executor, progress=sys.stderr.isatty(), **settings
            )
    injected = FAULTS.get(arguments.inject)
    if injected and report.passed and injected.id not in report.faults:
        hint = f" It takes the probe {injected.probe.name}." if injected.probe else ""
        raise InvalidValueError(f"The fault {injected.id} does not show with these options.{hint}")
    return dataclasses.replace(report, command=report.command or command_of(arguments))


def _names_a_recording(name: str | None) -> bool:
    path = Path(name or "")
    return path.suffix == ".npz" or (path.is_file() and path.suffix != ".py")


def _judge_again(arguments: argparse.Namespace, settings: dict[str, Any]) -> Report:
    if settings.keys() - {"allow"} or arguments.ray or arguments.jobs not in (None, 1):
        raise InvalidValueError(
            "A recording keeps its options. It takes only --allow, what the trainer is meant to "
            "be, and the options for output."
        )
    return judge_recording(Path(arguments.trainer), arguments.allow)


def _check_program(arguments: argparse.Namespace, settings: dict[str, Any]) -> Report:
    from simple_rl_envs.checks.trainer.program.check import check_program

    if not arguments.program:
        raise InvalidValueError("Give a command after --, such as: -- python train.py")
    if arguments.trainer or arguments.inject or arguments.ray or arguments.jobs not in (None, 1):
        raise InvalidValueError("A program takes no MODULE:FUNCTION, --inject, --jobs or --ray.")
    if arguments.multi_agent:
        raise InvalidValueError("--multi-agent is for a function: a program's agents are found.")
    plan = {name: settings.pop(name, None) for name in ("gamma", "methods", "probes")}
    plan["budget"] = arguments.budget
    if plan["gamma"] is not None and not 0 < plan["gamma"] <= 1:
        raise InvalidValueError(f"--gamma must be above 0 and at most 1, got {plan['gamma']}.")
    if plan["gamma"] is not None and GAMMA_RANGE[0] <= plan["gamma"] <= GAMMA_RANGE[1]:
        settings["gamma"] = plan["gamma"]
    timeout = TIMEOUT if arguments.timeout is None else arguments.timeout
    timeout = validation.number("--timeout", timeout, above=0)
    checked = Settings(**settings)
    if not arguments.unguarded:
        _require_guard_or_consent()
    return check_program(arguments.program, checked, timeout=timeout, env=arguments.env, **plan)


def _require_guard_or_consent() -> None:
    from simple_rl_envs.checks.trainer.program.guard import modes

    if modes.best_mode() is not modes.Mode.UNGUARDED:
        return
    if sys.stdin is None or not sys.stdin.isatty():
        raise InvalidValueError(f"{modes.UNCOVERED} To accept that, pass --unguarded.")
    print(f"{modes.UNCOVERED}\nRun it all the same? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidValueError("The program was not started.")


def _settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given. An injected fault adds those under which it shows."""
    given = {n: getattr(arguments, n) for n in _SETTINGS if getattr(arguments, n) is not None}
    probe = FAULTS[arguments.inject].probe if arguments.inject in FAULTS else None
    if probe is None:
        return given
    actions = given.setdefault("actions", probe.game.actions[0])
    if actions not in probe.game.actions:
        raise InvalidValueError(
            f"The fault {arguments.inject} shows only with {' or '.join(probe.game.actions)} "
            f"actions, got --actions {actions}."
        )
    if feature := probe.feature_for(actions):
        given["features"] = [*given.get("features", ()), feature]
    return given


def _prepare(arguments: argparse.Namespace, workers: ExitStack) -> tuple[Trainer, Executor | None]:
    """The trainer, and the executor if any, which is shut down with `workers`."""
    jobs = validation.optional_integer("--jobs", arguments.jobs, minimum=1) or 1
    named = None if arguments.trainer is None else NamedTrainer.parse(arguments.trainer)
    # Importing the trainer may change the directory, and workers must start where it did.
    folder = Path.cwd()
    broken = FAULTS[arguments.inject].learner if arguments.inject in FAULTS else None
    train = (broken or Learner)() if named is None else named.load()
    if arguments.ray is not None:
        cluster = checks.RayExecutor(arguments.ray)
        workers.callback(cluster.shutdown, cancel_futures=True)
        if named is not None:
            cluster.send_by_value(named.module())
        return train, cluster
    if jobs == 1:
        return train, None
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Or each worker would claim every core.
    os.chdir(folder)
    return named or train, workers.enter_context(worker_pool(jobs))


def command_of(arguments: argparse.Namespace) -> str:
    """The command line that names this trainer."""
    words = ["simple-rl", "check"]
    words += [] if arguments.trainer is None else [arguments.trainer]
    words += [] if arguments.inject is None else ["--inject", arguments.inject]
    if arguments.program is not None:
        words += [] if arguments.gamma is None else ["--gamma", str(arguments.gamma)]
        words += [] if arguments.timeout is None else ["--timeout", f"{arguments.timeout:g}"]
        words += [] if arguments.env is None else ["--env", arguments.env]
        words += ["--", *arguments.program]
    return command_line(words)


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
