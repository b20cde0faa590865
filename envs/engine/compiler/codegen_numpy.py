"""Writes a schedule as NumPy calls on whole columns."""

from __future__ import annotations

from .codegen import DTYPES, Writer, indent, literal
from .ir import Cell
from .schedule import Line, Schedule, walk
from .tracer import FUNCTIONS

_UFUNCS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "true_divide",
    "//": "floor_divide",
    "%": "remainder",
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    ">>": "right_shift",
    "<": "less",
    "<=": "less_equal",
    "==": "equal",
    "!=": "not_equal",
    "neg": "negative",
    "not": "logical_not",
    "abs": "absolute",
    "min": "minimum",
    "max": "maximum",
    **{name: name for name in FUNCTIONS},
}


class ArrayWriter(Writer):
    """The function for many agents. A branch runs on just the rows that take it."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._allocated: set[str] = set()
        self._sparse = False  # Whether the expression being written is for some rows only.
        self._order = {line: place for place, line in enumerate(walk(schedule.lines))}
        self._stores = [line for line in self._order if line.op == "store"]

    def parts(self) -> tuple[list[str], list[str], list[str]]:
        return [], self.rows(), [*self.prologue(), *self.block(self.schedule.lines)]

    def block(self, lines: list[Line]) -> list[str]:
        named = [line for line in lines if not line.inline]
        # Temporaries are dropped after their last use: with a million rows each takes megabytes.
        dropped: dict[Line, list[str]] = {}
        for line in named:
            if line.users:
                last = self.last_use(line)
                end = last if last.branch is line.branch else last.branch
                dropped.setdefault(end or last, []).append(line.name)
        text = []
        for line in named:
            text += self.statement(line)
            text += [f"del {', '.join(dropped[line])}"] if line in dropped else []
        return text

    def statement(self, line: Line) -> list[str]:
        if line.op == "store":
            return self.store(line, line.detail, line.args[0])
        if line.op == "log":
            return [f"extend_log(log_{line.detail}, {self.refer(line.args[0], line)})"]
        if line.op == "when":
            rows = f"rows = {self.column(line.args[0], line)}.nonzero()[0]"
            return [rows, "if len(rows):", *indent(self.block(line.body))]
        return [f"{line.name} = {self.expression(line)}"]

    def store(self, line: Line, cell: Cell, new: Line) -> list[str]:
        text = []
        if cell.output and cell.name not in self._allocated:
            self._allocated.add(cell.name)
            output = self.program.outputs[cell.name]
            # A result that nothing needs afterwards becomes the output as it is.
            spent = not new.uniform and new.op != "load" and self.last_use(new) is line
            if output.width is None and spent and sum(u.op == "store" for u in new.users) == 1:
                return [f"{cell.name} = {self.refer(new, line)}"]
            text.append(self.allocate(output))
        matrix = cell.output and self.program.outputs[cell.name].width is not None
        if new.inline and new.op in _UFUNCS and not (line.branch or matrix):
            return [*text, self.expression(new, out=cell.name)]
        index = ("rows" if line.branch else ":") + (f", {cell.row}" if matrix else "")
        return [*text, f"{cell.name}[{index}] = {self.refer(new, line)}"]

    def expression(self, line: Line, out: str = "") -> str:
        rows = "[rows]" if line.branch or self._sparse else ""
        members, dtype = self.program.members, DTYPES[line.kind]
        if line.op == "load":
            return str(line.detail.name) + (rows or (".copy()" if self.overwritten(line) else ""))
        if line.op == "member":
            return f"({'rows' if rows else 'np.arange(n)'} % {members}).astype({dtype})"
        if line.op == "action":
            part, column, width = line.detail
            return f"{part}{f'[{column}::{width}]' if width > 1 else ''}{rows}.astype({dtype})"
        if line.op == "group_sum":
            # A running sum adds floats in the order that the loops do, so that all backends agree.
            total = "cumsum(axis=1)[:, -1]" if line.kind is float else "sum(axis=1)"
            terms = self.column(line.args[0], line)
            return f"{terms}.reshape(-1, {members}).{total}.repeat({members})"
        if not out and (shortcut := self.shortcut(line)):
            return shortcut
        args = [self.refer(arg, line) for arg in line.args]
        if line.op == "lookup":
            return f"{self.table(line)}[{args[0]}]"
        if line.op == "float32":
            return f"{args[0]}.astype(np.float32).astype(np.float64)"
        if line.op == "floor":
            return f"np.floor({args[0]}).astype({dtype})"
        if line.op in ("int", "float"):
            return f"{args[0]}.astype({dtype})"
        fresh = [place for place, arg in enumerate(line.args) if arg.inline]
        if line.op in _UFUNCS and fresh and line.args[fresh[-1]].kind is line.kind and not out:
            # Overwrite the temporary: large allocations cost page faults.
            args[fresh[-1]], out = f"(spare := {args[fresh[-1]]})", "spare"
        args += [f"out={out}"] if out else []
        return f"{self.constant('np.' + _UFUNCS.get(line.op, line.op))}({', '.join(args)})"

    def shortcut(self, line: Line) -> str | None:
        """Quicker forms of two patterns that nearly every task has."""
        if line.op == "min" and (inner := line.args[0]).op == "max" and inner.inline:
            (x, low), high = inner.args, line.args[1]
            if low.uniform and high.uniform:
                return (
                    f"{self.refer(x, line)}.clip({self.refer(low, line)}, {self.refer(high, line)})"
                )
        if line.op == "where" and not (line.branch or self._sparse):
            test, rare, usual = line.args
            if rare.op == "float32" and rare.inline and usual.uniform:  # A reward at the end.
                arguments = f"{self.column(test, line)}, {self.refer(usual, line)}"
                self._sparse = True
                paid = self.expression(rare)
                self._sparse = False
                return f"mostly({arguments}, lambda rows: {paid})"
        return None

    def refer(self, line: Line, user: Line) -> str:
        if line.op == "constant":
            # NumPy takes an array without dimensions faster than a Python number.
            return self.constant(f"np.array({literal(line.detail)}, {DTYPES[line.kind]})")
        if line.uniform:
            return self.uniform(line)
        if line.inline:
            return self.expression(line)
        whole = line.branch is user.branch and not self._sparse
        return line.name if whole else f"{line.name}[rows]"

    def column(self, line: Line, user: Line) -> str:
        operand = self.refer(line, user)
        return f"np.full(n, {operand}, {DTYPES[line.kind]})" if line.uniform else operand

    def last_use(self, line: Line) -> Line:
        return max(map(_written_at, line.users), key=self._order.__getitem__)

    def overwritten(self, load: Line) -> bool:
        """Whether the cell changes while its loaded value, a mere view of it, is still needed."""
        last_use = self._order[self.last_use(load)]
        return any(
            store.detail == load.detail and self._order[load] < self._order[store] < last_use
            for store in self._stores
        )


def _written_at(line: Line) -> Line:
    """The line whose text holds this one."""
    while line.inline:
        line = line.users[0]
    return line
