"""Puts into words what a trainer's policies did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from os.path import commonprefix

from .definitions import Probe, Symptom
from .games import TARGETS
from .mdp import NOWHERE, Ending, MDPAction
from .solver import option_values
from .symptoms import Attempt, Subject, answers_by_subject, mean_share
from .trial import Answer, Estimate


def name_places(option: MDPAction) -> str:
    """Where an option leads: what the states' names have in common, if there are several."""
    return commonprefix(option.to).strip()  # noqa: RUF071 (these are names, not paths)


def _describe_option(option: MDPAction) -> str:
    """Such as "get 0.5, truncate in poor"."""
    place = name_places(option)
    if option.ending is Ending.NONE:
        then = f"go to {place}"
    else:
        then = option.ending.value + ("" if place == NOWHERE else f" in {place}")
    gift = f", give the group {option.gift:g}" if option.gift else ""
    return f"get {option.reward:g}{gift}, {then}" + ("" if option.allowed else " (masked)")


def describe_pass(attempt: Attempt) -> str:
    values = ", and so were its values" if any(trial.estimates for trial in attempt) else ""
    return f"The policy was right after {attempt[0].steps:,} steps{values}."


def describe_estimate(estimate: Estimate, attempt: Attempt) -> str:
    exact = f"{estimate.best:.2f}"
    if estimate.worst != estimate.best:
        exact = f"from {estimate.worst:.2f} to {exact}, depending on the policy"
    return (
        f"The actions were right, but after {attempt[0].steps:,} steps value() gave "
        f"{estimate.value:.2f} for '{estimate.state}', which is worth {exact}."
    )


def describe_miss(
    probe: Probe, gamma: float, attempts: Sequence[Attempt], subject: Subject | None = None
) -> str:
    """What the policies did about one subject, by default their worst, attempt by attempt."""
    latest = answers_by_subject(attempts[-1])
    shown = subject or min(latest, key=lambda subject: mean_share(latest[subject]))
    history = [answers_by_subject(attempt)[shown] for attempt in attempts]

    def series(measure: Callable[[list[Answer]], str]) -> str:
        return _listed(map(measure, history))

    who = f"The policy's {shown.actor}" if shown.actor else "The policy"
    when = f"after {_listed(f'{attempt[0].steps:,}' for attempt in attempts)} steps"
    right = series(lambda answers: f"{mean_share(answers):.0%}")
    if probe.symptom is Symptom.CHANCE:
        return f"{who} was right {right} of the time {when}. Chance is 50%."
    if probe.symptom is Symptom.ECHO:
        repeated = f"repeated the previous episode's cue {right} of the time"
        return f"{who} {repeated} {when}. Chance is 50%."
    question = latest[shown][0].question
    if probe.symptom is Symptom.STUCK:
        aims = series(lambda answers: f"{answers[0].mean_action:.2f}")
        return f"{who} aimed at {aims} {when}, where the target was {TARGETS[question]:g}."
    wrong = series(lambda answers: f"{1 - mean_share(answers):.0%}")
    choice = _wrong_over_right(probe, gamma, question)
    return f"{who} chose {choice}. It did so {wrong} of the time {when}."


def _wrong_over_right(probe: Probe, gamma: float, question: str) -> str:
    table = probe.table(gamma)
    state, worth = table[question], option_values(table, gamma)[question]
    right = state.right or 0
    return " over ".join(
        f"'{_describe_option(state.options[i])}' (worth {worth[i]:.2f})" for i in (1 - right, right)
    )


def _listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last
