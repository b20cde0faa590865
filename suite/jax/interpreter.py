"""Runs one of the engine's programs for one copy of a game, with operations that JAX can trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

from simple_rl_envs.envs.engine.compiler.ir import Cell, Program, Statement
from simple_rl_envs.envs.engine.compiler.tracer import Value, inputs_first
from simple_rl_envs.jax.arithmetic import Arithmetic, Number


class Run:
    """One call of a program. Each array is one number for all members, or has one for each.

    Args:
        program: One of `EpisodePrograms`, whose only branch is the start of an episode.
        arithmetic: Decides the width of numbers.
        cells: The state before. A cell that is missing holds 0.
        inputs: The arguments by their names, and the `continuous` and `discrete` actions, with
            a column for each part.

    Attributes:
        cells: The state and the outputs afterwards.
    """

    def __init__(
        self,
        program: Program,
        arithmetic: Arithmetic,
        cells: Mapping[Cell, Number],
        inputs: Mapping[str, Any],
    ) -> None:
        self.cells = dict(cells)
        self._program, self._arithmetic, self._inputs = program, arithmetic, inputs
        self._numbers: dict[int, Number] = {}  # By id, since == on values builds a value.
        self._execute(program.statements)

    def output(self, name: str) -> Any:
        """The output with a row for each member, or `None` if the program has no such output."""
        output, rows = self._program.outputs.get(name), (self._program.members,)
        if output is None:
            return None
        cells = (cell for cell in self.cells if cell.output and cell.name == name)
        columns = [jnp.broadcast_to(self.cells[cell].array, rows) for cell in cells]
        result = columns[0] if output.width is None else jnp.array(columns).reshape(-1, *rows).T
        return result if result.dtype == bool else result.astype(jnp.float32)

    def _execute(self, statements: list[Statement]) -> None:
        for statement in statements:
            if statement.op == "when":
                self._execute(statement.body)
                continue
            for node in inputs_first(statement.value, self._numbers):
                self._numbers[id(node)] = self._evaluate(node)
            if isinstance(statement.target, Cell):
                self.cells[statement.target] = self._numbers[id(statement.value)]

    def _evaluate(self, node: Value) -> Number:
        arithmetic, members = self._arithmetic, self._program.members
        dtype = arithmetic.dtypes[node.kind]
        if node.op == "constant":
            return Number(arithmetic.constant(node.detail, node.kind))
        if node.op == "load":
            return self.cells.get(node.detail) or Number(jnp.zeros((), dtype))
        if node.op == "argument":
            return Number(jnp.asarray(self._inputs[node.detail], dtype))
        if node.op == "action":
            part, column, _ = node.detail
            return Number(self._inputs[part][..., column].astype(dtype))
        if node.op == "member":
            return Number(jnp.arange(members, dtype=dtype))
        operands = [self._numbers[id(arg)] for arg in node.args]
        if node.op == "group_sum":
            return Number(jnp.broadcast_to(operands[0].array, (members,)).sum(dtype=dtype))
        return arithmetic.apply(node, operands)
