"""The ways in which a fault shows in a policy's answers, and the words for each."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ....envs.task import average
from .game.mdp import CONTROL, State, TabularMDP
from .game.words import wrong_over_right
from .trial import Answer, Trial

#: A question is answered rightly from this share up, and wrongly from 1 minus it down. The gap
#: between them leaves room for policies that sample their actions.
CLEAR_SHARE = 0.75


def mean_share(answers: Iterable[Answer]) -> float:
    return average(answer.share for answer in answers)


def listed(items: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


class History(NamedTuple):
    """The answers to one subject, and the steps that were trained, attempt by attempt."""

    table: TabularMDP
    gamma: float
    steps: Sequence[int]
    answers: Sequence[list[Answer]]

    @property
    def when(self) -> str:
        return f"after {listed(f'{steps:,}' for steps in self.steps)} steps"

    @property
    def right(self) -> str:
        return self.series(lambda answers: f"{mean_share(answers):.0%}")

    @property
    def question(self) -> str:
        """The question that the latest attempt got most wrong."""
        return min(self.answers[-1], key=lambda answer: answer.share).question

    def series(self, measure: Callable[[list[Answer]], str]) -> str:
        return listed(map(measure, self.answers))


class Aim(NamedTuple):
    """A point that a continuous action should come close to."""

    bounds: tuple[float, float]
    target: float
    tolerance: float


class Symptom(ABC):
    """How a fault shows in the answers to one subject."""

    #: Whether a healthy trainer that has had too few updates can show it too.
    mimicked_by_slowness = True

    def answers_in(self, trial: Trial) -> Sequence[Answer]:
        """The answers to judge."""
        return trial.answers

    def controls_among(self, answers: Iterable[Answer]) -> list[Answer]:
        """The answers that show how far training got."""
        return [answer for answer in answers if answer.topic == CONTROL]

    def is_absent(self, answers: list[Answer]) -> bool:
        """Whether these are the answers of a correct trainer."""
        return all(answer.share >= CLEAR_SHARE for answer in answers)

    @abstractmethod
    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        """Whether an attempt and the next larger one both bear the fault's mark."""

    @abstractmethod
    def describe(self, history: History) -> str:
        """What was seen, as it would follow the words "The policy"."""

    def aim(self, state: State) -> Aim | None:
        """The point to hit, if the question is no choice between two options."""
        return None


class Reversed(Symptom):
    """The wrong option is preferred."""

    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        return max(mean_share(before), mean_share(after)) <= 1 - CLEAR_SHARE

    def describe(self, history: History) -> str:
        choice = wrong_over_right(history.table, history.gamma, history.question)
        wrong = history.series(lambda answers: f"{1 - mean_share(answers):.0%}")
        return f"chose {choice}. It did so {wrong} of the time {history.when}."


class Chance(Symptom):
    """The answers are no better than chance."""

    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        answers = before + after
        mean = mean_share(answers)
        variance = sum((answer.share - mean) ** 2 for answer in answers) / (len(answers) - 1)
        # A slow learner that samples is a little above one half everywhere, so its spread is small.
        within_noise = mean - 0.5 <= 2 * math.sqrt(variance / len(answers))
        return within_noise and mean < CLEAR_SHARE and mean_share(after) <= CLEAR_SHARE

    def describe(self, history: History) -> str:
        return f"was right {history.right} of the time {history.when}. Chance is 50%."
