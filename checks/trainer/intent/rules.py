"""What is known of a rule, be it traced, stored or demanded, and whether two of them agree."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

from ....envs import validation
from ....envs.errors import InvalidValueError
from ..trace.result import Figure, Trace
from .vocabulary import Kind, kind_of

#: The value of a figure that a rule does not have, and of one that is left free.
NONE, ANY = "none", "any"

Agreement: TypeAlias = Literal["holds", "differs", "not seen"]


@dataclass(frozen=True)
class Known:
    """What is known of one figure.

    Attributes:
        value: A word, or the likeliest number.
        low, high: The bounds of a number. If the value is `NONE`, a limit that is wider than `low`
            would not have shown.
        was_read: Whether it comes from a trace, and not from a person.
        varies: Whether another run may give another value.
        where: The trainer's line.
    """

    value: Figure
    low: float = math.inf
    high: float = math.inf
    was_read: bool = False
    varies: bool = False
    where: str = ""

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return self.value if self.low == math.inf else f"{NONE} up to {self.low:.2g}"
        if self.high == math.inf:
            return f"at least {self.low:g}"
        is_rough = self.high - self.low > abs(self.value) / 100 and self.high - self.low > 1e-3
        return f"{self.value:g}" + f" ({self.low:.3g} to {self.high:.3g})" * is_rough


@dataclass(frozen=True)
class Rule:
    """The figures that are known, and the topics of the lines that are unexplained or unseen."""

    figures: Mapping[str, Known]
    unexplained: tuple[str, ...] = ()

    def find(self, name: str) -> dict[str, Known | None]:
        """A figure, or each learner's if they differ in it. `None` is one that was not seen."""
        learners = dict.fromkeys(key.partition(".")[0] for key in self.figures if "." in key)
        each = {f"{own}.{name}": self.figures.get(f"{own}.{name}") for own in learners}
        shared = self.figures.get(name.rpartition(".")[2])
        return each if any(each.values()) else {name: self.figures.get(name, shared)}

    def of_the_policy(self, name: str) -> str:
        """The name of a return's figure, which is the advantage's if the critic has another."""
        return f"advantage_{name}" if any(self.find(f"advantage_{name}").values()) else name


def rule_of(trace: Trace) -> Rule:
    """What a trace read."""
    figures = {}
    for name, value in trace.rule.items():
        exactly = (math.inf, math.inf) if isinstance(value, str) else (value, value)
        low, high = trace.intervals.get(name, exactly)
        figures[name] = Known(value, low, high, True, name in trace.varying, _where(trace, name))
    for name, up_to in trace.absent.items():
        figures[name] = Known(NONE, up_to or math.inf, was_read=True, where=_where(trace, name))
    return Rule(figures, trace.doubts)


def _where(trace: Trace, name: str) -> str:
    return trace.where.get(name, "")


def exact(name: str, given: object) -> Known:
    """A figure as a person gives it: a number, a number as text, a word, or `None`."""
    words = kind_of(name).words
    if given is None or (isinstance(given, str) and given.lower() in (NONE, ANY)):
        return Known(str(given).lower())
    if words:
        return Known(str(validation.choice(name, given, [*words, NONE])))
    try:
        number = validation.number(name, float(given) if isinstance(given, str) else given)
    except ValueError as error:
        if isinstance(given, Real):
            raise
        raise InvalidValueError(f"{name} must be a number or {NONE}, got {given!r}.") from error
    return Known(int(number) if number.is_integer() else number, number, number)


def agreement(kind: Kind, one: Known | None, other: Known | None) -> Agreement:
    """Two figures differ only if no one trainer could have given both."""
    if ANY in (one and one.value, other and other.value):
        return "holds"
    if one is None or other is None or one.varies or other.varies:
        return "not seen"
    if one.value == other.value and isinstance(one.value, str):
        return "holds"
    if kind.words:
        pairs = ((one, other), (other, one))
        is_open = any(a.was_read and kind.may_be.get(str(a.value)) == b.value for a, b in pairs)
        return "not seen" if is_open else "differs"
    lower, upper = sorted((one, other), key=lambda known: known.low)
    size = min(abs(upper.low), abs(lower.high))
    is_apart = upper.low - lower.high > kind.tolerance * size + kind.zero
    if NONE not in (one.value, other.value):
        return "differs" if is_apart else "holds"
    number = other if one.value == NONE else one
    if abs(float(number.value)) <= kind.zero:
        return "holds"
    return "differs" if is_apart or upper.low == math.inf else "not seen"


def agreement_in(name: str, due: Rule, found: Rule, known: Known | None) -> Agreement:
    """How a figure of the second rule, which is `known`, stands to that of the first."""
    kind = kind_of(name)
    along = name.removesuffix(name.rpartition(".")[2]) + kind.along
    if kind.along and along in due.figures:
        others = found.find(along).values()
        if any(agreement(kind_of(along), due.figures[along], own) != "holds" for own in others):
            return "not seen"
    return agreement(kind, due.figures.get(name), known)
