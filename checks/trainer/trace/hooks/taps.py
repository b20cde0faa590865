"""Taps: zeros that are added into the graph, so that the loss can be differentiated at a point.

A tap is a leaf of its own. So it does not matter what the trainer later does to the tensor in
place, and a tap that no loss uses is freed with its graph.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..evidence import Head, Seen

_ATTRIBUTE = "_simple_rl_tap"


@dataclass(eq=False)
class Tap:
    """A point in the graph. `ids` names the observation of each of its rows."""

    ids: Tensor


@dataclass(eq=False)
class ValueTap(Tap):
    """At a head. Moving a row's numbers by 1 along `direction` moves its value by `unit`.

    `judges_actor` says that the head was given an action which can be differentiated.
    `actions` names the action of each row, if there is a row for each.
    """

    head: Head
    direction: Tensor | float = 1.0
    unit: Tensor | float = 1.0
    judges_actor: bool = False
    actions: Tensor | None = None


@dataclass(eq=False)
class LogProbTap(Tap):
    """At the log-probability of `actions`."""

    actions: Tensor


@dataclass(eq=False)
class RatioTap(Tap):
    """At a probability ratio, whose logarithm was moved by `offsets`. Others are 1 if `steady`.

    `mismatches` has the cause and the ratio of each row that is not 1 for a known cause.
    """

    offsets: Tensor
    steady: Tensor
    mismatches: dict[int, tuple[Seen, float]]
    where: str


def tapped(tensor: Tensor, tap: Tap) -> Tensor:
    """The same numbers, with a tap."""
    leaf = torch.zeros_like(tensor, requires_grad=True)
    setattr(leaf, _ATTRIBUTE, tap)
    return tensor + leaf


def leaves_of(roots: list[Tensor]) -> tuple[list[tuple[Tensor, Any]], list[Tensor]]:
    """The taps that these tensors depend on, each with its leaf, and all other leaves."""
    taps, others = [], []
    waiting: list[Any] = [root.grad_fn for root in roots if root.grad_fn is not None]
    seen = set(waiting)
    while waiting:
        node = waiting.pop()
        if (leaf := getattr(node, "variable", None)) is not None:
            if (tap := getattr(leaf, _ATTRIBUTE, None)) is None:
                others.append(leaf)
            else:
                taps.append((leaf, tap))
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in seen:
                seen.add(earlier)
                waiting.append(earlier)
    return taps, others
