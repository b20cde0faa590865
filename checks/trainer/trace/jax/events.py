"""What is recorded of a JAX trainer, before it is known which network each call belongs to.

Weights are arguments in JAX, so a layer has no identity. `networks` finds one from the whole run.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ..recording import Array, Kind
from ..tape import Input, sampled_places

#: A kernel as it was at one time: its shape, and the bytes of a few of its numbers.
Version: TypeAlias = tuple[tuple[int, ...], bytes]


def sampled(kernel: Array) -> Array:
    return kernel.flat[sampled_places(kernel.size)].astype(np.float32)


def version_of(kernel: Array) -> Version:
    return kernel.shape[-2:], sampled(kernel).tobytes()


@dataclass(eq=False, slots=True)
class Evaluation:
    """One use of a kernel.

    Attributes:
        site: The place in the trainer. It is the same from one step or update to the next.
        lane: Which of several networks it is, under a `vmap` over their weights.
        steps: How many steps of the environment came before it.
        trained: Whether it is part of a loss that is differentiated by this kernel.
        upstream: The evaluations whose outputs it took.
        input: What it took instead, if it is a network's first.
        action: The action that its network was given.
    """

    site: Hashable
    lane: tuple[int, ...]
    version: Version
    where: str
    steps: int
    trained: bool
    rounding: float
    upstream: tuple[Evaluation, ...] = ()
    input: Input | None = None
    action: Call | None = None
    noisy: bool = False


@dataclass(eq=False, slots=True)
class Call:
    """The rows that one call gave at a head. `recording.Head` describes the fields.

    Attributes:
        pulls: For each loss: its number, both derivatives, and whether it came directly.
    """

    kind: Kind
    sources: frozenset[Evaluation]
    time: int
    values: Array
    input: Array
    tracked: bool
    given: Call | None = None
    part: int = 0
    scored: Array | None = None
    pulls: list[tuple[int, Array, Array, bool]] = field(default_factory=list)


class Backward(NamedTuple):
    """A loss, with the times before and after it, and a sample of each kernel's gradient."""

    times: tuple[int, int]
    where: str
    gradients: dict[Evaluation, Array]


class Step(NamedTuple):
    """An optimizer's step.

    Attributes:
        moves: Each kernel before it and after it.
        norms: Of the gradient, before and after any clipping.
    """

    time: int
    where: str
    steps: int
    moves: list[tuple[Version, Version]]
    learning_rate: float
    norms: tuple[float, float]


Event: TypeAlias = Evaluation | Backward | Step
