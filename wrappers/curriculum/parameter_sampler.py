"""Stands between a curriculum and one environment: sets parameters, and adds up returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from ...envs.errors import InvalidTypeError, InvalidValueError, UnknownNameError, unknown
from ...envs.protocol.arrays import Array
from .course import Course, Ending
from .plan import Sampler

Setter: TypeAlias = Callable[..., Any]


class ParameterSampler:
    """Sets an environment's parameters from the current lessons.

    Args:
        course: The lessons.
        set_parameters: Reaches the environment's method of that name.
        parameters: The environment's attribute of that name, if it has one. An integer there marks
            a parameter that takes whole numbers.

    Attributes:
        stage: The course's stage when the parameters were last set.
    """

    def __init__(self, course: Course, set_parameters: Setter, parameters: object) -> None:
        self._course, self._set = course, set_parameters
        self._samplers: dict[str, list[Sampler]] = {}
        known = dict(parameters) if isinstance(parameters, Mapping) else {}
        for name, progress in course.progress.items():
            if known and name not in known:
                raise UnknownNameError(unknown("parameter", name, known))
            whole = isinstance(known.get(name), Integral)
            self._samplers[name] = [
                own.sampler.whole(f"Lesson {own.name!r} of {name}") if whole else own.sampler
                for own in progress.lessons
            ]
        self._try_all_values(known)
        self._rng = np.random.default_rng(course.rng.integers(2**63))
        self.resample()

    def resample(self, seed: object = None) -> None:
        """Set the parameters of the episodes that start next. `seed` is that of a reset."""
        if isinstance(seed, Integral) and int(seed) >= 0:
            # A stream of its own, for the environment may seed a generator with the same number.
            self._rng = np.random.default_rng(np.random.SeedSequence(int(seed)).spawn(1)[0])
        progress = self._course.progress
        samplers = {name: own[progress[name].number] for name, own in self._samplers.items()}
        self._set(**{name: sampler.draw(self._rng) for name, sampler in samplers.items()})
        self.stage = self._course.stage

    def _try_all_values(self, known: Mapping[str, float]) -> None:
        for name, samplers in self._samplers.items():
            lessons = self._course.progress[name].lessons
            try:
                for sampler, lesson in zip(samplers, lessons, strict=True):
                    for value in sorted({end for ends in sampler.intervals for end in ends}):
                        self._try(name, value, lesson.name)
            finally:
                if known:
                    self._set(**{name: known[name]})

    def _try(self, name: str, value: float, lesson: str) -> None:
        try:
            self._set(**{name: value})
        except (TypeError, ValueError) as error:
            kind = InvalidTypeError if isinstance(error, TypeError) else InvalidValueError
            raise kind(f"The environment refuses lesson {lesson!r} of {name}: {error}") from error


class AgentSampler(ParameterSampler):
    """Keeps a return for each live agent."""

    def __init__(self, course: Course, set_parameters: Setter, parameters: object) -> None:
        super().__init__(course, set_parameters, parameters)
        self._open: dict[Hashable, tuple[float, int]] = {}  # The return so far, and its stage.
        self._ended: list[Ending] = []

    def forget(self) -> None:
        """Drop the episodes that a reset has cut short."""
        self._open.clear()

    def add(self, agent: Hashable, reward: float, ended: bool, behavior: str | None = None) -> None:
        """Count one reward of an agent."""
        total, stage = self._open.pop(agent, (0.0, self.stage))
        if ended:
            self._ended.append(Ending(total + float(reward), stage, behavior))
        else:
            self._open[agent] = (total + float(reward), stage)

    def report(self, steps: int) -> bool:
        """Tell the curriculum of a step, and return whether an episode ended in it."""
        self._course.steps += steps
        ended, self._ended = self._ended, []
        if ended:
            self._course.judge(ended)
        return bool(ended)


class RowSampler(ParameterSampler):
    """Keeps a return for each row of a vector environment."""

    def __init__(
        self, rows: int, course: Course, set_parameters: Setter, parameters: object
    ) -> None:
        super().__init__(course, set_parameters, parameters)
        self._totals = np.zeros(rows)
        self._stages = np.zeros(rows, np.int64)

    def begin(self, rows: Array | slice = slice(None)) -> None:
        """Note that these rows start episodes under the parameters that were last set."""
        self._totals[rows], self._stages[rows] = 0.0, self.stage

    def report(self, rewards: Array, ended: Array) -> bool:
        """Tell the curriculum of a step, and return whether an episode ended in it."""
        self._course.steps += len(self._totals)
        self._totals += rewards
        endings = list(map(Ending, self._totals[ended].tolist(), self._stages[ended].tolist()))
        if endings:
            self._course.judge(endings)
        return bool(endings)


def untunable(env: object) -> InvalidTypeError:
    """The error for an environment that lacks `set_parameters`."""
    return InvalidTypeError(
        f"{type(env).__name__} has no set_parameters, so a curriculum cannot wrap it. Call the "
        "curriculum's update and sample from your own loop instead."
    )


def controls(env: Any) -> tuple[Setter, object]:
    """An environment's `set_parameters` and `parameters`, as a `ParameterSampler` takes them."""
    if not hasattr(env, "set_parameters"):
        raise untunable(env)
    return env.set_parameters, getattr(env, "parameters", None)
