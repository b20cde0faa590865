"""Finds where a loss meets the networks, and takes its first and second derivatives there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from .programs.graph import Node, Op
from .programs.notes import NOTE, Loss, Seen


class Reach:
    """What one loss depends on.

    Attributes:
        tracked: The nodes that depend on the variables.
        reached: Those of them that the loss depends on in turn.
        direct: The outputs of layers and the parameters of distributions that it meets first.
        actions: The inputs of critics behind those that hold an actor's action.
        bare: The variables that it meets by no layer and no distribution.
        taps: All these, and where it first meets the actors.
    """

    def __init__(self, loss: Loss) -> None:
        self._graph = graph = loss.graph
        # A callback that prints has done so in the trainer's own pass.
        self._ops = [op for op in graph.ops if op.outputs]
        self._producers = {node: op for op in self._ops for node in op.outputs}
        self.tracked = {graph.inputs[place] for place in loss.variables}
        for op in self._ops:
            if op.name != "stop_gradient" and not self.tracked.isdisjoint(op.inputs):
                self.tracked |= {n for n in op.outputs if jnp.issubdtype(n.dtype, jnp.floating)}
        self.reached = self._walk(graph.outputs[:1], ())
        layers = [op.inputs for op in self._notes(Seen.LAYER) if op.inputs[1] in self.reached]
        self._kernels = {output: kernel for _, output, kernel in layers}
        self._distributions = self._first_distributions()
        self._modules = self._combining_modules()
        self._wholes = {**self._distributions, **{node: [node] for node in self._modules}}
        self.direct = self._heads(graph.outputs[:1])
        self.bare = self.direct & set(graph.inputs)
        self.actions = {given for given, _, _ in layers if self._is_joined(given)}
        behind = self._heads(self.actions) - self._hidden(layers)
        self.taps = self._whole(self.direct | behind) | self.actions
        self.direct = self._whole(self.direct)

    def derivatives(self, arguments: Sequence[Any], wanted: Sequence[Node]) -> Any:
        """The values of the wanted nodes, and both derivatives at each of `differentiated`."""
        given = dict(zip(self._graph.inputs, arguments, strict=True))

        def loss(nodes: Sequence[Node], shifts: Sequence[Any]) -> Any:
            values = self._graph.evaluate(self._ops, given, dict(zip(nodes, shifts, strict=True)))
            return values[self._graph.outputs[0]].sum(), [values[node] for node in wanted]

        def slopes(nodes: Sequence[Node], shifts: Sequence[Any]) -> Any:
            """By `vjp`, since `grad` would take a note of this loss again."""
            value, pull, found = jax.vjp(partial(loss, nodes), shifts, has_aux=True)
            return pull(jnp.ones_like(value))[0], found

        nodes = self.differentiated
        firsts, values = slopes(nodes, _filled(nodes, 0))
        seconds: dict[Node, Any] = {}
        for group in self._curved():
            along = [_filled(group, 0)], [_filled(group, 1)]
            _, curvatures, _ = jax.jvp(partial(slopes, group), *along, has_aux=True)
            seconds.update(zip(group, curvatures, strict=True))
        return values, firsts, [seconds.get(node) for node in nodes]

    @property
    def is_a_loss(self) -> bool:
        """Not so if only a network's input is a variable, as for the slope of Q by the action."""
        return not self._kernels or not self.tracked.isdisjoint(self._kernels.values())

    @property
    def differentiated(self) -> list[Node]:
        """The taps and the trained kernels, in the order of the program."""
        own = self.taps | (set(self._kernels.values()) & self.tracked)
        return [node for node in (*self._graph.inputs, *self._producers) if node in own]

    def _curved(self) -> Iterable[list[Node]]:
        """The outputs of each last layer. They move together, if it is called twice."""
        groups: dict[frozenset[Node], list[Node]] = defaultdict(list)
        for output, kernel in self._kernels.items():
            groups[frozenset([kernel])] += {output} & self.direct
        for output, kernels in self._modules.items():
            groups[kernels] += {output} & self.direct
        return filter(None, groups.values())

    def _notes(self, *seen: Seen) -> list[Op]:
        return [op for op in self._graph.ops if op.name == NOTE.name and op.params["seen"] in seen]

    def _first_distributions(self) -> Mapping[Node, list[Node]]:
        """The parameters of each distribution, but for one that is only made of another."""
        found = {
            node: op.inputs for op in self._notes(Seen.LOGITS, Seen.GAUSSIAN) for node in op.inputs
        }
        stops = found.keys() | self._kernels.keys()
        behind = {node: self._behind(own, stops) for node, own in found.items()}
        return {
            node: found[node]
            for node, own in behind.items()
            if own.isdisjoint(found) and not own.isdisjoint(self._kernels)
        }

    def _combining_modules(self) -> Mapping[Node, frozenset[Node]]:
        """The outputs that are made of several last layers, as a dueling network's is."""
        found = {}
        for (output,) in (op.inputs for op in self._notes(Seen.MODULE)):
            behind = self._walk([output], self._kernels)
            kernels = frozenset(self._kernels[node] for node in behind & self._kernels.keys())
            if len(kernels) > 1 and behind.isdisjoint(self._distributions):
                found[output] = kernels
        return found

    def _heads(self, starts: Iterable[Node]) -> set[Node]:
        """The layers, distributions and variables that are met first, going back from here."""
        stops = self._kernels.keys() | self._wholes.keys()
        return self._walk(starts, stops) & (stops | set(self._graph.inputs))

    def _whole(self, met: set[Node]) -> set[Node]:
        """If a loss also goes around a distribution, only its layers have the whole gradient."""
        whole = met & self._kernels.keys()
        for node in met & self._wholes.keys():
            own = self._wholes[node]
            behind = self._behind(own, self._kernels)
            is_bypassed = not met.isdisjoint(behind)
            whole |= behind & self._kernels.keys() if is_bypassed else set(own) & self.tracked
        return whole

    def _is_joined(self, node: Node) -> bool:
        op = self._producers.get(node)
        return op is not None and op.name == "concatenate" and node in self.tracked

    def _hidden(self, layers: Sequence[Sequence[Node]]) -> set[Node]:
        """The layers whose output another takes by itself."""
        return self._heads(given for given, _, _ in layers if given not in self.actions)

    def _behind(self, nodes: Sequence[Node], stops: Collection[Node]) -> set[Node]:
        starts = [
            n for node in nodes if node in self._producers for n in self._producers[node].inputs
        ]
        return self._walk(starts, stops)

    def _walk(self, starts: Iterable[Node], stops: Collection[Node]) -> set[Node]:
        """The tracked nodes that these depend on, as far back as the stops."""
        waiting, visited = list(starts), set()
        while waiting:
            node = waiting.pop()
            if node in self.tracked and node not in visited:
                visited.add(node)
                if node not in stops and node in self._producers:
                    waiting += self._producers[node].inputs
        return visited


def _filled(nodes: Sequence[Node], value: float) -> list[Any]:
    return [jnp.full(node.shape, value, node.dtype) for node in nodes]
