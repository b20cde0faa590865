"""Runs a trainer's JAX programs, and shows the recorder what they compute.

A program is cut at each step of the stand-in, and at each loop or branch that holds a note. Python
runs those, and the pieces in between are compiled. So all happens in order, in the trainer's own
thread, and a `scan` over a million steps can be left as soon as the evidence is in.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .calls import Frame, Joined
from .gradients import Reach
from .programs.graph import Graph, Node, Op, within
from .programs.notes import HOST, LOSS, NOTE, PRECOMPILED, Loss, Seen
from .recorder import Recorder
from .tags import Kept, Tag
from .threads import refuse

#: The name of every program that is ours, and is run as it is.
OURS = "simple_rl_piece"

_CONTROL = ("scan", "while", "cond")
_NOTES = (NOTE.name, LOSS.name)


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    def ours(*arguments: Any) -> Any:
        return function(*arguments)

    ours.__name__ = ours.__qualname__ = OURS
    return jax.jit(ours, **options)


_row = _compiled(lambda arrays, index: [own[index] for own in arrays])
_zeros = _compiled(lambda shapes: [jnp.zeros(*own) for own in shapes], static_argnums=0)
_with_row = _compiled(
    lambda arrays, rows, index: [a.at[index].set(row) for a, row in zip(arrays, rows, strict=True)],
    donate_argnums=0,
)
as_arrays = _compiled(lambda values: values)


class _Piece:
    """Operations that are compiled together. `needed` is what later ones use."""

    def __init__(self, graph: Graph, ops: list[Op], needed: set[Node], recorder: Recorder) -> None:
        self.ops, self._graph = ops, graph
        self.watched = dict(recorder.distributions.watched(ops))
        noted = {node for op in ops if op.name in _NOTES for node in op.inputs}
        made = [node for op in ops for node in op.outputs]
        self.shown = noted | set(self.watched.values())
        self._outputs = [node for node in made if node in needed or node in self.shown]
        known = {*made, *graph.constants}
        self._inputs = list(
            {n: None for op in ops if op.name not in _NOTES for n in op.inputs if n not in known}
        )
        self._is_idle = all(op.name in _NOTES for op in ops)
        self._function = _compiled(self._evaluate)

    def run(self, values: dict[Node, Any], enlargement: float) -> None:
        if not self._is_idle:
            results = self._function(
                [values[node] for node in self._inputs], np.float32(enlargement)
            )
            values.update(zip(self._outputs, results, strict=True))

    def _evaluate(self, arguments: Sequence[Any], enlargement: Any) -> list[Any]:
        values, waiting = dict(zip(self._inputs, arguments, strict=True)), []
        for op in self.ops:
            if op.name not in _NOTES:
                waiting.append(op)
            elif op.params.get("seen") is Seen.CHANGE:
                values, waiting = self._graph.evaluate(waiting, values), []
                values |= {
                    n: values[n] * enlargement.astype(n.dtype) for n in op.inputs if n in values
                }
        values = self._graph.evaluate(waiting, values)
        return [values[node] for node in self._outputs]


class _Plan:
    """A program as pieces, and the operations between them that Python runs."""

    def __init__(self, closed: Any, recorder: Recorder) -> None:
        self.graph = graph = Graph(closed.jaxpr, closed.consts)
        self.parts: list[_Piece | Op] = []
        needed, ops = set(graph.outputs), list[Op]()
        for op in (*reversed(graph.ops), None):
            if op is not None and not _is_a_cut(op):
                ops.append(op)
                continue
            if ops:
                self.parts.append(_Piece(graph, ops[::-1], needed, recorder))
            self.parts += [op] if op else []
            needed = needed.union(*(own.inputs for own in (*ops, op) if own))
            ops = []
        self.parts.reverse()


class _LossPlan:
    """A loss, which is evaluated once more beside the trainer's own pass."""

    def __init__(self, loss: Loss, recorder: Recorder) -> None:
        self.reach, self._graph = Reach(loss), loss.graph
        self.piece = _Piece(loss.graph, loss.graph.ops, set(), recorder)
        self._wanted, self._differentiated = list(self.piece.shown), self.reach.differentiated
        self._derivatives = _compiled(partial(self.reach.derivatives, wanted=self._wanted))

    def run(self, values: dict[Node, Any]) -> list[dict[Node, Any]]:
        """Fill in the values, and return the first and the second derivatives."""
        found, *derivatives = self._derivatives([values[node] for node in self._graph.inputs])
        values.update(zip(self._wanted, found, strict=True))
        return [dict(zip(self._differentiated, own, strict=True)) for own in derivatives]


