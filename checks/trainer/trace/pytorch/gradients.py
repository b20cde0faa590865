"""Records a loss's first and second derivatives at the heads, before the trainer takes its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..recording import Array, Kind
from ..tape import Call, Head, Pull
from .arrays import numbers
from .calls import TAPS, Tap, edges_of

# A loss is curved at these, where the second derivative tells a sample's weight from its error.
_CURVED = (Kind.LAYER, Kind.MODULE, Kind.LOGITS, Kind.MIXER)
# What a critic or a mixer is given by other networks.
_GIVEN = (Kind.ACTION, Kind.UTILITIES)


@dataclass
class Reach:
    """Where a loss first meets the networks.

    Attributes:
        taps: Each call that it meets, with the node that keeps its tap.
        direct: Those that it meets by some other way than through a critic.
        bare: The parameters that it meets by no call.
        behind: The parameters between a distribution and its layers, such as `log_std`.
    """

    taps: dict[Call, tuple[Any, Tap]] = field(default_factory=dict)
    direct: set[Call] = field(default_factory=set)
    bare: list[Tensor] = field(default_factory=list)
    behind: list[Tensor] = field(default_factory=list)


def reach_of(loss: Tensor) -> Reach:
    """Walk the graph back from a loss, and through each critic or mixer to what feeds it."""
    reach = Reach()
    reach.taps, reach.bare = _walk([loss.grad_fn])
    _drop_partial(reach)
    reach.direct = set(reach.taps)
    critics = [node for call, (node, _) in reach.taps.items() if call.given and call.given.tracked]
    actions = {
        call: found
        for call, found in _walk(_behind(critics), given=True)[0].items()
        if call.head.layers
    }
    actors, _ = _walk(_behind(node for node, _ in actions.values()))
    reach.taps |= actions | actors
    _drop_partial(reach)
    return reach


def read(loss: Tensor, reach: Reach, update: int) -> None:
    """Append the loss's derivatives to each head that it reaches."""
    edges = {call: edges_of(*found) for call, found in reach.taps.items()}
    wanted = [edge for own in edges.values() for edge in own if edge]
    if not wanted:
        return
    found = iter(torch.autograd.grad(loss, wanted, create_graph=True, allow_unused=True))
    by_head: dict[Head, list[tuple[Call, list[Tensor | None]]]] = defaultdict(list)
    for call, own in edges.items():
        by_head[call.head].append((call, [edge and next(found) for edge in own]))
    for head, calls in by_head.items():
        calls.sort(key=lambda pair: pair[0].time)
        seconds: Sequence[Tensor | None] = [None] * len(calls)
        if head.kind in _CURVED:
            seconds = _curvature(
                head, [own[0] for _, own in calls], [edges[c][0] for c, _ in calls]
            )
        for (call, firsts), second in zip(calls, seconds, strict=True):
            first = _rows(call, firsts)
            head.pulls.append(
                Pull(call, update, first, _rows(call, [second]), call in reach.direct)
            )


def _walk(
    starts: Iterable[Any], given: bool = False
) -> tuple[dict[Call, tuple[Any, Tap]], list[Tensor]]:
    """The taps and the parameters that are met first, going back from these nodes."""
    taps, parameters = {}, []
    waiting = [node for node in dict.fromkeys(starts) if node is not None]
    visited = set(waiting)
    while waiting:
        node = waiting.pop()
        own = [tap for tap in node.metadata.get(TAPS, ()) if _counts(tap.call.head, given)]
        if own:
            taps[own[-1].call] = node, own[-1]
            continue
        if hasattr(node, "variable"):
            parameters.append(node.variable)
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in visited:
                visited.add(earlier)
                waiting.append(earlier)
    return taps, parameters


def _counts(head: Head, given: bool) -> bool:
    if given or head.kind in _GIVEN:
        return given and head.kind in _GIVEN
    return not all(layer.inner for layer in head.layers)


def _behind(nodes: Iterable[Any]) -> list[Any]:
    return [earlier for node in nodes for earlier, _ in node.next_functions]


def _drop_partial(reach: Reach) -> None:
    """If a loss also goes around a distribution, only the earlier tap has the whole gradient."""
    for call, (node, tap) in list(reach.taps.items()):
        if call.head.kind in (Kind.LAYER, Kind.MIXER, *_GIVEN):
            continue
        own = [edge.node for edge in edges_of(node, tap) if edge]
        starts = own if call.head.kind is Kind.LOGITS else _behind(own)
        earlier, parameters = _walk(starts)
        bypassed = any(each is other for each in parameters for other in reach.bare)
        if bypassed or any(other in reach.taps for other in earlier if other is not call):
            del reach.taps[call]
            reach.taps |= earlier
            reach.direct |= set(earlier) if call in reach.direct else set()
            reach.bare += parameters
        elif call.head.kind is Kind.GAUSSIAN:
            reach.behind += parameters


def _curvature(
    head: Head, gradients: list[Tensor | None], edges: list[Any]
) -> Sequence[Tensor | None]:
    """How the gradients change when all of a head's outputs move in one direction."""
    curved = [each for each in gradients if each is not None and each.requires_grad]
    if not curved or (head.kind is Kind.LOGITS and not len(head.support)):
        return [None] * len(edges)
    directions = [torch.ones_like(each) for each in curved]
    if head.kind is Kind.LOGITS:  # All ones would change no probability.
        directions = [ones.cumsum(-1) - 1 for ones in directions]
    return torch.autograd.grad(curved, edges, directions, retain_graph=True, allow_unused=True)


def _rows(call: Call, tensors: Sequence[Tensor | None]) -> Array:
    shape = len(call.values), call.values.shape[1] // len(tensors)
    parts = [
        np.zeros(shape, "f4") if own is None else numbers(own).reshape(shape) for own in tensors
    ]
    return np.concatenate(parts, axis=1)
