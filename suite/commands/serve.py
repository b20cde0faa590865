"""`simple-rl serve`: an id in the part of the Unity Editor, or of a build."""

from __future__ import annotations

import argparse
import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from simple_rl_envs import envs
from simple_rl_envs.commands.common import Commands, add_id_arguments
from simple_rl_envs.envs import BaseEnv, SimpleRLError, validation
from simple_rl_envs.envs.errors import InvalidValueError
from simple_rl_envs.making import make

_PORT_FLAG = "--mlagents-port"


def add_parser(commands: Commands) -> None:
    summary = "play an id for a trainer that waits for the Unity Editor"
    parser = commands.add_parser("serve", help=summary, description=summary)
    add_scene_arguments(parser)
    parser.add_argument(
        "--port", type=int, default=5004, help="where the trainer listens (default: %(default)s)"
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=60,
        help="how long to wait for the trainer to be there (default: %(default)s)",
    )
    parser.add_argument(
        "--build-args",
        nargs=argparse.REMAINDER,
        help="play a build's part; the rest of the line is what the trainer gave the build",
    )
    parser.set_defaults(run=run)


def add_scene_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `scene_maker` reads."""
    add_id_arguments(parser, seed=False)
    parser.add_argument(
        "--decision-period",
        metavar="TICKS",
        type=int,
        help="report with Unity's timing, and decide once in this many ticks",
    )


def scene_maker(arguments: argparse.Namespace) -> Callable[..., BaseEnv]:
    """The `make_env` for `serve`. It has been tried once, so that a bad option shows at once."""
    options = dict(arguments.options)
    if "seed" in options:
        raise InvalidValueError("The trainer gives the seed, as in mlagents-learn --seed 1.")
    copies = validation.integer("num_envs", options.pop("num_envs", 1), minimum=1)

    def make_env(seed: int, num_areas: int) -> BaseEnv:
        env = make(arguments.id, seed=seed, num_envs=copies * num_areas, **options)
        period = arguments.decision_period
        return env if period is None else envs.UnityTiming(env, decision_period=period)

    make_env(seed=0, num_areas=1).close()
    return make_env


def run(arguments: argparse.Namespace) -> int:
    from simple_rl_envs.unity import serve
    from simple_rl_envs.unity.process import log_file_in

    editor, given = arguments.build_args is None, arguments.build_args or []
    with _logging(log_file_in(given)):
        port = arguments.port if editor else _port_in(given)
        timeout = validation.number("--timeout", arguments.timeout, above=0)
        serve(scene_maker(arguments), port, timeout_wait=timeout, editor=editor)
    return 0


def _port_in(given: Sequence[str]) -> int:
    value = "".join(given[given.index(_PORT_FLAG) + 1 :][:1]) if _PORT_FLAG in given else ""
    if not value.isdecimal():
        raise InvalidValueError(
            f"A build needs {_PORT_FLAG} and a number, which a trainer gives it. Pass its path to "
            "mlagents-learn --env, or to UnityEnvironment."
        )
    return int(value)


@contextlib.contextmanager
def _logging(file: Path | None) -> Iterator[None]:
    """Show the player's log. ML-Agents hides a build's output, so errors go in its file too."""
    log = logging.getLogger("simple_rl_envs.unity")
    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(file, "w", "utf-8")
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        if file:
            log.error("%s", error, exc_info=not isinstance(error, SimpleRLError))
        raise
    finally:
        log.setLevel(level)
        log.removeHandler(handler)
        handler.close()
