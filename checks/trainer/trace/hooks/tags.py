"""Follows observations through PyTorch's operations, as tags on the tensors that they become."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import Any

import torch
from torch import Tensor

from ..marking.observations import Form

_ATTRIBUTE = "_simple_rl_tag"
_SERIALS = count()

_RESHAPES = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as")
_REORDERS = """
    transpose swapaxes swapdims permute movedim moveaxis t T mT __getitem__ index_select select
    narrow split chunk unbind tensor_split flip roll repeat repeat_interleave tile expand
"""
_JOINS = frozenset(["cat", "concat", "concatenate", "stack", "hstack", "vstack"])
_REDUCTIONS = frozenset(["mean", "sum", "var", "std", "var_mean", "std_mean", "min", "max"])
_MOVES = frozenset([*_RESHAPES, *_REORDERS.split()])


class Stage(Enum):
    """How far along the way from an observation to a loss a tensor is."""

    INPUT = auto()
    HIDDEN = auto()
    PROBS = auto()
    LOG_PROBS = auto()
    LOG_PROB = auto()
    LOG_RATIO = auto()


@dataclass(slots=True)
class Tag:
    """Where a tensor's numbers come from.

    Attributes:
        ids: The observation behind each number, or -1. It broadcasts against the tensor.
        sources: The layers that it came out of last.
        forms: For an input that was recognised as it is, an observation of each form in it.
        marked: Whether a head's marks are in it.
        recognised: Whether the ids were read from its content, or from what it alone was made of.
    """

    ids: Tensor
    stage: Stage
    sources: frozenset[Any] = frozenset()
    forms: dict[Form, int] | None = None
    marked: bool = False
    recognised: bool = False
    version: int = 0
    serial: int = field(default_factory=_SERIALS.__next__)

    def rows(self, tensor: Tensor, features: int = 1) -> Tensor:
        """The newest observation in each row, which spans the last `features` axes."""
        ids = self.ids
        if features and ids.shape[-features:].numel() > 1:
            ids = ids.amax(tuple(range(-features, 0)), keepdim=True)
        return ids.expand(*tensor.shape[: tensor.ndim - features], *[1] * features)

    def __reduce__(self) -> tuple[type[tuple[()]], tuple[()]]:
        return tuple, ()  # A tensor that is copied or saved leaves its tag behind.


def tag_of(value: Any) -> Tag | None:
    """A tensor's tag, unless the tensor has been overwritten since."""
    tag = getattr(value, _ATTRIBUTE, None) if isinstance(value, Tensor) else None
    return tag if type(tag) is Tag and tag.version == _version(value) else None


def may_be_unrecognised(value: Any) -> bool:
    """Whether it has never been tagged, or is an input joined to an actor's action.

    The ids of such an input may be the action's, and its own are in its content.
    """
    tag = getattr(value, _ATTRIBUTE, None)
    if type(tag) is not Tag:
        return True
    return tag.stage is Stage.INPUT and bool(tag.sources) and not tag.recognised


def attach(tensor: Tensor, tag: Tag) -> Tensor:
    """Give the tensor this tag, which no other tensor may have."""
    tag.version = _version(tensor)
    setattr(tensor, _ATTRIBUTE, tag)
    return tensor


def restaged(tensor: Tensor, stage: Stage) -> Tensor:
    """Move the tensor's tag, if it has one, to another stage."""
    if tag := tag_of(tensor):
        tag.stage = stage
    return tensor


