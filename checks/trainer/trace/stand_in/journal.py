"""All that the stand-in environments have shown, been told and paid."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

import numpy as np

from ..recording import NEVER, Array, Ending, Steps, Teams

#: The sizes of rewards. None is near 0, where it would look like no reward, and clipping to
#: [-1, 1] changes none.
_SMALLEST_REWARD, _LARGEST_REWARD = 0.1, 0.6
#: Most rewards are positive, so that values have somewhere to go and a value clip is reached.
_POSITIVE_SHARE = 0.7
#: Below the reward threshold of any environment of Gymnasium's.
_PENALTY = -1000.0


@dataclass(slots=True)
class Entry:
    """An observation and its step. `Steps` describes the fields."""

    copy: int = -1
    age: int = -1
    shows: int = -1
    shown_at: int = NEVER
    following: int = -1
    ending: int = Ending.NONE
    final: bool = False
    paid: float = 0.0
    reward: float = 0.0
    continuous: tuple[float, ...] = ()
    discrete: tuple[int, ...] = ()
    forbidden: int = -1
    stepped_at: int = NEVER
    overrun: int = Ending.NONE


class Journal:
    """Gives out the ids of observations, and the times of everything that is recorded.

    Attributes:
        current: The latest observation of each copy.
        workers: For each copy in a worker process, that worker's number, by when it was started.
        steps: How many were taken. One of a whole team counts once.
        last_step: The time of the latest step.
        overruns: How many steps were taken past an ending.
    """

    def __init__(self, seed: int, low_returns: bool) -> None:
        self.rng = np.random.default_rng(seed)
        self.entries: list[Entry] = []
        self.current: list[int] = []
        self.workers: dict[int, int] = {}
        self.steps = self.last_step = self.overruns = 0
        self.now = count(1).__next__
        self._low_returns = low_returns
        self._endings: dict[int, Ending] = {}  # Of the copies that are due for a reset.
        self._seats: dict[int, tuple[int, int]] = {}  # By copy: its place, and its team's first.
        self._leads: list[int] = []
        self._lock = threading.Lock()

    def add_copy(self) -> int:
        """Make room for one more environment, and return its number."""
        with self._lock:
            self.current.append(-1)
            return len(self.current) - 1

    def add_team(self, copies: list[int]) -> None:
        """Note that these are the agents of one environment. They always move in this order."""
        self._seats |= {copy: (place, copies[0]) for place, copy in enumerate(copies)}

    def reset(self, copy: int, last_step: int) -> int:
        """Begin an episode after the copy's `last_step`, and return its first observation."""
        with self._lock:
            last = self.current[copy]
            if last_step >= 0 and not self.entries[last].final:
                self.end(copy, last_step, Ending.RESET)
            self._endings.pop(copy, None)
            new = self._issue(copy, 0)
            if last_step >= 0:
                self.entries[last].following = new
            return new

    def step(self, copy: int, continuous: tuple[float, ...], discrete: tuple[int, ...]) -> int:
        """Take a step, draw its reward, and return the observation that it leads to."""
        with self._lock:
            entry = self.entries[self.current[copy]]
            size, side = self.rng.random(2)
            size = _SMALLEST_REWARD + size * (_LARGEST_REWARD - _SMALLEST_REWARD)
            reward = size if side < _POSITIVE_SHARE else -size
            if self._low_returns and not entry.age:
                reward += _PENALTY
            entry.paid = entry.reward = float(np.float32(reward))
            entry.continuous, entry.discrete = continuous, discrete
            entry.overrun = self._endings.get(copy, Ending.NONE)
            self.last_step = entry.stepped_at = self.now()
            self.steps += self._seat(copy)[0] == 0
            self.overruns += bool(entry.overrun)
            entry.following = self._issue(copy, entry.age + 1)
            return entry.following

    def end(self, copy: int, step: int, ending: Ending) -> None:
        """Note that this step, the copy's latest, ended its episode."""
        self.entries[step].ending, self.entries[self.current[copy]].final = ending, True
        self._endings.setdefault(copy, ending)

    def go_on(self, copy: int, step: int) -> None:
        """Take back the ending of the copy's latest step."""
        self.entries[step].ending, self.entries[self.current[copy]].final = Ending.NONE, False
        del self._endings[copy]

    def table(self) -> Steps:
        """The journal as arrays."""
        entries = [*self.entries, Entry()]
        columns = {name: list(map(attrgetter(name), entries)) for name in Entry.__slots__}
        continuous = _padded(columns.pop("continuous"), np.nan).astype(np.float32)
        discrete = _padded(columns.pop("discrete"), -1)
        arrays = {name: np.array(column) for name, column in columns.items()}
        arrays["copy"] = self._numbers()[arrays["copy"]]
        return Steps(continuous=continuous, discrete=discrete, **arrays)

    def teams(self) -> Teams | None:
        """Which of the observations belong together, if any do."""
        if not any(place for place, _ in self._seats.values()):
            return None
        places = [self._seat(entry.copy)[0] for entry in self.entries]
        return Teams(np.array([*places, 0]), np.array([*self._leads, len(places)]))

    def _seat(self, copy: int) -> tuple[int, int]:
        return self._seats.get(copy, (0, copy))

    def _numbers(self) -> Array:
        """Workers make their copies in any order, but a trainer's rows go by worker."""
        numbers = np.append(np.arange(len(self.current)), -1)
        numbers[sorted(self.workers, key=self.workers.__getitem__)] = list(self.workers)
        return numbers

    def _issue(self, copy: int, age: int) -> int:
        self.current[copy] = new = len(self.entries)
        self.entries.append(Entry(copy, age, new, self.now()))
        self._leads.append(self.current[self._seat(copy)[1]])
        return new


def _padded(rows: list[tuple[float, ...]], filler: float) -> Array:
    width = max(map(len, rows))
    return np.array([row + (filler,) * (width - len(row)) for row in rows], type(filler))
