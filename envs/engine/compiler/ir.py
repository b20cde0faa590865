"""A recording of what one call does to every slot: reads, writes and rarely taken branches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from .tracer import Kind, Operand, Value, cast, value

#: How many of the latest returns are kept for each behavior.
LOG_LENGTH = 1000

#: The array in which state of each kind is kept, one row per cell.
STORES: dict[Kind, str] = {float: "floats", int: "ints", bool: "flags"}

#: What a compiled function is bound to, and what it then takes at each call, with Numba's types.
STATE = {
    "n": "int64",
    "floats": "float64[:, ::1]",
    "ints": "int64[:, ::1]",
    "flags": "boolean[:, ::1]",
    "logs": "float64[:, ::1]",
    "settings": "float64[::1]",
}
ARGUMENTS = {
    "clock": "int64",
    "cutoff": "int64",
    "continuous": "float32[::1]",
    "discrete": "int64[::1]",
}


class Cell(NamedTuple):
    """A number per slot: a row of the state, or a column of an output."""

    name: str
    kind: Kind
    row: int = 0  # In the store of its kind, or the column in a matrix output.
    output: bool = False


class Output(NamedTuple):
    """An array that a call allocates and returns. With a `width` it is a matrix."""

    name: str
    dtype: str
    width: int | None = None


@dataclass
class Statement:
    """One `load`, `store`, `log` or `when`; or a `check`, until `guards.py` has replaced it."""

    op: str
    value: Value
    target: Cell | int | None = None
    body: list[Statement] = field(default_factory=list)
    checked: list[Value] = field(default_factory=list)


class Program:
    """Statements that apply to each slot, in the order in which they were recorded."""

    def __init__(self, name: str, members: int) -> None:
        self.name = name
        self.members = members
        self.statements: list[Statement] = []
        self.outputs: dict[str, Output] = {}
        self._current = self.statements

    def load(self, cell: Cell) -> Value:
        """What the cell holds at this point."""
        loaded = Value("load", cell.kind, detail=cell)
        self._current.append(Statement("load", loaded))
        return loaded

    def store(self, cell: Cell, new: Operand) -> None:
        """Overwrite the cell."""
        self._current.append(Statement("store", cast(new, cell.kind), cell))

    def output(self, name: str, kind: Kind, new: Operand) -> Cell:
        """Return a column under this name. The cell can be read and overwritten until the end."""
        self.outputs[name] = Output(name, "float64" if kind is float else "bool_")
        cell = Cell(name, kind, output=True)
        self.store(cell, new)
        return cell

    def output_matrix(self, name: str, kind: Kind, columns: list[Operand]) -> None:
        """Return several columns as one float32 or bool matrix."""
        self.outputs[name] = Output(name, "float32" if kind is float else "bool_", len(columns))
        for column, new in enumerate(columns):
            self.store(Cell(name, kind, column, output=True), new)

    def log(self, behavior: int, entry: Value) -> None:
        """Append to a behavior's ring of latest returns, whose last element counts its entries."""
        self._current.append(Statement("log", entry, behavior))

    def check(self, results: Iterable[Operand], used: Operand = True) -> None:
        """Report an error in the slots where these results are used and could not be computed."""
        self._current.append(Statement("check", cast(used, bool), checked=[*map(value, results)]))

    def stores(self) -> list[tuple[Cell, Value]]:
        """Each cell that is overwritten, with its new value, also inside branches."""
        inner = (statement for outer in self.statements for statement in (outer, *outer.body))
        return [(s.target, s.value) for s in inner if isinstance(s.target, Cell)]

    @contextmanager
    def when(self, condition: Operand) -> Iterator[None]:
        """Apply the enclosed statements only to the few slots that meet the condition."""
        branch = Statement("when", cast(condition, bool))
        self.statements.append(branch)
        self._current = branch.body
        yield
        self._current = self.statements


def argument(source: str, kind: Kind) -> Value:
    """A number that is passed to each call, such as `clock` or `settings[0]`."""
    return Value("argument", kind, detail=source, uniform=True)


def action_column(part: str, column: int, width: int) -> Value:
    """One column of the `continuous` or `discrete` actions, which arrive flattened."""
    return Value("action", float if part == "continuous" else int, detail=(part, column, width))
