"""Makes the observations of any space, and tells which one a network has been given.

Spaces are told apart by their attributes, since they may be Gymnasium's or `gym`'s.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from . import image_code
from .journal import Array, Journal
from .vector_code import VectorCode


class Form(Enum):
    """The state in which an observation reaches a network."""

    RAW = "as the environment gave it"
    RESCALED = "rescaled"


class Placement(NamedTuple):
    """Which observations an array holds.

    Attributes:
        ids: They broadcast against the array, and -1 is none.
        forms: An observation of each form that is among them.
    """

    ids: Array
    forms: dict[Form, int]


class Observations:
    """The observations of all marked environments of one trace."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._vectors: dict[bytes, VectorCode] = {}
        self._images: dict[tuple[int, ...], float] = {}  # The brightest value of each shape.

    @property
    def unique(self) -> bool:
        """Whether some part of the observation can differ at every step."""
        return bool(self._vectors or self._images)

    def maker(self, space: Any) -> Callable[[int], Any]:
        """The function from an id to that observation of `space`."""
        parts = getattr(space, "spaces", None)
        if isinstance(parts, Mapping):
            named = {
                name: _constant(np.ones(part.shape, part.dtype))
                if "mask" in name and part.shape
                else self.maker(part)
                for name, part in parts.items()
            }
            return lambda index: {name: make(index) for name, make in named.items()}
        if parts is not None:
            makers = list(map(self.maker, parts))
            return lambda index: tuple(make(index) for make in makers)
        if hasattr(space, "low") and len(space.shape) in (2, 3) and _is_image(space.shape):
            dark, bright = max(float(space.low.max()), 0), min(float(space.high.min()), 255)
            self._images[space.shape] = bright
            return lambda i: image_code.draw(i, space.shape, dark, bright).astype(space.dtype)
        if hasattr(space, "low") and space.dtype.kind == "f" and space.dtype.itemsize >= 4:
            key = space.low.tobytes() + space.high.tobytes()
            if key not in self._vectors:
                self._vectors[key] = VectorCode(space.low, space.high, self._journal.rng)
            code = self._vectors[key]
            return lambda index: code.make(index).reshape(space.shape).astype(space.dtype)
        return _constant(space.sample())

    def place(self, array: Array, *, search: bool) -> Placement | None:
        """Recognise observations by their content. With `search`, rescaled vectors too."""
        issued = self._journal.count
        for shape, bright in self._images.items():
            flat = array.shape[-1] == np.prod(shape)
            images = array.reshape(*array.shape[:-1], *shape) if flat else array
            if (ids := image_code.read(images, issued)) is not None:
                ids = ids.reshape(*array.shape[:-1], -1).max(-1, keepdims=True) if flat else ids
                scaled = abs(float(images.max()) - bright) > bright / 2
                return Placement(ids, {Form.RESCALED if scaled else Form.RAW: int(ids.max())})
        rows = array.reshape(-1, array.shape[-1]).astype(np.float32, copy=False)
        ids = np.full(len(rows), -1)
        for code in self._vectors.values():
            ids = np.maximum(ids, code.find_raw(rows, issued))
        rescaled = ids < 0
        if search and rescaled.any():
            for code in self._vectors.values():
                found = code.find_rescaled(rows[rescaled], issued)
                ids[rescaled] = np.maximum(ids[rescaled], found)
        newest = {Form.RAW: ids[~rescaled], Form.RESCALED: ids[rescaled & (ids >= 0)]}
        forms = {form: int(own.max()) for form, own in newest.items() if len(own)}
        return Placement(ids.reshape(*array.shape[:-1], 1), forms) if forms else None


def _is_image(shape: tuple[int, ...]) -> bool:
    sides = shape[:2] if len(shape) == 3 and shape[2] < shape[0] else shape[-2:]
    return min(sides) >= (image_code.GRID if len(shape) == 3 else 4 * image_code.GRID)


def _constant(value: Any) -> Callable[[int], Any]:
    return lambda index: value.copy() if isinstance(value, np.ndarray) else value
