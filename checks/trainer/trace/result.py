"""The outcome of a trace, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

LineStatus: TypeAlias = Literal["right", "wrong", "unexplained", "not seen"]
TraceStatus: TypeAlias = Literal["passed", "failed", "inconclusive", "not seen"]
Figure: TypeAlias = float | int | str


@dataclass(frozen=True)
class Line:
    """One part of the update rule.

    Attributes:
        topic: Such as "at a truncation".
        status: `"right"`, `"wrong"`, `"unexplained"` or `"not seen"`.
        found: What the trainer does, or why that was not seen.
        due: If it is wrong, what the trainer should do.
        where: The trainer's line that does it, as "path:line".
    """

    topic: str
    status: LineStatus
    found: str
    due: str = ""
    where: str = ""


@dataclass(frozen=True)
class Sample:
    """A step of the marked environment, counted from 0 within its copy, that shows a fault."""

    copy: int
    step: int
    found: float | None = None
    due: float | None = None


@dataclass(frozen=True)
class TraceFinding:
    """A fault, with the line of the table that shows it.

    Attributes:
        fault: Its id.
        topic, found, due: As in that line.
        sample: One step at which it happened, if it concerns single steps.
        where: The trainer's line at which the value in question is used, as "path:line".
    """

    fault: str
    topic: str
    found: str
    due: str
    sample: Sample | None = None
    where: str = ""


@dataclass(frozen=True)
class Cell:
    """An observation in the drawing of copies against time.

    Attributes:
        ending: What follows its step: "", "terminated", "truncated" or "rollout end". A final
            observation, from which no step is taken, has "final".
        source, due_source: Whose value its target holds, and should: "", "next" or "start".
        target, due_target: Its target and the right one, if it was trained on.
    """

    ending: str
    source: str
    due_source: str
    target: float | None = None
    due_target: float | None = None


@dataclass(frozen=True)
class Trace:
    """What the trace read of a trainer's update rule.

    Attributes:
        status: `"passed"`, `"failed"`, `"inconclusive"` if something is unexplained or did not
            occur, or `"not seen"` if no gradient was recorded.
        reason: What is unexplained or was not seen, if anything that a pass needs is.
        method: Such as "GAE" or "3-step returns".
        exact: Whether the rule reproduces every sample to rounding.
        gamma, gae_lambda, n_steps, reward_scale: As measured; `None` where one does not apply.
        lines: Each part of the rule.
        findings: Each fault.
        notes: What is no fault, but worth knowing.
        steps, copies: How many steps were taken, and in how many environments.
        seconds: The CPU time from the first step on.
        timeline: A stretch of the first few copies, to be drawn.
        rule: The figures of the update rule, by name.
        intervals: The bounds of those that are bracketed or estimated.
        varying: The names of those that another run may give otherwise.
        absent: The figures that the rule is known not to have. A limit, such as a clip, can only be
            known to be absent up to some size, which is then given.
        where: The trainer's line for each figure, as "path:line".
        doubts: The topics of the lines that keep a finished trace from passing, faults apart.
        samples, strays: How many rows had a gradient, and how many of them an otherwise exact rule
            does not reproduce.
        residual: The largest error of the others, over the gradients' deviation.
    """

    status: TraceStatus
    reason: str = ""
    method: str = ""
    exact: bool = False
    gamma: float | None = None
    gae_lambda: float | None = None
    n_steps: int | None = None
    reward_scale: float | None = None
    lines: tuple[Line, ...] = ()
    findings: tuple[TraceFinding, ...] = ()
    notes: tuple[str, ...] = ()
    steps: int = 0
    copies: int = 0
    seconds: float = 0.0
    timeline: tuple[tuple[Cell, ...], ...] = ()
    rule: dict[str, Figure] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    varying: tuple[str, ...] = ()
    absent: dict[str, float | None] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    samples: int = 0
    strays: int = 0
    residual: float = 0.0

    @property
    def faults(self) -> list[str]:
        """The ids of the faults found."""
        return list(dict.fromkeys(finding.fault for finding in self.findings))


def read_trace(stored: dict[str, Any]) -> Trace:
    """The inverse of `dataclasses.asdict`. An unknown status raises `ValueError`."""
    lines = tuple(Line(**line) for line in stored["lines"])
    if stored["status"] not in get_args(TraceStatus):
        raise ValueError(f"its trace has the unknown status {stored['status']!r}")
    findings = tuple(
        TraceFinding(**{**own, "sample": own["sample"] and Sample(**own["sample"])})
        for own in stored["findings"]
    )
    timeline = tuple(tuple(Cell(**cell) for cell in row) for row in stored["timeline"])
    intervals = {name: tuple(own) for name, own in stored.get("intervals", {}).items()}
    parts = {"lines": lines, "findings": findings, "timeline": timeline, "intervals": intervals}
    lists = {name: tuple(stored.get(name, ())) for name in ("notes", "varying", "doubts")}
    return Trace(**{**stored, **parts, **lists})
