"""Refuses rules that draw random numbers of their own, which tracing would freeze.

Comparing traces is not enough: `rng.random() < 0.9` mostly comes out the same. So the rules are
watched while they run, for a generator that is seeded from the system or one that moves on.
"""

from __future__ import annotations

import os
import pickle
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

import numpy as np

from ..errors import InvalidValueError
from .lifecycle import Lifecycle

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_MACHINERY = ("simple_rl_envs.envs.engine.", "random.", "secrets.", "numpy.", "contextlib.")

# A generator that moves in this many traces running, and not in the pause after them, is drawn
# from by the rules and not by another thread.
_REPEATS = 2
_PAUSE_SECONDS = 0.05

_USE_DICE = (
    "The rules run only once, so the same number would serve every agent in every step. Draw with "
    "dice.uniform(), dice.below(n) or dice.sign(), and keep what changes in the agent's fields."
)


def refuse_chance(name: str, first: Lifecycle, trace_again: Callable[[], Lifecycle]) -> None:
    """Raise unless the rules give the same programs again, and draw from no generator meanwhile."""
    watcher, before = _Watcher(), _states([])
    # A thread of its own, so that a profiler of the caller's stays in place.
    with ThreadPoolExecutor(1, initializer=sys.setprofile, initargs=(watcher.see,)) as thread:
        second = thread.submit(trace_again).result()
    generators = watcher.generators()
    suspect = generators or _states([]) != before
    if watcher.seeded_from_system or (suspect and _draws_from(generators, trace_again)):
        raise InvalidValueError(f"The rules of {name} draw from a random generator. {_USE_DICE}")
    if second.source("python") != first.source("python"):
        raise InvalidValueError(
            f"The rules of {name} differ from one call to the next. {_USE_DICE}"
        )


def _draws_from(generators: list[Any], trace_again: Callable[[], object]) -> bool:
    def moved_by(call: Callable[[], object]) -> bool:
        before = _states(generators)
        call()
        return _states(generators) != before

    always = all(moved_by(trace_again) for _ in range(_REPEATS))
    return always and not moved_by(lambda: time.sleep(_PAUSE_SECONDS))


class _Watcher:
    """A profile function that notes where the rules could have got random numbers from."""

    def __init__(self) -> None:
        self.seeded_from_system = False
        self._in_reach: dict[int, Any] = {}  # By id: arguments, closures and globals.

    def see(self, frame: FrameType, event: str, called: Any) -> None:
        if event == "c_call" and called is os.urandom:
            self.seeded_from_system |= not _in_seeded_random_state(frame)
        elif event == "call" and frame.f_code is random.Random.seed.__code__:
            self.seeded_from_system |= frame.f_locals["a"] is None
        elif event == "call" and not _is_machinery(frame):
            named = map(frame.f_globals.get, frame.f_code.co_names)
            self._in_reach.update((id(x), x) for x in (*frame.f_locals.values(), *named))

    def generators(self) -> list[Any]:
        """Those that the rules can name, directly or as an attribute or item of what they name."""
        reached = list(self._in_reach.values())
        reached += [held for holder in self._in_reach.values() for held in _contents(holder)]
        generators = [x for x in reached if issubclass(type(x), _GENERATORS)]
        return [x for x in generators if not isinstance(x, random.SystemRandom)]


def _contents(holder: Any) -> list[Any]:
    if isinstance(holder, dict | list | tuple):
        return list(holder.values() if isinstance(holder, dict) else holder)
    owners = (holder, *type(holder).__mro__)
    return [held for owner in owners for held in list(getattr(owner, "__dict__", {}).values())]


def _is_machinery(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(_MACHINERY)


def _in_seeded_random_state(frame: FrameType) -> bool:
    """`np.random.RandomState(3)` takes a seed from the system too, only to overwrite it."""
    while _is_machinery(frame) and frame.f_back:
        frame = frame.f_back
    arguments = frame.f_code.co_code[frame.f_lasti + 1]  # The operand of a call counts them.
    return "RandomState" in frame.f_code.co_names and arguments > 0


def _states(generators: list[Any]) -> bytes:
    """The states of these generators, and of the global ones."""
    torch = sys.modules.get("torch")
    of_torch = torch.get_rng_state().numpy() if torch else None
    of_numpy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps([random.getstate(), of_numpy, of_torch, generators])
