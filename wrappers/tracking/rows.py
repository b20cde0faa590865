"""Which agents get the rows of a Gymnasium or Stable-Baselines3 adapter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...envs import validation
from ...envs.errors import InvalidValueError

#: Each agent that is tracked has a name and records in Python, which for this many take seconds.
MOST_TRACKED_AGENTS = 10**6


@dataclass(frozen=True)
class Rows:
    """Which agents an adapter wants rows for, and what it can show.

    Attributes:
        behaviors: Their behaviors. None at all stands for the only one there is.
        count: How many rows there are. By default, as many as there are agents at the start.
        hold: Whether a finished agent keeps its row until its group ends, and rows may be silent.
        allow_idle: Whether any row may be silent or empty.
    """

    behaviors: tuple[str, ...] = ()
    count: int | None = None
    hold: bool = False
    allow_idle: bool = False


def read_max_agents(given: object) -> int | None:
    """The adapters' argument `max_agents`."""
    return (
        None if given is None else validation.integer("max_agents", given, 1, MOST_TRACKED_AGENTS)
    )


def only_behavior(specs: Mapping[str, Any]) -> str:
    """The name of the only behavior, or an error that says how to choose."""
    if len(specs) > 1:
        raise InvalidValueError(
            f"The environment has several behaviors, {list(specs)}. Choose one with behavior=, and "
            "the others get empty actions. If their spaces are equal, a vector adapter takes a "
            "list of them. ToPettingZooParallel drives them all."
        )
    return next(iter(specs))
