"""A recorder's growing lists, and their conversion to a recording's arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import recording
from .recording import Array, Kind

#: So many numbers of each parameter are followed. Some have a gradient, though many units be dead.
SAMPLED = 16
_SINGLE = float(np.finfo(np.float32).eps)


@cache
def sampled_places(size: int) -> Array:
    """Which of a parameter's numbers are followed."""
    return np.linspace(0, size - 1, SAMPLED).round().astype(int)


@dataclass(eq=False)
class Layer:
    """A layer with weights. One whose output no other layer has taken is a head."""

    index: int
    name: str
    parameters: list[Any]
    inner: bool
    recurrent: bool
    noisy: bool
    rounding: float = 0.0
    self_copies: int = 0
    upstream: set[Layer] = field(default_factory=set)
    uses: dict[str, str] = field(default_factory=dict)

    def recorded(self) -> recording.Layer:
        upstream = tuple(sorted(layer.index for layer in self.upstream))
        noisy = self.noisy or any(layer.noisy for layer in self.upstream)
        own = (self.recurrent, noisy, dict(self.uses), self.self_copies)
        return recording.Layer(self.name, upstream, *own)


@dataclass(eq=False, slots=True)
class Call:
    """The rows that one call gave at a head. `recording.Head` describes the fields."""

    head: Head
    first_row: int
    time: int
    values: Array
    input: Array
    tracked: bool
    given: Call | None
    scored: Array | None = None


class Pull(NamedTuple):
    """What one loss did at one call. `recording.Gradients` describes the fields."""

    call: Call
    update: int
    first: Array
    second: Array
    direct: bool


@dataclass(eq=False)
class Head:
    """One place at which outputs are recorded."""

    kind: Kind
    layers: frozenset[Layer]
    part: int
    rounding: float
    rows: int = 0
    support: Array = field(default_factory=lambda: np.zeros(0))
    calls: list[Call] = field(default_factory=list)
    pulls: list[Pull] = field(default_factory=list)

    def add(self, time: int, values: Array, rows: Array, tracked: bool, given: Call | None) -> Call:
        call = Call(self, self.rows, time, values, rows, tracked, given)
        self.calls.append(call)
        self.rows += len(values)
        return call

    def recorded(self, indices: dict[Head, int]) -> recording.Head:
        calls, sizes = self.calls, [len(call.values) for call in self.calls]
        width = max((call.scored.shape[1] for call in calls if call.scored is not None), default=0)
        scored, given = np.full((self.rows, width), np.nan, "f4"), np.full((self.rows, 2), -1)
        for call, size in zip(calls, sizes, strict=True):
            rows = slice(call.first_row, call.first_row + size)
            if call.scored is not None:
                scored[rows] = call.scored
            if call.given is not None and len(call.given.values) == size:
                given[rows, 0] = indices.get(call.given.head, -1)
                given[rows, 1] = call.given.first_row + np.arange(size)
        values = np.concatenate([call.values for call in calls])
        layers = tuple(sorted(layer.index for layer in self.layers))
        return recording.Head(
            self.kind,
            (self.part,) if self.kind is Kind.PARAMETER else layers,
            self.part,
            self.rounding,
            self.support,
            values,
            np.concatenate([call.input for call in calls]),
            np.repeat([call.time for call in calls], sizes),
            np.repeat([call.tracked for call in calls], sizes),
            scored,
            given,
            self._gradients(values[:0]),
        )

    def _gradients(self, nothing: Array) -> recording.Gradients:
        pulls, sizes = self.pulls, [len(pull.first) for pull in self.pulls]
        rows = [pull.call.first_row + np.arange(len(pull.first)) for pull in pulls]
        return recording.Gradients(
            np.concatenate([np.zeros(0, int), *rows]),
            np.repeat(np.array([pull.update for pull in pulls], int), sizes),
            np.concatenate([nothing, *(pull.first for pull in pulls)]),
            np.concatenate([nothing, *(pull.second for pull in pulls)]),
            np.repeat(np.array([pull.direct for pull in pulls], bool), sizes),
        )


@dataclass(eq=False, slots=True)
class Input:
    """The rows of one tensor that a network was given."""

    rows: Array
    first_index: int
    time: int
    layer: int = -1


class Tape:
    """Everything that was recorded of the networks' calls.

    Attributes:
        size: Roughly how many bytes it holds.
    """

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.heads: dict[tuple[Any, ...], Head] = {}
        self.size = 0
        self._inputs: dict[tuple[int, bool], list[Input]] = defaultdict(list)
        self._rows = 0

    def add_input(self, rows: Array, time: int, images: bool) -> Input:
        new = Input(rows, self._rows, time)
        self._inputs[rows.shape[1], images].append(new)
        self._rows += len(rows)
        self.size += rows.nbytes
        return new

    def head(self, kind: Kind, layers: frozenset[Layer], width: int, part: int = 0) -> Head:
        key = kind, layers, width, part
        if key not in self.heads:
            rounding = max([_SINGLE, *(own.rounding for own in layers)])
            self.heads[key] = Head(kind, layers, part, rounding)
        return self.heads[key]

    def recorded_heads(self) -> tuple[recording.Head, ...]:
        """A layer's first call is recorded before it is known to be an inner one."""
        kept = [
            head
            for head in self.heads.values()
            if head.calls and not (head.layers and all(layer.inner for layer in head.layers))
        ]
        indices = {head: index for index, head in enumerate(kept)}
        return tuple(head.recorded(indices) for head in kept)

    def recorded_inputs(self) -> tuple[recording.Inputs, ...]:
        return tuple(_table(own, images) for (_, images), own in self._inputs.items())


def _table(inputs: Sequence[Input], images: bool) -> recording.Inputs:
    sizes = [len(own.rows) for own in inputs]
    return recording.Inputs(
        np.concatenate([own.rows for own in inputs]),
        np.concatenate([own.first_index + np.arange(len(own.rows)) for own in inputs]),
        np.repeat([own.time for own in inputs], sizes),
        np.repeat([own.layer for own in inputs], sizes),
        images,
    )
