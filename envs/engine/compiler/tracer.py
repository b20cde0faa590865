"""The numbers that rules compute with.

A rule does not see one agent's number but a `Value`, which stands for that number in every agent
and remembers how it was computed. Whatever is already known is worked out on the spot, so options
cost nothing when the rules run. What cannot be worked out, such as the root of -1, stays as a
recorded operation: it is an error only if its result is used.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ...errors import InvalidTypeError, InvalidValueError

Kind: TypeAlias = "type[bool] | type[int] | type[float]"
Operand: TypeAlias = "Value | float"

#: The operations on floats that may have no finite result.
FUNCTIONS: dict[str, Callable[..., float]] = {
    "sqrt": math.sqrt,
    "exp": math.exp,
    "sin": math.sin,
    "cos": math.cos,
    "power": math.pow,
}
#: The operations whose result, on floats, may be too large.
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "group_sum", "float32")
#: The operations of `Dice`. Their `detail` is the same draw, spelled out in 64-bit arithmetic.
DRAWS = ("below", "uniform")
#: Set while the rules run for an agent that is alone, whose `group_sum` is its own term.
ALONE = ContextVar("ALONE", default=False)

_KINDS: tuple[Kind, ...] = (bool, int, float)  # Each can hold those before it.
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_FOLD: dict[str, Callable[..., Any]] = {
    **_COMPARISONS,
    **FUNCTIONS,
    "floor": math.floor,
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
    "float32": lambda x: struct.unpack("<f", struct.pack("<f", x))[0],
}
# Operands that leave the other one as it is.
_NEUTRAL_LEFT = {"+": 0, "*": 1}
_NEUTRAL_RIGHT = {"+": 0, "-": 0, "*": 1, "/": 1}
# NumPy hands `np.float64(2) * value` and the like to the value, under these names.
_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "true_divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
}
_USE_HELPERS = (
    "Use ** and abs, or sqrt, exp, sin, cos, floor, minimum, maximum and clip from "
    "simple_rl_envs.envs.rules."
)


def _binary(op: str, *, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        return _combine(op, other, self) if swap else _combine(op, self, other)

    return method


def _conversion(convert: Callable[..., Any], attempt: str, advice: str) -> Callable[..., Any]:
    """A method that needs one plain number, which only a constant has."""

    def method(self: Value, *arguments: Any) -> Any:
        if self.op != "constant":
            raise InvalidTypeError(
                f"A rule cannot {attempt}, because it runs for all agents at once. {advice}"
            )
        return convert(self.detail, *arguments)

    return method


class Value:
    """A bool, int or float of every agent at once.

    It supports arithmetic, comparisons, `abs`, and `&`, `|` and `~` for and, or and not. Unless it
    is a constant it has no truth value: choose with `where`.
    """

    __slots__ = ("args", "detail", "kind", "op", "uniform")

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

    __bool__ = _conversion(
        bool,
        "branch on an agent's state",
        "Use where(condition, a, b) for if, &, | and ~ for and, or and not, and minimum or "
        "maximum for min and max.",
    )
    __hash__ = _conversion(
        hash,
        "look for an agent's state in a set or a dict",
        "Write (x == 0) | (x == 1) for x in {0, 1}, and lookup(table, x) for a dict.",
    )
    __index__ = _conversion(
        operator.index,
        "index or count with an agent's state",
        "Write lookup(items, i) for items[i]. To change one item, or to loop, go over all places: "
        "[where(i == place, new, old) for place, old in enumerate(items)].",
    )
    __float__ = _conversion(
        float, "pass an agent's state to float() or to the math module", _USE_HELPERS
    )
    __int__ = __trunc__ = _conversion(
        int,
        "pass an agent's state to int()",
        "Use floor(x) for a float, and where(condition, 1, 0) for a bool.",
    )
    __round__ = _conversion(round, "pass an agent's state to round()", "Use floor(x + 0.5).")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Value:
        first = inputs[0]
        if ufunc.__name__ in _REFLECTED and first is not self and np.ndim(first) == 0:
            number = first.item() if isinstance(first, np.ndarray) else first
            return getattr(self, _REFLECTED[ufunc.__name__])(number)
        raise InvalidTypeError(
            f"A rule cannot pass an agent's state to NumPy's {ufunc.__name__}. {_USE_HELPERS}"
        )

    def __repr__(self) -> str:
        return repr(self.detail) if self.op == "constant" else f"<symbolic {self.kind.__name__}>"

    def __format__(self, form: str) -> str:
        return format(self.detail, form) if self.op == "constant" else repr(self)

    def __pow__(self, exponent: Operand) -> Value:
        if not isinstance(exponent, int | np.integer) or exponent < 0:
            return _apply("power", float, cast(self, float), cast(exponent, float))
        # By multiplying, which keeps an int an int and rounds alike on every backend.
        power = cast(1, _widest(self.kind, int))
        for bit in f"{exponent:b}":
            power = power * power * self if bit == "1" else power * power
        return power

    def __rpow__(self, base: Operand) -> Value:
        return value(base) ** self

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

    def is_constant(self, number: float) -> bool:
        """Whether this is known, before any agent plays, to equal `number`."""
        return self.op == "constant" and bool(self.detail == number)


class Values(list[Value]):
    """A list that refuses to be compared with a number, which a plain one would answer with no."""

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Value | int | float | np.generic):
            refuse_comparison("a list")
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def refuse_comparison(what: str) -> NoReturn:
    """Raise for a comparison of several numbers with one."""
    raise InvalidTypeError(
        f"A rule compared {what} with a number. Take one item first, as in action.discrete[0] == 1."
    )


def inputs_first(
    root: Value,
    done: Container[int],
    inputs: Callable[[Value], Sequence[Value]] = operator.attrgetter("args"),
) -> Iterator[Value]:
    """The values that `root` needs, and then itself. The caller adds the `id` of each to `done`."""
    stack = [root]  # Not recursion: a sum over many dimensions is a long chain.
    while stack:
        if id(stack[-1]) in done:
            stack.pop()
        elif missing := [arg for arg in inputs(stack[-1]) if id(arg) not in done]:
            stack.extend(reversed(missing))
        else:
            yield stack.pop()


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


def sqrt(x: Operand) -> Value:
    """The square root of a number that is not negative."""
    return _apply("sqrt", float, cast(x, float))


def exp(x: Operand) -> Value:
    """e to the power of `x`."""
    return _apply("exp", float, cast(x, float))


def sin(x: Operand) -> Value:
    """The sine of an angle in radians."""
    return _apply("sin", float, cast(x, float))


def cos(x: Operand) -> Value:
    """The cosine of an angle in radians."""
    return _apply("cos", float, cast(x, float))


def floor(x: Operand) -> Value:
    """The largest int that is not above `x`."""
    number = value(x)
    return _apply("floor", int, number) if number.kind is float else cast(number, int)


def lookup(table: Iterable[Operand], index: Operand) -> Value:
    """`table[index]`, for a table of numbers or of an agent's values. -1 is the last entry."""
    if isinstance(table, Mapping):
        raise InvalidTypeError("lookup needs a list or a tuple, with the entry for i in place i.")
    entries, row = _alike(*table), cast(index, int)
    if not entries:
        raise InvalidValueError("lookup needs a table with at least one entry.")
    if row.op == "constant" and -len(entries) <= row.detail < len(entries):
        return entries[row.detail]
    if not all(entry.op == "constant" for entry in entries):
        row, chosen = lookup(range(len(entries)), row), entries[0]
        for place, entry in enumerate(entries[1:], 1):
            chosen = where(row == place, entry, chosen)
        return chosen
    numbers = tuple(entry.detail for entry in entries)
    if len(set(numbers)) == 1:
        return entries[0]
    return Value("lookup", entries[0].kind, (row,), numbers, row.uniform)


def group_sum(term: Operand) -> Value:
    """The sum over all members of the agent's copy of the game, whether still playing or not."""
    x = value(term)
    kind = _widest(x.kind, int)
    return cast(x, kind) if ALONE.get() else Value("group_sum", kind, (cast(x, kind),))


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
    if a.kind is float and op in ("&", "|", "^", ">>"):
        raise InvalidTypeError(
            f"A rule gave a float to {op}. Put comparisons in parentheses, as in (x > 0) & (y > 0)."
        )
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
        with suppress(ValueError, OverflowError):
            result = kind(_FOLD[op](*(arg.detail for arg in args)))
            if kind is not float or op not in ARITHMETIC or math.isfinite(result):
                return value(result)
    return Value(op, kind, args, uniform=all(arg.uniform for arg in args))
