"""Follows rows of input through PyTorch's operations, as tags on the tensors that they become."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..tape import Call, Input, Layer

_ATTRIBUTE = "_simple_rl_tag"

_RESHAPES = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as")
_REORDERS = """
    transpose swapaxes swapdims permute movedim moveaxis t T mT __getitem__ index_select select
    narrow split chunk unbind tensor_split flip roll repeat repeat_interleave tile expand
"""
JOINS = frozenset(["cat", "concat", "concatenate", "stack", "hstack", "vstack"])
_REDUCTIONS = frozenset(["mean", "sum", "var", "std", "var_mean", "std_mean", "min", "max"])
_MOVES = frozenset([*_RESHAPES, *_REORDERS.split()])
# Their results have an operand's shape and none of its numbers.
_BLANKS = frozenset(["zeros_like", "ones_like", "empty_like", "randn_like", "rand_like"])


@dataclass(slots=True)
class Tag:
    """Where a tensor's numbers come from.

    Attributes:
        rows: The index of the row of input behind each number, or -1. It is on the CPU, and
            broadcasts against the tensor. `None` once rows have been mixed or stored.
        sources: The layers that it came out of last. There are none in an input.
        input: The input that it came from.
        time: When the last of those layers was called, or the input given.
        action: The action that its network was given.
        distribution: The latest distribution that it has passed through.
        note: What is known of this very tensor, and is not handed on.
    """

    rows: Tensor | None
    sources: frozenset[Layer] = frozenset()
    input: Input | None = None
    time: int = 0
    action: Call | None = None
    distribution: Call | None = None
    note: Any = None
    version: int = 0

    def moved(self, rows: Tensor | None, sources: frozenset[Layer] | None = None) -> Tag:
        """The tag of a tensor that is made from this one."""
        own = self.input, self.time, self.action, self.distribution
        return Tag(rows, self.sources if sources is None else sources, *own)

    def __reduce__(self) -> tuple[type[tuple[()]], tuple[()]]:
        return tuple, ()  # A tensor that is copied or saved leaves its tag behind.


def tag_of(value: Any) -> Tag | None:
    """A tensor's tag, unless the tensor has been overwritten since."""
    tag = getattr(value, _ATTRIBUTE, None) if isinstance(value, Tensor) else None
    return tag if type(tag) is Tag and tag.version == _version(value) else None


def attach(tensor: Tensor, tag: Tag) -> Tag:
    """Give the tensor this tag, which no other tensor may have."""
    tag.version = _version(tensor)
    setattr(tensor, _ATTRIBUTE, tag)
    return tag


def follow(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Run any operation that is no layer, and hand the tags of its operands on to its results."""
    operands = args[0] if name in JOINS else args
    tagged = [
        (each, tag) for each in operands if hasattr(each, _ATTRIBUTE) and (tag := tag_of(each))
    ]
    result = function(*args, **kwargs)
    if not tagged or name in _BLANKS:
        return result
    # Of several, the latest counts: a recurrent state meets the input that comes after it.
    source, tag = tagged[0] if len(tagged) == 1 else max(tagged, key=_precedence)
    sources = tag.sources.union(*(other.sources for _, other in tagged))
    if name == "__setitem__":
        if sources:
            attach(args[0], tag.moved(tag.rows if source is args[0] else None, sources))
        return result
    results = result if isinstance(result, tuple | list) else (result,)
    if not results or not all(isinstance(each, Tensor) for each in results):
        return result
    if name in _MOVES and source is not args[0]:
        return result
    if tag.rows is None or (name in _REDUCTIONS and _spans_rows(tag.rows, args, kwargs)):
        all_rows: list[Tensor | None] = [None] * len(results)
    elif name in JOINS:
        all_rows = [_joined(function, args, kwargs)]
    elif name in _MOVES and tag.rows.numel() > 1:
        all_rows = _moved(name, function, args, kwargs, tag.rows, results)
    else:
        all_rows = [aligned(tag.rows, source, each) for each in results]
    for each, rows in zip(results, all_rows, strict=True):
        carries = each.is_floating_point() or (not sources and each.dtype is torch.uint8)
        if carries and each.numel() and (sources or rows is not None):
            new = tag.moved(rows, sources)
            for _, other in tagged:
                new.action = new.action or other.action
            attach(each, new)
    return result


def aligned(rows: Tensor, source: Tensor, result: Tensor) -> Tensor | None:
    """The rows of a result whose leading axes are those of its operand."""
    if result.shape == source.shape:
        return rows
    leading = max((axis + 1 for axis, size in enumerate(rows.shape) if size > 1), default=0)
    if result.shape[:leading] != source.shape[:leading]:
        return None
    return rows.reshape((*rows.shape[:leading], *[1] * (result.ndim - leading)))


def _precedence(pair: tuple[Tensor, Tag]) -> tuple[bool, bool, bool, int]:
    tensor, tag = pair
    return tag.rows is not None, tensor.requires_grad, bool(tag.sources), tag.time


def _spans_rows(rows: Tensor, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether a reduction runs along an axis on which the row changes.

    The result's shape cannot tell, since a layer is often as wide as the batch is long.
    """
    axes = kwargs.get("dim", kwargs.get("axis", args[1] if args[1:] else None))
    axes = axes if isinstance(axes, tuple | list) else [axes]
    varies = rows.numel() > 1 and rows.ndim == args[0].ndim
    return varies and any(type(axis) is int and rows.shape[axis] > 1 for axis in axes)


def _moved(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    rows: Tensor,
    results: Sequence[Tensor],
) -> list[Tensor | None]:
    """Move the rows' indices as the numbers were moved."""
    if name in _RESHAPES:
        kept = aligned(rows, args[0], results[0])
        if kept is not None or results[0].numel() != args[0].numel():
            return [kept]
        return [_compact(rows.expand(args[0].shape).reshape(results[0].shape))]
    options = {key: _on_cpu(value) for key, value in kwargs.items()}
    moved = function(rows.expand(args[0].shape), *map(_on_cpu, args[1:]), **options)
    return [*map(_compact, moved if isinstance(moved, tuple | list) else (moved,))]


def _on_cpu(index: Any) -> Any:
    if type(index) is tuple:
        return tuple(map(_on_cpu, index))
    return index.cpu() if isinstance(index, Tensor) else index


def _joined(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Tensor | None:
    tags, nothing = list(map(tag_of, args[0])), torch.full((), -1, device="cpu")
    known = [tag.rows if tag else None for tag in tags]
    parts = [
        (nothing if rows is None else rows).expand(part.shape)
        for rows, part in zip(known, args[0], strict=True)
    ]
    rows = function(parts, *args[1:], **{k: v for k, v in kwargs.items() if k != "out"})
    if rows.numel() and all(part.shape[:-1] == rows.shape[:-1] for part in parts) and rows.ndim > 1:
        return _compact(rows.amax(-1, keepdim=True))
    # Inputs that are known only in part are better recorded anew.
    is_input = not any(tag and tag.sources for tag in tags)
    return None if is_input and any(own is None for own in known) else _compact(rows)


def _compact(rows: Tensor) -> Tensor:
    """Shrink the trailing axes along which nothing changes."""
    for axis in reversed(range(rows.ndim if rows.numel() else 0)):
        first = rows.narrow(axis, 0, 1)
        if rows.shape[axis] > 1 and rows.stride(axis) and not bool((rows == first).all()):
            break
        rows = first
    return rows


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version
