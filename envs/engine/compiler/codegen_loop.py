"""Writes a schedule as a loop over slots, for Python numbers or for Numba."""

from __future__ import annotations

import re
from itertools import groupby

from .codegen import DTYPES, Writer, indent
from .ir import ARGUMENTS, LOG_LENGTH, STATE, STORES, Cell, Output
from .schedule import Line, walk
from .tracer import FUNCTIONS, Kind


class LoopWriter(Writer):
    """The function for few agents: state and most outputs are lists."""

    def parts(self) -> tuple[list[str], list[str], list[str]]:
        outputs = [self.allocate(output) for output in self.program.outputs.values()]
        room = [f"{name} = [0] * {self.program.members}" for name in self.kept()]
        # Python copies a list faster than it builds one, and loops faster over tuples than ranges.
        ready = ["zeros = [0] * n", "slots, members = tuple(slots), tuple(members)"]
        return [], [*self.setup(), *room, *ready], [*outputs, *self.prologue(), *self.loops()]

    def setup(self) -> list[str]:
        """Name the rows of state, and the ranges to loop over."""
        members = self.program.members
        ranges = [f"slots = range(0, n, {members})" if members > 1 else "slots = range(n)"]
        return [*self.rows(), *ranges, f"members = range({members})"]

    def kept(self) -> dict[str, Kind]:
        """The values that outlive their phase, and so need room for every member."""
        return {f"{line.name}_kept": line.kind for line in self.schedule.lines if _outlives(line)}

    def flatten(self, part: str) -> str:
        return f"if type({part}) is not list: {part} = {part}.ravel().tolist()"

    def allocate(self, output: Output) -> str:
        listed = output.width is None
        return f"{output.name} = zeros.copy()" if listed else super().allocate(output)

    def table(self, line: Line) -> str:
        return self.constant(self.entries(line))

    def action(self, line: Line) -> str:
        part, column, width = line.detail
        return f"{part}[i]" if width == 1 else f"{part}[i * {width} + {column}]"

    def scalar(self, line: Line, args: list[str]) -> str:
        if line.kind is bool and line.op in ("&", "|"):
            return f"({args[0]} {'and' if line.op == '&' else 'or'} {args[1]})"
        return super().scalar(line, args)

    def loops(self) -> list[str]:
        """One loop over slots; or, in groups, a loop over copies with an inner loop per phase."""
        lines, members = self.schedule.lines, self.program.members
        if members == 1:
            return self.each_slot(lines)
        body = [f"{line.name} = {line.kind(0)}" for line in lines if line.op == "group_sum"]
        for _, phase in groupby(lines, key=lambda line: line.phase):
            inner = ["i = first + member", *self.block(list(phase))]
            body += ["for member in members:", *indent(inner)]
        return ["for first in slots:", *indent(body)]

    def each_slot(self, lines: list[Line]) -> list[str]:
        return ["for i in slots:", *indent(self.block(lines))]

    def block(self, lines: list[Line]) -> list[str]:
        return [text for line in lines if not self.inlined(line) for text in self.statement(line)]

    def inlined(self, line: Line) -> bool:
        # The forms of min and max mention each operand twice.
        return line.inline and line.users[0].op not in ("min", "max")

    def statement(self, line: Line) -> list[str]:
        if line.op not in ("store", "log", "when", "group_sum"):
            kept = [f"{line.name}_kept[member] = {line.name}"] if _outlives(line) else []
            return [f"{line.name} = {self.expression(line)}", *kept]
        operand = self.refer(line.args[0], line)
        if line.op == "store":
            return [f"{self.element(line.detail)} = {operand}"]
        if line.op == "group_sum":
            return [f"{line.name} += {operand}"]
        if line.op == "when":
            return [f"if {operand}:", *indent(self.block(line.body))]
        written = self.log_entry(line.detail, str(LOG_LENGTH))
        place = self.log_entry(line.detail, f"int({written}) % {LOG_LENGTH}")
        return [f"{place} = {operand}", f"{written} += 1.0"]

    def log_entry(self, team: int, place: str) -> str:
        return f"log_{team}[{place}]"

    def expression(self, line: Line) -> str:
        if line.op == "load":
            return self.element(line.detail)
        if line.op == "member":
            return "member"
        if line.op == "action":
            return self.action(line)
        return self.scalar(line, [self.refer(arg, line) for arg in line.args])

    def element(self, cell: Cell) -> str:
        matrix = cell.output and self.program.outputs[cell.name].width is not None
        return f"{cell.name}[i, {cell.row}]" if matrix else f"{cell.name}[i]"

    def refer(self, line: Line, user: Line) -> str:
        if line.uniform:
            return self.uniform(line)
        if self.inlined(line):
            return self.expression(line)
        earlier = line.phase < user.phase and line.op != "group_sum"
        return f"{line.name}_kept[member]" if earlier else line.name


