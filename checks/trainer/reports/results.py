"""The outcome of a check, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ..faults import UNEXPLAINED
from ..faults.intent import UNEXPECTED_RULE
from ..intent.algorithms import nearest
from ..intent.comparison import Comparison, Outcome
from ..intent.rules import rule_of
from ..probes.trial import Trial
from ..settings import Settings
from ..trace.recording import Recording
from ..trace.result import Trace

Status: TypeAlias = Literal["passed", "failed", "inconclusive", "error", "blocked"]


@dataclass(frozen=True)
class ProbeResult:
    """What one probe showed.

    Attributes:
        name: The probe.
        status: `"passed"`, `"failed"`, `"inconclusive"`, `"error"`, or `"blocked"` if it could
            not be judged.
        expected: What a correct trainer learns.
        evidence: What this trainer's policies did, or the error that was raised.
        fault: If it failed, the id of the fault to blame.
        blocked_by: The probe that must pass before this one can be judged.
        trials: Every run of training, in order of budget.
        version: The version of the probe's id that was played.
    """

    name: str
    status: Status
    expected: str
    evidence: str
    fault: str | None = None
    blocked_by: str | None = None
    trials: tuple[Trial, ...] = ()
    version: int = 0

    @property
    def seconds(self) -> float:
        """The time that its trials took together."""
        return sum(trial.seconds for trial in self.trials)

    @property
    def traceback(self) -> str:
        """The stack of its error, if it has one."""
        return next((trial.traceback for trial in self.trials if trial.traceback), "")


@dataclass(frozen=True, repr=False)
class Results:
    """All that a check found. `Report` adds the ways to show and store it.

    Attributes:
        settings: The options that it ran with.
        results: One for each probe, the most basic first.
        interrupted: Whether Ctrl-C cut it short. Unfinished probes are then inconclusive.
        command: The command line that named the trainer, if it was run from one.
        trace: What the trace read, or `None` if that method was not used.
        error: Why a program could not be checked, if it crashed, hung or made no environment.
        skipped: The probes that could not stand in for a program's environment.
        notes: Why not, and how a program's policy was read.
        intent: Those of `algorithm`, `expect` and `baseline` that were given.
        comparisons: The rule against each thing that they demand.
        recording: What the trace was judged on. It is no part of the stored form.
    """

    settings: Settings
    results: tuple[ProbeResult, ...]
    interrupted: bool = False
    command: str = ""
    trace: Trace | None = None
    error: str = ""
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    intent: dict[str, Any] = field(default_factory=dict, hash=False)
    comparisons: tuple[Comparison, ...] = ()
    recording: Recording | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether the check came to an end and found no fault but allowed ones."""
        return self.status == "passed"

    @property
    def faults(self) -> list[str]:
        """The ids of the faults found, allowed ones included. Mend the first one first."""
        learned = (result.fault for result in self.results if result.fault)
        return list(dict.fromkeys([*self._of_the_rule(), *learned]))

    @property
    def nearest(self) -> str:
        """The method that the rule is nearest to, such as "TD3, but with no target noise"."""
        return nearest(rule_of(self.trace)) if self.trace else ""

    @property
    def is_excused(self) -> bool:
        """Whether the baseline accepts all that keeps the trace from passing."""
        excused = {own.name for own in self.compared("excused")}
        return bool(self.trace and self.trace.doubts and excused >= set(self.trace.doubts))

    @property
    def misses_a_figure(self) -> bool:
        """Whether something that was meant could not be checked, since it was not seen."""
        return bool(self.compared("not seen")) and UNEXPECTED_RULE not in self.settings.allow

    def compared(self, outcome: Outcome) -> list[Comparison]:
        """The comparisons that had this outcome."""
        return [own for own in self.comparisons if own.outcome == outcome]

    @property
    def status(self) -> Status:
        """The gravest status among the results: failed, then error, then inconclusive.

        A blocked probe adds nothing to the probe that blocks it, which is among the results. A
        trace that could not decide leaves the verdict to the probes, unless it has strays.
        """
        statuses = {r.status for r in self.results if r.fault not in self.settings.allow}
        if set(self._of_the_rule()) - set(self.settings.allow):
            statuses.add("failed")
        if self.error:
            statuses.add("error")
        if self._is_undecided() or self.misses_a_figure:
            statuses.add("inconclusive")
        gravest_first: tuple[Status, ...] = ("failed", "error", "inconclusive")
        return next((status for status in gravest_first if status in statuses), "passed")

    def _of_the_rule(self) -> list[str]:
        unexpected = [UNEXPECTED_RULE] if self.compared("differs") else []
        return [*(self.trace.faults if self.trace else ()), *unexpected]

    def _is_undecided(self) -> bool:
        trace = self.trace
        if trace is None or trace.status == "not seen":
            return not self.results
        # An allowed fault does not excuse whatever else is unexplained.
        is_open = bool(trace.reason) and UNEXPLAINED not in self.settings.allow
        return is_open and not self.is_excused and (trace.strays > 0 or not self.results)
