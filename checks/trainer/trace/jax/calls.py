"""Records what goes into networks, and what comes out of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..recording import UNKNOWN, Array, Kind
from ..stand_in.journal import Journal
from ..stand_in.observations import Observations
from ..tape import Input, Tape
from .events import Call, Evaluation, sampled, version_of
from .gradients import Reach
from .programs.graph import Node, Op
from .programs.lanes import Lanes, lane_of
from .tags import Tag
from .weights import Weights

_GIVEN, _OUTPUT, _KERNEL = range(3)  # The operands of a layer's note.


class Joined(NamedTuple):
    """An action that has been joined to a state, on its way into a critic."""

    columns: slice
    origin: Tag | None
    tracked: bool


class Tap(NamedTuple):
    """A call, the nodes at which it was made, and how its rows are taken from their arrays."""

    call: Call
    nodes: Sequence[Node]
    rows: Callable[..., Array]


class _Entrance(NamedTuple):
    """An array that enters a network, with its lanes in front."""

    input: Input | None
    rows: Array
    time: int
    action: Call | None


@dataclass
class Frame:
    """One run of a graph.

    Attributes:
        program: The name of the function that the trainer called.
        seeds: The sizes of the `vmap`s over whole trainers.
        reach: If it is a loss, what that depends on.
        kernels: How each trained kernel's gradient is sampled, and at which node.
    """

    program: str
    seeds: tuple[int, ...]
    values: dict[Node, Any]
    reach: Reach | None = None
    tags: dict[Node, Tag] = field(default_factory=dict)
    joins: dict[Node, Joined] = field(default_factory=dict)
    taps: list[Tap] = field(default_factory=list)
    kernels: dict[Evaluation, tuple[Node, Callable[[Any], Array]]] = field(default_factory=dict)
    entrances: dict[Hashable, _Entrance] = field(default_factory=dict)

    def is_tracked(self, node: Node) -> bool:
        return self.reach is not None and node in self.reach.tracked

    def lanes(self, op: Op) -> Lanes:
        return op.params["lanes"].among(self.seeds)


class Calls:
    """Finds the layers and the heads of a trainer's networks.

    Attributes:
        action_widths: How many numbers the continuous actions have.
        recorded: The calls, in order.
    """

    def __init__(
        self, tape: Tape, weights: Weights, journal: Journal, observations: Observations
    ) -> None:
        self.action_widths: set[int] = set()
        self.recorded: list[Call] = []
        self._tape, self._weights = tape, weights
        self._journal, self._observations = journal, observations
        self._inner: set[Hashable] = set()  # The sites whose output another layer takes.
        self._visits: Counter[Hashable] = Counter()
        self._round = 0, 0

    def evaluate(self, op: Op, frame: Frame, updates: int) -> dict[tuple[int, ...], Evaluation]:
        """Note a layer's kernel. Under `vmap` each lane may have its own, as twin critics do."""
        if self._round != (now := (self._journal.steps, updates)):
            self._round, self._visits = now, Counter()
        lanes, (given, output, kernel) = frame.lanes(op), op.inputs
        kernels = lanes.in_front(_KERNEL, frame.values[kernel])
        reach = frame.reach
        trained = reach is not None and output in reach.reached and kernel in reach.tracked
        place = (
            frame.program,
            op.params["where"],
            op.params["user"],
            given.shape,
            kernel.shape,
            trained,
        )
        self._visits[place] += 1
        rounding, found = float(jnp.finfo(output.dtype).eps), {}
        for lane in product(*map(range, kernels.shape[:-2])):
            site, version = (place, self._visits[place], lane), version_of(kernels[lane])
            found[lane] = own = Evaluation(
                site, lane, version, op.params["where"], self._journal.steps, trained, rounding
            )
            self._weights.add(own)
            if trained:
                frame.kernels[own] = kernel, partial(_kernel_sample, lanes, lane)
        return found

    def run_layer(
        self, op: Op, frame: Frame, evaluations: Mapping[tuple[int, ...], Evaluation]
    ) -> None:
        """Tag a layer's output, and record it unless another layer is known to take it."""
        lanes, (given, output, _) = frame.lanes(op), op.inputs
        counts = tuple(index + 1 for index in max(evaluations))
        tag = frame.tags.get(given)
        shape = lanes.in_front(_OUTPUT, frame.values[output]).shape
        rows, time = np.empty((*shape[:-1], 1), int), 0
        for position, (lane, own) in enumerate(evaluations.items()):
            entrance = self._enter(op, frame, lane, counts)
            own_rows, time = lane_of(rows, lane, counts), entrance.time
            own_rows[...] = entrance.rows
            own.input, own.upstream = entrance.input, _feeding(tag, position, len(evaluations))
            actions = (entrance.action, *(each.action for each in own.upstream))
            own.action = next(filter(None, actions), None)
            self._inner.update(each.site for each in own.upstream)
            if own.site not in self._inner:
                take = partial(_lane_rows, lanes, _OUTPUT, lane, counts, slice(None))
                self.record(
                    Kind.LAYER, frame, [output], take, frozenset([own]), own_rows
                ).given = own.action
        frame.tags[output] = Tag(
            lanes.restored(_OUTPUT, rows), time, frozenset(evaluations.values())
        )

    def join(self, op: Op, frame: Frame) -> bool:
        """Whether this joins an action to a state. If so, the result has only the state's tag."""
        (result,), tags = op.outputs, frame.tags
        places = [place for place, node in enumerate(op.inputs) if self._is_action(node, tags)]
        if op.params["dimension"] != len(result.shape) - 1 or not places:
            return False
        place, widths = places[-1], [node.shape[-1] for node in op.inputs]
        action, others = op.inputs[place], op.inputs[:place] + op.inputs[place + 1 :]
        # Joined outputs of several heads, such as twin critics, are no critic's input.
        if all(node in tags and node.shape[-1] in (1, *self.action_widths) for node in others):
            return False
        columns = slice(sum(widths[:place]), sum(widths[: place + 1]))
        frame.joins[result] = Joined(columns, tags.get(action), frame.is_tracked(action))
        for state in (tags[node] for node in others if node in tags):
            tags[result] = replace(state, rows=state.rows[..., :1])
        return True

    def is_output(self, tag: Tag | None) -> bool:
        return tag is not None and not all(own.site in self._inner for own in tag.sources)

    def record(
        self,
        kind: Kind,
        frame: Frame,
        nodes: Sequence[Node],
        take: Callable[..., Array],
        sources: frozenset[Evaluation],
        rows: Array,
    ) -> Call:
        """Append a call. `take` makes its rows of the nodes' arrays, and of their gradients."""
        values = take(*(frame.values[node] for node in nodes))
        tracked = any(map(frame.is_tracked, nodes))
        call = Call(kind, sources, self._journal.now(), values, rows.ravel(), tracked)
        self.recorded.append(call)
        self._tape.size += 3 * values.nbytes  # With its gradients.
        frame.taps.append(Tap(call, nodes, take))
        return call

    def _is_action(self, node: Node, tags: Mapping[Node, Tag]) -> bool:
        is_hidden = node in tags and not self.is_output(tags[node])
        return node.shape[-1] in self.action_widths and not is_hidden

    def _enter(
        self, op: Op, frame: Frame, lane: tuple[int, ...], counts: tuple[int, ...]
    ) -> _Entrance:
        """Record a layer's input unless its rows are known, and any action that is in it."""
        lanes, given = frame.lanes(op), op.inputs[_GIVEN]
        whole = lanes.in_front(_GIVEN, frame.values[given])
        key = (
            given,
            tuple(index for index, size in zip(lane, whole.shape, strict=False) if size > 1),
        )
        if key in frame.entrances:
            return frame.entrances[key]
        content, new = lane_of(whole, lane, counts), None
        shape, time = (*content.shape[:-1], 1), self._journal.now()

        def rows_of(tag: Tag) -> Array:
            own = lane_of(lanes.in_front(_GIVEN, tag.rows), lane, counts)
            return own if own.shape == shape else np.broadcast_to(own.max(-1, keepdims=True), shape)

        if tag := frame.tags.get(given):
            rows, time = rows_of(tag), tag.time
        elif content.shape[-1] >= min(self._observations.sizes, default=np.inf):
            flat = content.reshape(-1, content.shape[-1]).astype(np.float32)
            new = self._tape.add_input(flat, time, images=False)
            rows = (new.first_index + np.arange(len(flat))).reshape(shape)
        else:
            rows = np.full(shape, UNKNOWN)
        action = None
        if joined := frame.joins.get(given):
            take = partial(_lane_rows, lanes, _GIVEN, lane, counts, joined.columns)
            origin = joined.origin
            if origin and origin.time > self._journal.last_step:
                action = self.record(
                    Kind.ACTION, frame, [given], take, origin.sources, rows_of(origin)
                )
            else:  # It was stored.
                action = self.record(
                    Kind.ACTION, frame, [given], take, frozenset(), np.full(shape, UNKNOWN)
                )
            action.tracked = joined.tracked
        frame.entrances[key] = _Entrance(new, rows, time, action)
        return frame.entrances[key]


def _feeding(tag: Tag | None, position: int, count: int) -> tuple[Evaluation, ...]:
    """Of the layers behind an array, those that feed one of `count` lanes."""
    sources = tuple(tag.sources) if tag else ()
    lanes = sorted({own.lane for own in sources})
    if len(lanes) != count:
        return sources
    return tuple(own for own in sources if own.lane == lanes[position])


def _lane_rows(
    lanes: Lanes,
    operand: int,
    lane: tuple[int, ...],
    counts: tuple[int, ...],
    columns: slice,
    value: Any,
) -> Array:
    own = lane_of(lanes.in_front(operand, value), lane, counts)[..., columns]
    return own.reshape(-1, own.shape[-1]).astype(np.float32)


def _kernel_sample(lanes: Lanes, lane: tuple[int, ...], value: Any) -> Array:
    return sampled(lanes.in_front(_KERNEL, value)[lane])
