"""What a report has to tell its reader, in whichever form it is shown."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, NamedTuple

from ..faults import FAULTS, UNEXPLAINED
from ..probes.definitions import PROBES
from ..settings import Settings
from ..trace.result import Line, Sample, TraceFinding
from .results import ProbeResult, Results, Status


class Finding(NamedTuple):
    """Something to act on: a fault, an error, or a probe that left doubt."""

    status: Status
    title: str
    paragraphs: dict[str, str]
    rerun: str
    traceback: str


def findings(report: Results) -> list[Finding]:
    """One finding for each cause. Probes that only suffer from another's are left to the table."""
    causes: dict[str, ProbeResult] = {}
    traced = report.trace.faults if report.trace else []
    for result in report.results:
        unfinished = report.interrupted and result.status == "inconclusive"
        if (
            result.status != "passed"
            and result.blocked_by is None
            and not unfinished
            and result.fault not in traced
        ):
            causes.setdefault(result.evidence, result)  # One mistake tends to raise everywhere.
    return [*trace_findings(report), *(finding(report, result) for result in causes.values())]


def trace_findings(report: Results) -> list[Finding]:
    """Each fault of the trace once, with what the probes add to it; or a program's error."""
    first: dict[str, TraceFinding] = {}
    for found in report.trace.findings if report.trace else ():
        first.setdefault(found.fault, found)
    rerun, result = _rerun(report, None), []
    for fault, found in first.items():
        paragraphs = {
            "Found": f"{found.topic.capitalize()}: {found.found}.",
            "Due": f"{found.due}.",
        }
        if found.sample:
            paragraphs["Sample"] = _describe(found.sample)
        for probe in report.results:
            if probe.fault == fault:
                paragraphs["Learned"] = f"In the probe {probe.name}: {probe.evidence}"
            elif probe.status == "passed" and PROBES[probe.name].fault == fault:
                paragraphs["Learned"] = (
                    f"The probe {probe.name} passed all the same: there, this did not change the "
                    "action that was learned. The trace reads the update itself, so it counts."
                )
        paragraphs["Look for"] = _advice(report, fault)
        if found.where:
            paragraphs["Where"] = shortened(found.where)
        result.append(Finding("failed", _title(report, fault), paragraphs, rerun, ""))
    if report.error:
        cause, _, output = report.error.partition("\n")
        result.append(Finding("error", f"Could not check: {cause}.", {}, rerun, output))
    return result


def trace_summary(report: Results) -> str:
    """What was traced, and the method and hyperparameters that were read."""
    trace = report.trace
    assert trace is not None
    if trace.status == "not seen" and not trace.method:
        return f"The trace saw nothing: {trace.reason.removesuffix('.')}."
    numbers = {"gamma": trace.gamma, "lambda": trace.gae_lambda}
    shown = "{} {:.3f}" if trace.exact or trace.samples else "{} about {:.2f}"
    measured = [shown.format(name, value) for name, value in numbers.items() if value is not None]
    if trace.reward_scale not in (None, 1):
        measured.append(f"rewards times {trace.reward_scale:g}")
    copies = f"{trace.copies} environment" + "s" * (trace.copies != 1)
    method = ", ".join(filter(None, [trace.method, *measured]))
    summary = f"Traced {trace.steps:,} steps of {copies}.   {method}".rstrip()
    if trace.exact and trace.samples:
        summary += (
            f"\nExplained the gradients of all {trace.samples:,} samples, to {trace.residual:.0e}."
        )
    return summary


def cells(line: Line) -> tuple[str, str, str]:
    """A row of the trace's table."""
    return line.topic, line.found, line.due if line.status == "wrong" else line.status


def shortened(where: str) -> str:
    """A line of the trainer, relative to the working directory if it is in there."""
    return where.removeprefix(os.getcwd() + os.sep)


def _advice(report: Results, fault: str) -> str:
    is_program = " -- " in report.command
    return " ".join([FAULTS[fault].cause, FAULTS[fault].in_a_function * (not is_program)]).rstrip()


