"""The outcome of a check, with its text, its page and its stored form."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, get_args

from ....envs.errors import InvalidValueError
from ..faults import FAULTS
from ..intent.comparison import Comparison, Intent, Outcome
from ..probes.definitions import PROBES
from ..probes.trial import Answer, Estimate, Trial
from ..settings import Settings
from ..trace.result import read_trace
from .html import render_page
from .results import ProbeResult, Results, Status
from .text import render_text

_FORMAT, _VERSION = "simple-rl-envs trainer check", 3


@dataclass(frozen=True, repr=False)
class Report(Results):
    """The outcome of `check_trainer`. Printing it gives the table and the diagnosis."""

    def held_to(self, intent: Intent) -> Report:
        """The same report, with its rule compared to what was meant."""
        comparisons = intent.compared(self.trace) if self.trace and not self.error else ()
        return dataclasses.replace(self, intent=intent.options, comparisons=tuple(comparisons))

    def to_json(self) -> str:
        """The report in its stored format, which `from_json` reads."""
        header = {"format": _FORMAT, "version": _VERSION}
        summary = {"status": self.status, "passed": self.passed, "faults": self.faults}
        nearest = {"nearest": self.nearest}
        content = dataclasses.asdict(dataclasses.replace(self, recording=None))
        del content["recording"]
        return json.dumps({**header, **summary, **nearest, **content}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        """Read what `to_json` wrote, in this release or an earlier one."""
        try:
            stored = json.loads(text)
            if stored["format"] != _FORMAT or stored["version"] not in range(1, _VERSION + 1):
                raise ValueError(f"it is {stored['format']!r}, version {stored['version']!r}")
            results = tuple(map(_read_result, stored["results"]))
            settings = Settings(**stored["settings"])
            trace = stored.get("trace") and read_trace(stored["trace"])
            report = cls(
                settings,
                results,
                stored["interrupted"],
                stored["command"],
                trace,
                stored.get("error", ""),
                tuple(stored.get("skipped", ())),
                tuple(stored.get("notes", ())),
                dict(stored.get("intent", {})),
                tuple(Comparison(**own) for own in stored.get("comparisons", ())),
            )
            _require_consistent(report, stored["status"])
            return report
        except (KeyError, TypeError, ValueError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InvalidValueError(
                f"Expected a {_FORMAT} report of version {_VERSION} or earlier, but: {reason}."
            ) from error

    def to_html(self) -> str:
        """One self-contained page that draws the trace, each probe, and what the policy chose."""
        return render_page(self)

    def __str__(self) -> str:
        return render_text(self)

    def __repr__(self) -> str:
        return f"<Report: {self.status}, faults={self.faults}>"


def _require_consistent(report: Report, stored_status: object) -> None:
    """A file that this release cannot judge must never read as a pass."""
    judged = [
        result.name for result in report.results if result.status not in ("passed", "blocked")
    ]
    for result in report.results:
        if result.status not in get_args(Status):
            raise ValueError(f"{result.name} has the unknown status {result.status!r}")
        if result.name not in PROBES or result.version not in range(
            PROBES[result.name].version + 1
        ):
            raise ValueError(f"the probe {result.name!r}, version {result.version!r}, is unknown")
        if result.fault is not None and result.fault not in FAULTS:
            raise ValueError(f"{result.name} has the unknown fault {result.fault!r}")
        if result.status == "blocked" and result.blocked_by not in judged:
            raise ValueError(f"nothing in it blocks {result.name}")
    for own in report.comparisons:
        if own.outcome not in get_args(Outcome):
            raise ValueError(f"{own.name} has the unknown outcome {own.outcome!r}")
    if unknown := set(report.faults) - FAULTS.keys():
        raise ValueError(f"its trace has the unknown fault {min(unknown)!r}")
    if stored_status != report.status:
        raise ValueError(f"its status is {stored_status!r}, and its results say {report.status!r}")


def _read_result(stored: dict[str, Any]) -> ProbeResult:
    trials = tuple(_read_trial(trial, stored["evidence"]) for trial in stored["trials"])
    return ProbeResult(**{**stored, "trials": trials})


def _read_trial(stored: dict[str, Any], evidence: str) -> Trial:
    answers = tuple(Answer(**answer) for answer in stored["answers"])
    estimates = tuple(Estimate(**estimate) for estimate in stored["estimates"])
    error = evidence if stored["traceback"] else ""  # Version 1 has it only as the evidence.
    return Trial(**{"error": error, **stored, "answers": answers, "estimates": estimates})
