"""Follows rows of input through a program's operations, as tags on the nodes that they become."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..recording import Array
from .events import Call, Evaluation
from .programs.graph import Node, Op

# Their results may have an operand's shape, and yet other rows in its places.
_MIXING = (
    *("dot_general", "conv", "scatter", "dynamic_update_slice", "sort", "cum", "pad", "tile"),
    *("scan", "while", "cond", "reduce_window", "triangular_solve"),
)
_REDUCTIONS = ("reduce_sum", "reduce_max", "reduce_min", "reduce_prod")
_PICKS = ("gather", "dynamic_slice")


@dataclass(frozen=True, slots=True)
class Tag:
    """Where an array's numbers come from.

    Attributes:
        rows: The index of the row of input behind each number. It broadcasts against the array.
        time: When that input was given.
        sources: The layers that it came out of last.
        distribution: The latest distribution that it has passed through.
    """

    rows: Array
    time: int
    sources: frozenset[Evaluation]
    distribution: Call | None = None


class Kept:
    """What is known of arrays while they pass from one program to the next."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Any]] = {}

    def get(self, array: Any) -> Any:
        return self._known.get(id(array), (None, None))[1]

    def put(self, array: Any, known: Any) -> None:
        if isinstance(array, jax.Array):
            key = id(array)
            self._known[key] = weakref.ref(array, lambda _: self._known.pop(key, None)), known


def follow(op: Op, tags: dict[Node, Tag]) -> None:
    """Hand the tags of an operation's operands on to its results."""
    tagged = [node for node in op.inputs if node in tags]
    if not tagged or op.name.startswith(_MIXING):
        return
    source, sources = tagged[0], tags[tagged[0]].sources
    if len(tagged) > 1:  # The latest counts: a new log-probability meets one that was stored.
        source = max(tagged, key=lambda node: _recency(tags[node]))
        sources = sources.union(*(tags[node].sources for node in tagged))
    time, distribution = tags[source].time, tags[source].distribution
    for node, rows in zip(op.outputs, _rows(op, source, tags), strict=False):
        if rows is not None and rows.size and jnp.issubdtype(node.dtype, jnp.floating):
            tags[node] = Tag(rows, time, sources, distribution)


def _recency(tag: Tag) -> tuple[int, int]:
    return tag.time, tag.distribution.time if tag.distribution else 0


def _rows(op: Op, source: Node, tags: dict[Node, Tag]) -> Iterable[Array | None]:
    rows = tags[source].rows
    if op.name in _JOINS:
        parts = [np.broadcast_to(tags[n].rows if n in tags else -1, n.shape) for n in op.inputs]
        joined = _compact(_JOINS[op.name](parts, op.params))
        return [joined if joined.min(initial=0) >= 0 else None]
    if op.name in _MOVES:
        moved = _MOVES[op.name](np.broadcast_to(rows, source.shape), op.params)
        return map(_compact, moved if isinstance(moved, list) else [moved])
    if op.name in _REDUCTIONS:
        axes = tuple(op.params["axes"])
        return [rows.squeeze(axes) if all(rows.shape[axis] == 1 for axis in axes) else None]
    if op.name in _PICKS:
        return [_picked(rows, source, op.outputs[0])]
    return [rows if _broadcasts(source.shape, node.shape) else None for node in op.outputs]


def _broadcasts(shape: Sequence[int], to: Sequence[int]) -> bool:
    if shape == to:
        return True
    return len(shape) == len(to) and all(a in (1, b) for a, b in zip(shape, to, strict=True))


def _picked(rows: Array, source: Node, result: Node) -> Array | None:
    """Some of each row's numbers are picked. A result that is no smaller is a shuffle."""
    leading = max((axis + 1 for axis, size in enumerate(rows.shape) if size > 1), default=0)
    is_smaller = np.prod(result.shape) < np.prod(source.shape)
    if result.shape[:leading] != source.shape[:leading] or not is_smaller:
        return None
    return rows.reshape((*rows.shape[:leading], *[1] * (len(result.shape) - leading)))


def _compact(rows: Array) -> Array:
    """Shrink the axes along which nothing changes."""
    for axis in reversed(range(rows.ndim if rows.size else 0)):
        first = rows[(*[slice(None)] * axis, slice(1))]
        if rows.shape[axis] > 1 and (not rows.strides[axis] or (rows == first).all()):
            rows = first
    return rows


def _broadcast(rows: Array, params: Any) -> Array:
    shape = np.ones(len(params["shape"]), int)
    shape[list(params["broadcast_dimensions"])] = rows.shape
    return rows.reshape(shape)


def _slice(rows: Array, params: Any) -> Array:
    strides = params["strides"] or [1] * rows.ndim
    return rows[tuple(map(slice, params["start_indices"], params["limit_indices"], strides))]


_MOVES: dict[str, Callable[[Array, Any], Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "reshape": lambda rows, p: rows.transpose(p["dimensions"] or range(rows.ndim)).reshape(
        p["new_sizes"]
    ),
    "squeeze": lambda rows, p: rows.squeeze(p["dimensions"]),
    "transpose": lambda rows, p: rows.transpose(p["permutation"]),
    "rev": lambda rows, p: np.flip(rows, p["dimensions"]),
    "split": lambda rows, p: np.split(rows, np.cumsum(p["sizes"])[:-1], p["axis"]),
    "unstack": lambda rows, p: list(map(np.asarray, np.moveaxis(rows, p["axis"], 0))),
}
_JOINS: dict[str, Callable[[list[Array], Any], Array]] = {
    "concatenate": lambda parts, p: np.concatenate(parts, p["dimension"]),
    "stack": lambda parts, p: np.stack(parts, p["axis"]),
}
