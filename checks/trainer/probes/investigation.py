"""Decides, from the trials so far, what to train next and what to conclude.

A probe is tried with up to three budgets, on fresh seeds, and passes as soon as one attempt does.
After a first miss the probes that it needs are judged first: if one of them has failed, that fault
explains this miss too. Otherwise its own fault is named, but only if both larger attempts show it.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..reports.results import ProbeResult, Status
from ..settings import Settings
from ..training_task import TrainingTask
from . import evidence
from .definitions import ancestors
from .evidence import Attempt
from .probe import Probe
from .trial import Trial

#: The budget of each attempt, as a multiple of the probe's own.
BUDGETS = (1, 3, 8)
_LAST_ATTEMPT = len(BUDGETS) - 1

_RAISE_BUDGET = "Raise the budget, or return the greedy action if the policy samples."


class Progress(NamedTuple):
    """Where a check stands: a result for each probe involved, and the training still to be done."""

    results: list[ProbeResult]
    pending: list[TrainingTask]


def review(settings: Settings, names: Iterable[str], trials: dict[TrainingTask, Trial]) -> Progress:
    """Judge the named probes, and any that they turn out to need.

    The outcome depends on the trials alone, not on the order in which they came in.
    """
    investigation = _Investigation(settings, trials)
    for name in names:
        investigation.verdict(name)
    return investigation.progress()


class _Verdict(NamedTuple):
    status: Status
    evidence: str
    fault: str | None = None
    #: The first attempt whose actions were right. Probes that need this one ask for no more.
    cleared_at: int | None = None
    blocked_by: str | None = None


class _Investigation:
    """One pass over the trials. A verdict of `None` waits for training that is pending."""

    def __init__(self, settings: Settings, trials: dict[TrainingTask, Trial]) -> None:
        self._settings, self._probes, self._trials = settings, settings.probes, trials
        self._verdicts: dict[str, _Verdict | None] = {}
        self._asked: dict[TrainingTask, None] = {}  # A set that keeps its order.

    def verdict(self, name: str) -> _Verdict | None:
        if name not in self._verdicts:
            self._verdicts[name] = self._judge(self._probes[name])
        return self._verdicts[name]

    def progress(self) -> Progress:
        results = [self._result(name) for name in self._probes if name in self._verdicts]
        return Progress(results, [task for task in self._asked if task not in self._trials])

    def _judge(self, probe: Probe) -> _Verdict | None:
        attempts: list[Attempt] = []
        cleared_at = None
        for number in range(len(BUDGETS)):
            attempt = self._attempt(probe, number)
            if attempt is None:
                return None
            for trial in attempt:
                if trial.traceback:
                    return _Verdict("error", trial.error)
            attempts.append(attempt)
            right = self._clears(probe, number, attempt)
            if right is None:
                return None
            if right:
                cleared_at = number if cleared_at is None else cleared_at
                if not evidence.stray_estimates(attempt):
                    return _Verdict("passed", evidence.describe_pass(attempt), None, cleared_at)
            elif number == 0:
                for need in ancestors(probe, self._probes):
                    basis = self.verdict(need)
                    if basis is None:
                        return None
                    if basis.cleared_at is None:
                        return self._undermined(probe, attempts, need, basis)
        if cleared_at is None:
            return self._accuse(probe, attempts)
        doubted = next(a for a in reversed(attempts) if evidence.stray_estimates(a))
        doubt = evidence.describe_estimate(evidence.stray_estimates(doubted)[0], doubted)
        advice = "Check the critic's target and scale, or raise the budget."
        return _Verdict("inconclusive", f"{doubt} {advice}", None, cleared_at)

    def _clears(self, probe: Probe, number: int, attempt: Attempt) -> bool | None:
        right = evidence.acts_rightly(probe, attempt)
        if not probe.symptom.mimicked_by_slowness and number < _LAST_ATTEMPT:
            # A policy that has not yet learned to remember has nothing to leak.
            return right and evidence.controls_hold(attempt)
        if not (right and probe.vouchers and number == 0):
            return right
        confirming = self._probes[probe.vouchers[0]]
        second = self._attempt(confirming, 0)
        if second is None:
            return None
        return not second[0].traceback and evidence.acts_rightly(confirming, second)

    def _undermined(
        self, probe: Probe, attempts: Sequence[Attempt], need: str, basis: _Verdict
    ) -> _Verdict:
        miss = evidence.describe_miss(probe, self._settings.gamma, attempts)
        if basis.fault is None:
            doubt = f"{miss} That means nothing until {need} passes."
            return _Verdict("inconclusive", doubt, blocked_by=need)
        reason = f"{miss} The fault that {need} found explains that."
        return _Verdict("failed", reason, basis.fault, blocked_by=need)

    def _accuse(self, probe: Probe, attempts: Sequence[Attempt]) -> _Verdict:
        """Name the probe's fault, unless the trainer may only be slow or noisy."""
        subject = evidence.faulty_subject(probe, *attempts[-2:])
        miss = evidence.describe_miss(probe, self._settings.gamma, attempts, subject)
        slow = [need for need in ancestors(probe, self._probes) if self._was_slow(need)]
        if subject is None:
            doubt = "That is neither right nor the mark of this fault."
        elif probe.symptom.mimicked_by_slowness and not evidence.controls_hold(attempts[-1]):
            doubt = "It missed a control question too, so it may have had too few updates."
        elif slow:
            doubt = f"It needed the largest budget for {slow[0]}, so it may only be slow."
        else:
            return _Verdict("failed", miss, probe.fault)
        return _Verdict("inconclusive", f"{miss} {doubt} {_RAISE_BUDGET}")

    def _was_slow(self, name: str) -> bool:
        """Whether it took the largest budget. An echo does that for any policy without memory."""
        verdict = self.verdict(name)
        last = verdict is not None and verdict.cleared_at == _LAST_ATTEMPT
        return last and self._probes[name].symptom.mimicked_by_slowness

    def _attempt(self, probe: Probe, number: int) -> Attempt | None:
        runs = probe.runs[number]
        tasks = [self._task(probe, number, run) for run in range(runs)]
        self._asked.update(dict.fromkeys(tasks))
        if any(task not in self._trials for task in tasks):
            return None
        return [self._trials[task] for task in tasks]

    def _task(self, probe: Probe, number: int, run: int) -> TrainingTask:
        settings, (pair, twin) = self._settings, divmod(run, 2)
        digest = hashlib.sha256(f"{settings.seed} {probe.name} {number} {pair}".encode()).digest()
        # Small enough for every library's generators, with room to add the index of a copy.
        seed, variant = (int.from_bytes(digest[i : i + 3], "big") for i in (0, 3))
        steps = math.ceil(probe.steps * settings.budget * BUDGETS[number])
        return TrainingTask(
            probe.name, settings.actions, settings.gamma, steps, seed, variant ^ twin
        )

    def _result(self, name: str) -> ProbeResult:
        verdict = self._verdicts[name] or _Verdict("inconclusive", "The check was interrupted.")
        done = (task for task in self._asked if task.name == name and task in self._trials)
        trials = tuple(self._trials[task] for task in done)
        status, words, fault, _, blocked_by = verdict
        expected = self._probes[name].expected
        return ProbeResult(name, status, expected, words, fault, blocked_by, trials)
