"""Checks a program from its command line."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Sequence

from ....envs.errors import InvalidValueError
from ..reports.agreement import reconciled
from ..reports.report import Report
from ..settings import Settings
from .placeholders import takes
from .probing import BUDGET, probe_program
from .runs import Program, ProgramError
from .tracing import trace_program

_PROBES_ON_REQUEST = (
    "The probes take minutes, and so do not run unasked on a PyTorch program. Add --methods learn."
)


def check_program(
    command: Sequence[str],
    settings: Settings,
    *,
    gamma: float | None,
    budget: float | None,
    methods: Collection[str] | None,
    probes: Collection[str] | None,
    timeout: float,
    env: str | None = None,
) -> Report:
    """Trace the program, and probe it if it uses no PyTorch; or use the methods that are given.

    It is held to `gamma` if that is given or filled in, or else to any one gamma. `env` names its
    environment's class, as `MODULE:CLASS`. Ctrl-C returns a report of what had finished.
    """
    if env is not None and not re.fullmatch(r".+:[^\W\d]\w*", env):
        raise InvalidValueError(f"--env must be MODULE:CLASS, such as envs:Maze, got {env!r}.")
    # Which probes apply is known only once the program has shown its spaces.
    traced, learned = settings.plan(methods, probes and settings.routine)
    if gamma is None and takes(command, "gamma"):
        gamma = settings.gamma
    report = Report(settings, ())
    if traced:
        try:
            (trace, recording), error = trace_program(
                command,
                seed=settings.seed,
                gamma=gamma,
                timeout=timeout,
                env=env,
                departures="groups" in settings.features,
            )
        except KeyboardInterrupt:
            return Report(settings, (), interrupted=True)
        report = Report(settings, (), trace=trace, error=error, recording=recording)
        networks = recording.networks
        in_jax = networks is not None and networks.framework == "JAX"
        uses_torch = networks is not None and networks.is_in_use and not in_jax
        is_open = trace.status == "not seen" or (in_jax and trace.status == "inconclusive")
        # The probes do not stand in for an environment of gymnax, or one of several agents.
        can_probe = learned and not recording.environment.pure and recording.teams is None
        if error or not can_probe or (methods is None and not is_open):
            return report
        if uses_torch and methods is None:
            return dataclasses.replace(report, notes=(_PROBES_ON_REQUEST,))
    program = Program(command, gamma, timeout, env)
    try:
        survey = program.survey(settings.seed)
    except ProgramError as stop:
        return dataclasses.replace(report, error=str(stop))
    except KeyboardInterrupt:
        return dataclasses.replace(report, interrupted=True)
    settings = dataclasses.replace(settings, budget=BUDGET if budget is None else budget)
    probed = probe_program(program, survey, settings, probes)
    judged = tuple(reconciled(result, report.trace) for result in probed.results)
    return dataclasses.replace(
        probed, results=judged, trace=report.trace, recording=report.recording
    )
