"""A line of the trace's table, and the faults that can make it wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..result import Sample
from .run import Run


class NotSeen(NamedTuple):
    """Why a topic could not be read.

    If `soon`, a longer run may show it. If `vital`, the trace cannot pass without it.
    """

    reason: str
    soon: bool = False
    vital: bool = False


class Wrong(NamedTuple):
    """What a trainer does and what it should, with a step and a line of its code that show it."""

    found: str
    due: str
    sample: Sample | None = None
    where: str = ""


Test: TypeAlias = Callable[[Run], Wrong | None]


@dataclass
class Topic:
    """One part of an update rule.

    Attributes:
        title: Its name in the table.
        describe: Used when no fault is found. It gives what the trainer does if that was seen to be
            right, else `NotSeen`, or `None` if this kind of trainer has no such part.
        tests: A function for each fault, with the fault's id.
    """

    title: str
    describe: Callable[[Run], str | NotSeen | None]
    tests: list[tuple[str, Test]] = field(default_factory=list)

    def fault(self, name: str) -> Callable[[Test], Test]:
        """Decorates a function that finds the fault with this id."""

        def add(test: Test) -> Test:
            self.tests.append((name, test))
            return test

        return add


def topic(title: str) -> Callable[[Callable[[Run], str | NotSeen | None]], Topic]:
    """Makes a topic of the function that describes it."""
    return lambda describe: Topic(title, describe)
