"""The game that a traced trainer plays: unique observations, known rewards, and both endings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from ..recording import Array, Ending, Environment, Stop
from .journal import Journal
from .observations import Observations
from .shell import UNKNOWN_LIMIT, Facts, Form, Shell, Turn, take_over, take_over_time_limit
from .wrappers import Wrappers

#: The time limit that the environment shows. It is long enough for a 5-step return.
LIMIT = 8
# Where episodes run to the real time limit, one in so many does. The others terminate early.
_LONG_EVERY = 8
_ENDLESS = 10**9
# Where no time limit falls, as on `env.unwrapped`, the longer episodes terminate here.
_WITHOUT_A_LIMIT = LIMIT + 4


class Director(Protocol):
    """What a stand-in needs of its trace."""

    journal: Journal
    observations: Observations
    wrappers: Wrappers
    #: If set, episodes are truncated only at the real environment's time limit.
    long_episodes: bool
    #: Why the recording has ended, once it has.
    stop: Stop | None

    def add_copy(self, environment: Environment) -> int:
        """Take note of a new stand-in, and return its number."""

    def before_step(self) -> None:
        """Take note that the trainer has come back to the environment. It may end the run."""

    def shown_for(self, index: int) -> int:
        """The id of the observation to show, which is usually `index`."""


class MarkedGame:
    """Half of its episodes terminate, and the others run into a short time limit.

    Args:
        director: The trace.
        facts: Those of the environment.
        is_for_a_program: Whether it stands in for a real environment, whose own time limit the
            trainer may know.

    Attributes:
        copy: Its number in the journal.
        latest: The step that was just taken, or -1 after a reset; and the observation it led to.
    """

    def __init__(self, director: Director, facts: Facts, *, is_for_a_program: bool) -> None:
        self._director, self._action_space = director, facts.action_space
        self._is_for_a_program, self._may_terminate = is_for_a_program, facts.may_terminate
        self._views = [director.observations.maker(facts.observation_space)]
        spaces = [space for space, _ in _leaves(facts.action_space, None)]
        boxes = [space for space in spaces if hasattr(space, "low")]
        low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        self._branches = tuple(size for space in spaces for size in _branches(space))
        self._masks = facts.masks and facts.action_space.shape == () and self._branches[0] > 2
        limited, marked = is_for_a_program and bool(facts.limit), director.observations.marked
        self.copy = director.add_copy(
            Environment(low, high, self._branches, facts.four_results, limited, marked)
        )
        self.latest = -1, -1
        self._episodes = self._length = self._calls = 0
        self._runs_long, self._last_ending = False, Ending.NONE
        self._passed_over: set[Ending] = set()  # These endings are no longer played.

    def reset(self) -> Turn:
        self._arrive()
        journal = self._director.journal
        self._episodes += 1
        self._length = int(journal.rng.integers(2, LIMIT))
        self._runs_long, self._last_ending = self._director.long_episodes, Ending.NONE
        if self._runs_long:
            self._length = self._length if self._episodes % _LONG_EVERY else _ENDLESS
        elif journal.rng.random() < 0.5:
            self._length = _WITHOUT_A_LIMIT
        return Turn(*self._show(-1, journal.reset(self.copy, self.latest[0])))

    def step(self, action: Any, limit: float | None) -> Turn:
        journal = self._director.journal
        if self._is_for_a_program:
            self._take_back_ending(limit)
        self._arrive()
        old = journal.current[self.copy]
        new = journal.step(self.copy, *_parts(self._action_space, action))
        ending = self._last_ending = self._ending(journal.entries[new].age, limit)
        if ending:
            journal.end(self.copy, old, ending)
        flags = ending is Ending.TERMINATED, ending in (Ending.TRUNCATED, Ending.REAL_LIMIT)
        return Turn(*self._show(old, new), journal.entries[old].paid, *flags)

    def action_masks(self) -> Array:
        forbidden = self._director.journal.entries[self.latest[1]].forbidden
        return (np.arange(sum(self._branches)) != forbidden).astype(np.int8)

    def add_view(self, space: Any) -> int:
        self._views.append(self._director.observations.maker(space))
        return len(self._views) - 1

    def show(self, view: int) -> Any:
        return self._views[view](self._director.journal.entries[self.latest[1]].shows)

    def _ending(self, age: int, limit: float | None) -> Ending:
        is_known = limit not in (None, UNKNOWN_LIMIT)
        length = self._length if is_known else min(self._length, _WITHOUT_A_LIMIT)
        if age >= length and Ending.TERMINATED not in self._passed_over:
            return Ending.TERMINATED
        if limit is None or Ending.TRUNCATED in self._passed_over:
            return Ending.NONE
        if self._runs_long and is_known:
            return Ending.REAL_LIMIT if age >= limit else Ending.NONE
        return Ending.TRUNCATED if age >= LIMIT else Ending.NONE

    def _take_back_ending(self, limit: float | None) -> None:
        """A loop that steps past an ending may be sound on the real environment.

        It may count to a time limit of its own, or know that there is no terminal state.
        """
        if self._last_ending is Ending.TRUNCATED and limit != UNKNOWN_LIMIT:
            self._director.long_episodes = self._runs_long = True
            self._length = _ENDLESS
        elif self._last_ending is Ending.TRUNCATED or (
            self._last_ending is Ending.TERMINATED and not self._may_terminate
        ):
            self._passed_over.add(self._last_ending)
        else:
            return
        self._director.journal.go_on(self.copy, self.latest[0])

    def _arrive(self) -> None:
        self._calls += 1
        if not self._director.stop:
            self._director.wrappers.look(self._calls)
        self._director.before_step()

    def _show(self, step: int, index: int) -> tuple[Any, dict[str, Any]]:
        self.latest, entry = (step, index), self._director.journal.entries[index]
        entry.shows = self._director.shown_for(index)
        self._director.wrappers.issued(step, index)
        if not self._masks:
            return self.show(0), {}
        choice = entry.shows // 3 % (self._branches[0] + 1)
        entry.forbidden = choice if choice < self._branches[0] else -1
        return self.show(0), {"action_mask": self.action_masks()}


def make_marked_env(
    library: ModuleType,
    director: Director,
    observation_space: Any,
    action_space: Any,
    *,
    masks: bool = False,
) -> Any:
    """A marked environment inside a time limit, for a `train` function.

    Args:
        library: `gymnasium`.
        director: The trace.
        observation_space, action_space: Its spaces.
        masks: Whether to forbid a discrete action in some states.
    """
    facts = Facts(observation_space, action_space, LIMIT, False, masks)
    members = {
        "__module__": __name__,
        "observation_space": observation_space,
        "action_space": action_space,
        "action_masks": lambda env: np.ones(sum(_branches(action_space)), np.int8),
    }
    # Classes of its own, since the library's are not to be changed in the user's process.
    marked = type("MarkedEnv", (library.Env,), members)
    limit = type("TimeLimit", (library.wrappers.TimeLimit,), {"__module__": __name__})
    take_over(marked, lambda *_: Shell(MarkedGame(director, facts, is_for_a_program=False), Form()))
    take_over_time_limit(limit, library.Wrapper, lambda real: real)
    return limit(marked(), LIMIT)


def _leaves(space: Any, action: Any) -> Iterator[tuple[Any, Any]]:
    """Each simple space in an action space, with its part of the action if there is one."""
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield space, action
        return
    for key in parts if isinstance(parts, Mapping) else range(len(parts)):
        yield from _leaves(parts[key], None if action is None else action[key])


def _branches(space: Any) -> list[int]:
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
