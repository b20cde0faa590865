"""Where all parameters stand in their lessons."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...envs.errors import InvalidValueError, UnknownNameError, unknown
from ..common.agent_names import name_prefix
from .plan import Criteria, PlannedLesson
from .progress import Progress


class Lesson(NamedTuple):
    """A lesson that has begun.

    Attributes:
        parameter: The parameter that it sets.
        number: Its place among that parameter's lessons, from 0.
        name: Its name.
        steps: How many steps had been played when it began.
        episodes: How many episodes had ended by then.
    """

    parameter: str
    number: int
    name: str
    steps: int
    episodes: int


class Ending(NamedTuple):
    """An episode that has ended, with the course's stage when it began.

    A `behavior` of `None` stands for the only one there is.
    """

    total: float
    stage: int
    behavior: str | None = None


class Course:
    """The state that a curriculum shares with the environments that it wraps.

    Attributes:
        progress: Each parameter's lessons, and its place in them.
        history: Every lesson that has begun.
        steps: How many steps have been played. Those who play add theirs.
        rng: The source of sampled values.
    """

    def __init__(
        self, plan: Mapping[str, Sequence[PlannedLesson]], total_steps: int | None, seed: int | None
    ) -> None:
        self.progress = {name: Progress(lessons) for name, lessons in plan.items()}
        if total_steps is None and any(own.measure == "progress" for own in self._criteria()):
            raise InvalidValueError("A lesson measures progress, so total_steps must be given.")
        self.rng = np.random.default_rng(seed)
        self.steps = self._episodes = 0
        self._total_steps = total_steps
        self.history = [self._current(name) for name in plan]

    @property
    def stage(self) -> int:
        """How many lessons have been completed in all."""
        return len(self.history) - len(self.progress)

    def judge(self, endings: Sequence[Ending]) -> None:
        """Count these episodes, and move on each parameter whose lesson is complete."""
        self._episodes += len(endings)
        share = self.steps / self._total_steps if self._total_steps else 0.0
        for name, own in self.progress.items():
            if own.lesson.criteria is None:
                continue
            wanted = own.lesson.criteria.behavior
            counted = [
                ending.total
                for ending in endings
                if ending.stage >= own.since and _same_behavior(ending.behavior, wanted)
            ]
            if own.completed_by(counted, share):
                own.begin(own.number + 1, self.stage + 1)
                self.history.append(self._current(name))

    def tell_apart(self, behaviors: Iterable[str]) -> bool:
        """Whether there are several behaviors. If so, any that a lesson names must be one."""
        present = dict.fromkeys(behaviors)
        if len(present) < 2:
            return False
        for wanted in (criteria.behavior for criteria in self._criteria()):
            if not any(_same_behavior(name, wanted) for name in present):
                raise UnknownNameError(unknown("behavior in completion_criteria", wanted, present))
        return True

    def _criteria(self) -> Iterator[Criteria]:
        for own in self.progress.values():
            yield from (lesson.criteria for lesson in own.lessons if lesson.criteria)

    def _current(self, name: str) -> Lesson:
        own = self.progress[name]
        return Lesson(name, own.number, own.lesson.name, self.steps, self._episodes)


def _same_behavior(name: str | None, wanted: str | None) -> bool:
    """Whether two names agree, as the protocol or as PettingZoo spells them.

    `None` fits any. As in ML-Agents' configurations, a `wanted` without a team fits every team.
    """
    if name is None or wanted is None:
        return True
    spelt = name_prefix(name, ())
    return name_prefix(wanted, ()) in (spelt, re.sub(r"_team\d+$", "", spelt))
