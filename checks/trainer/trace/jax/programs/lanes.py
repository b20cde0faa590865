"""Where the axes of `vmap` lie in the operands of a note."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...recording import Array


@dataclass(frozen=True)
class Lanes:
    """The `vmap`s around a note, the outermost first.

    Attributes:
        axes: For each of them, its axis in each operand, or `None` where it has none.
        seeds: How many of the outermost run whole trainers side by side. One of those is read.
    """

    sizes: tuple[int, ...] = ()
    axes: tuple[tuple[int | None, ...], ...] = ()
    seeds: int = 0

    def inside(self, size: int, axes: Sequence[int | None]) -> Lanes:
        """The same within one more `vmap`."""
        return Lanes((size, *self.sizes), (tuple(axes), *self.axes))

    def among(self, seeds: tuple[int, ...]) -> Lanes:
        """The same in a program that trains so many seeds."""
        is_among = len(seeds) > 0 and self.sizes[: len(seeds)] == seeds
        return replace(self, seeds=len(seeds)) if is_among else self

    def in_front(self, operand: int, value: Any) -> Array:
        """The value with one leading axis for each `vmap`, of length 1 where it is not mapped."""
        array = np.asarray(value)
        for depth, axes in enumerate(self.axes):
            if (axis := axes[operand]) is None:
                array = array[(*[slice(None)] * depth, np.newaxis)]
            elif axis:
                array = np.moveaxis(array, depth + axis, depth)
        return array[(slice(1),) * self.seeds] if self.seeds else array

    def restored(self, operand: int, array: Array) -> Array:
        """The reverse of `in_front`, for an array that is to broadcast against the operand."""
        for depth in reversed(range(len(self.axes))):
            if (axis := self.axes[depth][operand]) is None:
                array = array.squeeze(depth)
            elif axis:
                array = np.moveaxis(array, depth, depth + axis)
        return array


def lane_of(array: Array, lane: tuple[int, ...], counts: tuple[int, ...]) -> Array:
    """The part of an array, with its lanes in front, that one of `counts` lanes has."""
    own = zip(lane, counts, array.shape, strict=False)
    return array[
        tuple(slice(i, i + 1) if count > 1 and size > 1 else slice(None) for i, count, size in own)
    ]
