"""When the episodes of a marked game end."""

from __future__ import annotations

from typing import Protocol

from ..recording import Ending
from .journal import Journal
from .shell import UNKNOWN_LIMIT

#: The time limit that the environment shows. It is long enough for a 5-step return.
LIMIT = 8
# Where episodes run to the real time limit, one in so many does. The others terminate early.
_LONG_EVERY = 8
_ENDLESS = 10**9
# Where no time limit falls, as on `env.unwrapped`, the longer episodes terminate here.
_WITHOUT_A_LIMIT = LIMIT + 4


class Trace(Protocol):
    """What all copies of the environment share."""

    journal: Journal
    #: If set, episodes are truncated only at the real environment's time limit.
    long_episodes: bool

    def bears_terminations(self) -> bool:
        """Whether the trainer can be shown one now, though its real environment has none."""


class Episodes:
    """Half of them terminate, and the others run into a short time limit.

    Args:
        may_terminate: False if the real environment is known to have no terminal state.
        terminates: Whether terminations are played.
    """

    def __init__(self, trace: Trace, may_terminate: bool, terminates: bool) -> None:
        self._trace, self._may_terminate = trace, may_terminate
        self._count = self._length = 0
        self._runs_long, self._last_ending = False, Ending.NONE
        self._passed_over = set() if terminates else {Ending.TERMINATED}  # These are not played.

    def begin(self) -> None:
        rng = self._trace.journal.rng
        self._count += 1
        self._length = int(rng.integers(2, LIMIT))
        self._runs_long, self._last_ending = self._trace.long_episodes, Ending.NONE
        if self._runs_long:
            self._length = self._length if self._count % _LONG_EVERY else _ENDLESS
        elif rng.random() < 0.5:
            self._length = _WITHOUT_A_LIMIT

    def after(self, steps: int, limit: float | None) -> Ending:
        """What follows so many steps, under this time limit."""
        self._last_ending = self._ending(steps, limit)
        return self._last_ending

    def takes_back(self, limit: float | None) -> bool:
        """Whether the episode goes on after all, now that the loop has stepped past its ending.

        Such a loop may be sound on the real environment. It may count to a time limit of its own,
        or know that there is no terminal state.
        """
        ending = self._last_ending
        if ending is Ending.TRUNCATED and limit != UNKNOWN_LIMIT:
            self._trace.long_episodes = self._runs_long = True
            self._length = _ENDLESS
            return True
        if ending is Ending.TRUNCATED or (ending is Ending.TERMINATED and not self._may_terminate):
            self._passed_over.add(ending)
            return True
        return False

    def _ending(self, age: int, limit: float | None) -> Ending:
        is_known = limit not in (None, UNKNOWN_LIMIT)
        length = self._length if is_known else min(self._length, _WITHOUT_A_LIMIT)
        is_due = age >= length and Ending.TERMINATED not in self._passed_over
        if is_due and (self._may_terminate or limit is None or self._trace.bears_terminations()):
            return Ending.TERMINATED
        if limit is None or Ending.TRUNCATED in self._passed_over:
            return Ending.NONE
        if self._runs_long and is_known:
            return Ending.REAL_LIMIT if age >= limit else Ending.NONE
        return Ending.TRUNCATED if age >= LIMIT else Ending.NONE
