"""Works out between which bounds each number lies, so that most need no guard at run time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .ir import Program
from .tracer import ARITHMETIC, Kind, Value, inputs_first

# A field whose range still grows after this many steps is taken to grow without end.
_STEPS_TO_SETTLE = 3


class Range(NamedTuple):
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high

    def joined(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


@cache
def finite_floats(bits: int) -> Range:
    """The floats of this width, short of the infinities."""
    largest = float(np.finfo(f"float{bits}").max)
    return Range(-largest, largest)


_ANY_FLOAT = Range(-math.inf, math.inf)


class Ranges:
    """The ranges of the numbers in some programs that share their state.

    Args:
        programs: They may run in any order, any number of times.
        known: What comes from outside: the ranges of `"clock"`, `"member"`, any other `"argument"`
            and each `("discrete", column)`; and of cells that others write to.
        bits: The width of the backend's numbers.

    Attributes:
        full: For each kind of number, those that do not overflow.
    """

    def __init__(
        self, programs: Sequence[Program], known: Mapping[object, Range], bits: int
    ) -> None:
        self.bits = bits
        self.full: dict[Kind, Range] = {
            bool: Range(0, 1),
            int: Range(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1),
            float: finite_floats(bits),
        }
        self._known, self._members = dict(known), programs[0].members
        stores = [pair for program in programs for pair in program.stores()]
        stores = [(cell, new) for cell, new in stores if cell.kind is not bool and not cell.output]
        steps, growing = 0, True
        while growing:
            self._ranges: dict[int, Range] = {}  # By id, since == on values builds a value.
            steps, growing = steps + 1, False
            for cell, new in stores:
                held = self._known.get(cell, Range(0, 0))
                if not self.of(new).within(*held):
                    held, growing = held.joined(self.of(new)), True
                    settling = steps <= _STEPS_TO_SETTLE
                    self._known[cell] = held if settling else held.joined(self.full[cell.kind])

    def of(self, root: Value) -> Range:
        """The range of a number as the backend holds it, unless a guard has found it to fail."""
        if id(root) in self._ranges:
            return self._ranges[id(root)]
        for node in inputs_first(root, self._ranges, _operands):
            full = self.full[node.kind]
            exact = full if node.kind is bool else self.exact(node)
            may_be_infinite = node.kind is float and node.op not in ARITHMETIC
            self._ranges[id(node)] = exact if may_be_infinite or exact.within(*full) else full
        return self._ranges[id(root)]

    def exact(self, node: Value) -> Range:
        """The range of the operation's true result, which may not fit the backend's numbers."""
        op, detail = node.op, node.detail
        if op in ("constant", "lookup"):
            numbers = detail if op == "lookup" else [detail]
            if node.kind is float and not all(map(math.isfinite, numbers)):
                return _ANY_FLOAT
            return Range(min(numbers), max(numbers))
        if op == "load":
            return self._known.get(detail, Range(0, 0))
        if op == "action":
            return self._known[detail[:2]] if node.kind is int else self.full[float]
        if op == "argument" and node.kind is float:
            return self.full[float]
        if op in ("argument", "member"):
            return self._known.get(detail, self._known[op])
        if op in ("int", "uniform"):
            return Range(0, 1)
        operands = [self.of(arg) for arg in _operands(node)]
        if node.kind is int:
            return self._derived(op, *operands) or self._of_integers(op, *operands)
        if op in ARITHMETIC and not all(own.within(*finite_floats(64)) for own in operands):
            return _ANY_FLOAT
        return self._derived(op, *operands) or self._of_floats(node, *operands)

    def _derived(self, op: str, a: Range, b: Range = Range(0, 0)) -> Range | None:  # noqa: B008
        """The operations that are the same on integers and floats."""
        if op == "+":
            return Range(a.low + b.low, a.high + b.high)
        if op == "-":
            return Range(a.low - b.high, a.high - b.low)
        if op == "*":
            products = [x * y for x in a for y in b]
            return Range(min(products), max(products))
        if op == "neg":
            return Range(-a.high, -a.low)
        if op == "abs":
            return Range(0, max(-a.low, a.high))
        if op in ("min", "max"):
            return Range(*map(min if op == "min" else max, a, b))
        if op == "where":
            return a.joined(b)
        if op == "group_sum":
            return Range(a.low * self._members, a.high * self._members)
        return None

    def _of_integers(self, op: str, a: Range, b: Range = Range(0, 0)) -> Range:  # noqa: B008
        if op == "below":
            return Range(0, max(a.high - 1, 0))
        if op == "%" and b.low >= 0:
            return Range(0, max(b.high - 1, 0))
        if op == "//" and b.low > 0:
            quotients = [x // y for x in a for y in b]
            return Range(min(quotients), max(quotients))
        if op == "&" and b.low >= 0:
            return Range(0, b.high)
        return self.full[int]

    def _of_floats(self, node: Value, a: Range, b: Range = Range(0, 0)) -> Range:  # noqa: B008
        if node.op in ("float", "float32"):
            return Range(float(a.low), float(a.high))
        if node.op in ("sin", "cos"):
            return Range(-1.0, 1.0)
        if node.op == "%":
            return Range(min(b.low, 0.0), max(b.high, 0.0))
        if node.op in ("/", "//"):
            # The tracer has put 1 in place of a divisor of 0.
            least = 1.0 if _is_whole(node.args[1]) else max(b.low, -b.high)
            largest = max(-a.low, a.high) / least + (node.op == "//") if least > 0 else math.inf
            return Range(-largest, largest)
        return self.full[float]


def _operands(node: Value) -> Sequence[Value]:
    """The inputs that a range depends on. Conditions and the keys of draws are none."""
    if node.kind is bool or node.op in ("int", "uniform", "lookup"):
        return ()
    return node.args[1:] if node.op in ("where", "below") else node.args


def _is_whole(number: Value) -> bool:
    """Whether a float is known to hold an integer."""
    if number.op == "where":
        return all(map(_is_whole, number.args[1:]))
    return number.op == "float" or number.is_constant(1)
