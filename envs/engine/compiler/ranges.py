"""Works out between which bounds each integer lies, so that most need no guard at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .ir import Program
from .tracer import Value, inputs_first

# A field whose range still grows after this many steps is taken to grow without end.
_STEPS_TO_SETTLE = 3


class Range(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    def within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def joined(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


class Ranges:
    """The ranges of the integers in some programs that share their state.

    Args:
        programs: They may run in any order, any number of times.
        known: What comes from outside: the ranges of `"clock"`, `"member"`, any other `"argument"`
            and each `("discrete", column)`; and of cells that others write to.
        bits: The width of the backend's integers.
    """

    def __init__(
        self, programs: Sequence[Program], known: Mapping[object, Range], bits: int
    ) -> None:
        self.bits = bits
        self.full = Range(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        self._known, self._members = dict(known), programs[0].members
        stores = [pair for program in programs for pair in program.stores() if pair[0].kind is int]
        steps, growing = 0, True
        while growing:
            self._ranges: dict[int, Range] = {}  # By id, since == on values builds a value.
            steps, growing = steps + 1, False
            for cell, new in stores:
                held = self._known.get(cell, Range(0, 0))
                if not self.of(new).within(*held):
                    settling, growing = steps <= _STEPS_TO_SETTLE, True
                    self._known[cell] = held.joined(self.of(new)) if settling else self.full

    def of(self, root: Value) -> Range:
        """The range of an integer as the backend holds it."""
        for node in inputs_first(root, self._ranges):
            exact = self.exact(node) if node.kind is int else self.full
            self._ranges[id(node)] = exact if exact.within(*self.full) else self.full
        return self._ranges[id(root)]

    def exact(self, node: Value) -> Range:
        """The range of the operation's true result, which may not fit the backend's integers."""
        op, detail = node.op, node.detail
        if op == "constant":
            return Range(detail, detail)
        if op == "lookup":
            return Range(min(detail), max(detail))
        if op == "load":
            return self._known.get(detail, Range(0, 0))
        if op == "action":
            return self._known[detail[:2]]
        if op in ("argument", "member"):
            return self._known.get(detail, self._known[op])
        if op == "int":
            return Range(0, 1)
        return self._derived(op, *map(self.of, node.args[-2:]))

    def _derived(self, op: str, a: Range, b: Range = Range(0, 0)) -> Range:  # noqa: B008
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
        if op == "below" or (op == "%" and b.low >= 0):
            return Range(0, max(b.high - 1, 0))
        if op == "//" and b.low > 0:
            quotients = [x // y for x in a for y in b]
            return Range(min(quotients), max(quotients))
        if op == "&" and b.low >= 0:
            return Range(0, b.high)
        return self.full
