"""The flags of `simple-rl check`. Each is also a key of a named check in pyproject.toml."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from simple_rl_envs.checks.trainer.faults import FAULTS
from simple_rl_envs.checks.trainer.intent.algorithms import ALGORITHMS
from simple_rl_envs.checks.trainer.probes.definitions import FEATURES
from simple_rl_envs.checks.trainer.probes.game.rules import ACTIONS, GAMMA_RANGE
from simple_rl_envs.checks.trainer.settings import Settings

TIMEOUT = 300.0
_INJECTABLE = ["none", *(fault.id for fault in FAULTS.values() if fault.learner)]


def add_options(parser: argparse.ArgumentParser) -> None:
    """A flag that is not given is `None` or false, so that it leaves a named check's key alone."""
    parser.set_defaults(program=None)
    names: dict[str, Any] = {"type": _names, "action": "extend"}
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
    trainer("--only", metavar="NAMES", help="run only these checks of pyproject.toml", **names)

    add, (low, high) = parser.add_argument, GAMMA_RANGE
    add("--actions", choices=ACTIONS, help=f"the kind of action (default: {Settings.actions})")
    add("--features", metavar="NAMES", help=f"any of {','.join(FEATURES)}", **names)
    add("--gamma", type=float, help=f"the discount, {low} to {high} (default: {Settings.gamma})")
    add("--budget", type=float, help="scales the training (default: 1, or 4 for a program)")
    add("--seed", type=int, help=f"the seed (default: {Settings.seed})")
    add("--allow", metavar="FAULTS", help="faults that do not fail the check", **names)
    add("--multi-agent", action="store_const", const=True, help="give every probe as PettingZoo's")
    add("--probe", dest="probes", metavar="NAMES", help="run only these probes", **names)
    add("--methods", metavar="NAMES", help="trace, learn (the probes), or both", **names)
    limit = f"for a program's trace, and for all its probes (default: {TIMEOUT:g})"
    add("--timeout", metavar="SECONDS", type=float, help=limit)
    add("--env", metavar="MODULE:CLASS", help="a program's environment, if it is no gym.Env")
    add("--unguarded", action="store_true", help="where there is no kernel guard, do not ask")
    place = parser.add_mutually_exclusive_group().add_argument
    place("--jobs", metavar="N", type=int, help="train in N processes")
    place("--ray", metavar="ADDRESS", help="train on the running Ray cluster at this address")

    add = parser.add_argument_group("what the trainer is meant to be").add_argument
    add("--algorithm", metavar="NAME", help=f"one of {', '.join(ALGORITHMS)}")
    figures = "figures of its rule, such as clip=0.2,tau=0.005"
    add("--expect", metavar="FIGURES", type=_figures, action="extend", help=figures)
    add("--baseline", metavar="PATH", type=Path, help="a file with its rule as it was")
    add("--update-baseline", action="store_true", help="write that file anew")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--html", metavar="PATH", type=Path, help="also write a page that draws the findings")
    add("--junit", metavar="PATH", type=Path, help="also write JUnit's XML")
    add("--record", metavar="PATH", type=Path, help="also save the trace's recording")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _figures(text: str) -> list[tuple[str, str]]:
    pairs = [own.partition("=") for own in _names(text)]
    if not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, as in clip=0.2, got {text!r}")
    return [(name.strip(), value.strip()) for name, _, value in pairs]
