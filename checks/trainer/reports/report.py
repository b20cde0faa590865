"""The outcome of a check, with its text, its page and its stored form."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from ....envs.errors import InvalidValueError
from ..probes.trial import Answer, Estimate, Trial
from ..settings import Settings
from .html import render_page
from .results import ProbeResult, Results
from .text import render_text

_FORMAT, _VERSION = "simple-rl-envs trainer check", 1


@dataclass(frozen=True, repr=False)
class Report(Results):
    """The outcome of `check_trainer`. Printing it gives the table and the diagnosis."""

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
        return render_page(self)

    def __str__(self) -> str:
        return render_text(self)

    def __repr__(self) -> str:
        return f"<Report: {self.status}, faults={self.faults}>"


def _read_result(stored: dict[str, Any]) -> ProbeResult:
    return ProbeResult(**{**stored, "trials": tuple(map(_read_trial, stored["trials"]))})


def _read_trial(stored: dict[str, Any]) -> Trial:
    answers = tuple(Answer(**answer) for answer in stored["answers"])
    estimates = tuple(Estimate(**estimate) for estimate in stored["estimates"])
    return Trial(**{**stored, "answers": answers, "estimates": estimates})
