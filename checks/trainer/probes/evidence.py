"""What a probe's attempts show: right answers, its fault or neither, and the words for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from .game.mdp import CONTROL
from .game.rules import Parts
from .probe import Probe
from .symptoms import CLEAR_SHARE, History, mean_share
from .trial import Answer, Estimate, Trial

#: How far a critic may stray from the exact values. Rewards lie within [-1, 1].
VALUE_TOLERANCE = 0.25

#: The trials of one probe at one budget.
Attempt: TypeAlias = Sequence[Trial]


class Subject(NamedTuple):
    """The questions of one topic, as answered by one agent or part of the action."""

    topic: str
    actor: str


def answers_by_subject(probe: Probe, trials: Iterable[Trial]) -> dict[Subject, list[Answer]]:
    """All answers but those to control questions."""
    subjects = defaultdict(list)
    for answer in (answer for trial in trials for answer in probe.symptom.answers_in(trial)):
        if answer.topic != CONTROL:
            subjects[Subject(answer.topic, answer.actor)].append(answer)
    return dict(subjects)


def acts_rightly(probe: Probe, attempt: Attempt) -> bool:
    """Whether the policies of this attempt do what a correct trainer's would."""
    enough = any if probe.game.parts is Parts.ANY else all
    return enough(map(probe.symptom.is_absent, answers_by_subject(probe, attempt).values()))


def stray_estimates(attempt: Attempt) -> list[Estimate]:
    """The values that no policy, good or bad, comes near."""
    return [
        estimate
        for trial in attempt
        for estimate in trial.estimates
        if not estimate.worst - VALUE_TOLERANCE <= estimate.value <= estimate.best + VALUE_TOLERANCE
    ]


def controls_hold(probe: Probe, attempt: Attempt) -> bool:
    """Whether training went far enough for the other answers to mean something."""
    controls = probe.symptom.controls_among(a for trial in attempt for a in trial.answers)
    return all(answer.share >= CLEAR_SHARE for answer in controls)


def faulty_subject(probe: Probe, earlier: Attempt, later: Attempt) -> Subject | None:
    """A subject that shows the probe's fault in both attempts, if there is one."""
    before, after = answers_by_subject(probe, earlier), answers_by_subject(probe, later)
    faulty = [s for s in after if probe.symptom.is_shown(before[s], after[s])]
    if not faulty or (probe.game.parts is Parts.ANY and len(faulty) < len(after)):
        return None
    return faulty[0]


def always_wrong(probe: Probe, attempts: Sequence[Attempt]) -> bool:
    """Whether every answer was wrong, which takes learning too."""
    subjects = answers_by_subject(probe, (trial for attempt in attempts for trial in attempt))
    return all(a.share <= 1 - CLEAR_SHARE for answers in subjects.values() for a in answers)


def describe_right(attempt: Attempt) -> str:
    return f"The actions were right after {attempt[0].steps:,} steps"


def describe_pass(attempt: Attempt) -> str:
    values = ", and so were its values" if any(trial.estimates for trial in attempt) else ""
    return f"The policy was right after {attempt[0].steps:,} steps{values}."


def describe_stray_value(attempt: Attempt) -> str:
    estimate = stray_estimates(attempt)[0]
    exact = f"{estimate.best:.2f}"
    if estimate.worst != estimate.best:
        exact = f"from {estimate.worst:.2f} to {exact}, depending on the policy"
    return (
        f"{describe_right(attempt)}, but value() gave "
        f"{estimate.value:.2f} for '{estimate.state}', which is worth {exact}."
    )


def describe_miss(
    probe: Probe, gamma: float, attempts: Sequence[Attempt], subject: Subject | None = None
) -> str:
    """What the policies did about one subject, by default their worst, attempt by attempt."""
    latest = answers_by_subject(probe, attempts[-1])
    shown = subject or min(latest, key=lambda subject: mean_share(latest[subject]))
    steps = [attempt[0].steps for attempt in attempts]
    answers = [answers_by_subject(probe, attempt)[shown] for attempt in attempts]
    seen = probe.symptom.describe(History(probe.game.table(gamma), gamma, steps, answers))
    return f"The policy's {shown.actor} {seen}" if shown.actor else f"The policy {seen}"
