"""Whether the answers to a probe are right, show its fault, or are merely unclear."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple, TypeAlias

from .definitions import Parts, Probe, Symptom
from .games import TARGETS
from .mdp import CONTROL
from .trial import Answer, Estimate, Trial

#: A question is answered rightly from this share up, and wrongly from 1 minus it down. The gap
#: between them leaves room for policies that sample their actions.
CLEAR_SHARE = 0.75

#: How far a critic may stray from the exact values. Rewards lie within [-1, 1].
VALUE_TOLERANCE = 0.25

# Without a leak an echo is right half of the time, give or take 0.06.
_NO_ECHO, _CLEAR_ECHO = 0.2, 0.3
# An action that comes this much closer to its target with a larger budget is slow, not stuck.
_PROGRESS = 0.15

#: The trials of one probe at one budget.
Attempt: TypeAlias = Sequence[Trial]


class Subject(NamedTuple):
    """The questions of one topic, as answered by one agent or part of the action."""

    topic: str
    actor: str


def answers_by_subject(trials: Iterable[Trial]) -> dict[Subject, list[Answer]]:
    """All answers but those to control questions."""
    subjects = defaultdict(list)
    for answer in (answer for trial in trials for answer in trial.answers):
        if answer.topic != CONTROL:
            subjects[Subject(answer.topic, answer.actor)].append(answer)
    return dict(subjects)


def mean_share(answers: Iterable[Answer]) -> float:
    return fmean(answer.share for answer in answers)


def acts_rightly(probe: Probe, attempt: Attempt) -> bool:
    """Whether the policies of this attempt do what a correct trainer's would."""
    subjects = answers_by_subject(attempt).values()
    if probe.symptom is Symptom.ECHO:
        return all(_echo(answers) < _NO_ECHO for answers in subjects)
    enough = any if probe.parts is Parts.ANY else all
    return enough(all(a.share >= CLEAR_SHARE for a in answers) for answers in subjects)


def stray_estimates(attempt: Attempt) -> list[Estimate]:
    """The values that no policy, good or bad, comes near."""
    return [
        estimate
        for trial in attempt
        for estimate in trial.estimates
        if not estimate.worst - VALUE_TOLERANCE <= estimate.value <= estimate.best + VALUE_TOLERANCE
    ]


def controls_hold(attempt: Attempt) -> bool:
    """Whether training went far enough for the other answers to mean something."""
    controls = (a for trial in attempt for a in trial.answers if a.topic == CONTROL)
    return all(answer.share >= CLEAR_SHARE for answer in controls)


def faulty_subject(probe: Probe, earlier: Attempt, later: Attempt) -> Subject | None:
    """A subject that shows the probe's fault in both attempts, if there is one."""
    before, after = answers_by_subject(earlier), answers_by_subject(later)
    shows = _TESTS[probe.symptom]
    faulty = [subject for subject in after if shows(before[subject], after[subject])]
    if not faulty or (probe.parts is Parts.ANY and len(faulty) < len(after)):
        return None
    return faulty[0]


def _is_reversed(before: list[Answer], after: list[Answer]) -> bool:
    return max(mean_share(before), mean_share(after)) <= 1 - CLEAR_SHARE


def _is_chance(before: list[Answer], after: list[Answer]) -> bool:
    shares = [answer.share for answer in before + after]
    # A slow learner that samples is a little above one half everywhere, so its spread is small.
    within_noise = fmean(shares) - 0.5 <= 2 * stdev(shares) / math.sqrt(len(shares))
    return within_noise and fmean(shares) < CLEAR_SHARE and mean_share(after) <= CLEAR_SHARE


def _is_stuck(before: list[Answer], after: list[Answer]) -> bool:
    return _is_reversed(before, after) and _miss(before) - _miss(after) < _PROGRESS


def _is_echo(before: list[Answer], after: list[Answer]) -> bool:
    return min(_echo(before), _echo(after)) >= _CLEAR_ECHO


def _echo(answers: list[Answer]) -> float:
    """Always contradicting the previous episode takes as much memory as always repeating it."""
    return abs(mean_share(answers) - 0.5)


def _miss(answers: list[Answer]) -> float:
    return fmean(abs((a.mean_action or 0.0) - TARGETS[a.question]) for a in answers)


_TESTS = {
    Symptom.REVERSED: _is_reversed,
    Symptom.CHANCE: _is_chance,
    Symptom.STUCK: _is_stuck,
    Symptom.ECHO: _is_echo,
}
