"""A report as plain ASCII text, which every console can show."""

from __future__ import annotations

import textwrap
from itertools import zip_longest

from .findings import Finding, cells, findings, headline, notes, trace_summary
from .results import ProbeResult, Results

_WIDTH = 96
_LABEL_WIDTH = 12


def render_text(report: Results) -> str:
    """The trace's table, that of the probes, what was found, and the verdict."""
    header = f"{'probe':<12}{'result':<14}{'runs':>4}{'seconds':>9}  fault"
    rows = [_row(report, result) for result in report.results]
    parts = [*render_trace(report), "\n".join([header, *rows]) if rows else ""]
    parts += [textwrap.fill(f"Note: {note}", _WIDTH) for note in notes(report)]
    parts += [*map(render_finding, findings(report)), headline(report)]
    return "\n\n".join(filter(None, parts))


def render_trace(report: Results) -> list[str]:
    """The paragraphs that show the update rule."""
    trace = report.trace
    if trace is None or report.error:
        return []
    parts = ["\n".join(textwrap.fill(own, _WIDTH) for own in trace_summary(report).splitlines())]
    if trace.method or trace.findings or trace.samples:
        rows = [("update rule", "is", "should be"), *map(cells, trace.lines)]
        lines = []
        for topic, found, due in rows:
            wrapped = textwrap.wrap(topic, 20), textwrap.wrap(found, 42), textwrap.wrap(due, 31)
            for parts_of_row in zip_longest(*wrapped, fillvalue=""):
                lines.append("{:<21}{:<44}{}".format(*parts_of_row).rstrip())
        parts.append("\n".join(lines))
    return parts + [textwrap.fill(f"Note: {note}", _WIDTH) for note in trace.notes]


def render_finding(finding: Finding) -> str:
    """One finding, with its labels in a column."""
    lines = [finding.title]
    for label, words in finding.paragraphs.items():
        lines += textwrap.wrap(
            words,
            _WIDTH,
            initial_indent=f"  {label}:".ljust(_LABEL_WIDTH),
            subsequent_indent=" " * _LABEL_WIDTH,
            break_on_hyphens=False,
            break_long_words=False,
        )
    lines.append("  Rerun:".ljust(_LABEL_WIDTH) + finding.rerun)  # Unwrapped, to be pasted.
    if finding.traceback:
        lines.append(textwrap.indent(finding.traceback.rstrip(), "    "))
    return "\n".join(lines)


def _row(report: Results, result: ProbeResult) -> str:
    fault = (result.fault or "") + " (allowed)" * (result.fault in report.settings.allow)
    if result.status == "blocked":
        fault = f"untested until {result.blocked_by} passes"
    cells = f"{result.name:<12}{result.status:<14}{len(result.trials):>4}{result.seconds:>9.1f}"
    return f"{cells}  {fault}".rstrip()
