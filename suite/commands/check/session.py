"""Runs the chosen checks in turn, and prints and writes what each found."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.intent.comparison import NEEDS_THE_TRACE, read_intent
from simple_rl_envs.checks.trainer.reports import github, junit
from simple_rl_envs.checks.trainer.reports.findings import headline
from simple_rl_envs.checks.trainer.reports.recorded import save_recording
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.trace.storage import DOCUMENT
from simple_rl_envs.commands.check.baseline import BaselineUpdate
from simple_rl_envs.commands.check.subject import check_subject, command_of, is_traced
from simple_rl_envs.commands.output_file import output_file
from simple_rl_envs.envs.errors import InvalidValueError, SimpleRLError

_PAGE_SIGNATURE = b"<title>Trainer check: "


class _Check:
    """One check. What it is held to, and where it writes, is settled before anything trains."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.name, self.arguments, traced = name, arguments, is_traced(arguments)
        self.page = output_file(
            "--html", arguments.html, kind="a check's page", signature=_PAGE_SIGNATURE
        )
        self.junit = output_file(
            "--junit", arguments.junit, kind="a check's JUnit file", signature=junit.SIGNATURE
        )
        self.recording = output_file(
            "--record", arguments.record, kind="a recording", signature=DOCUMENT.encode()
        )
        if self.recording is not None and not traced:
            raise InvalidValueError("--record needs the trace: add it to --methods.")
        is_update = arguments.update_baseline and arguments.baseline is not None
        if is_update and not traced:
            raise InvalidValueError(NEEDS_THE_TRACE)
        self.update = BaselineUpdate(arguments.baseline) if is_update else None
        expect = dict(arguments.expect) if arguments.expect else None
        baseline = None if is_update else arguments.baseline
        self.intent = read_intent(arguments.algorithm, expect, baseline, traced=traced)

    def run(self) -> Report:
        folder = Path.cwd()
        with ExitStack() as workers:
            try:
                report = check_subject(self.arguments, workers)
            except SimpleRLError as error:
                if not self.name:
                    raise
                # The other checks go on.
                cause = str(error).removesuffix(".")
                report = Report(Settings(), (), command=command_of(self.arguments), error=cause)
            finally:
                os.chdir(folder)  # The trainer may have left it.
            if self.update is not None:
                report = self.update.apply(report, self.intent)
            elif self.intent:  # Otherwise a recording keeps what it was held to.
                report = report.held_to(self.intent)
            self._publish(report)
        return report

    def _publish(self, report: Report) -> None:
        as_json = self.arguments.json
        text = f"== {self.name} ==\n\n{report}\n" if self.name else str(report)
        if as_json:
            print(report.to_json().rstrip(), flush=True)
        else:
            _say(text)
        if _is_on_github():
            workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
            for line in github.annotated(report, self.name, workspace):
                print(line, file=sys.stderr if as_json else sys.stdout, flush=True)
        if self.page is not None:
            self.page.write_text(report.to_html(), encoding="utf-8", errors="backslashreplace")
        if report.interrupted:
            raise KeyboardInterrupt
        # A named check that could not start has told why, and has nothing to save.
        if self.recording is not None and not (self.name and report.error and not report.recording):
            save_recording(report, self.recording)


def run_checks(chosen: Mapping[str, argparse.Namespace]) -> list[Report]:
    """The report of each check. Ctrl-C shows what had finished, and is raised again."""
    checks = [_prepared(name, arguments) for name, arguments in chosen.items()]
    _refuse_conflicts(checks)
    reports = {check.name: check.run() for check in checks}
    for path in {check.junit for check in checks if check.junit}:
        own = {c.name or "simple-rl": reports[c.name] for c in checks if c.junit == path}
        path.write_bytes(junit.render_junit(own))
    if len(reports) > 1:
        width = max(map(len, reports))
        _say("\n".join(f"{name:<{width}}  {headline(own)}" for name, own in reports.items()))
    return list(reports.values())


def _prepared(name: str, arguments: argparse.Namespace) -> _Check:
    try:
        return _Check(name, arguments)
    except SimpleRLError as error:
        if not name:
            raise
        raise InvalidValueError(f"In the check {name}: {error}") from error


def _refuse_conflicts(checks: list[_Check]) -> None:
    arguments = checks[0].arguments
    if arguments.update_baseline and not any(check.update for check in checks):
        raise InvalidValueError("--update-baseline needs the file to write: give --baseline PATH.")
    if arguments.json and len(checks) > 1:
        raise InvalidValueError("--json prints one report. Choose its check with --only NAME.")
    paths = list({check.junit for check in checks})
    for check in checks:
        paths += [check.page, check.recording, check.update.path if check.update else None]
    for path, count in Counter(path.resolve() for path in paths if path).items():
        if count > 1:
            raise InvalidValueError(
                f"{path} would be written twice. Give each check's page, recording and baseline "
                "a path of its own, or choose one check with --only NAME."
            )


def _is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _say(text: str) -> None:
    print(github.as_plain_text(text) if _is_on_github() else text, flush=True)
