"""Checks a program from its command line."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ....envs.errors import InvalidValueError
from ..reports.report import Report
from ..settings import Settings
from .tracing import trace_program


def check_program(
    command: Sequence[str],
    settings: Settings,
    *,
    gamma: float | None,
    methods: Collection[str] | None,
    probes: Collection[str] | None,
    timeout: float,
) -> Report:
    """Trace the program. It is held to `gamma` if that is given, or else to any one gamma."""
    _, names = settings.plan(["trace"] if methods is None and probes is None else methods, probes)
    if names:
        raise InvalidValueError("The probes need a train function.")
    trace, error = trace_program(command, seed=settings.seed, gamma=gamma, timeout=timeout)
    return Report(settings, (), trace=trace, error=error)
