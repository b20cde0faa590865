"""`simple-rl check`: is this trainer broken, and how?"""

from __future__ import annotations

import argparse
import atexit
import dataclasses
import os
import shlex
import subprocess
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simple_rl_envs import checks
from simple_rl_envs.checks.trainer.faults import FAULTS
from simple_rl_envs.checks.trainer.probes.definitions import FEATURES
from simple_rl_envs.checks.trainer.probes.game.rules import ACTIONS, GAMMA_RANGE
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.trace.storage import DOCUMENT
from simple_rl_envs.commands.common import Commands
from simple_rl_envs.commands.output_file import output_file
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidValueError, SimpleRLError

if TYPE_CHECKING:
    from simple_rl_envs.checks import Report
    from simple_rl_envs.checks.trainer.training_task import Trainer

_EXIT_CODES = {"passed": 0, "failed": 1, "error": 2, "inconclusive": 3}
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
_TIMEOUT = 300.0
_PAGE_SIGNATURE = b"<title>Trainer check: "
_NO_FAULT = "none"
_INJECTABLE = [_NO_FAULT, *(fault.id for fault in FAULTS.values() if fault.learner)]


def add_parser(commands: Commands) -> None:
    summary = "name the bugs of a trainer: a train function, or an unmodified program"
    parser = commands.add_parser(
        "check",
        help=summary,
        description=summary,
        usage="%(prog)s [OPTIONS] MODULE:FUNCTION\n       %(prog)s [OPTIONS] -- COMMAND...\n"
        "       %(prog)s [OPTIONS] RECORDING",
        epilog="{steps}, {gamma} and {seed} in a COMMAND are filled in. "
        "Exit codes: 0 passed, 1 faulty, 2 could not run, 3 inconclusive, 130 interrupted",
    )
    parser.set_defaults(run=run, program=None)
    trainer = parser.add_mutually_exclusive_group().add_argument
    trainer(
        "trainer",
        metavar="MODULE:FUNCTION",
        nargs="?",
        help="a module or file, and a function if not `train`; or what --record saved",
    )
    trainer(
        "--inject",
        metavar="FAULT",
        choices=_INJECTABLE,
        help="check the built-in learner, with this fault: %(choices)s",
    )

    add, (low, high) = parser.add_argument, GAMMA_RANGE
    names: dict[str, Any] = {"type": lambda text: text.split(","), "action": "extend"}
    add("--actions", choices=ACTIONS, help=f"the kind of action (default: {Settings.actions})")
    add("--features", metavar="NAMES", help=f"any of {','.join(FEATURES)}", **names)
    add("--gamma", type=float, help=f"the discount, {low} to {high} (default: {Settings.gamma})")
    add("--budget", type=float, help="scales the training (default: 1, or 4 for a program)")
    add("--seed", type=int, help=f"the seed (default: {Settings.seed})")
    add("--allow", metavar="FAULTS", help="faults that do not fail the check", **names)
    add("--multi-agent", action="store_const", const=True, help="give every probe as PettingZoo's")
    add("--probe", dest="probes", metavar="NAMES", help="run only these probes", **names)
    add("--methods", metavar="NAMES", help="trace, learn (the probes), or both", **names)
    limit = f"for a program's trace, and for all its probes (default: {_TIMEOUT:g})"
    add("--timeout", metavar="SECONDS", type=float, help=limit)
    add("--env", metavar="MODULE:CLASS", help="a program's environment, if it is no gym.Env")
    add("--unguarded", action="store_true", help="where there is no kernel guard, do not ask")
    add("--record", metavar="PATH", type=Path, help="also save the trace's recording")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--html", metavar="PATH", type=Path, help="also write a page that draws the findings")
    place = parser.add_mutually_exclusive_group().add_argument
    place("--jobs", metavar="N", type=int, default=1, help="train in N processes")
    place("--ray", metavar="ADDRESS", help="train on the running Ray cluster at this address")


def run(arguments: argparse.Namespace) -> int:
    try:
        return _check(arguments)
    except (SimpleRLError, OSError, KeyboardInterrupt):
        raise
    except BaseException:  # Python would exit with 1, which here says that the trainer is faulty.
        traceback.print_exc()
        return _EXIT_CODES["error"]
    finally:
        if arguments.json:  # Registered last, so that it runs before the trainer's own handlers.
            atexit.register(os.dup2, 2, 1)


