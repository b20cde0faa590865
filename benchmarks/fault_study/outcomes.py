"""The study's outcomes, and the tables that sum them up."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from simple_rl_envs.checks import FAULTS


class Outcome(NamedTuple):
    """What the check said about one case on one seed."""

    group: str
    setup: str
    bug: str
    fault: str | None
    seed: int
    status: str
    named: list[str]
    trace_status: str
    trace_named: list[str]
    evidence: dict[str, str]
    wall_seconds: float
    cpu_seconds: float

    @property
    def right(self) -> bool:
        """Whether a healthy trainer passed, or a faulty one's fault was named first."""
        return self.status == "passed" if self.fault is None else self.named[:1] == [self.fault]


def load(path: Path) -> list[Outcome]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [Outcome(**json.loads(line)) for line in lines]


_MEASURES: list[tuple[str, str, Callable[[Outcome], bool]]] = [
    ("faulty", "a fault is named", lambda o: bool(o.named)),
    ("faulty", "the first fault named is the right one", lambda o: o.right),
    ("faulty", "the trace alone names the right one", lambda o: o.fault in o.trace_named),
    ("faulty", "another fault is named, first or later", lambda o: bool({*o.named} - {o.fault})),
    ("faulty", "the trainer passes", lambda o: o.status == "passed"),
    ("healthy", "the trainer passes", lambda o: o.right),
    ("healthy", "the trace reads its update rule", lambda o: o.trace_status == "passed"),
    ("healthy", "a fault is named", lambda o: bool(o.named)),
    ("untrained", "the trainer passes", lambda o: o.status == "passed"),
    ("untrained", "`no-learning` is named", lambda o: o.right),
]


def totals(outcomes: Sequence[Outcome]) -> str:
    """The headline figures, as a Markdown table."""
    rows = []
    for group, words, holds in _MEASURES:
        if runs := [outcome for outcome in outcomes if outcome.group == group]:
            count = sum(map(holds, runs))
            rows.append([group, words, f"{count} of {len(runs)}", f"{count / len(runs):.1%}"])
    return _table(["runs", "in which", "count", "share"], rows)


def by_case(outcomes: Sequence[Outcome], group: str) -> str:
    """A row for each case of the group, as a Markdown table."""
    cases = defaultdict(list)
    for outcome in outcomes:
        if outcome.group == group:
            cases[outcome.fault or "", outcome.setup, outcome.bug].append(outcome)
    faults = ["", *FAULTS]
    rows = []
    for fault, setup, bug in sorted(cases, key=lambda case: faults.index(case[0])):
        runs = cases[fault, setup, bug]
        misses = Counter(", ".join(run.named) or run.status for run in runs if not run.right)
        cells = {"fault": fault and f"`{fault}`", "trainer": setup, "bug": bug}
        row = {name: cell for name, cell in cells.items() if cell}
        row["named" if fault else "passed"] = f"{len(runs) - misses.total()} of {len(runs)}"
        row["otherwise"] = "; ".join(f"{count} {what}" for what, count in misses.items())
        row["CPU s"] = f"{median(run.cpu_seconds for run in runs):.0f}"
        rows.append(row)
    return _table(list(rows[0]), [list(row.values()) for row in rows]) if rows else ""


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
