"""Notes what the trainer's own wrappers make of the stand-in's rewards and observations.

They are found in the stack when the stand-in is first used, so that no library need be known.
"""

from __future__ import annotations

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import wraps
from types import FrameType
from typing import Any

import numpy as np

from ..frames import stack
from .journal import Journal
from .observations import Observations

_METHODS = ("step", "step_wait", "reset", "reset_wait")
_BASES = ("Env", "VectorEnv", "VecEnv")
# Where a vector environment that resets in the same step puts the final observations.
_FINAL_KEYS = ("final_obs", "final_observation", "terminal_observation")

_active = threading.local()
_lock = threading.Lock()
_patched: dict[tuple[type, str], Any] = {}  # What each class itself had before.
_users: set[Follower] = set()


class Follower(ABC):
    """Follows the outermost `step` or `reset` of one thread that returns arrays."""

    def __init__(self) -> None:
        self._issued: list[tuple[int, int]] = []  # Each step, or -1, and what it led to.
        self._depth = 0

    @abstractmethod
    def note(self, result: Any, issued: list[tuple[int, int]]) -> None:
        """Take the outermost call's result, and all that was `issued` during that call."""

    def is_environment(self, owner: Any) -> bool:
        """Agents and collectors have a `step` too, but none of these in their class's ancestry."""
        kind = type(owner)
        is_ours = kind.__module__.startswith(__package__ or "")
        return not is_ours and any(base.__name__ in _BASES for base in kind.__mro__)

    def look(self, calls: int) -> None:
        """Start to follow the wrappers around a stand-in, which has had so many calls."""
        if calls.bit_count() != 1:  # Ever more seldom, since wrappers are rarely added late.
            return
        _active.wrappers = self
        _users.add(self)
        outermost = None
        for frame in stack():
            owner = frame.f_locals.get("self") if frame.f_code.co_name in _METHODS else None
            if self.is_environment(owner):
                outermost = frame
                for name in _METHODS:
                    _patch(type(owner), name)
        if outermost is not None and not self._depth and sys.getprofile() is None:
            self._follow_running(outermost)

    def issued(self, step: int, observation: int) -> None:
        """Note that the stand-in has shown an observation, after this step or else after -1."""
        if self._depth:
            self._issued.append((step, observation))

    def call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Run a wrapper's method, and note its result if no other wrapper is around it."""
        self._depth += 1
        result = None
        try:
            result = method(*args, **kwargs)
        finally:
            self._leave(result)
        return result

    def _follow_running(self, outermost: FrameType) -> None:
        """The call in which the wrappers were found began too early to be patched."""

        def on_event(frame: FrameType, event: str, result: Any) -> None:
            if frame is outermost and event == "return":
                sys.setprofile(None)
                self._leave(result)

        self._depth += 1
        sys.setprofile(on_event)

    def _leave(self, result: Any) -> None:
        self._depth -= 1
        if not self._depth:
            issued, self._issued = self._issued, []
            if issued and result is not None:
                self.note(result, issued)

    def _release(self) -> None:
        _active.wrappers = None
        with _lock:
            _users.discard(self)
            while _patched and not _users:
                (owner, name), before = _patched.popitem()
                setattr(owner, name, before) if before else delattr(owner, name)


class Wrappers(Follower):
    """Writes what the outermost wrapper hands on into the journal."""

    def __init__(self, journal: Journal, observations: Observations, cleanup: ExitStack) -> None:
        super().__init__()
        self._journal, self._observations = journal, observations
        cleanup.callback(self._release)

    def note(self, result: Any, issued: list[tuple[int, int]]) -> None:
        entries, workers = self._journal.entries, self._journal.workers
        by_copy: dict[int, list[tuple[int, int]]] = {}
        for pair in sorted(issued, key=lambda pair: workers.get(entries[pair[1]].copy, 0)):
            by_copy.setdefault(entries[pair[1]].copy, []).append(pair)
        stepped = isinstance(result, tuple) and len(result) >= 4
        observations = result[0] if isinstance(result, tuple) else result
        rewards = np.asarray(result[1]) if stepped else None
        if rewards is not None and (rewards.dtype.kind not in "fi" or rewards.size != len(by_copy)):
            return
        batched = len(by_copy) > 1 or (rewards is not None and rewards.ndim > 0)
        for row, own in enumerate(by_copy.values()):
            shown = _row(observations, row, len(by_copy)) if batched else observations
            self._observations.hand_on(own[-1][1], shown)
            steps = [step for step, _ in own if step >= 0]
            if not steps or rewards is None:
                continue
            first, last = entries[steps[0]], entries[steps[-1]]
            first.reward = float(rewards.flat[row])
            # A wrapper that repeats an action makes one step of several.
            first.following, first.ending = last.following, last.ending
            for final in _finals(result[-1], row, len(by_copy), batched) if last.ending else ():
                self._observations.hand_on(last.following, final)


def _patch(owner: type, name: str) -> None:
    with _lock:
        original = getattr(owner, name, None)
        if original is None or (owner, name) in _patched:
            return

        @wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            wrappers = getattr(_active, "wrappers", None)
            return (
                wrappers.call(original, *args, **kwargs) if wrappers else original(*args, **kwargs)
            )

        _patched[owner, name] = vars(owner).get(name)
        setattr(owner, name, method)


def _row(batch: Any, row: int, rows: int) -> Any:
    if isinstance(batch, Mapping):
        return {name: _row(part, row, rows) for name, part in batch.items()}
    return batch[row] if isinstance(batch, np.ndarray) and batch.shape[:1] == (rows,) else None


def _finals(infos: Any, row: int, rows: int, batched: bool) -> Iterator[Any]:
    for key in _FINAL_KEYS:
        if isinstance(infos, Mapping):
            yield _row(infos.get(key), row, rows) if batched else infos.get(key)
        elif isinstance(infos, list | tuple) and len(infos) == rows:
            yield infos[row].get(key)
