"""All that the marked environments have shown, been told and paid."""

from __future__ import annotations

import threading
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: How many observations a trace can tell apart.
CAPACITY = 2**17
#: Marks and rewards lie within plus or minus this. Most errors then stay below 1, where a Huber
#: loss is a squared one, and clipping rewards to [-1, 1] changes nothing.
AMPLITUDE = 0.6
#: The id of a row of zeros. Its mark is so small that any reward would show beside it.
BLANK = -2
#: How many of an action's numbers are kept.
ACTION_WIDTH = 8


class Ending(IntEnum):
    """What follows a step."""

    NONE = 0
    TERMINATED = 1
    TRUNCATED = 2
    #: The trainer reset the environment, or the time limit of the real environment fell.
    OWN_LIMIT = 3
    #: The next step had not been taken yet when the trainer made its update.
    ROLLOUT_END = 4


class Journal:
    """A row for each observation, with the step that was taken from it. Its index is its id.

    Arrays have a spare last row, so that the id -1 reads as "nothing": no reward, no mark, no link.

    Attributes:
        mark: The value that every head gives for the observation.
        entropy_mark: The entropy that a Gaussian policy is made to have there.
        age: How many steps of its episode came before it.
        previous, following: Its neighbours in its copy. Across an end, `previous` is the last
            state of the episode before, and `following` of a final observation is the next start.
        order: How many steps all copies together had taken before its own, or infinity.
        tick: Steps that copies take side by side have the same tick.
        final: Whether an episode ended on it.
        stray: Whether its episode went on after its end.
    """

    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        size = CAPACITY + 1
        self.mark, self.entropy_mark = rng.uniform(-AMPLITUDE, AMPLITUDE, (2, size)).astype("f4")
        self.mark[-1] = self.entropy_mark[-1] = 0
        self.mark[BLANK] = 1e-3
        self.reward = np.zeros(size)
        self.action = np.zeros((size, ACTION_WIDTH), np.float32)
        self.copy, self.episode, self.age, self.tick = np.full((4, size), -1, np.int32)
        self.previous, self.following = np.full((2, size), -1, np.int32)
        self.order = np.full(size, np.inf)
        self.ending = np.zeros(size, np.int8)
        self.final, self.masked_choice = np.zeros((2, size), bool)
        self.stray = np.zeros(size, np.int8)
        self.count = self.steps = self.episodes = 0
        #: The latest observation of each copy.
        self.current: list[int] = []
        self._ticks: list[int] = []
        self._tick = 0
        self._lock = threading.Lock()

    @property
    def full(self) -> bool:
        """Whether there may be no room for another step of every copy."""
        return self.count + 2 * len(self.current) + 2 >= CAPACITY

    def add_copy(self) -> int:
        """Make room for one more environment, and return its number."""
        with self._lock:
            self.current.append(-1)
            self._ticks.append(-1)
            return len(self.current) - 1

    def reset(self, copy: int) -> int:
        """Begin an episode, and return its first observation."""
        with self._lock:
            last, new = self.current[copy], self._issue(copy, self.episodes, 0)
            self.episodes += 1
            if last >= 0 and self.age[last]:
                if not self.final[last]:
                    self.end(copy, Ending.OWN_LIMIT, last)
                self.following[last], self.previous[new] = new, self.previous[last]
            return new

    def step(self, copy: int, action: Array) -> int:
        """Take a step, draw its reward, and return the observation that it leads to."""
        with self._lock:
            old = self.current[copy]
            new = self._issue(copy, self.episode[old], self.age[old] + 1)
            self._tick += self._ticks[copy] == self._tick
            self._ticks[copy] = self.tick[old] = self._tick
            draw = self.rng.uniform(-1, 1)  # Never near 0, where it would look like no reward.
            self.reward[old] = np.float32(np.copysign(0.1 + abs(draw) * (AMPLITUDE - 0.1), draw))
            self.action[old, : len(action)] = action[:ACTION_WIDTH]
            self.following[old], self.previous[new], self.order[old] = new, old, self.steps
            if self.final[old] or self.stray[old]:
                self.stray[[old, new]] = self.stray[old] or self.ending[self.previous[old]]
            self.steps += 1
            return new

    def end(self, copy: int, ending: Ending, final: int | None = None) -> None:
        """Note that the copy's latest step ended its episode."""
        final = self.current[copy] if final is None else final
        self.final[final], self.ending[self.previous[final]] = True, ending

    def taken(self) -> Array:
        """The ids of all observations from which a step was taken."""
        return np.flatnonzero(self.order[: self.count] < np.inf)

    def _issue(self, copy: int, episode: int, age: int) -> int:
        new, self.count = self.count, self.count + 1
        self.copy[new], self.episode[new], self.age[new] = copy, episode, age
        self.current[copy] = new
        return new
