"""`--update-baseline`: writes the rule that a check read, unless that rule has a fault."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.intent.baseline_file import FORMAT, baseline_text, read_baseline
from simple_rl_envs.checks.trainer.intent.comparison import Intent
from simple_rl_envs.checks.trainer.intent.difference import side_by_side
from simple_rl_envs.checks.trainer.intent.rules import Rule, rule_of
from simple_rl_envs.commands.output_file import output_file


class BaselineUpdate:
    """A baseline's file, and the rule that it had before the check."""

    def __init__(self, given: Path) -> None:
        output_file("--baseline", given, kind="a baseline", signature=FORMAT.encode())
        self.path, self._name = given.absolute(), str(given)
        self._earlier = read_baseline(given) if given.is_file() and given.stat().st_size else None

    def apply(self, report: Report, intent: Intent) -> Report:
        """Write the file, and give the report as the next check would: with its doubts excused."""
        trace, report = report.trace, report.held_to(intent)
        if report.interrupted or report.error:
            return self._noted(report, "was not written.")
        if trace is None or not trace.rule or (trace.reason and not trace.doubts):
            reason = trace.reason if trace else "the trace did not run"
            return dataclasses.replace(report, error=f"there is no rule for a baseline: {reason}")
        if report.status == "failed":
            return self._noted(report, "was not written. Mend the faults first, or --allow them.")
        rule = rule_of(trace)
        self.path.write_bytes(baseline_text(rule, self._earlier).encode())
        options = intent.options | {"baseline": self._name}
        stored = dataclasses.replace(intent, options=options, baseline=read_baseline(self.path))
        return self._noted(report.held_to(stored), f"was written.{self._changes(rule)}")

    def _changes(self, rule: Rule) -> str:
        rows = side_by_side(self._earlier, rule) if self._earlier else []
        changes = [
            f"{row.name} from {row.values[0]} to {row.values[1]}"
            for row in rows
            if row.agreement == "differs"
        ]
        return f" It changes {'; '.join(changes)}." if changes else ""

    def _noted(self, report: Report, words: str) -> Report:
        return dataclasses.replace(
            report, notes=(*report.notes, f"The baseline {self._name} {words}")
        )
