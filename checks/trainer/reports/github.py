"""A report for GitHub Actions, whose runner takes some lines of a log for commands."""

from __future__ import annotations

import secrets
from pathlib import Path

from .findings import findings, headline, notes
from .results import Results

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def as_plain_text(text: str) -> str:
    """The runner obeys no line of this, whatever a program printed."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def annotated(report: Results, name: str, workspace: Path) -> list[str]:
    """One for each finding, on its line if that is in the workspace, and one for each note."""
    lead, lines = f"{name}: " * bool(name), []
    has_a_cause = False
    for finding in findings(report):
        is_allowed = finding.fault in report.settings.allow
        has_a_cause |= not is_allowed
        paragraphs = [f"{label}: {words}" for label, words in finding.paragraphs.items()]
        message = "\n".join([*paragraphs, f"Rerun: {finding.rerun}", finding.traceback]).rstrip()
        level = "notice" if is_allowed else "error"
        lines.append(_command(level, lead + finding.title, message, finding.where, workspace))
    if not report.passed and not has_a_cause:
        rows = report.trace.lines if report.trace else ()
        where = next((row.where for row in rows if row.status == "unexplained"), "")
        lines.append(_command("error", lead + report.status, headline(report), where, workspace))
    return lines + [
        _command("notice", f"{lead}Note", note, "", workspace) for note in notes(report)
    ]


def _command(level: str, title: str, message: str, where: str, workspace: Path) -> str:
    properties = {"title": title}
    path, _, line = where.rpartition(":")
    if path and (file := Path(path).resolve()).is_relative_to(workspace):
        properties = {"file": file.relative_to(workspace).as_posix(), "line": line} | properties
    written = ",".join(f"{key}={own.translate(_IN_A_PROPERTY)}" for key, own in properties.items())
    return f"::{level} {written}::{message.translate(_IN_A_MESSAGE)}"
