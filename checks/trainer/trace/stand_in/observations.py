"""Makes a unique observation of any space, and notes what wrappers make of it.

Spaces are told apart by their attributes, since they may be Gymnasium's or `gym`'s.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..recording import Array, Shown
from . import image_code

# So many coordinates fill the box evenly. Any others repeat them.
_DISTINCT = 12
# Of a wrapper's observation, the last numbers are kept: in a stack they are the newest frame's.
_KEPT = 32


class VectorCode:
    """Observations of one `Box` of floats.

    They follow an additive recurrence that fills the box evenly. So they keep their distance from
    each other, and a running mean and deviation of them settle within a few dozen steps.
    """

    def __init__(self, low: Array, high: Array, rng: np.random.Generator) -> None:
        self.size = low.size
        low, high = low.astype(float).ravel(), high.astype(float).ravel()
        near_zero = np.maximum(low, -1.0), np.minimum(high, 1.0)
        floor = np.where(np.isfinite(low), low, high - 2)
        bottom = np.where(near_zero[0] < near_zero[1], near_zero[0], floor)
        top = np.where(near_zero[0] < near_zero[1], near_zero[1], np.minimum(high, floor + 2))
        # Off centre, so that a raw observation cannot pass for a normalised one.
        self._low, self._span = bottom + 0.55 * (top - bottom), 0.4 * (top - bottom)
        primes = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 41])[: self.size]
        self._stride = np.resize(np.sqrt(primes) % 1, self.size)
        self._start = np.resize(rng.random(len(primes)), self.size)

    def make(self, ids: Array | int, numbers: slice = slice(None)) -> Array:
        """The observation with this id, flat, or a row for each of a column of ids."""
        unit = (self._start[numbers] + ids * self._stride[numbers]) % 1
        return (self._low[numbers] + self._span[numbers] * unit).astype(np.float32)


class Observations:
    """The observations of all stand-in environments of one trace.

    Attributes:
        images: The shapes of those that are images.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.images: set[tuple[int, ...]] = set()
        self._rng = rng
        self._vectors: dict[tuple[bytes, bool], VectorCode] = {}
        self._handed: dict[int, list[tuple[int, Array]]] = defaultdict(list)

    @property
    def sizes(self) -> set[int]:
        """How many numbers each kind of vector has."""
        return {code.size for code in self._vectors.values()}

    @property
    def marked(self) -> bool:
        """Whether some part of the observation can differ at every step."""
        return bool(self._vectors or self.images)

    def maker(self, space: Any, *, joint: bool = False) -> Callable[[int], Any]:
        """The function from an id to that observation of `space`, or with `joint` that state."""
        parts = getattr(space, "spaces", None)
        if isinstance(parts, Mapping):
            named = {
                name: _constant(np.ones(part.shape, part.dtype))
                if "mask" in name and part.shape
                else self.maker(part, joint=joint)
                for name, part in parts.items()
            }
            return lambda index: {name: make(index) for name, make in named.items()}
        if parts is not None:
            makers = [self.maker(part, joint=joint) for part in parts]
            return lambda index: tuple(make(index) for make in makers)
        if hasattr(space, "low") and image_code.is_image(space.shape):
            dark, bright = max(float(space.low.max()), 0), min(float(space.high.min()), 255)
            self.images.add(space.shape)
            return lambda i: image_code.draw(i, space.shape, dark, bright).astype(space.dtype)
        if hasattr(space, "low") and np.dtype(space.dtype) in (np.float32, np.float64):
            key = space.low.tobytes() + space.high.tobytes(), joint
            if key not in self._vectors:
                self._vectors[key] = VectorCode(space.low, space.high, self._rng)
            code = self._vectors[key]
            return lambda index: code.make(index).reshape(space.shape).astype(space.dtype)
        return _constant(space.sample())

    def hand_on(self, index: int, observation: Any) -> None:
        """Note the form in which the outermost wrapper gave the trainer this observation."""
        if isinstance(observation, Mapping):
            for part in observation.values():
                self.hand_on(index, part)
        elif (
            self._vectors
            and isinstance(observation, np.ndarray)
            and observation.dtype.kind == "f"
            and not image_code.is_image(observation.shape)
        ):
            numbers = observation.ravel()[-_KEPT:].astype(np.float32)
            self._handed[observation.size].append((index, numbers))

    def tables(self, issued: int) -> tuple[Shown, ...]:
        """Every observation so far, in each of its forms."""
        ids = np.arange(issued)
        tables = [
            Shown(ids, code.make(ids[:, None], slice(_DISTINCT)), code.size, True, joint)
            for (_, joint), code in self._vectors.items()
        ]
        for size, handed in self._handed.items():
            own, rows = map(np.array, zip(*handed, strict=True))
            tables.append(Shown(own, rows, size, raw=False))
        return tuple(tables)

    def read_images(self, array: Array, issued: int) -> Array | None:
        """If an input holds images, their ids, which broadcast against it."""
        for shape in self.images:
            flat = array.shape[-1] == np.prod(shape)
            images = array.reshape(*array.shape[:-1], *shape) if flat else array
            if (ids := image_code.read(images, issued)) is not None:
                return ids.reshape(*array.shape[:-1], -1).max(-1, keepdims=True) if flat else ids
        return None


def _constant(value: Any) -> Callable[[int], Any]:
    return lambda index: value.copy() if isinstance(value, np.ndarray) else value
