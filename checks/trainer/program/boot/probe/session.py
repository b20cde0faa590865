"""One run of a program on one probe: what it chose, and when that is enough."""

from __future__ import annotations

import math
import multiprocessing
import random
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

#: A side is preferred if it is taken so many standard errors more often than by chance.
DECISIVE = 3.0

Until: TypeAlias = Literal["first step", "first lesson", "trained"]

_LOOK_EVERY = 256
# A worker may be ended without notice, so the result is saved whenever the steps have grown by
# this factor, from so many on.
_SAVING_GROWTH, _FIRST_SAVED = 1.125, 64
_WARM_UP_IS_OVER = 4.0  # Stricter, since any one question at any look is enough.
_RECENT_STEPS = 1024  # Enough to show a preference through an epsilon of 0.85.
# A script may well play one last episode without minding its end.
_IGNORED_ENDS = 20


class Game(NamedTuple):
    """A probe's table as plain data. The first three have an item for each state.

    Attributes:
        options: For sides 0 and 1: the reward, the next states, `terminated` and `truncated`.
        shows: The number of the state's observation.
        questions: The number of the question that it asks, or -1.
        starts: The states in which an episode begins.
        lanes: How many numbers of the action play.
        elements: The most elements of a vector that a lane may use, if there is a limit.
        shuffle: Decides how the states are shown.
    """

    options: Sequence[Sequence[tuple[float, Sequence[int], bool, bool]]]
    shows: Sequence[int]
    questions: Sequence[int]
    starts: Sequence[int]
    lanes: int
    elements: int | None
    shuffle: int

    @property
    def sights(self) -> int:
        return max(self.shows) + 1


class Spaces(NamedTuple):
    """What decides which probes can stand in for an environment.

    Attributes:
        name: Its id.
        room, is_vector: The `Room` of its observations.
        chances: The `Part.chance` of each number of its actions.
        continuous: Whether those are ranges.
        truncates: Whether the program steps it through a time limit.
        own_rewards: Whether it lets a trainer compute rewards, as for hindsight replay.
        four_results: Whether `step` gives one flag for both kinds of end.
    """

    name: str
    room: int
    is_vector: bool
    chances: Sequence[float]
    continuous: bool
    truncates: bool
    own_rewards: bool
    four_results: bool


class Count(NamedTuple):
    """How often a question came up, how often side 1 was taken, and how often chance takes it."""

    visits: int
    ones: int
    chance: float

    @property
    def score(self) -> float:
        """By how many standard errors side 1 was taken more often than by chance."""
        variance = self.visits * self.chance * (1 - self.chance)
        return (self.ones - self.visits * self.chance) / math.sqrt(variance or 1.0)


class Log:
    """The choices in all copies that one line of the program first reset."""

    def __init__(self) -> None:
        self.spaces: Spaces | None = None
        self.steps = self.ignored_ends = self.idle = 0
        #: The step by which some action was first seen to be preferred.
        self.warm_up: int | None = None
        self._choices: list[int] = []  # For each step and lane: 2 * (question + 1) + side.

    def add(self, question: int, side: bool) -> None:
        self._choices.append(2 * (question + 1) + side)

    def add_idle(self, lanes: int) -> None:
        """Log a step after the end of an episode."""
        self.idle += 1
        self._choices += [0] * lanes

    def counts(self, game: Game, steps: int) -> list[list[Count]]:
        """For each lane and question, over the latest steps."""
        assert self.spaces is not None
        size, counts = 2 * (max(game.questions) + 2), []
        for lane in range(min(game.lanes, len(self.spaces.chances))):
            choices = self._choices[(self.steps - steps) * game.lanes + lane :: game.lanes]
            sides = np.bincount(np.array(choices, int), minlength=size).reshape(-1, 2)[1:].tolist()
            counts.append([Count(a + b, b, self.spaces.chances[-lane]) for a, b in sides])
        return counts


