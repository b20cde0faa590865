"""A JAX program as one flat list of operations, with its nested `jit` calls written out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

# These only call another program. A call with a derivative of its own stays whole.
_CALLS = ("jit", "pjit", "closed_call", "checkpoint", "remat2")


@dataclass(eq=False, slots=True)
class Node:
    """One array of a program."""

    shape: tuple[int, ...]
    dtype: Any


@dataclass(eq=False, slots=True)
class Op:
    """One call of a primitive."""

    name: str
    params: Mapping[str, Any]
    inputs: list[Node]
    outputs: list[Node]
    equation: Any

    def bind(self, arguments: Sequence[Any]) -> Sequence[Any]:
        primitive = self.equation.primitive
        bound = primitive.get_bind_params(self.params)
        functions, params = bound if isinstance(bound, tuple) else ((), bound)
        with self.equation.ctx.manager:
            results = primitive.bind(*functions, *arguments, **params)
        return results if primitive.multiple_results else [results]


class Graph:
    """A jaxpr. If its constants are not given, they are its first inputs."""

    def __init__(self, jaxpr: Jaxpr, constants: Sequence[Any] | None = None) -> None:
        self.ops: list[Op] = []
        self.constants: dict[Node, Any] = {}
        known = [
            self._constant(*pair) for pair in zip(jaxpr.constvars, constants or (), strict=False)
        ]
        self.inputs = [_node(var) for var in [*jaxpr.constvars, *jaxpr.invars][len(known) :]]
        self.outputs = self._write_out(jaxpr, [*known, *self.inputs])

    def evaluate(
        self,
        ops: Iterable[Op],
        given: Mapping[Node, Any],
        shifts: Mapping[Node, Any] | None = None,
    ) -> dict[Node, Any]:
        """The value of every node, with `shifts` added to some of them."""
        values, shifts = {**self.constants, **given}, shifts or {}
        values |= {node: values[node] + shifts[node] for node in shifts if node in values}
        for op in ops:
            results = op.bind([values[node] for node in op.inputs])
            for node, result in zip(op.outputs, results, strict=True):
                values[node] = result + shifts[node] if node in shifts else result
        return values

    def call(self, ops: Iterable[Op], arguments: Sequence[Any]) -> list[Any]:
        """The outputs for these inputs."""
        values = self.evaluate(ops, dict(zip(self.inputs, arguments, strict=True)))
        return [values[node] for node in self.outputs]

    def _write_out(self, jaxpr: Jaxpr, inputs: Sequence[Node]) -> list[Node]:
        nodes = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

        def read(var: Any) -> Node:
            return self._constant(var, var.val) if isinstance(var, Literal) else nodes[var]

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, list(map(read, equation.invars))
            if name in _CALLS:
                (called,) = _called(equation)
                inner, constants = getattr(called, "jaxpr", called), getattr(called, "consts", ())
                known = map(self._constant, inner.constvars, constants)
                results = self._write_out(inner, [*known, *operands])
            else:
                results = list(map(_node, equation.outvars))
                self.ops.append(Op(name, equation.params, operands, results, equation))
            nodes.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _constant(self, var: Any, value: Any) -> Node:
        self.constants[node := _node(var)] = value
        return node


def within(equations: Iterable[Any]) -> Iterator[Any]:
    """These equations, and all those of the programs that they call, loop over or branch to."""
    for equation in equations:
        yield equation
        for called in _called(equation):
            yield from within(called.eqns)


def _called(equation: Any) -> Iterator[Any]:
    for value in equation.params.values():
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, Jaxpr | ClosedJaxpr):
                yield part


def _node(var: Any) -> Node:
    return Node(getattr(var.aval, "shape", ()), getattr(var.aval, "dtype", None))
