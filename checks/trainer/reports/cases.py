"""A report as test cases, for pytest and for JUnit's file: the trace, and each probe."""

from __future__ import annotations

import dataclasses
from typing import Literal, NamedTuple

from ..function_trace import NAME
from .findings import finding, headline
from .results import Results
from .text import render_finding, render_text

TRACE = NAME


class Case(NamedTuple):
    """A test, with its result in a line and in full."""

    name: str
    outcome: Literal["passed", "allowed", "skipped", "failed", "inconclusive", "error"]
    summary: str = ""
    details: str = ""
    seconds: float = 0.0


def cases(report: Results) -> list[Case]:
    """The report passes if all of them are passed, allowed or skipped."""
    probes = [probe_case(report, result.name) for result in report.results]
    has_trace = report.trace or report.error or not probes
    return [trace_case(report, bool(probes)), *probes] if has_trace else probes


def trace_case(report: Results, is_probed: bool) -> Case:
    """The trace's case is skipped if it leaves the verdict to the probes."""
    report, trace = dataclasses.replace(report, results=()), report.trace
    case = Case(
        TRACE, "passed", headline(report), render_text(report), trace.seconds if trace else 0
    )
    status = report.status
    is_open = trace is not None and not trace.strays and not report.misses_a_figure
    if trace and status == "inconclusive" and is_probed and is_open:
        return case._replace(
            outcome="skipped", summary=f"The trace could not decide: {trace.reason}."
        )
    if status == "passed" and report.faults:
        return case._replace(outcome="allowed", summary=f"{', '.join(report.faults)} is allowed")
    assert status != "blocked"
    return case._replace(outcome=status)


def probe_case(report: Results, name: str) -> Case:
    """A probe that is blocked has the outcome of the probe that blocks it."""
    results = {result.name: result for result in report.results}
    result = results[name]
    cause, case = results[result.blocked_by or name], Case(name, "passed", seconds=result.seconds)
    if result.status == "passed":
        return case
    if cause.fault in report.settings.allow:
        untested = "" if cause is result else f", and leaves {name} untested"
        return case._replace(outcome="allowed", summary=f"{cause.fault} is allowed{untested}")
    told = finding(report, cause)
    details = render_finding(told) + f"\nIn {name}: {result.evidence}" * (cause is not result)
    outcome = "inconclusive" if cause.status == "blocked" else cause.status
    return case._replace(outcome=outcome, summary=told.title, details=details)
