"""A report as plain ASCII text, which every console can show."""

from __future__ import annotations

import textwrap

from .findings import Finding, findings, headline
from .results import ProbeResult, Results

_WIDTH = 96
_LABEL_WIDTH = 12


def render_text(report: Results) -> str:
    """The table of probes, what was found, and the verdict."""
    header = f"{'probe':<12}{'result':<14}{'runs':>4}{'seconds':>9}  fault"
    table = "\n".join([header, *(_row(report, result) for result in report.results)])
    return "\n\n".join([table, *map(render_finding, findings(report)), headline(report)])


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