class _Program:
    """A function that the trainer calls from outside of any `jit`."""

    def __init__(self, closed: Any) -> None:
        self._ours = [own for own in within(closed.eqns) if own.primitive in (NOTE, LOSS, HOST)]
        self.is_sharded = any(own.primitive.name == "shard_map" for own in within(closed.eqns))
        self.has_notes = bool(self._ours)
        self.steps = any(own.primitive is HOST for own in self._ours)

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        """The sizes of the `vmap`s that are around both the environment and a loss."""
        hosts = [own.params["lanes"].sizes for own in self._ours if own.primitive is HOST]
        losses = (own.params["loss"].sizes for own in self._ours if own.primitive is LOSS)
        shared = (own for own in losses if any(host[: len(own)] == own for host in hosts))
        return min(shared, key=len, default=())


class _GivingUp:
    """The trainer goes on whatever happens in here. It is entered for most operations."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if isinstance(error, Exception):
            cause = f"{kind.__name__}: {error}".partition("\n")[0]
            self._recorder.give_up(f"the networks could not be read ({cause})")
        return isinstance(error, Exception)


class Interpreter:
    """Runs the programs of one thread.

    Attributes:
        end: Ends its trace.
        eager_losses: Those that are differentiated outside of `jit`, by their text.
    """

    def __init__(self, recorder: Recorder, end: Callable[[], None]) -> None:
        self.recorder, self.end = recorder, end
        self.eager_losses: dict[str, Loss] = {}
        self._programs: dict[Any, _Program] = {}
        self._plans: dict[Any, _Plan] = {}
        self._losses: dict[Loss, _LossPlan] = {}
        self._kept, self._recording = Kept(), _GivingUp(recorder)

    def call(self, closed: Any, name: str, arguments: Sequence[Any]) -> list[Any] | None:
        """The results of a program, or `None` if it is of no interest and JAX is to run it."""
        if closed not in self._programs:
            self._programs[closed] = _Program(closed)
        program = self._programs[closed]
        if program.is_sharded and program.has_notes:
            self.recorder.give_up(PRECOMPILED)
        if self.recorder.failure and program.steps:
            refuse(self.recorder.failure)  # At once: compiling is most of a trace's time.
        is_of_interest = program.has_notes or any(map(self._kept.get, arguments))
        if self.recorder.failure or program.is_sharded or not is_of_interest:
            return None
        results = self._run(closed, arguments, Frame(name, program.seeds, {}))
        return [own if isinstance(own, jax.Array) else as_arrays(own) for own in results]

    def _run(self, closed: Any, arguments: Sequence[Any], caller: Frame) -> list[Any]:
        if closed not in self._plans:
            self._plans[closed] = _Plan(closed, self.recorder)
        plan = self._plans[closed]
        frame = Frame(caller.program, caller.seeds, dict(plan.graph.constants))
        self._take(frame, plan.graph.inputs, arguments)
        for part in plan.parts:
            if isinstance(part, _Piece):
                part.run(frame.values, self.recorder.enlargement)
                self._show(part, frame)
            else:
                run = getattr(self, "_host" if part.name == HOST.name else f"_{part.name}")
                results = run(part, self._give(frame, part.inputs), frame)
                self._take(frame, part.outputs, results)
        return self._give(frame, plan.graph.outputs)

    def _take(self, frame: Frame, nodes: Sequence[Node], values: Sequence[Any]) -> None:
        for node, value in zip(nodes, values, strict=True):
            frame.values[node] = value
            known: tuple[Tag | None, Joined | None] = self._kept.get(value) or (None, None)
            if known[0] is not None:
                frame.tags[node] = known[0]
            if known[1] is not None:
                frame.joins[node] = known[1]

    def _give(self, frame: Frame, nodes: Sequence[Node]) -> list[Any]:
        self._keep(frame, nodes)
        return [frame.values[node] for node in nodes]

    def _keep(self, frame: Frame, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node in frame.tags or node in frame.joins:
                self._kept.put(frame.values[node], (frame.tags.get(node), frame.joins.get(node)))

    def _show(self, piece: _Piece, frame: Frame) -> None:
        recorder, tags = self.recorder, frame.tags
        for op in piece.ops:
            if op.name in _NOTES:
                self._show_note(op, frame)
            elif op.name == "concatenate" or not tags.keys().isdisjoint(op.inputs):
                with self._recording:
                    recorder.see(op, frame, op in piece.watched)

    def _show_note(self, op: Op, frame: Frame) -> None:
        if self.recorder.failure:
            return
        with self._recording:
            if op.name == LOSS.name:
                self._differentiate(op, frame)
            else:
                self.recorder.see_note(op, frame)
                self._keep(frame, op.inputs)  # Without `jit`, a note is a program of its own.
        if op.params.get("seen") is Seen.STEP:
            self.recorder.after_step()

    def _differentiate(self, op: Op, outer: Frame) -> None:
        loss, recorder = op.params["loss"], self.recorder
        if not recorder.reads:
            return
        if loss not in self._losses:
            self._losses[loss] = _LossPlan(loss, recorder)
        plan = self._losses[loss]
        if not plan.reach.is_a_loss:
            return
        frame = Frame(outer.program, outer.seeds, dict(loss.graph.constants), plan.reach)
        self._take(frame, loss.graph.inputs, self._give(outer, op.inputs))
        firsts, seconds = plan.run(frame.values)
        self._show(plan.piece, frame)
        recorder.differentiate(loss.where, frame, firsts, seconds)

    def _scan(self, op: Op, arguments: list[Any], frame: Frame) -> list[Any]:
        fixed, carried = op.params["num_consts"], op.params["num_carry"]
        constants, carry = arguments[:fixed], arguments[fixed : fixed + carried]
        columns = arguments[fixed + carried :]
        stacked = _zeros(tuple((node.shape, node.dtype) for node in op.outputs[carried:]))
        for index in range(op.params["length"])[:: -1 if op.params["reverse"] else 1]:
            row = _row(columns, index) if columns else []
            results = self._run(op.params["jaxpr"], [*constants, *carry, *row], frame)
            carry = results[:carried]
            stacked = _with_row(stacked, results[carried:], index) if stacked else []
        return [*carry, *stacked]

    def _while(self, op: Op, arguments: list[Any], frame: Frame) -> list[Any]:
        start = op.params["cond_nconsts"]
        end = start + op.params["body_nconsts"]
        carry = arguments[end:]
        while (
            going := np.asarray(
                self._run(op.params["cond_jaxpr"], arguments[:start] + carry, frame)[0]
            )
        ).any():
            results = self._run(op.params["body_jaxpr"], arguments[start:end] + carry, frame)
            carry = results if going.all() else _where(going, results, carry)
        return carry

    def _cond(self, op: Op, arguments: list[Any], frame: Frame) -> list[Any]:
        return self._run(op.params["branches"][int(np.asarray(arguments[0]))], arguments[1:], frame)

    def _host(self, op: Op, arguments: list[Any], frame: Frame) -> list[Any]:
        """The seeds that are not read are shown what the first is."""
        if self.recorder.failure:
            refuse(self.recorder.failure)
        lanes = frame.lanes(op)
        counts = (*[1] * lanes.seeds, *lanes.sizes[lanes.seeds :])
        operands = [lanes.in_front(place, own) for place, own in enumerate(arguments)]
        operands = [np.broadcast_to(own, counts + own.shape[len(counts) :]) for own in operands]
        results = [np.empty(node.shape, node.dtype) for node in op.outputs]
        for lane in np.ndindex(counts):
            found = op.params["function"](*(own[lane] for own in operands))
            for result, own in zip(results, found, strict=True):
                result[(*[slice(None)] * lanes.seeds, *lane[lanes.seeds :])] = own
        return results


@_compiled
def _where(going: Any, new: list[Any], old: list[Any]) -> list[Any]:
    """Under `vmap`, the lanes of a loop that have finished stay as they are."""
    masks = (going.reshape(going.shape + (1,) * (own.ndim - going.ndim)) for own in new)
    return list(map(jnp.where, masks, new, old))


def _is_a_cut(op: Op) -> bool:
    if op.name not in _CONTROL:
        return op.name == HOST.name
    return any(
        own.primitive in (LOSS, HOST) or own.params.get("seen") in (Seen.LAYER, Seen.STEP)
        for own in within([op.equation])
    )
