"""Settles a disagreement between the two methods."""

from __future__ import annotations

import dataclasses

from ..faults.record import Topic
from ..trace.result import Trace
from .results import ProbeResult

# Faults that are a property of the targets alone, which the trace sees whole. Others, such as
# `no-learning`, have causes that it does not see, and there a probe has the last word.
_OF_THE_TARGETS = {
    "no-discounting": Topic.WITHIN,
    "over-discounting": Topic.WITHIN,
    "bootstrap-past-terminal": Topic.TERMINATION,
    "truncation-as-terminal": Topic.TRUNCATION,
    "bootstrap-from-reset": Topic.TRUNCATION,
    "autoreset-step-stored": Topic.AUTORESET,
}


def reconciled(result: ProbeResult, trace: Trace | None) -> ProbeResult:
    """A probe's result, with its fault withdrawn if the trace read that very target as right."""
    if trace is None or result.fault not in _OF_THE_TARGETS or result.fault in trace.faults:
        return result
    lines = [line for line in trace.lines if line.topic == _OF_THE_TARGETS[result.fault].value]
    if not lines or not trace.exact or any(line.status != "right" for line in lines):
        return result
    evidence = (
        f"{result.evidence} That looks like {result.fault}, but the trace disagrees: "
        f"{lines[0].topic}, it read {lines[0].found}, which is right. So something else keeps the "
        "trainer from learning this, such as a slow critic or a stale target network."
    )
    return dataclasses.replace(result, status="inconclusive", fault=None, evidence=evidence)
