"""The curriculum, as users see it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ...envs import validation
from ...envs.errors import InvalidTypeError
from ...envs.protocol.arrays import numeric_array, require_finite
from .course import Course, Ending, Lesson
from .plan import read_plan, read_total_steps
from .wrapping import wrapper_for


class Curriculum:
    """Lessons for an environment's parameters. Each parameter moves through its own.

    `wrap` puts an environment under the curriculum. For a loop of your own there are `update` and
    `sample`. It pickles with its place in the lessons.

    Args:
        config: A dict in the shape of ML-Agents' `environment_parameters`, or a whole configuration
            that holds them.
        total_steps: The length of the training, of which `"progress"` thresholds are shares. In a
            whole configuration it defaults to the sum of the behaviors' `max_steps`.
        seed: The seed of sampled values, until a wrapped environment is reset with its own.
    """

    @validation.checks_option_names
    def __init__(
        self, config: Mapping[str, Any], *, total_steps: int | None = None, seed: int | None = None
    ) -> None:
        self._course = Course(
            read_plan(config),
            validation.optional_integer("total_steps", total_steps, minimum=1)
            or read_total_steps(config),
            validation.optional_integer("seed", seed),
        )

    @property
    def lessons(self) -> dict[str, Lesson]:
        """The current lesson of each parameter."""
        return {lesson.parameter: lesson for lesson in self._course.history}

    @property
    def history(self) -> tuple[Lesson, ...]:
        """Every lesson that has begun, oldest first."""
        return tuple(self._course.history)

    @property
    def finished(self) -> bool:
        """Whether every parameter is in its last lesson."""
        return all(own.lesson.criteria is None for own in self._course.progress.values())

    def wrap(self, env: Any) -> Any:
        """The environment, in the same API, with its returns counted and its parameters set.

        It may be a Gymnasium environment or vector environment, a PettingZoo Parallel or AEC
        environment, a Stable-Baselines3 `VecEnv` or a `BaseEnv`, and must have `set_parameters`.
        The values of all lessons are tried on it now, so that none fails in mid-training. Several
        environments of one process may share a curriculum, which each has as `curriculum`.
        """
        wrapped = wrapper_for(env)(env, self._course)
        wrapped.curriculum = self
        return wrapped

    def sample(self) -> dict[str, float]:
        """A value for each parameter, from its current lesson."""
        return {
            name: own.lesson.sampler.draw(self._course.rng)
            for name, own in self._course.progress.items()
        }

    def update(self, returns: ArrayLike = (), steps: int = 0, behavior: str | None = None) -> bool:
        """Count ended episodes and further steps, and tell whether a new lesson has begun.

        With a `behavior`, the returns do not count for lessons that name another.
        """
        totals = numeric_array("returns", returns).ravel()
        require_finite("returns", totals)
        if not isinstance(behavior, str | None):
            raise InvalidTypeError(f"behavior must be a string or None, got {behavior!r}.")
        self._course.steps += validation.integer("steps", steps)
        stage = self._course.stage
        self._course.judge([Ending(total, stage, behavior) for total in totals.tolist()])
        return self._course.stage > stage

    def __repr__(self) -> str:
        places = (
            f"{name} in lesson {own.number} ({own.lesson.name}: {own.lesson.sampler})"
            for name, own in self._course.progress.items()
        )
        return f"<Curriculum: {', '.join(places)}>"