class NumbaWriter(LoopWriter):
    """The same loop, compiled, behind a Python function that allocates its outputs."""

    def parts(self) -> tuple[list[str], list[str], list[str]]:
        loop, outputs = [*self.setup(), *self.prologue(), *self.loops()], self.program.outputs
        # Each argument costs time at every call, so only those in use are passed on.
        words = set(re.findall(r"\w+", " ".join(loop)))
        room: dict[str, tuple[object, str]] = {
            name: (self.program.members, DTYPES[kind]) for name, kind in self.kept().items()
        }
        room |= {"rows": ("n + 1", "np.uint32")} if "rows" in words else {}
        types = {name: kind for name, kind in {**STATE, **ARGUMENTS}.items() if name in words}
        types |= {name: f"{dtype.removeprefix('np.')}[::1]" for name, (_, dtype) in room.items()}
        for name, (_, dtype, width) in outputs.items():
            types[name] = dtype + ("[::1]" if width is None else "[:, ::1]")
        call = f"{self.program.name}_loop({', '.join(types)})"
        definition = [f"@jit('void({', '.join(types.values())})')", f"def {call}:", *indent(loop)]
        setup = [f"{name} = empty({size}, {dtype})" for name, (size, dtype) in room.items()]
        return definition, setup, [*(Writer.allocate(self, o) for o in outputs.values()), call]

    def loops(self) -> list[str]:
        """Give each branch a loop of its own, so that the loops between them can use SIMD."""
        lines = self.schedule.lines
        passes = [list(run) for _, run in groupby(lines, key=lambda x: x.op == "when" and x)]
        if self.program.members > 1 or not all(map(_self_contained, passes)):
            return super().loops()
        text = []
        for run in passes:
            text += self.branch(run[0]) if run[0].op == "when" else self.each_slot(run)
        return text

    def branch(self, line: Line) -> list[str]:
        """Collect the rows first: a jump that is rarely taken is mispredicted whenever it is."""
        condition = self.expression(line.args[0])
        return [
            "taken = np.uint64(0)",
            "for i in slots:",
            *indent(["rows[taken] = i", f"taken += np.uint64({condition})"]),
            "for row in range(taken):",
            *indent(["i = rows[row]", *self.block(line.body)]),
        ]

    def rows(self) -> list[str]:
        """None are named, since Numba would count references to each at every call."""
        return []

    def log_entry(self, team: int, place: str) -> str:
        return f"logs[{team}, {place}]"

    def element(self, cell: Cell) -> str:
        """Index with a width that the compiler knows."""
        if not cell.output:
            return f"{STORES[cell.kind]}[{cell.row}, i]"
        width = self.program.outputs[cell.name].width
        return f"{cell.name}.flat[i * {width} + {cell.row}]" if width else f"{cell.name}[i]"

    def table(self, line: Line) -> str:
        return Writer.table(self, line)

    def flatten(self, part: str) -> str:
        return Writer.flatten(self, part)

    def action(self, line: Line) -> str:
        return f"{DTYPES[line.kind]}({super().action(line)})"

    def scalar(self, line: Line, args: list[str]) -> str:
        if line.op == "float32":
            return f"np.float64(np.float32({args[0]}))"
        if line.op == "floor":
            return f"np.int64(np.floor({args[0]}))"
        if line.op in FUNCTIONS:
            return f"np.{line.op}({', '.join(args)})"
        return Writer.scalar(self, line, args)


def _outlives(line: Line) -> bool:
    """Whether a later phase needs the value, which must then be kept for each member."""
    return line.op != "group_sum" and any(user.phase > line.phase for user in line.users)


def _self_contained(run: list[Line]) -> bool:
    """Whether no value outlives the run, but for a last load that only the next branch tests."""
    inside = set(walk(run))
    return all(
        user in inside or (line is run[-1] and line.op == "load" and user.op == "when")
        for line in run
        for user in line.users
    )
