"""Writes a schedule as a loop over slots, for Python numbers or for Numba."""

from __future__ import annotations

import re
from itertools import groupby

from .program import ARGUMENTS, LOG_LENGTH, Cell, Output
from .schedule import Line
from .source import DTYPES, Writer, indent


class LoopWriter(Writer):
    """The function for few agents: state and most outputs are lists."""

    def function(self) -> list[str]:
        outputs = [self.allocate(output) for output in self.program.outputs.values()]
        body = [*outputs, *self.prologue(), *self.loops(), self.result()]
        return [f"def {self.program.name}({ARGUMENTS}):", *indent(body)]

    def allocate(self, output: Output) -> str:
        return f"{output.name} = [0] * n" if output.width is None else super().allocate(output)

    def table(self, line: Line) -> str:
        return self.constant(self.entries(line))

    def scratch(self, line: Line) -> str:
        return f"[0] * {self.program.members}"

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
            return ["for i in range(n):", *indent(self.block(lines))]
        body = [f"{line.name} = {line.kind(0)}" for line in lines if line.op == "group_sum"]
        for _, phase in groupby(lines, key=lambda line: line.phase):
            inner = ["i = first + member", *self.block(list(phase))]
            body += [f"for member in range({members}):", *indent(inner)]
        kept = [f"{line.name}_kept = {self.scratch(line)}" for line in lines if _outlives(line)]
        return [*kept, f"for first in range(0, n, {members}):", *indent(body)]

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
        return [
            f"log = logs[{line.detail}]",
            f"log[int(log[{LOG_LENGTH}]) % {LOG_LENGTH}] = {operand}",
            f"log[{LOG_LENGTH}] += 1.0",
        ]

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

    def function(self) -> list[str]:
        name, outputs = self.program.name, self.program.outputs
        loop = [*self.prologue(), *self.loops()]
        # Each argument costs time at every call, so only those in use are passed on.
        words = set(re.findall(r"\w+", " ".join(loop)))
        passed = ", ".join([*(a for a in ARGUMENTS.split(", ") if a in words), *outputs])
        allocations = [Writer.allocate(self, output) for output in outputs.values()]
        return [
            "@jit",
            f"def {name}_loop({passed}):",
            *indent(loop),
            "",
            f"def {name}({ARGUMENTS}):",
            *indent([*allocations, f"{name}_loop({passed})", self.result()]),
        ]

    def table(self, line: Line) -> str:
        return Writer.table(self, line)

    def scratch(self, line: Line) -> str:
        return f"np.empty({self.program.members}, {DTYPES[line.kind]})"

    def action(self, line: Line) -> str:
        return f"{DTYPES[line.kind]}({super().action(line)})"

    def scalar(self, line: Line, args: list[str]) -> str:
        if line.op == "float32":
            return f"np.float64(np.float32({args[0]}))"
        return Writer.scalar(self, line, args)


def _outlives(line: Line) -> bool:
    """Whether a later phase needs the value, which must then be kept for each member."""
    return line.op != "group_sum" and any(user.phase > line.phase for user in line.users)
