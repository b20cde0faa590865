"""Turning whatever a caller passes as actions into checked arrays."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidTypeError, InvalidValueError

Array: TypeAlias = NDArray[Any]

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_INT32_MAX = 2**31 - 1
_TOLERATES_RAGGED = np.__version__.startswith("1.23.")  # It only warns about unequal rows.


def numeric_array(name: str, value: Any) -> Array:
    """View a scalar, nested sequence, array or CPU tensor as an array of real numbers."""
    if hasattr(value, "detach"):
        value = value.detach()
    try:
        if _TOLERATES_RAGGED and isinstance(value, list | tuple):
            _refuse_ragged(value)
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidValueError(
            f"{name} must be a rectangular array of numbers, got {reprlib.repr(value)}."
        ) from error
    except (TypeError, RuntimeError) as error:
        raise InvalidTypeError(f"{name} cannot be read as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InvalidTypeError(f"{name} must hold real numbers, got {reprlib.repr(value)}.")
    return array


def _refuse_ragged(rows: Sequence[Any]) -> None:
    if len({np.shape(row) for row in rows}) > 1:
        raise ValueError("rows of unequal length")


def require_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    """Raise unless `array` has exactly this shape."""
    if array.shape != shape:
        raise InvalidValueError(f"{name} must have shape {shape}, got {array.shape}.")


def require_finite(name: str, array: Array) -> None:
    """Raise if `array` holds NaN or an infinity."""
    if 0 in np.isfinite(array).tobytes():  # Several times quicker than all() on small batches.
        raise InvalidValueError(f"{name} must be finite, got {_first(array, ~np.isfinite(array))}.")


def as_float32(array: Array) -> Array:
    """Cast to float32. Finite values stay finite, however large."""
    if array.dtype.kind == "f" and array.dtype.itemsize > 4:
        array = np.where(np.isinf(array), array, np.clip(array, -_FLOAT32_MAX, _FLOAT32_MAX))
    return array.astype(np.float32, copy=False)


def as_int32(name: str, array: Array) -> Array:
    """Cast to int32, refusing any value that the cast would change."""
    if array.dtype == np.int32:
        return array
    wide = array.astype(np.float64)
    changed = ~(np.abs(wide) <= _INT32_MAX) | (wide != np.floor(wide))
    if changed.any():
        raise InvalidValueError(
            f"{name} must be whole numbers that fit int32, got {_first(array, changed)}."
        )
    return array.astype(np.int32)


def require_options(name: str, array: Array, branches: Sequence[int]) -> None:
    """Raise unless each integer along the last axis is an option of its branch."""
    outside = (array < 0) | (array >= (branches[0] if len(branches) == 1 else branches))
    if 1 in outside.tobytes():
        size = branches[int(np.argwhere(outside.reshape(-1, len(branches)))[0, 1])]
        raise InvalidValueError(
            f"{name} must be from 0 to {size - 1}, got {_first(array, outside)}."
        )


def spans(sizes: Iterable[int]) -> list[slice]:
    """Where each of several parts of these sizes lies, when they stand side by side."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]


def _first(array: Array, wrong: Array) -> str:
    index = np.argwhere(wrong)[0].tolist() if array.ndim else []
    return f"{array[tuple(index)]}" + (f" at index {index}" if array.size > 1 else "")
