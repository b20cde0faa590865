"""What the writers of loop code and of array code have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ...protocol.slots import TimeStep
from .ir import ARGUMENTS, STATE, STORES, Output
from .schedule import Line, Schedule, walk

DTYPES = {bool: "np.bool_", int: "np.int64", float: "np.float64"}

_SCALAR_FORMS = {
    "neg": "(-{0})",
    "not": "(not {0})",
    "abs": "abs({0})",
    "int": "(1 if {0} else 0)",
    "float": "({0} * 1.0)",
    "float32": "through_float32({0})",
    "floor": "floor({0})",
    "power": "power({0}, {1})",
    **{name: name + "({0})" for name in ("sqrt", "exp", "sin", "cos")},
    "where": "({1} if {0} else {2})",
    "min": "({0} if {0} < {1} else {1})",
    "max": "({0} if {0} > {1} else {1})",
}


def literal(number: float) -> str:
    """Source that evaluates to exactly this number."""
    return f"({number!r})".replace("inf", "np.inf").replace("nan", "np.nan")


def indent(lines: list[str]) -> list[str]:
    """The lines, one level deeper."""
    return ["    " + line for line in lines]


class Writer(ABC):
    """Writes one schedule as a Python function."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.program = schedule.program
        self.constants: dict[str, str] = {}  # Source to module-level name.

    def source(self) -> str:
        """The constants, and a function that binds state and returns the one that runs on it."""
        name = self.program.name
        definitions, setup, body = self.parts()
        parts = {line.detail[0] for line in walk(self.schedule.lines) if line.op == "action"}
        flatten = [self.flatten(part) for part in sorted(parts)]
        function = [
            f"def {name}({', '.join(ARGUMENTS)}):",
            *indent([*flatten, *body, self.result()]),
        ]
        binder = [f"def bind_{name}(paint, {', '.join(STATE)}):"]
        binder += indent([*setup, *function, f"return {name}"])
        constants = [f"{name} = {source}" for source, name in self.constants.items()]
        return "\n".join([*constants, *definitions, *binder, ""])

    @abstractmethod
    def parts(self) -> tuple[list[str], list[str], list[str]]:
        """The lines that run when the module loads, when state is bound, and at each call."""

    def flatten(self, part: str) -> str:
        """Bring the continuous or discrete actions, a list or a matrix, into the form needed."""
        dtype = self.constant(f"np.dtype(np.{ARGUMENTS[part].partition('[')[0]})")
        return f"{part} = {self.constant('np.asarray')}({part}, {dtype}).ravel()"

    def constant(self, source: str) -> str:
        """A name for something that is built once, when the module loads."""
        return self.constants.setdefault(source, f"{self.program.name}_{len(self.constants)}")

    def table(self, line: Line) -> str:
        return self.constant(f"np.array({self.entries(line)}, {DTYPES[line.kind]})")

    def entries(self, line: Line) -> str:
        return "(" + "".join(f"{literal(entry)}, " for entry in line.detail) + ")"

    def scalar(self, line: Line, args: list[str]) -> str:
        """The line as an expression on single numbers."""
        if line.op == "argument":
            return str(line.detail)
        if line.op == "lookup":
            return f"{self.table(line)}[{args[0]}]"
        return _SCALAR_FORMS.get(line.op, f"({{0}} {line.op} {{1}})").format(*args)

    def uniform(self, line: Line) -> str:
        """How to refer to a value that is the same in all slots."""
        if line.op == "constant":
            return literal(line.detail)
        return line.detail if line.op == "argument" and line.detail.isidentifier() else line.name

    def rows(self) -> list[str]:
        """Name the rows of state, and the logs."""
        logs = [line.detail for line in walk(self.schedule.lines) if line.op == "log"]
        rows = [f"{c.name} = {STORES[c.kind]}[{c.row}]" for c in self.schedule.cells()]
        return rows + [f"log_{team} = logs[{team}]" for team in logs]

    def prologue(self) -> list[str]:
        """Compute what is the same in all slots."""
        return [
            f"{line.name} = {self.scalar(line, [self.uniform(arg) for arg in line.args])}"
            for line in self.schedule.prologue
            if self.uniform(line) == line.name
        ]

    def allocate(self, output: Output) -> str:
        shape = "n" if output.width is None else f"(n, {output.width})"
        return f"{output.name} = empty({shape}, {self.constant(f'np.dtype(np.{output.dtype})')})"

    def result(self) -> str:
        outputs = self.program.outputs
        columns = [field if field in outputs else "None" for field in TimeStep._fields[1:]]
        return f"return new_tuple(TimeStep, (paint(signals), {', '.join(columns)}))"
