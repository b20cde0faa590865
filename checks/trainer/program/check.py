"""Checks a program from its command line."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence

from ..reports.agreement import reconciled
from ..reports.report import Report
from ..settings import Settings
from .placeholders import takes
from .probing import BUDGET, probe_program
from .runs import Program
from .tracing import trace_program


def check_program(
    command: Sequence[str],
    settings: Settings,
    *,
    gamma: float | None,
    budget: float | None,
    methods: Collection[str] | None,
    probes: Collection[str] | None,
    timeout: float,
    progress: bool = False,
) -> Report:
    """Trace the program, and probe it if that reads nothing; or use the methods that are given.

    It is held to `gamma` if that is given or filled in, or else to any one gamma. Ctrl-C returns a
    report of what had finished.
    """
    # Which probes apply is known only once the program has shown its spaces.
    traced, learned = settings.plan(methods, probes and settings.routine)
    if gamma is None and takes(command, "gamma"):
        gamma = settings.gamma
    trace, recording, error = None, None, ""
    if traced:
        try:
            (trace, recording), error = trace_program(command, seed=settings.seed, gamma=gamma, timeout=timeout)
        except KeyboardInterrupt:
            return Report(settings, (), interrupted=True)
    was_read = trace is not None and trace.status != "not seen"
    if error or not learned or (was_read and methods is None):
        return Report(settings, (), trace=trace, error=error, recording=recording)
    settings = dataclasses.replace(settings, budget=BUDGET if budget is None else budget)
    report = probe_program(Program(command, gamma, timeout), settings, probes, progress)
    judged = tuple(reconciled(result, trace) for result in report.results)
    return dataclasses.replace(report, results=judged, trace=trace, recording=recording)