def _check(arguments: argparse.Namespace) -> int:
    if arguments.program is None and arguments.trainer is None and arguments.inject is None:
        raise InvalidValueError(
            "Say what to check:\n"
            "  simple-rl check -- python train.py    a program, with its arguments\n"
            "  simple-rl check my_file.py:train      a function\n"
            "  simple-rl check --inject none         the built-in learner, sound or with a fault"
        )
    page = output_file("--html", arguments.html, kind="a check's page", signature=_PAGE_SIGNATURE)
    saved = output_file(
        "--record", arguments.record, kind="a recording", signature=DOCUMENT.encode()
    )
    settings = _settings(arguments)
    if (
        saved is not None
        and not Settings().plan(arguments.methods, arguments.probes and Settings().routine)[0]
    ):
        raise InvalidValueError("--record needs the trace: add it to --methods.")
    with ExitStack() as workers:
        if arguments.program is not None:
            report = _check_program(arguments, settings)
        elif arguments.timeout is not None or arguments.unguarded or arguments.env:
            option = (
                "--unguarded" if arguments.unguarded else "--env" if arguments.env else "--timeout"
            )
            raise InvalidValueError(f"{option} is for a program: simple-rl check -- COMMAND...")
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
            raise InvalidValueError(
                f"The fault {injected.id} does not show with these options.{hint}"
            )
        report = dataclasses.replace(report, command=report.command or _command(arguments))
        print(report.to_json().rstrip() if arguments.json else report, flush=True)
        if page is not None:
            page.write_text(report.to_html(), encoding="utf-8", errors="backslashreplace")
        if report.interrupted:
            raise KeyboardInterrupt
        if saved is not None:
            from simple_rl_envs.checks.trainer.reports.recorded import save_recording

            save_recording(report, saved)
    return _EXIT_CODES[report.status]


def _names_a_recording(name: str | None) -> bool:
    return name is not None and Path(name).is_file() and Path(name).suffix != ".py"


def _judge_again(arguments: argparse.Namespace, settings: dict[str, Any]) -> Report:
    from simple_rl_envs.checks.trainer.reports.recorded import judge_recording

    if settings.keys() - {"allow"} or arguments.ray or arguments.jobs != 1:
        raise InvalidValueError(
            "A recording keeps its options. It takes only --allow, --json and --html."
        )
    return judge_recording(Path(arguments.trainer), arguments.allow)


def _check_program(arguments: argparse.Namespace, settings: dict[str, Any]) -> Report:
    from simple_rl_envs.checks.trainer.program.check import check_program

    if not arguments.program:
        raise InvalidValueError("Give a command after --, such as: -- python train.py")
    if arguments.trainer or arguments.inject or arguments.ray or arguments.jobs != 1:
        raise InvalidValueError("A program takes no MODULE:FUNCTION, --inject, --jobs or --ray.")
    if arguments.multi_agent:
        raise InvalidValueError("--multi-agent is for a function: a program must use Gymnasium.")
    plan = {name: settings.pop(name, None) for name in ("gamma", "methods", "probes")}
    plan["budget"] = arguments.budget
    if plan["gamma"] is not None and not 0 < plan["gamma"] <= 1:
        raise InvalidValueError(f"--gamma must be above 0 and at most 1, got {plan['gamma']}.")
    if plan["gamma"] is not None and GAMMA_RANGE[0] <= plan["gamma"] <= GAMMA_RANGE[1]:
        settings["gamma"] = plan["gamma"]
    timeout = _TIMEOUT if arguments.timeout is None else arguments.timeout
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
    # Imported here, so that other commands start quickly.
    from simple_rl_envs.checks.trainer.baseline.learner import Learner
    from simple_rl_envs.checks.trainer.named_trainer import NamedTrainer
    from simple_rl_envs.checks.trainer.worker_pool import worker_pool

    jobs = validation.integer("--jobs", arguments.jobs, minimum=1)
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


def _command(arguments: argparse.Namespace) -> str:
    words = ["simple-rl", "check"]
    words += [] if arguments.trainer is None else [arguments.trainer]
    words += [] if arguments.inject is None else ["--inject", arguments.inject]
    if arguments.program is not None:
        words += [] if arguments.gamma is None else ["--gamma", str(arguments.gamma)]
        words += [] if arguments.timeout is None else ["--timeout", f"{arguments.timeout:g}"]
        words += [] if arguments.env is None else ["--env", arguments.env]
        words += ["--", *arguments.program]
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