def follow(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Run any operation that is no layer, and hand the tags of its operands on to its results."""
    operands = args[0] if name in _JOINS and args else args
    tagged = [
        (each, tag) for each in operands if hasattr(each, _ATTRIBUTE) and (tag := tag_of(each))
    ]
    result = function(*args, **kwargs)
    if not tagged:
        return result
    # Of several, the latest counts: a recurrent state meets the input that comes after it.
    source, tag = tagged[0] if len(tagged) == 1 else max(tagged, key=_recency)
    if name == "__setitem__" and source is args[0] and tag.stage is not Stage.INPUT:
        attach(source, tag)
    results = result if isinstance(result, tuple | list) else (result,)
    if not results or not all(isinstance(each, Tensor) for each in results):
        return result
    stage, sources, all_ids = tag.stage, tag.sources, None
    if len(tagged) > 1:
        sources = sources.union(*(other.sources for _, other in tagged))
    if name in _JOINS:
        all_ids = [_joined(function, args, kwargs, result)]
        if len(tagged) < len(operands) or any(t.stage is Stage.INPUT for _, t in tagged):
            stage = Stage.INPUT if stage in (Stage.INPUT, Stage.HIDDEN) else stage
    elif name in _MOVES and source is not args[0]:
        return result
    elif name in _REDUCTIONS and _spans_observations(tag.ids, args, kwargs):
        return result  # Its shape cannot tell: a layer is often as wide as the batch is long.
    elif name in _MOVES and tag.ids.numel() > 1:
        all_ids = _moved(name, function, args, kwargs, tag.ids, results)
    for place, each in enumerate(results):
        carries = each.is_floating_point() or (stage is Stage.INPUT and each.dtype is torch.uint8)
        if carries and each.numel():
            ids = _aligned(tag.ids, source, each) if all_ids is None else all_ids[place]
            if ids is not None:
                forms, alone = tag.forms if each is source else None, name not in _JOINS
                attach(each, Tag(ids, stage, sources, forms, tag.marked, tag.recognised and alone))
    return result


def _recency(pair: tuple[Tensor, Tag]) -> tuple[bool, bool, int]:
    tensor, tag = pair
    return tensor.requires_grad, tag.stage is not Stage.INPUT, tag.serial


def _spans_observations(ids: Tensor, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether a reduction runs along an axis on which the observation changes."""
    axes = kwargs.get("dim", kwargs.get("axis", args[1] if args[1:] else None))
    axes = axes if isinstance(axes, tuple | list) else [axes]
    varies = ids.numel() > 1 and ids.ndim == args[0].ndim
    return varies and any(type(axis) is int and ids.shape[axis] > 1 for axis in axes)


def _aligned(ids: Tensor, source: Tensor, result: Tensor) -> Tensor | None:
    """The ids of a result whose leading axes are those of its operand."""
    if result.shape == source.shape:
        return ids
    leading = max((axis + 1 for axis, size in enumerate(ids.shape) if size > 1), default=0)
    if result.shape[:leading] != source.shape[:leading]:
        return None
    return ids.reshape((*ids.shape[:leading], *[1] * (result.ndim - leading)))


def _moved(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    ids: Tensor,
    results: Sequence[Tensor],
) -> list[Tensor | None]:
    """Move the ids as the numbers were moved."""
    if name in _RESHAPES:
        kept = _aligned(ids, args[0], results[0])
        if kept is not None or results[0].numel() != args[0].numel():
            return [kept]
        return [_compact(ids.expand(args[0].shape).reshape(results[0].shape))]
    moved = function(ids.expand(args[0].shape), *args[1:], **kwargs)
    return [*map(_compact, moved if isinstance(moved, tuple | list) else (moved,))]


def _joined(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], result: Tensor
) -> Tensor:
    nothing = torch.full((), -1, dtype=torch.int32, device=result.device)
    parts = [(tag.ids if (tag := tag_of(t)) else nothing).expand(t.shape) for t in args[0]]
    ids = function(parts, *args[1:], **{k: v for k, v in kwargs.items() if k != "out"})
    side_by_side = ids.ndim > 1 and all(part.shape[:-1] == ids.shape[:-1] for part in parts)
    return _compact(ids.amax(-1, keepdim=True) if side_by_side and ids.numel() else ids)


def _compact(ids: Tensor) -> Tensor:
    """Shrink the trailing axes along which nothing changes."""
    for axis in reversed(range(ids.ndim if ids.numel() else 0)):
        first = ids.narrow(axis, 0, 1)
        if ids.shape[axis] > 1 and ids.stride(axis) and not bool((ids == first).all()):
            break
        ids = first
    return ids


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version