def _describe(sample: Sample) -> str:
    step = f"Copy {sample.copy}, step {sample.step}"
    return (
        f"{step}."
        if sample.found is None
        else f"{step}: {sample.found:g}, where {sample.due:g} is due."
    )


def _title(report: Results, fault: str) -> str:
    return f"{fault}{' (allowed)' * (fault in report.settings.allow)}: {FAULTS[fault].summary}"


def finding(report: Results, result: ProbeResult) -> Finding:
    """What to say about a probe that did not pass."""
    paragraphs = {"Expected": result.expected, "Observed": result.evidence}
    if result.fault is not None:
        if result.fault != PROBES[result.name].fault:  # It did not come to the probe's question.
            del paragraphs["Expected"]
        title, paragraphs["Look for"] = _title(report, result.fault), _advice(report, result.fault)
    elif result.status == "error":
        title, paragraphs = f"{result.name} could not run: {result.evidence}", {}
    else:
        title = f"{result.name} is inconclusive. It tests for {PROBES[result.name].fault}."
    return Finding(result.status, title, paragraphs, _rerun(report, result.name), result.traceback)


def headline(report: Results) -> str:
    """The verdict, in a line."""
    passed = sum(result.status == "passed" for result in report.results)
    count = f"{passed} of {len(report.results)} probes passed"
    count += " before the check was interrupted" if report.interrupted else ""
    untested = sum(result.blocked_by is not None for result in report.results)
    count += f", and {untested} went untested." if untested else "."
    if not report.results:
        count = "No probe tested whether it learns." * report.passed
        count = "The check was interrupted." if report.interrupted else count
    if report.skipped:
        count = f"{count} Not run: {', '.join(report.skipped)}.".lstrip()
    lines = report.trace.lines if report.trace and report.trace.method else ()
    if unseen := dict.fromkeys(line.topic for line in lines if line.status == "not seen"):
        count = f"Not seen: {'; '.join(unseen)}. {count}"
    allowed = [fault for fault in report.faults if fault in report.settings.allow]
    trace = report.trace
    if trace and trace.samples and trace.reason and report.status != "failed":
        allowed += [UNEXPLAINED] * (UNEXPLAINED in report.settings.allow)
        rests = " The verdict rests on the probes." * bool(report.passed and report.results)
        count = f"The trace is inconclusive, {trace.reason}.{rests} {count}"
    verdict = {
        "passed": "PASSED" + (f", allowing {', '.join(allowed)}" if allowed else ""),
        "failed": f"FAULTY: {', '.join(f for f in report.faults if f not in allowed)}",
        "inconclusive": "INCONCLUSIVE",
        "error": "COULD NOT RUN",
    }[report.status]
    return f"{verdict}. {count}".rstrip()


def _rerun(report: Results, probe: str | None) -> str:
    """How to run one probe again, or with `None` the trace."""
    defaults = dataclasses.asdict(Settings())
    changed: dict[str, Any] = {
        name: value
        for name, value in dataclasses.asdict(report.settings).items()
        if value != defaults[name] and name != "allow"
    }
    if not report.command:
        options = "".join(f", {name}={value!r}" for name, value in changed.items())
        only = f"probes=[{probe!r}]" if probe else "methods=['trace']"
        return f"check_trainer(train{options}, {only})"
    ours, separator, program = report.command.partition(" -- ")
    if separator:  # A program is held to a gamma only if one was given, so that is in its command.
        changed.pop("gamma", None)
    flags = [
        f"--{name} {','.join(value) if isinstance(value, tuple) else value}"
        for name, value in changed.items()
        if name != "multi_agent"
    ]
    flags += ["--multi-agent"] * ("multi_agent" in changed)
    flags += ["--methods learn"] * bool(probe and separator)
    flags += [f"--probe {probe}"] if probe else ["--methods trace"] * (not separator)
    return " ".join([ours, *flags]) + separator + program
