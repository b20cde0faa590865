"""The numbers that rules compute with.

A rule does not see one agent's number but a `Value`, which stands for that number in every agent
and remembers how it was computed. Whatever is already known is worked out on the spot, so options
cost nothing when the rules run.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ...errors import InvalidTypeError

Kind: TypeAlias = "type[bool] | type[int] | type[float]"
Operand: TypeAlias = "Value | float"

_KINDS: tuple[Kind, ...] = (bool, int, float)  # Each can hold those before it.
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_FOLD: dict[str, Callable[..., Any]] = {
    **_COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    ">>": operator.rshift,
    "neg": operator.neg,
    "not": operator.not_,
    "abs": abs,
    "min": min,
    "max": max,
    "int": int,
    "float": float,
    "float32": lambda x: float(np.float32(x)),
}
# Operands that leave the other one as it is.
_NEUTRAL_LEFT = {"+": 0, "*": 1}
_NEUTRAL_RIGHT = {"+": 0, "-": 0, "*": 1, "/": 1}


def _binary(op: str, *, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        return _combine(op, other, self) if swap else _combine(op, self, other)

    return method


class Value:
    """A bool, int or float of every agent at once.

    It supports arithmetic, comparisons, `abs`, and `&`, `|` and `~` for and, or and not. It has no
    truth value: choose with `where`.
    """

    __slots__ = ("args", "detail", "kind", "op", "uniform")
    __array_ufunc__ = None  # Makes NumPy scalars defer to the operators below.

    def __init__(
        self,
        op: str,
        kind: Kind,
        args: tuple[Value, ...] = (),
        detail: Any = None,
        uniform: bool = False,
    ) -> None:
        self.op = op
        self.kind = kind
        self.args = args
        self.detail = detail
        self.uniform = uniform  # The same for all agents.

    __add__, __radd__ = _binary("+"), _binary("+", swap=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", swap=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", swap=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", swap=True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", swap=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", swap=True)
    __and__, __rand__ = _binary("&"), _binary("&", swap=True)
    __or__, __ror__ = _binary("|"), _binary("|", swap=True)
    __xor__, __rshift__ = _binary("^"), _binary(">>")
    __lt__, __gt__ = _binary("<"), _binary("<", swap=True)
    __le__, __ge__ = _binary("<="), _binary("<=", swap=True)
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _combine("==", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return _combine("!=", self, other)

    def __neg__(self) -> Value:
        return _apply("neg", _widest(self.kind, int), cast(self, _widest(self.kind, int)))

    def __abs__(self) -> Value:
        return _apply("abs", self.kind, self)

    def __invert__(self) -> Value:
        return self.args[0] if self.op == "not" else _apply("not", bool, cast(self, bool))

    def __bool__(self) -> NoReturn:
        raise InvalidTypeError(
            "A rule cannot branch on an agent's state, because it runs for all agents at once. "
            "Use where(condition, a, b) for if, &, | and ~ for and, or and not, and minimum or "
            "maximum for min and max."
        )

    def is_constant(self, number: float) -> bool:
        """Whether this is known, before any agent plays, to equal `number`."""
        return self.op == "constant" and bool(self.detail == number)


def value(operand: Operand) -> Value:
    """Wrap a plain number; a `Value` stays as it is."""
    if isinstance(operand, Value):
        return operand
    plain = operand.item() if isinstance(operand, np.generic) else operand
    if type(plain) not in _KINDS:
        raise InvalidTypeError(f"Rules compute with bools, ints and floats, got {operand!r}.")
    return Value("constant", type(plain), detail=plain, uniform=True)


def cast(operand: Operand, kind: Kind) -> Value:
    """Widen a bool to an int, or either to a float. Narrowing would lose something: it raises."""
    x = value(operand)
    if _widest(x.kind, kind) is not kind:
        raise InvalidTypeError(
            f"A rule gave {x.kind.__name__} where {kind.__name__} is needed. A field keeps the "
            "type that start() gave it, and conditions must be bools."
        )
    return x if x.kind is kind else _apply(kind.__name__, kind, x)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    """`if_true` for the agents that meet the condition, and `if_false` for the others."""
    test, (a, b) = cast(condition, bool), _alike(if_true, if_false)
    if test.op == "constant":
        return a if test.detail else b
    return a if a is b else _apply("where", a.kind, test, a, b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller of the two."""
    return _combine("min", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """The larger of the two."""
    return _combine("max", a, b)


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """`x`, moved into [low, high]."""
    return minimum(maximum(x, low), high)


def every(conditions: Iterable[Operand]) -> Value:
    """Whether all of one agent's conditions hold."""
    return reduce(Value.__and__, conditions, value(True))


def mean(terms: Sequence[Operand]) -> Value:
    """The mean of several numbers of one agent."""
    return reduce(Value.__add__, terms, value(0.0)) / len(terms)


def lookup(table: Iterable[float], index: Operand) -> Value:
    """`table[index]` for a fixed table. The index must be in range on both sides of any `where`."""
    entries = _alike(*table)
    row, numbers = cast(index, int), tuple(entry.detail for entry in entries)
    if not all(entry.op == "constant" for entry in entries):
        raise InvalidTypeError("lookup needs a table of plain numbers.")
    if row.op == "constant":
        return value(numbers[row.detail])
    if len(set(numbers)) == 1:
        return entries[0]
    return Value("lookup", entries[0].kind, (row,), numbers, row.uniform)


def group_sum(term: Operand) -> Value:
    """The sum over all members of the agent's copy of the game, whether still playing or not."""
    x = value(term)
    kind = _widest(x.kind, int)
    return Value("group_sum", kind, (cast(x, kind),))


def through_float32(operand: Operand) -> Value:
    """Round to the nearest float32."""
    x = cast(operand, float)
    if x.op == "where" and any(arg.op == "constant" for arg in x.args):
        # Rounding is slow on Python numbers, and most steps pay a constant.
        return where(x.args[0], through_float32(x.args[1]), through_float32(x.args[2]))
    return _apply("float32", float, x)


def _widest(*kinds: Kind) -> Kind:
    return max(kinds, key=_KINDS.index)


def _alike(*operands: Operand, at_least: Kind = bool) -> list[Value]:
    values = [value(operand) for operand in operands]
    kind = _widest(at_least, *(x.kind for x in values))
    return [cast(x, kind) for x in values]


def _combine(op: str, left: Operand, right: Operand) -> Value:
    logical = op in ("&", "|")
    at_least: Kind = float if op == "/" else bool if logical or op in ("==", "!=") else int
    a, b = _alike(left, right, at_least=at_least)
    if logical and a.kind is bool:
        for known, other in ((a, b), (b, a)):
            if known.op == "constant":
                return other if known.detail == (op == "&") else known
    if op in ("/", "//", "%"):
        # Both sides of a `where` may be computed, and backends differ on dividing by zero.
        b = where(b == 0, 1, b)
    if op in _NEUTRAL_RIGHT and b.is_constant(_NEUTRAL_RIGHT[op]):
        return a
    if op in _NEUTRAL_LEFT and a.is_constant(_NEUTRAL_LEFT[op]):
        return b
    return _apply(op, bool if op in _COMPARISONS else a.kind, a, b)


def _apply(op: str, kind: Kind, *args: Value) -> Value:
    if all(arg.op == "constant" for arg in args):
        return value(kind(_FOLD[op](*(arg.detail for arg in args))))
    return Value(op, kind, args, uniform=all(arg.uniform for arg in args))
