"""Makes operations that can fail do so in the same way on every backend.

Left alone, an index out of range raises in Python and reads stray memory in Numba, an integer that
overflows grows in Python and wraps around in NumPy, and only NumPy's `maximum` keeps a NaN. So each
such operation gets an error code beside its result, 0 if all is well. The code follows the result,
and `where` drops both together: `where(i < 3, lookup(table, i), 0)` is no error. A code that
arrives at a `check` is stored.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ...errors import InvalidValueError
from .ir import Cell, Program, Statement
from .ranges import Ranges, finite_floats
from .tracer import (
    ARITHMETIC,
    DRAWS,
    FUNCTIONS,
    Value,
    cast,
    group_sum,
    inputs_first,
    minimum,
    value,
    where,
)

_NO_ERROR = value(0)
# The low bits of their results depend only on the low bits of their operands.
_MODULAR = ("+", "-", "*", "neg", "&", "|", "^")
_UNLESS = "Keep it in range, or choose another result there with where()."


def add_guards(programs: Sequence[Program], cell: Cell, ranges: Ranges) -> list[str]:
    """Replace each `check` by a store to `cell`, or by nothing. Returns the errors, from code 1."""
    guards = _Guards(ranges)

    def guarded(statements: list[Statement]) -> list[Statement]:
        result = []
        for statement in statements:
            if statement.op != "check":
                statement.body = guarded(statement.body)
                result.append(statement)
            elif (code := _first(map(guards.code, statement.checked))) is not _NO_ERROR:
                earlier = Value("load", int, detail=cell)
                latest = _first([earlier, where(statement.value, code, 0)])
                result += [Statement("load", earlier), Statement("store", latest, cell)]
        return result

    for program in programs:
        program.statements = guarded(program.statements)
    can_fail = any(stored == cell for program in programs for stored, _ in program.stores())
    return list(guards.errors) if can_fail else []


def describe_failure(node: Value) -> str:
    """Why a `lookup`, draw, shift, `floor` or operation on floats had no result."""
    if node.op == "lookup":
        return f"The index of a lookup was outside its table of {len(node.detail)}. {_UNLESS}"
    if node.op == "below":
        return f"The bound of dice.below was not from 0 to 2**32. {_UNLESS}"
    if node.op == ">>":
        return f"The right side of >> was negative. {_UNLESS}"
    if node.op == "float32":
        return f"A reward or an observation did not fit into a float32. {_UNLESS}"
    if node.op in ARITHMETIC:
        return f"A float overflowed: the result of {node.op} was not finite. {_UNLESS}"
    name = "**" if node.op == "power" else node.op
    return f"{name} was given a number for which its result is undefined or too large. {_UNLESS}"


class _Guards:
    def __init__(self, ranges: Ranges) -> None:
        self.errors: dict[str, int] = {}
        self._ranges = ranges
        # By id: the code of a value, and its code for a user that needs only its low bits.
        self._codes: dict[int, Value] = {}
        self._low_bit_codes: dict[int, Value] = {}

    def code(self, root: Value) -> Value:
        for node in inputs_first(root, self._codes):
            inherited = self._inherited(node)
            code = self._codes[id(node)] = _first([inherited, self._own(node)])
            if node.kind is int and (node.op in _MODULAR or node.op == "constant"):
                code = _first(self._low_bit_codes[id(arg)] for arg in node.args)
            self._low_bit_codes[id(node)] = code
        return self._codes[id(root)]

    def _inherited(self, node: Value) -> Value:
        codes = [
            (self._low_bit_codes if _takes_low_bits(node, place) else self._codes)[id(arg)]
            for place, arg in enumerate(node.args)
        ]
        if all(code is _NO_ERROR for code in codes):
            return _NO_ERROR
        if node.op == "where":
            return _first([codes[0], where(node.args[0], codes[1], codes[2])])
        if node.kind is bool and node.op in ("&", "|"):  # One sound side may settle it.
            a, b = (
                (code == 0) & (side if node.op == "|" else ~side)
                for side, code in zip(node.args, codes, strict=True)
            )
            return where(a | b, 0, _first(codes))
        if node.op == "group_sum":
            message = "group_sum took a failed result from a member: mask it with agent.playing."
            return _first([codes[0], self._unless(group_sum(codes[0] != 0) == 0, message)])
        return _first(codes)

    def _own(self, node: Value) -> Value:
        """The code of the operation itself. If it could crash, it is given a harmless operand."""
        if node.op in FUNCTIONS:
            return self._unless(abs(node) < math.inf, describe_failure(node))
        if node.op == "floor":
            sound = abs(node.args[0]) < 2.0 ** (self._ranges.bits - 1)
            node.args = (where(sound, node.args[0], 0.0),)
            return self._unless(sound, describe_failure(node))
        if node.kind is float and node.op in ARITHMETIC:
            return self._float_overflow(node)
        code = self._overflow(node) if node.kind is int else _NO_ERROR
        if node.op == "lookup":
            return _first([self._confine(node, -len(node.detail), len(node.detail) - 1), code])
        if node.op == "below":
            return self._confine(node, 0, min(2**32, self._ranges.full[int].high))
        if node.op == ">>":
            code = self._confine(node, 0, self._ranges.full[int].high)
            node.args = (node.args[0], minimum(node.args[1], self._ranges.bits - 1))
        return code

    def _confine(self, node: Value, low: float, high: float) -> Value:
        """Guard the last operand, unless it is known to lie from `low` to `high`."""
        *others, last = node.args
        if self._ranges.of(last).within(low, high):
            return _NO_ERROR
        sound = (last >= low) & (last <= high)
        node.args = (*others, where(sound, last, 0))
        return self._unless(sound, describe_failure(node))

    def _float_overflow(self, node: Value) -> Value:
        finite = finite_floats(32 if node.op == "float32" else self._ranges.bits)
        if self._ranges.exact(node).within(*finite):
            return _NO_ERROR
        if node.op == "float32":
            return self._confine(node, *finite)
        return self._unless(abs(node) < math.inf, describe_failure(node))

    def _overflow(self, node: Value) -> Value:
        exact, bits = self._ranges.exact(node), self._ranges.bits
        if exact.within(*self._ranges.full[int]):
            return _NO_ERROR
        message = f"An integer did not fit into {bits} bits. Keep it smaller, or make it a float."
        if node.op in ("constant", "lookup"):
            if not exact.within(-(2**63), 2**63 - 1):
                raise InvalidValueError(
                    f"A rule uses the integer {max(exact, key=abs)}, which does not fit into 64 "
                    "bits. Use a smaller one, or a float."
                )
            return self._unless(value(False), message)
        # The same operation on floats does not wrap around.
        floats = tuple(cast(arg, float) for arg in node.args)
        size = abs(Value(node.op, float, floats, uniform=node.uniform))
        return self._unless(size < 2.0 ** (bits - 1), message)

    def _unless(self, sound: Value, message: str) -> Value:
        return where(sound, 0, self.errors.setdefault(message, len(self.errors) + 1))


def _takes_low_bits(node: Value, place: int) -> bool:
    """Whether this operand may wrap around, since only its low bits matter."""
    if node.op in ("&", "%") and node.kind is int and node.args[1 - place].op == "constant":
        other = node.args[1 - place].detail
        return other >= 0 if node.op == "&" else place == 0 and other > 0 and other.bit_count() == 1
    return node.op in DRAWS and place == 0


def _first(codes: Iterable[Value]) -> Value:
    """The first code that is not 0."""
    distinct = {id(code): code for code in codes if not code.is_constant(0)}
    result = _NO_ERROR
    for code in reversed(distinct.values()):
        result = code if result is _NO_ERROR else where(code != 0, code, result)
    return result
