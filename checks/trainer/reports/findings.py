"""What a report has to tell its reader, in whichever form it is shown."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from ..faults import FAULTS
from ..probes.definitions import PROBES
from ..settings import Settings
from .results import ProbeResult, Results


class Finding(NamedTuple):
    """Something to act on: a fault, an error, or a probe that left doubt."""

    result: ProbeResult
    title: str
    paragraphs: dict[str, str]
    rerun: str
    traceback: str


def findings(report: Results) -> list[Finding]:
    """One finding for each cause. Probes that only suffer from another's are left to the table."""
    causes: dict[str, ProbeResult] = {}
    for result in report.results:
        unfinished = report.interrupted and result.status == "inconclusive"
        if result.status != "passed" and result.blocked_by is None and not unfinished:
            causes.setdefault(result.evidence, result)  # One mistake tends to raise everywhere.
    return [finding(report, result) for result in causes.values()]


def finding(report: Results, result: ProbeResult) -> Finding:
    """What to say about a probe that did not pass."""
    paragraphs = {"Expected": result.expected, "Observed": result.evidence}
    if result.fault is not None:
        if result.fault != PROBES[result.name].fault:  # It did not come to the probe's question.
            del paragraphs["Expected"]
        fault = FAULTS[result.fault]
        allowed = " (allowed)" if fault.id in report.settings.allow else ""
        title = f"{fault.id}{allowed}: {fault.summary}"
        paragraphs["Look for"] = fault.cause
    elif result.status == "error":
        title, paragraphs = f"{result.name} could not run: {result.evidence}", {}
    else:
        title = f"{result.name} is inconclusive. It tests for {PROBES[result.name].fault}."
    return Finding(result, title, paragraphs, _rerun(report, result.name), result.traceback)


def headline(report: Results) -> str:
    """The verdict, in a line."""
    passed = sum(result.status == "passed" for result in report.results)
    count = f"{passed} of {len(report.results)} probes passed"
    count += " before the check was interrupted" if report.interrupted else ""
    untested = sum(result.blocked_by is not None for result in report.results)
    count += f", and {untested} went untested." if untested else "."
    allowed = [fault for fault in report.faults if fault in report.settings.allow]
    verdict = {
        "passed": "PASSED" + (f", allowing {', '.join(allowed)}" if allowed else ""),
        "failed": f"FAULTY: {', '.join(f for f in report.faults if f not in allowed)}",
        "inconclusive": "INCONCLUSIVE",
        "error": "COULD NOT RUN",
    }[report.status]
    return f"{verdict}. {count}"


def _rerun(report: Results, probe: str) -> str:
    defaults = dataclasses.asdict(Settings())
    changed: dict[str, Any] = {
        name: value
        for name, value in dataclasses.asdict(report.settings).items()
        if value != defaults[name] and name != "allow"
    }
    if not report.command:
        options = "".join(f", {name}={value!r}" for name, value in changed.items())
        return f"check_trainer(train{options}, probes=[{probe!r}])"
    flags = [
        f"--{name} {','.join(value) if isinstance(value, tuple) else value}"
        for name, value in changed.items()
    ]
    return " ".join([report.command, *flags, "--probe", probe])
