"""Records the distributions made of a network's output, and the actions that they score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ..recording import Array, Kind
from .calls import Calls, Frame
from .events import Call, Evaluation
from .programs.graph import Node, Op
from .programs.lanes import Lanes
from .tags import Tag


class Distributions:
    """Handles the notes and the operations that make a policy of a head.

    Attributes:
        branches: How many options each discrete action has.
    """

    def __init__(self, calls: Calls) -> None:
        self.branches: tuple[int, ...] = ()
        self._calls = calls
        self._parts: tuple[frozenset[Evaluation], list[bytes]] = frozenset(), []

    def watched(self, ops: Sequence[Op]) -> Iterator[tuple[Op, Node]]:
        """The operations that may be a `tanh` of an action or a probability ratio, and where."""
        differences = {op.outputs[0] for op in ops if op.name == "sub"}
        widths = self._calls.action_widths
        for op in ops:
            if op.name == "tanh" and not widths.isdisjoint(op.inputs[0].shape[-1:]):
                yield op, op.inputs[0]
            elif op.name == "exp" and op.inputs[0] in differences:
                yield op, op.outputs[0]

    def make(self, kind: Kind, op: Op, frame: Frame) -> None:
        """Record a distribution, unless it is only made of another."""
        tags = [frame.tags[node] for node in op.inputs if node in frame.tags]
        if op.inputs[0] not in frame.tags or tags[0].distribution:
            return
        tag = replace(tags[0], sources=frozenset().union(*(own.sources for own in tags)))
        lanes = frame.lanes(op)
        if call := self._record(kind, frame, op.inputs, tag, lanes, 1):
            call.part = self._part(call) if kind is Kind.LOGITS else 0
            for node in (node for node in op.inputs if node in frame.tags):
                frame.tags[node] = replace(frame.tags[node], distribution=call)

    def after_module(self, op: Op, frame: Frame) -> None:
        """Record a network's output if it combines last layers into values of discrete actions."""
        tag = frame.tags.get(op.inputs[0])
        if tag and len(tag.sources) > 1 and not tag.distribution:
            self._record(Kind.MODULE, frame, op.inputs, tag, frame.lanes(op), 1)

    def score(self, op: Op, frame: Frame) -> None:
        """Record the action whose log-probability was asked for."""
        action, result = op.inputs
        tag, lanes = frame.tags.get(result), frame.lanes(op)
        if tag is None or (call := tag.distribution) is None or frame.is_tracked(action):
            return
        width = 1 if call.kind is Kind.LOGITS else call.values.shape[1] // 2
        scored, rows = lanes.in_front(0, frame.values[action]), lanes.in_front(1, tag.rows)
        if scored.size == len(call.values) * width and np.array_equal(rows.ravel(), call.input):
            scored = scored.reshape(-1, width).astype(np.float32)
            is_only = call.scored is None or np.array_equal(call.scored, scored)
            call.scored = scored if is_only else scored * np.nan

    def squash(self, op: Op, frame: Frame) -> None:
        if tag := frame.tags.get(op.inputs[0]):
            self._record(Kind.SQUASH, frame, op.inputs, tag, Lanes(), prod(frame.seeds))

    def exp(self, op: Op, frame: Frame) -> None:
        """Record a ratio: the exponential of a difference of log-probabilities, in a loss."""
        (result,), tag = op.outputs, frame.tags.get(op.inputs[0])
        is_one_a_row = tag and tag.rows.size * prod(frame.seeds) == prod(result.shape)
        if tag and tag.distribution and is_one_a_row and frame.is_tracked(result):
            policy = replace(tag, sources=tag.distribution.sources)
            self._record(Kind.RATIO, frame, [result], policy, Lanes(), prod(frame.seeds))

    def _record(
        self, kind: Kind, frame: Frame, nodes: Sequence[Node], tag: Tag, lanes: Lanes, seeds: int
    ) -> Call | None:
        """Append one row for each row of input. Those of the first of the `seeds` come first."""
        shape = lanes.in_front(0, frame.values[nodes[0]]).shape
        rows = np.broadcast_to(lanes.in_front(0, tag.rows), shape).ravel()
        inputs = np.unique(rows)
        is_an_ensemble = any(any(own.lane) for own in tag.sources)
        if (
            not self._calls.is_output(tag)
            or is_an_ensemble
            or inputs[0] < 0
            or len(rows) % (len(inputs) * seeds)
        ):
            return None
        width = len(rows) // (len(inputs) * seeds)
        places = np.argsort(rows, kind="stable").reshape(len(inputs), -1)[:, :width]

        def take(*values: Any) -> Array:
            parts = (lanes.in_front(operand, own).ravel() for operand, own in enumerate(values))
            return np.hstack([own[places] for own in parts]).astype(np.float32)

        return self._calls.record(kind, frame, nodes, take, tag.sources, inputs)

    def _part(self, call: Call) -> int:
        """One layer may give the logits of several branches, one after another."""
        if self._parts[0] != call.sources:
            self._parts = call.sources, []
        known, content = self._parts[1], call.values.tobytes()
        known += [content] * (content not in known)
        return known.index(content) % max(len(self.branches), 1)
