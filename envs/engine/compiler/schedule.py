"""Orders a program's values into lines.

A value is computed just before the first statement that needs it. So unused values cost nothing,
and those that only a rare branch needs are computed inside it, for its few slots.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ...errors import InvalidValueError
from .ir import Cell, Program, Statement
from .tracer import DRAWS, Kind, Value

# Longer chains are cut into lines, since Python's parser limits the nesting of parentheses.
_MAX_NESTING = 6
_EFFECTS = ("store", "log", "when", "group_sum")


@dataclass(eq=False)
class Line:
    """A value to compute, or a statement to carry out."""

    op: str
    kind: Kind
    args: list[Line]
    detail: Any
    name: str
    uniform: bool = False
    phase: int = 0  # All members of a copy finish a phase before any begins the next.
    branch: Line | None = None  # The `when` that holds it.
    body: list[Line] = field(default_factory=list)
    users: list[Line] = field(default_factory=list)
    inline: bool = False  # Written out inside its only user, without a name.


@dataclass
class Schedule:
    """Lines to run once per call, and lines to run for each slot."""

    program: Program
    prologue: list[Line]
    lines: list[Line]

    def cells(self) -> list[Cell]:
        """The state that the lines touch."""
        touched = (line.detail for line in walk(self.lines) if line.op in ("load", "store"))
        return [cell for cell in dict.fromkeys(touched) if not cell.output]


def walk(lines: list[Line]) -> Iterator[Line]:
    """All lines in order, those inside branches included."""
    for line in lines:
        yield line
        yield from line.body


def schedule(program: Program) -> Schedule:
    """Put the program in order, and mark the lines that need no name."""
    scheduler = _Scheduler(program.members)
    for statement in program.statements:
        scheduler.place(statement)

    def needed(lines: list[Line]) -> list[Line]:
        return [line for line in lines if line.users or line.op != "load"]

    lines = needed(scheduler.lines)
    for line in lines:
        line.body = needed(line.body)
    nesting: dict[Line, int] = {}
    for line in walk(lines):
        depth = 1 + max((nesting.get(arg, 0) for arg in line.args), default=0)
        if line.op not in (*_EFFECTS, "load") and len(line.users) == 1 and depth <= _MAX_NESTING:
            user = line.users[0]
            line.inline = user.branch is line.branch and user.phase == line.phase
        nesting[line] = depth if line.inline else 0
    return Schedule(program, scheduler.prologue, lines)


def _inputs(value: Value) -> tuple[Value, ...]:
    return (value.detail,) if value.op in DRAWS else value.args


class _Scheduler:
    def __init__(self, members: int) -> None:
        self.prologue: list[Line] = []
        self.lines: list[Line] = []
        self._members = members
        self._placed: dict[int, Line] = {}  # By id, since == on values builds a value.
        self._branch: Line | None = None
        self._phase = 0
        self._names = count()

    def place(self, statement: Statement) -> None:
        needed = self._need(statement.value)
        if statement.op == "load":
            return
        line = self._add(statement.op, needed.kind, [needed], statement.target)
        if statement.op == "when":
            outside, self._branch = dict(self._placed), line
            for inner in statement.body:
                self.place(inner)
            self._placed, self._branch = outside, None

    def _need(self, root: Value) -> Line:
        stack = [root]  # Not recursion: a sum over many dimensions is a long chain.
        while stack:
            value = stack[-1]
            missing = [arg for arg in _inputs(value) if id(arg) not in self._placed]
            if id(value) in self._placed:
                stack.pop()
            elif missing:
                stack.extend(reversed(missing))
            else:
                self._placed[id(stack.pop())] = self._line_for(value)
        return self._placed[id(root)]

    def _line_for(self, value: Value) -> Line:
        args = [self._placed[id(arg)] for arg in _inputs(value)]
        if value.op in DRAWS or (value.op == "group_sum" and self._members == 1):
            return args[0]
        if value.op == "group_sum" and self._branch:
            raise InvalidValueError("start() cannot use group_sum: draw from dice.shared instead.")
        # Decided anew, since the sum over a single member may have turned out to be a constant.
        derived = bool(args) and value.op != "group_sum" and all(arg.uniform for arg in args)
        return self._add(value.op, value.kind, args, value.detail, value.uniform or derived)

    def _add(
        self, op: str, kind: Kind, args: list[Line], detail: Any, uniform: bool = False
    ) -> Line:
        if any(arg.op == "group_sum" and arg.phase == self._phase for arg in args):
            self._phase += 1
            if self._branch:
                self._branch.phase = self._phase
                for inner in self._branch.body:
                    inner.phase = self._phase
        line = Line(op, kind, args, detail, f"v{next(self._names)}", uniform, self._phase)
        for arg in args:
            arg.users.append(line)
        if uniform:
            self.prologue.append(line)
        elif self._branch:
            line.branch = self._branch
            self._branch.body.append(line)
        else:
            self.lines.append(line)
        return line
