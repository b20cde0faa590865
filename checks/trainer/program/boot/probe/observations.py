"""Shows a probe's states in the program's observation space.

Spaces are told apart by their attributes, since they may be Gymnasium's or `gym`'s.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....trace.recording import Array

#: With fewer elements than this, states would lie too close together.
FEWEST_ELEMENTS = 3

_REACH = 2.0  # No element is further from the middle of its range than this.
_NARROWEST = 0.5  # A network with the usual weights hardly notices an element of less range.
_GRID = 6  # An image shows a state as one bright cell among so many a side.
_DIRECTIONS = 512


class Room(NamedTuple):
    """How many states a space can show.

    Attributes:
        size: How many can each have an element, a value or a part of the image to themselves.
        is_vector: Whether more can be shown, as points that share the elements.
    """

    size: int
    is_vector: bool


def room_in(space: Any) -> Room:
    """That of the space, or of its roomiest part."""
    if parts := _parts(space):
        rooms = map(room_in, parts.values())
        return max(rooms, key=lambda room: (room.is_vector, room.size))
    if hasattr(space, "low"):
        if _image_axes(space.shape):
            return Room(_GRID**2, False)
        size = len(_usable(space))
        return Room(size, np.dtype(space.dtype).kind == "f" and size >= FEWEST_ELEMENTS)
    return Room(int(space.n) if space.shape == () and hasattr(space, "n") else 0, False)


def painter(
    space: Any, count: int, lanes: int, most_elements: int | None, rng: np.random.Generator
) -> Callable[[Sequence[int]], Any]:
    """The function from what each lane shows, a number below `count`, to a new observation.

    `most_elements` limits the elements that a lane uses in a vector.
    """
    if parts := _parts(space):
        chosen = next(name for name, part in parts.items() if room_in(part) == room_in(space))
        own = {name: _constant(part, name) for name, part in parts.items()}
        own[chosen] = painter(parts[chosen], count, lanes, most_elements, rng)
        if isinstance(space.spaces, Mapping):
            return lambda shown: {name: paint(shown) for name, paint in own.items()}
        return lambda shown: tuple(paint(shown) for paint in own.values())
    room = room_in(space)
    if not room.is_vector and (lanes > 1 or room.size < count - 1):
        return _constant(space)  # A second environment, of another kind.
    if not hasattr(space, "low"):
        # The last state is only ever a final observation, so it can share a value.
        values = rng.permutation(room.size) + int(getattr(space, "start", 0))
        return lambda shown: int(values[shown[0] % room.size])
    if axes := _image_axes(space.shape):
        images = _images(space, axes, rng)
        return lambda shown: images[shown[0]].copy()
    rest, offsets = _vectors(space, count, lanes, most_elements, rng)

    @cache
    def vector(*shown: int) -> Array:
        summed = rest + offsets[range(lanes), shown].sum(axis=0)
        return summed.reshape(space.shape).astype(space.dtype)

    return lambda shown: vector(*shown).copy()


def _vectors(
    space: Any, count: int, lanes: int, most_elements: int | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The vector at rest, and what each state of each lane adds to it."""
    low, high = _ranges(space)
    usable = _usable(space)
    rest, offsets = np.clip(0.0, low, high), np.zeros((lanes, count, len(low)))
    for lane in range(lanes):
        elements = usable[lane::lanes][:most_elements]
        if len(elements) >= count or np.dtype(space.dtype).kind != "f":
            lit = np.resize(rng.permutation(elements), count)
            up, down = high[lit] - rest[lit], low[lit] - rest[lit]
            offsets[lane, range(count), lit] = np.where(up >= -down, up, down)
        else:
            rest[elements] = (low + high)[elements] / 2
            offsets[lane][:, elements] = _spread(count, (high - low)[elements] / 2, rng)
    return rest, offsets


def _spread(count: int, radii: Array, rng: np.random.Generator) -> Array:
    """Points far apart on an ellipsoid, so that a plane divides each from all the others."""
    directions = rng.normal(size=(_DIRECTIONS, len(radii)))
    points = radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distances.argmax()))
    return points[rng.permutation(chosen)]


def _ranges(space: Any) -> tuple[Array, Array]:
    """For each element, the part of its bounds that is used: the part nearest to 0."""
    low, high = (np.ravel(bound).astype(float) for bound in (space.low, space.high))
    reach = _REACH if np.dtype(space.dtype).kind == "f" else 255.0
    start = np.maximum(low, np.minimum(-reach, high - 2 * reach))
    return start, np.minimum(high, start + 2 * reach)


def _usable(space: Any) -> Array:
    """The elements with enough range, the widest first."""
    low, high = _ranges(space)
    return np.argsort(low - high, kind="stable")[: (high - low >= _NARROWEST).sum()]


def _image_axes(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Those of the height and the width, if this is the shape of an image."""
    first = int(len(shape) == 3 and shape[0] < shape[2])
    is_image = len(shape) in (2, 3) and min(shape[first : first + 2]) >= 4 * _GRID
    return (first, first + 1) if is_image else None


def _images(space: Any, axes: tuple[int, int], rng: np.random.Generator) -> list[Array]:
    rows, columns = (np.indices(space.shape)[axis] * _GRID // space.shape[axis] for axis in axes)
    dark, bright = np.maximum(space.low, 0), np.minimum(space.high, 255)
    return [
        np.where(rows * _GRID + columns == cell, bright, dark).astype(space.dtype)
        for cell in rng.permutation(_GRID**2)
    ]


def _parts(space: Any) -> dict[Any, Any]:
    parts = getattr(space, "spaces", ())
    return dict(parts if isinstance(parts, Mapping) else enumerate(parts))


def _constant(space: Any, name: object = "") -> Callable[[Sequence[int]], Any]:
    if hasattr(space, "low"):
        value = np.clip(0, space.low, space.high).astype(space.dtype)
    else:
        value = space.sample()
    if isinstance(value, np.ndarray):
        value = np.ones_like(value) if "mask" in str(name) else value
        return lambda shown: value.copy()
    return lambda shown: value
