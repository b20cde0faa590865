"""Decides, from the trials so far, what to train next and what to conclude.

A probe is tried with up to three budgets, on fresh seeds. It passes when an attempt's answers are
right, and neither luck nor too little training could have made them so. If the first attempt does
not pass, the probes that it needs are judged first, and it is blocked by any that has gone wrong.
Its own fault is named only if both larger attempts show it, and no other probe speaks against that.

How a trial is made is no concern of this module.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..faults import STEP_AFTER_END
from ..reports.results import ProbeResult, Status
from ..settings import Settings
from ..training_task import TrainingTask
from . import evidence
from .credit.critic import CRITIC
from .definitions import ancestors
from .evidence import Attempt
from .probe import Probe
from .trial import Trial

#: The budget of each attempt, as a multiple of the probe's own.
BUDGETS = (1, 3, 8)

#: The steps of the runs that look for the end of a warm-up, whatever the budget.
PAST_WARM_UP = (32_768, 131_072)

#: The evidence of a probe that still waits for training.
UNFINISHED = "The check was interrupted."

RAISE_BUDGET = "Raise the budget, or return the greedy action if the policy samples."


class Progress(NamedTuple):
    """Where a check stands: a result for each probe involved, and the training still to be done."""

    results: list[ProbeResult]
    pending: list[TrainingTask]


def review(
    settings: Settings,
    names: Iterable[str],
    trials: dict[TrainingTask, Trial],
    probes: Mapping[str, Probe] | None = None,
) -> Progress:
    """Judge the named probes, and any that they turn out to need.

    The outcome depends on the trials alone, not on the order in which they came in. `probes`
    are those that can be played, if not all that apply to the settings.
    """
    playable = settings.probes if probes is None else probes
    return _Investigation(settings, playable, trials).progress(names)


class _PendingError(Exception):
    """A verdict waits for training that has not been done yet."""


class _Verdict(NamedTuple):
    status: Status
    evidence: str
    fault: str | None = None
    #: The attempt from which on the actions were right. Probes that need this one ask for no more.
    cleared_at: int | None = None
    blocked_by: str | None = None
    #: Probes that this verdict stands to lose to, beside the probe's own rivals.
    rivals: tuple[str, ...] = ()


class _Investigation:
    """One pass over the trials."""

    def __init__(
        self, settings: Settings, probes: Mapping[str, Probe], trials: dict[TrainingTask, Trial]
    ) -> None:
        self._settings, self._probes, self._trials = settings, probes, trials
        self._verdicts: dict[str, _Verdict] = {}
        self._consulted: dict[str, list[str]] = {}
        self._asked: dict[TrainingTask, None] = {}  # A set that keeps its order.

    def progress(self, names: Iterable[str]) -> Progress:
        """Results are those of the named probes, and of the probes that explain their misses."""
        verdicts: dict[str, _Verdict] = {}
        wanted = list(names)
        while wanted:
            if (name := wanted.pop(0)) not in verdicts:
                verdicts[name] = _Verdict("inconclusive", UNFINISHED)
                with suppress(_PendingError):
                    verdicts[name] = self._conclusion(name)
                wanted += filter(None, [*self._consulted.get(name, ()), verdicts[name].blocked_by])
        results = [self._result(name, verdicts[name]) for name in self._probes if name in verdicts]
        return Progress(results, [task for task in self._asked if task not in self._trials])

    # A verdict, held against those of the other probes.

    def _conclusion(self, name: str) -> _Verdict:
        verdict = self._unless_refuted(name)
        if verdict.status == "inconclusive" or verdict.fault == self._probes[name].fault:
            for rival in (*self._probes[name].rivals, *verdict.rivals):
                if rival != name and self._unless_refuted(rival).fault == self._probes[rival].fault:
                    seen = f"{verdict.evidence} The fault that {rival} found can cause that."
                    return _Verdict("blocked", seen, blocked_by=rival)
        if verdict.blocked_by is None:
            return verdict
        root = self._conclusion(verdict.blocked_by).blocked_by or verdict.blocked_by
        seen = f"{verdict.evidence} That means nothing until {root} passes."
        return _Verdict("blocked", seen, blocked_by=root)

    def _unless_refuted(self, name: str) -> _Verdict:
        verdict, probe = self._verdict(name), self._probes[name]
        if verdict.fault == probe.fault:
            for other in probe.refuted_by:
                if other in self._probes and self._verdict(other).cleared_at is not None:
                    doubt = f"Yet it was right in {other}, which rules out {probe.fault}."
                    return _Verdict("inconclusive", f"{verdict.evidence} {doubt}")
        return verdict

    # A verdict, from a probe's own attempts and from the probes that it builds on.

    def _verdict(self, name: str) -> _Verdict:
        if name not in self._verdicts:
            self._verdicts[name] = self._judge(self._probes[name])
        return self._verdicts[name]

    def _judge(self, probe: Probe) -> _Verdict:
        attempts: list[Attempt] = []
        cleared_at = None
        for number in range(len(BUDGETS)):
            attempts.append(attempt := self._attempt(probe, number))
            if crash := next((trial for trial in attempt if trial.traceback), None):
                return _crashed(crash)
            if evidence.acts_rightly(probe, attempt):
                cleared_at = number if cleared_at is None else cleared_at
                seen = f"{evidence.describe_right(attempt)}."
                if blocker := self._first_uncleared(probe.presumes):
                    return _Verdict("blocked", seen, blocked_by=blocker)
                verdict = self._weigh_right_answers(probe, number, attempt)
                if verdict.status == "passed":
                    break
            else:
                cleared_at = None
                seen = evidence.describe_miss(probe, self._settings.gamma, attempts)
            if number == 0:
                self._consulted[probe.name] = ancestors(probe, self._probes)
                if blocker := self._first_uncleared(self._consulted[probe.name]):
                    return _Verdict("blocked", seen, blocked_by=blocker)
        if cleared_at is None:
            return self._accuse(probe, attempts)
        return verdict._replace(cleared_at=cleared_at)

    def _first_uncleared(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if self._verdict(name).cleared_at is None), None)

    def _weigh_right_answers(self, probe: Probe, number: int, attempt: Attempt) -> _Verdict:
        """A pass, or the reason why these answers are not enough for one."""
        if not (self._is_vouched(probe, number) or len(attempt) == probe.runs_unvouched):
            doubt = f"that may be luck, since it had not learned {probe.voucher} by then"
        elif probe.pass_needs_controls and not evidence.controls_hold(probe, attempt):
            doubt = "it missed a control question, so the fault may not have had time to appear"
        elif evidence.stray_estimates(attempt):
            advice = "Check the critic's target and scale, or raise the budget."
            seen = f"{evidence.describe_stray_value(attempt)} {advice}"
            return _Verdict("inconclusive", seen, rivals=(CRITIC.name,))
        else:
            return _Verdict("passed", evidence.describe_pass(attempt))
        seen = f"{evidence.describe_right(attempt)}, but {doubt}. {RAISE_BUDGET}"
        return _Verdict("inconclusive", seen)

    def _is_vouched(self, probe: Probe, number: int) -> bool:
        if probe.voucher is None:
            return True
        voucher = self._probes[probe.voucher]
        return any(_is_right(voucher, self._attempt(voucher, n)) for n in range(number + 1))

    def _accuse(self, probe: Probe, attempts: Sequence[Attempt]) -> _Verdict:
        """Name the probe's fault, unless the trainer may only be slow or noisy."""
        subject = evidence.faulty_subject(probe, *attempts[-2:])
        miss = evidence.describe_miss(probe, self._settings.gamma, attempts, subject)
        if probe.mimicked_by_warm_up and not evidence.always_wrong(probe, attempts[-2:]):
            learned, seen = self._train_past_warm_up(probe, attempts[-1])
            miss += seen
            if learned:
                return _Verdict("inconclusive", miss)
        if slowness := self._slowness(probe):
            doubt = slowness
        elif subject is None:
            doubt = f"That is neither right nor the mark of this fault. {RAISE_BUDGET}"
        elif probe.symptom.mimicked_by_slowness and not evidence.controls_hold(probe, attempts[-1]):
            doubt = "It missed a control question too, so it may have had too few updates. "
            doubt += RAISE_BUDGET
        else:
            return _Verdict("failed", miss, probe.fault)
        return _Verdict("inconclusive", f"{miss} {doubt}")

    def _slowness(self, probe: Probe) -> str:
        """What shows that the trainer may only be slow, if anything does."""
        for need in ancestors(probe, self._probes):
            number = self._verdict(need).cleared_at or 0
            if number >= probe.slow_from:
                return (
                    f"It needed {BUDGETS[number]} times the budget for {need}, so it may only be "
                    f"slow. Use a budget of {self._settings.budget * BUDGETS[number]:g}."
                )
        return ""

    def _train_past_warm_up(self, probe: Probe, last: Attempt) -> tuple[bool, str]:
        """Whether the trainer learns the probe's voucher in a far longer run, and the words for it.

        A policy that never learns can act uniformly too, so only such a run tells the two apart.
        """
        voucher, seen = self._probes[probe.voucher or probe.name], ""
        if all(trial.ended_uniform for trial in last):
            seen = " Its training still ended with uniformly random actions, as in a warm-up."
        own_actions = all(trial.ended_uniform is False for trial in last)
        longest = last[0].steps
        for steps in PAST_WARM_UP[:1] if own_actions else PAST_WARM_UP:
            if steps > longest:
                attempt = self._finished([self._task(voucher, len(BUDGETS), 0, steps)])
                longest = attempt[0].steps  # A program may take more or fewer than it is asked to.
                if _is_right(voucher, attempt):
                    advice = f"Shorten the warm-up, or use a budget of {steps / voucher.steps:g}."
                    learned = f"In {longest:,} steps it did learn {voucher.name}."
                    return True, f"{seen} {learned} {advice}"
        if longest > last[0].steps:
            seen += f" Nor did it learn {voucher.name} in {longest:,} steps."
        return False, seen

    # The training that verdicts rest on.

    def _attempt(self, probe: Probe, number: int) -> Attempt:
        """The trials at one budget. While they are right but could be luck, more are added."""
        steps = math.ceil(probe.steps * self._settings.budget * BUDGETS[number])
        runs = probe.runs[number]
        while True:
            attempt = self._finished([self._task(probe, number, i, steps) for i in range(runs)])
            enough = runs >= (probe.runs_unvouched or 0)
            if enough or not _is_right(probe, attempt) or self._is_vouched(probe, number):
                return attempt
            runs += 2

    def _finished(self, tasks: Sequence[TrainingTask]) -> Attempt:
        self._asked.update(dict.fromkeys(tasks))
        if any(task not in self._trials for task in tasks):
            raise _PendingError
        return [self._trials[task] for task in tasks]

    def _task(self, probe: Probe, number: int, run: int, steps: int) -> TrainingTask:
        """Runs come in pairs, with one seed and opposite actions.

        A seeded policy that learns nothing gets exactly one of a pair right.
        """
        settings, (pair, twin) = self._settings, divmod(run, 2)
        digest = hashlib.sha256(f"{settings.seed} {probe.name} {number} {pair}".encode()).digest()
        # Small enough for every library's generators, with room to add the index of a copy.
        seed, variant = (int.from_bytes(digest[i : i + 3], "big") for i in (0, 3))
        return TrainingTask(
            probe.name,
            settings.actions,
            settings.gamma,
            steps,
            seed,
            variant ^ twin,
            always_multi_agent=settings.multi_agent,
        )

    def _result(self, name: str, verdict: _Verdict) -> ProbeResult:
        done = (task for task in self._asked if task.name == name and task in self._trials)
        trials = tuple(self._trials[task] for task in sorted(done, key=lambda task: task.steps))
        status, seen, fault, _, blocked_by, _ = verdict
        probe = self._probes[name]
        return ProbeResult(
            name, status, probe.expected, seen, fault, blocked_by, trials, probe.version
        )


def _is_right(probe: Probe, attempt: Attempt) -> bool:
    return not any(trial.traceback for trial in attempt) and evidence.acts_rightly(probe, attempt)


def _crashed(trial: Trial) -> _Verdict:
    if not trial.stepped_after_end:
        return _Verdict("error", trial.error)
    seen = "Training called step() after an episode had ended, with no reset in between."
    return _Verdict("failed", seen, STEP_AFTER_END)
