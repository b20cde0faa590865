"""Counter-based randomness.

A draw is a hash of (seed + copy, behavior, member, episode, step, draw). There is no generator to
share, so a copy's episodes depend neither on the batch size nor on what other copies do.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any, TypeVar

import numpy as np

from ..protocol.arrays import Array
from .compiler.tracer import Operand, Value, cast, lookup, maximum, value

Integers = TypeVar("Integers", int, Value, Array)

_LOW_BITS = 2**32 - 1

# Odd strides that spread the coordinates of a draw over the 32-bit circle: the fractional parts
# of the square roots of 2, 3, 5 and 7.
EPISODE_STRIDE = 0x6A09E667
_MEMBER_STRIDE = 0xBB67AE85
_STEP_STRIDE = 0x3C6EF373
_DRAW_STRIDE = 0xA54FF53B


def mix(key: Integers, low_bits: Any = _LOW_BITS) -> Integers:
    """Hash the low 32 bits of `key` to 32 bits.

    The multipliers, found by Chris Wellons' hash-prospector project, are under 2**31. No product
    overflows an int64, so Python, NumPy and Numba agree. So does JAX on uint32, given `low_bits`
    of that type.
    """
    x = _scramble(key, low_bits)
    mixed: Integers = x ^ (x >> 15)
    return mixed


def _scramble(key: Any, low_bits: Any = _LOW_BITS) -> Any:
    """All of `mix` but its last line, which leaves the top 15 bits as they are."""
    x = key & low_bits
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & low_bits
    return ((x ^ (x >> 15)) * 0x735A2D97) & low_bits


def copy_keys(seed: int, copies: int, behavior: int) -> Array:
    """The keys of copies seeded `seed`, `seed + 1`, ... for the behavior with this index."""
    low = (seed & _LOW_BITS) + np.arange(copies, dtype=np.int64)
    high = np.array([_fold((seed >> 32) + carry, behavior) for carry in (0, 1)], np.int64)
    return mix(mix(low) ^ high[low >> 32])


def _fold(number: int, behavior: int) -> int:
    folded = mix(behavior + 1)
    while number:
        folded, number = mix(folded + mix(number) + 1), number >> 32
    return folded


class Dice:
    """The random numbers of one agent. Every call is a new, independent draw."""

    def __init__(
        self, key: Value, member: Operand, step: Operand, draws: Iterator[int] | None = None
    ) -> None:
        self._key, self._member, self._step = key, value(member), value(step)
        self._draws = draws or count()

    @property
    def shared(self) -> Dice:
        """Dice that fall the same way for all members of a copy."""
        return Dice(self._key, -1, self._step, self._draws)

    def below(self, bound: Operand) -> Value:
        """An integer from 0 to `bound` - 1, for a bound of at most 2**32. A bound of 0 gives 0."""
        key, count = self._next_key(), cast(bound, int)
        known = count.op == "constant"
        if known and not 0 <= count.detail <= 2**32:
            return Value("below", int, (key, count), value(0))  # An error, if it is used.
        drawn = (
            _scramble(key) >> 31 if count.is_constant(2) else (mix(key) * maximum(count, 0)) >> 32
        )
        if not known or count.detail > 2**31:
            drawn &= _LOW_BITS  # The product may have spilled into the sign of an int64.
        return _draw("below", drawn, key, count)

    def uniform(self) -> Value:
        """A float in [0, 1)."""
        key = self._next_key()
        return _draw("uniform", cast(mix(key), float) / 2.0**32, key)

    def sign(self) -> Value:
        """-1.0 or +1.0."""
        return lookup((-1.0, 1.0), self.below(2))

    def _next_key(self) -> Value:
        draw = next(self._draws) * _DRAW_STRIDE
        return self._key + (self._member * _MEMBER_STRIDE + self._step * _STEP_STRIDE + draw)


def _draw(op: str, drawn: Value, *args: Value) -> Value:
    return drawn if drawn.op == "constant" else Value(op, drawn.kind, args, drawn)
