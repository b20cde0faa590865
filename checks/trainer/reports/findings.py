"""What a report has to tell its reader, in whichever form it is shown."""

from __future__ import annotations

import dataclasses
import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..faults import FAULTS, UNEXPLAINED
from ..faults.intent import UNEXPECTED_RULE
from ..intent.comparison import EXPECTED, Comparison
from ..intent.vocabulary import FIGURES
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
    traceback: str = ""
    fault: str = ""
    where: str = ""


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
        title = _title(report, fault)
        result.append(Finding("failed", title, paragraphs, rerun, fault=fault, where=found.where))
    result += _intent_findings(report, rerun)
    if report.error:
        cause, _, output = report.error.partition("\n")
        result.append(Finding("error", f"Could not check: {cause}.", {}, rerun, output))
    return result


def _intent_findings(report: Results, rerun: str) -> Iterator[Finding]:
    """One for each difference, since each has its line, and one for all that was not seen."""
    differences, title = report.compared("differs"), _title(report, UNEXPECTED_RULE)
    for own in differences:
        paragraphs = {"Found": f"{own.name} is {own.found}.", "Due": f"{own.due}, by {own.source}."}
        if own is differences[-1]:
            paragraphs["Look for"] = _advice(report, UNEXPECTED_RULE)
        if own.where:
            paragraphs["Where"] = shortened(own.where)
        yield Finding("failed", title, paragraphs, rerun, fault=UNEXPECTED_RULE, where=own.where)
    if report.misses_a_figure and not differences:
        paragraphs = {"Not seen": " ".join(map(_unseen, report.compared("not seen")))}
        yield Finding("inconclusive", "Some of what was meant was not seen.", paragraphs, rerun)


def _unseen(own: Comparison) -> str:
    shows = FIGURES[own.name].shows if own.name in FIGURES else ""
    words = f"{own.name} should be {own.due}, by {own.source}, and is {own.found}."
    return words + f" It shows {shows}." * bool(shows)


def notes(report: Results) -> list[str]:
    """The report's own, and one on whatever is allowed and no longer needs to be."""
    stale = ", ".join(fault for fault in report.settings.allow if _is_ruled_out(report, fault))
    words = f"Allowed, but not found: {stale}. Stop allowing that, and its return will be noticed."
    return [*report.notes, *[words] * bool(stale)]


def _is_ruled_out(report: Results, fault: str) -> bool:
    """Whether the check would have found the fault, and did not."""
    trace = report.trace
    is_whole = trace is not None and bool(trace.samples) and not trace.reason
    if fault in report.faults or report.interrupted or report.error:
        return False
    if fault == UNEXPECTED_RULE:
        return bool(report.comparisons) and not report.compared("not seen")
    if fault == UNEXPLAINED:
        return is_whole
    passed = {PROBES[own.name].fault for own in report.results if own.status == "passed"}
    return fault in passed or (is_whole and FAULTS[fault].find is not None)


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
    if nearest := report.nearest:
        summary += f"\nThe rule is nearest to {nearest}."
    return "\n".join([summary, *_intent_summary(report)])


def _intent_summary(report: Results) -> Iterator[str]:
    """What the rule was held to. A figure that holds only within wide bounds shows them."""
    for source in dict.fromkeys(own.source for own in report.comparisons):
        each = [own for own in report.comparisons if own.source == source]
        held = [own for own in each if own.outcome == "holds"]
        values = ", ".join(f"{own.name} {own.found}" for own in held if source == EXPECTED)
        excused = ", ".join(own.name for own in each if own.outcome == "excused")
        words = f"Held to {source}: {len(held)} of {len(each)} hold"
        words += f", with {values}." if values else "."
        yield words + f" Not compared: {excused}." * bool(excused)


def cells(line: Line) -> tuple[str, str, str]:
    """A row of the trace's table."""
    return line.topic, line.found, line.due if line.status == "wrong" else line.status


def shortened(where: str) -> str:
    """A line of the trainer, relative to the working directory if it is in there."""
    return where.removeprefix(os.getcwd() + os.sep)


def command_line(words: Sequence[str]) -> str:
    """A command as this system's shell takes it."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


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
    rerun = _rerun(report, result.name)
    return Finding(result.status, title, paragraphs, rerun, result.traceback, result.fault or "")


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
    if report.misses_a_figure and report.status != "failed":
        missed = dict.fromkeys(own.name for own in report.compared("not seen"))
        count = f"Meant, but not seen: {', '.join(missed)}. {count}"
    if trace and report.is_excused:
        count = f"Unexplained, as in the baseline: {'; '.join(trace.doubts)}. {count}"
    elif trace and trace.status != "not seen" and trace.reason and report.status != "failed":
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
    intent = {} if probe else report.intent
    if not report.command:
        options = "".join(f", {name}={value!r}" for name, value in (changed | intent).items())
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
    for name, value in intent.items():
        pairs = [f"{key}={own}" for key, own in value.items()] if name == "expect" else [value]
        flags.append(command_line([f"--{name}", ",".join(pairs)]))
    flags += ["--multi-agent"] * ("multi_agent" in changed)
    flags += ["--methods learn"] * bool(probe and separator)
    flags += [f"--probe {probe}"] if probe else ["--methods trace"] * (not separator)
    return " ".join([ours, *flags]) + separator + program
