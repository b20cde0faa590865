"""The outcome of a check, and its stored form."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ....envs.errors import InvalidValueError
from ..probes.trial import Answer, Estimate, Trial
from ..settings import Settings

Status: TypeAlias = Literal["passed", "failed", "inconclusive", "error"]

_FORMAT, _VERSION = "simple-rl-envs trainer check", 1


@dataclass(frozen=True)
class ProbeResult:
    """What one probe showed.

    Attributes:
        name: The probe.
        status: `"passed"`, `"failed"`, `"inconclusive"` or `"error"`.
        expected: What a correct trainer learns.
        evidence: What this trainer's policies did, or the error that was raised.
        fault: If it failed, the id of the fault to blame. That may be another probe's.
        blocked_by: A more basic probe that did not pass, so that this one says nothing new.
        trials: Every run of training, in order of budget.
    """

    name: str
    status: Status
    expected: str
    evidence: str
    fault: str | None = None
    blocked_by: str | None = None
    trials: tuple[Trial, ...] = ()

    @property
    def seconds(self) -> float:
        """The time that its trials took together."""
        return sum(trial.seconds for trial in self.trials)

    @property
    def traceback(self) -> str:
        """The stack of its error, if it has one."""
        return next((trial.traceback for trial in self.trials if trial.traceback), "")


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of `check_trainer`. Printing it gives the table and the diagnosis.

    Attributes:
        settings: The options that it ran with.
        results: One for each probe, the most basic first.
        interrupted: Whether Ctrl-C cut it short. Unfinished probes are then inconclusive.
        command: The command line that named the trainer, if it was run from one.
    """

    settings: Settings
    results: tuple[ProbeResult, ...]
    interrupted: bool = False
    command: str = ""

    @property
    def passed(self) -> bool:
        """Whether every probe passed, or failed by an allowed fault."""
        return self.status == "passed"

    @property
    def faults(self) -> list[str]:
        """The ids of the faults found, allowed ones included. Mend the first one first."""
        return list(dict.fromkeys(result.fault for result in self.results if result.fault))

    @property
    def status(self) -> Status:
        """The gravest status among the results: failed, then error, then inconclusive."""
        statuses = {r.status for r in self.results if r.fault not in self.settings.allow}
        gravest_first: tuple[Status, ...] = ("failed", "error", "inconclusive")
        return next((status for status in gravest_first if status in statuses), "passed")

    def to_json(self) -> str:
        """The report in its stored format, which `from_json` reads."""
        header = {"format": _FORMAT, "version": _VERSION}
        summary = {"status": self.status, "passed": self.passed, "faults": self.faults}
        return json.dumps({**header, **summary, **dataclasses.asdict(self)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Report:
        """Read what `to_json` wrote, in this release or an earlier one."""
        try:
            stored = json.loads(text)
            if (stored["format"], stored["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"it is {stored['format']!r}, version {stored['version']!r}")
            results = tuple(map(_read_result, stored["results"]))
            settings = Settings(**stored["settings"])
            return cls(settings, results, stored["interrupted"], stored["command"])
        except (KeyError, TypeError, ValueError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InvalidValueError(
                f"Expected a {_FORMAT} report of version {_VERSION}, but: {reason}."
            ) from error

    def to_html(self) -> str:
        """One self-contained page that draws each probe, and what the policy chose."""
        from .html import render_page  # The views import this module.

        return render_page(self)

    def __str__(self) -> str:
        from .text import render_text

        return render_text(self)

    def __repr__(self) -> str:
        return f"<Report: {self.status}, faults={self.faults}>"


def _read_result(stored: dict[str, Any]) -> ProbeResult:
    return ProbeResult(**{**stored, "trials": tuple(map(_read_trial, stored["trials"]))})


def _read_trial(stored: dict[str, Any]) -> Trial:
    answers = tuple(Answer(**answer) for answer in stored["answers"])
    estimates = tuple(Estimate(**estimate) for estimate in stored["estimates"])
    return Trial(**{**stored, "answers": answers, "estimates": estimates})