class Session:
    """Watches the environments of one process, and reads the busiest, in which the program trains.

    Args:
        on_look: Called now and then, to save the `result`.
        on_done: Called to end the program.
        game: The fields of a `Game`.
        seed: Decides the course of episodes.
        steps: How long the program is to train.
        cap: After so many steps it is stopped in any case.
        told: Whether it was told `steps`, and so ends by itself. If not, it is stopped once it has
            taken that many after its warm-up, and prefers a side in every question.
        until: Stops it sooner: at its "first step", or at its "first lesson", when it prefers
            the side that pays in a game of one question.
        deadline: The time of day at which to stop in any case.
    """

    def __init__(
        self,
        on_look: Callable[[], None],
        on_done: Callable[[], None],
        *,
        game: Sequence[Any],
        seed: int,
        steps: int,
        cap: int,
        told: bool,
        until: Until,
        deadline: float,
    ) -> None:
        self.game, self.until = Game(*game), until
        self.real_terminates = False
        self._on_look, self._on_done = on_look, on_done
        # Workers that had the same dice would all play the same episodes.
        worker = multiprocessing.parent_process() and multiprocessing.current_process().name
        self._seeds = random.Random(f"{seed} {worker}" if worker else seed)
        self._next_save = float(_FIRST_SAVED)
        self._steps, self._cap, self._told, self._deadline = steps, cap, told, deadline
        self._logs: dict[tuple[Any, ...], Log] = defaultdict(Log)

    def add_copy(self) -> tuple[Log, random.Random]:
        """The log and the dice of a new copy. One for evaluation is reset by another line."""
        stack = tuple((frame.f_code, line) for frame, line in traceback.walk_stack(None))
        return self._logs[stack], random.Random(self._seeds.random())

    def after_step(self, log: Log) -> None:
        log.steps += 1
        if self.until == "first step" or log.steps >= self._cap or time.time() > self._deadline:
            self._on_done()
        elif log.steps % _LOOK_EVERY == 0 and log is self._busiest():
            scores = [abs(count.score) for lane in self._counts(log) for count in lane]
            if log.warm_up is None and max(scores, default=0) >= _WARM_UP_IS_OVER:
                log.warm_up = log.steps
            trained = log.warm_up is not None and log.steps - log.warm_up >= self._steps
            decided = trained and not self._told and min(scores) >= DECISIVE
            warmed_up = self.until == "first lesson" and self._takes_what_pays(log)
            if decided or warmed_up or (log.steps >= self._steps and self._ignores_ends(log)):
                self._on_done()
        if log.steps >= self._next_save:
            self._next_save = _SAVING_GROWTH * log.steps
            self._on_look()

    def result(self) -> dict[str, Any]:
        """What the parent judges."""
        log = self._busiest()
        return {
            "steps": log.steps,
            "learned": self.until == "first lesson" and self._takes_what_pays(log),
            "spaces": log.spaces,
            "real_terminates": self.real_terminates,
            "counts": self._counts(log) if log.steps else [],
            "ignores_ends": self._ignores_ends(log),
        }

    def _busiest(self) -> Log:
        return max(self._logs.values(), key=lambda log: log.steps)

    def _counts(self, log: Log) -> list[list[Count]]:
        """Those of the last third of training."""
        training = max(log.steps - (log.warm_up or 0), min(log.steps, self._steps))
        return log.counts(self.game, training // 3)

    def _takes_what_pays(self, log: Log) -> bool:
        lanes = log.counts(self.game, min(log.steps, _RECENT_STEPS)) if log.steps else []
        (reward_0, *_), (reward_1, *_) = self.game.options[0]
        sign = 1 if reward_1 > reward_0 else -1
        return any(sign * count.score >= _WARM_UP_IS_OVER for lane in lanes for count in lane)

    def _ignores_ends(self, log: Log) -> bool:
        return log.ignored_ends >= _IGNORED_ENDS or log.idle > 0.9 * log.steps > _LOOK_EVERY
