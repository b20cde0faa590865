"""Saves a check's recording, and judges a saved one again."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from pathlib import Path

from ....envs.errors import InvalidValueError
from ..trace import storage
from ..verdict.judge import judge
from .report import Report


def save_recording(report: Report, path: Path) -> None:
    """Write the recording, with all of the report that is not judged from it."""
    if report.recording is None:
        raise InvalidValueError("Nothing was recorded, since the trace did not run to its end.")
    rest = dataclasses.replace(report, trace=None).to_json()
    with path.open("wb") as file:
        storage.save(dataclasses.replace(report.recording, report=rest), file, compress=True)


def judge_recording(path: Path, allow: Collection[str] | None) -> Report:
    """The report that a saved recording gives. `allow` replaces the faults that were allowed."""
    try:
        with path.open("rb") as file:
            recording = storage.load(file)
        rest, trace = Report.from_json(recording.report), judge(recording)
    except (ValueError, IndexError) as error:  # Its arrays may not fit each other.
        raise InvalidValueError(f"{path} is no whole recording of a check: {error}.") from error
    settings = rest.settings if allow is None else dataclasses.replace(rest.settings, allow=allow)
    return dataclasses.replace(rest, settings=settings, trace=trace, recording=recording)
