"""One agent of one marked environment: what it is shown, does and is paid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ..recording import Array, Ending, Environment, Options, Stop
from .episodes import Trace
from .observations import Observations
from .shell import Facts, Turn
from .wrappers import Wrappers


class Director(Trace, Protocol):
    """What a stand-in needs of its trace."""

    options: Options
    observations: Observations
    wrappers: Wrappers
    #: Why the recording has ended, once it has.
    stop: Stop | None

    def add_copy(self, environment: Environment) -> int:
        """Take note of a new stand-in, and return its number."""

    def before_step(self) -> None:
        """Take note that the trainer has come back to the environment. It may end the run."""

    def after_episode(self) -> None:
        """Take note that one has just ended."""

    def shown_for(self, index: int) -> int:
        """The id of the observation to show, which is usually `index`."""


class Player:
    """Writes one copy's part of the journal.

    Args:
        is_for_a_program: Whether it stands in for a real environment, whose own time limit the
            trainer may know.
        **team: What else its `Environment` has.

    Attributes:
        copy: Its number in the journal.
        step, index: Its latest step, or -1 after a reset; and the observation that it led to.
    """

    def __init__(
        self, director: Director, facts: Facts, is_for_a_program: bool, **team: Any
    ) -> None:
        self._director, self._action_space = director, facts.action_space
        self.make = director.observations.maker(facts.observation_space)
        boxes = [own for own, _ in _leaves(facts.action_space, None) if hasattr(own, "low")]
        low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        self._branches = branches(facts.action_space)
        self._masks = facts.masks and facts.action_space.shape == () and self._branches[0] > 2
        environment = Environment(
            low,
            high,
            self._branches,
            facts.four_results,
            real_limit=is_for_a_program and bool(facts.limit),
            marked=director.observations.marked,
            may_terminate=facts.may_terminate,
            **team,
        )
        self.copy = director.add_copy(environment)
        self.step = self.index = -1

    @property
    def shows(self) -> int:
        """The id of the observation that it was last shown."""
        return self._director.journal.entries[self.index].shows

    @property
    def age(self) -> int:
        return self._director.journal.entries[self.index].age

    def reset(self) -> Turn:
        self.step, self.index = -1, self._director.journal.reset(self.copy, self.step)
        return Turn(*self._show())

    def act(self, action: Any) -> None:
        """Take a step, which `answer` then finishes."""
        parts = _parts(self._action_space, action)
        self.step, self.index = self.index, self._director.journal.step(self.copy, *parts)

    def answer(self, ending: Ending) -> Turn:
        journal = self._director.journal
        if ending:
            journal.end(self.copy, self.step, ending)
            self._director.after_episode()
        flags = ending is Ending.TERMINATED, ending in (Ending.TRUNCATED, Ending.REAL_LIMIT)
        return Turn(*self._show(), journal.entries[self.step].paid, *flags)

    def go_on(self) -> None:
        """Take back the ending of its latest step."""
        self._director.journal.go_on(self.copy, self.step)

    def action_masks(self) -> Array:
        forbidden = self._director.journal.entries[self.index].forbidden
        return (np.arange(sum(self._branches)) != forbidden).astype(np.int8)

    def _show(self) -> tuple[Any, dict[str, Any]]:
        entry = self._director.journal.entries[self.index]
        entry.shows = self._director.shown_for(self.index)
        self._director.wrappers.issued(self.step, self.index)
        if not self._masks:
            return self.make(entry.shows), {}
        choice = entry.shows // 3 % (self._branches[0] + 1)
        entry.forbidden = choice if choice < self._branches[0] else -1
        return self.make(entry.shows), {"action_mask": self.action_masks()}


def branches(action_space: Any) -> tuple[int, ...]:
    """The number of options of each discrete action."""
    return tuple(size for space, _ in _leaves(action_space, None) for size in _sizes(space))


def _leaves(space: Any, action: Any) -> Iterator[tuple[Any, Any]]:
    """Each simple space in an action space, with its part of the action if there is one."""
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield space, action
        return
    for key in parts if isinstance(parts, Mapping) else range(len(parts)):
        yield from _leaves(parts[key], None if action is None else action[key])


def _sizes(space: Any) -> list[int]:
    if hasattr(space, "low"):
        return []
    if hasattr(space, "nvec"):
        return np.ravel(space.nvec).tolist()
    return [2] * int(np.prod(space.shape)) if space.shape else [int(space.n)]


def _parts(space: Any, action: Any) -> tuple[tuple[float, ...], tuple[int, ...]]:
    continuous: list[float] = []
    discrete: list[int] = []
    for leaf, part in _leaves(space, action):
        numbers = np.ravel(part.tolist() if hasattr(part, "tolist") else part)
        if hasattr(leaf, "low"):
            continuous += numbers.tolist()
        else:
            discrete += (numbers - np.ravel(getattr(leaf, "start", 0))).astype(int).tolist()
    return tuple(continuous), tuple(discrete)
