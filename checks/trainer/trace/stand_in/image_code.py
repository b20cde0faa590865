"""Writes an observation's id into an image, as a grid that survives scaling and resizing."""

from __future__ import annotations

import numpy as np

from ..recording import Array

#: The grid has this many cells a side, each dark or bright.
GRID = 5
_CODES = 2 ** (GRID * GRID)
# Multiplying scatters the ids among all codes, so that a foreign image is almost never one of ours.
_FACTOR, _OFFSET = 20_738_421, 11_184_810
_INVERSE = pow(_FACTOR, -1, _CODES)
_BITS = 1 << np.arange(GRID * GRID).reshape(GRID, GRID)


def is_image(shape: tuple[int, ...]) -> bool:
    """Whether an observation of this shape has room for the grid, and is no stack of vectors."""
    if len(shape) not in (2, 3):
        return False
    sides = shape[:2] if len(shape) == 3 and shape[2] < shape[0] else shape[-2:]
    return min(sides) >= (GRID if len(shape) == 3 else 4 * GRID)


def draw(index: int, shape: tuple[int, ...], dark: float, bright: float) -> Array:
    """The image with this id. Every channel shows the same."""
    channels_last = len(shape) == 3 and shape[2] < shape[0]
    sides = shape[:2] if channels_last else shape[-2:]
    rows, columns = (((np.arange(side) + 0.5) * GRID / side).astype(int) for side in sides)
    cells = np.where((index * _FACTOR + _OFFSET) & _BITS, bright, dark)
    plane = cells[rows][:, columns]
    return np.broadcast_to(plane[..., None] if channels_last else plane, shape)


def read(images: Array, issued: int) -> Array | None:
    """The id of each plane of an array, or -1, in a shape that broadcasts against the array."""
    for axes in ((-2, -1), (-3, -2)):
        if images.ndim < -axes[0] or min(images.shape[axis] for axis in axes) < GRID:
            continue
        cells = np.moveaxis(images, axes, (-2, -1))
        rows, columns = (((np.arange(GRID) + 0.5) * n / GRID).astype(int) for n in cells.shape[-2:])
        cells = cells[..., rows, :][..., columns].astype(np.float32)
        middle = (cells.min((-2, -1), keepdims=True) + cells.max((-2, -1), keepdims=True)) / 2
        for bits in (_BITS, _BITS.T):
            codes = ((cells > middle) * bits).sum((-2, -1), keepdims=True)
            ids = (codes - _OFFSET) * _INVERSE % _CODES
            if (ids < issued).any():
                return np.moveaxis(np.where(ids < issued, ids, -1), (-2, -1), axes)
    return None
