"""Makes an environment play a game of ours, in the API of Gymnasium or of any `gym`.

The environment keeps its class, its attributes and its wrappers. Only the methods that would run
it are replaced. The trace's game is `marked_env.py`, and the probes have another.
"""

from __future__ import annotations

import copy
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ..recording import Array

#: The time limit of an environment that may truncate its episodes, but does not say when.
UNKNOWN_LIMIT = math.inf

_SLOT = "_simple_rl_slot"


class Facts(NamedTuple):
    """What a game is told of the environment that it is played in.

    Attributes:
        limit: Its time limit, or `None` if it never truncates.
        four_results: Whether the trainer gets one flag for both kinds of end.
        masks: Whether it offers action masks.
        may_terminate: False if it is known to have no terminal state.
    """

    observation_space: Any
    action_space: Any
    limit: float | None
    four_results: bool
    masks: bool
    may_terminate: bool = True


class Turn(NamedTuple):
    """What a game answers to a reset or a step."""

    observation: Any
    info: dict[str, Any]
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class Game(Protocol):
    """What is played in one copy of an environment."""

    def reset(self) -> Turn:
        """Begin an episode."""

    def step(self, action: Any, limit: float | None) -> Turn:
        """Take a step under this time limit. Without one, as on `env.unwrapped`, none truncates."""

    def action_masks(self) -> Array:
        """1 for each allowed action."""

    def add_view(self, space: Any) -> int:
        """Get ready to show observations in another space, and return that view's number."""

    def show(self, view: int) -> Any:
        """The latest observation in that view."""


@dataclass
class Form:
    """How an environment gives its results.

    Attributes:
        reset_has_info: Whether `reset` gives an info beside the observation.
        results: How many `step` gives: five; four with one flag; or three, with no info either.
        first_info, info: What those of `reset` and of `step` hold.
        rehearses: Whether the first step is also taken for real, to find `results` and `info`.
    """

    reset_has_info: bool = True
    results: int = 5
    first_info: Any = field(default_factory=dict)
    info: Any = field(default_factory=dict)
    rehearses: bool = False


class AnyShell(Protocol):
    """What answers in an environment's place."""

    def reset(self, **options: Any) -> Any: ...

    def step(self, action: Any, real_step: Callable[[], Any], /) -> Any: ...

    def look_up(self, method: str, real: Callable[[], Any], *arguments: Any) -> Any:
        """Answer a method that only reads the environment, or leave that to the `real` one."""


class Shell:
    """Gives a game's turns the form of one environment's results.

    Args:
        own_limit: The time limit that the environment keeps by itself, without a `TimeLimit`.
    """

    def __init__(self, game: Game, form: Form, own_limit: float | None = None) -> None:
        self._game, self._form, self._own_limit = game, form, own_limit
        self._views: dict[int, int] = {}  # By the id of the wrapper that asks for it.

    def reset(self, **options: Any) -> Any:
        turn, _calls.shell = self._game.reset(), self
        if not options.get("return_info", self._form.reset_has_info):
            return turn.observation
        return turn.observation, joined(self._form.first_info, turn.info)

    def step(self, action: Any, real_step: Callable[[], Any]) -> Any:
        form, _calls.shell = self._form, self
        if form.rehearses:
            self._rehearse(real_step)
        turn = self._game.step(action, limit_in_force(self._own_limit))
        if form.results == 5:
            info = joined(form.info, turn.info)
            return turn.observation, turn.reward, turn.terminated, turn.truncated, info
        done = turn.terminated or turn.truncated
        told = {"TimeLimit.truncated": True} if turn.truncated else {}
        if form.info is None and done:  # The mere presence of an info may be how it tells an end.
            told["done"] = True
        info = joined(form.info, turn.info | told)
        return (turn.observation, turn.reward, done, info)[: form.results]

    def look_up(self, method: str, real: Callable[[], Any], *arguments: Any) -> Any:
        return self._game.action_masks() if method == "action_masks" else real()

    def shown_by(self, wrapper: Any) -> Any:
        """The latest observation, in the space of a wrapper that would have made its own."""
        if id(wrapper) not in self._views:
            self._views[id(wrapper)] = self._game.add_view(wrapper.observation_space)
        return self._game.show(self._views[id(wrapper)])

    def _rehearse(self, real_step: Callable[[], Any]) -> None:
        self._form.rehearses = False
        with suppress(Exception), for_real():  # The action was not chosen for the real state.
            results = real_step()
            self._form.results = len(results)
            self._form.info = results[-1] if len(results) > 3 else {}


#: Makes an environment's shell, or returns `None` to let it run. It may call the real `reset`.
ShellMaker: TypeAlias = Callable[[Any, Callable[[], Any]], AnyShell | None]


class _Calls(threading.local):
    """What is under way in one thread."""

    is_real = False
    #: The shortest of the time limits through which the call has come.
    limit: float | None = None
    #: The shell that was reached last.
    shell: Shell | None = None


_calls = _Calls()
if hasattr(os, "register_at_fork"):  # An environment's constructor may start workers.
    os.register_at_fork(after_in_child=lambda: vars(_calls).clear())


class _Slot(NamedTuple):
    """Holds an environment's shell. A copy, a pickle and a fork each get a new one."""

    shell: AnyShell | None
    process: int

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(None), ()


@contextmanager
def for_real() -> Iterator[None]:
    """Let environments and their wrappers run as they would alone."""
    before, _calls.is_real = _calls.is_real, True
    try:
        yield
    finally:
        _calls.is_real = before


def limit_in_force(other: float | None) -> float | None:
    """The shortest of this time limit and of those through which the call has come."""
    return min(filter(None, (other, _calls.limit)), default=None)


def take_over(kind: type[Any], new_shell: ShellMaker) -> None:
    """Make the environments of this class play a game. Each gets its shell at its first reset."""

    def shell_of(env: Any) -> AnyShell | None:
        slot = vars(env).get(_SLOT)
        return slot.shell if slot and slot.process == os.getpid() else None

    def is_new(env: Any) -> bool:
        slot = vars(env).get(_SLOT)
        return not slot or slot.process != os.getpid()

    def reset(real: Callable[[], Any], env: Any, *arguments: Any, **options: Any) -> Any:
        if is_new(env):
            vars(env)[_SLOT] = _Slot(new_shell(env, real), os.getpid())
        shell = shell_of(env)
        return shell.reset(**options) if shell else real()

    def step(real: Callable[[], Any], env: Any, *arguments: Any, **options: Any) -> Any:
        if is_new(env):  # Its constructor has reset it, or it is a copy from mid-episode.
            shell = new_shell(env, env.reset)
            vars(env)[_SLOT] = _Slot(shell, os.getpid())
            if shell:
                shell.reset()
        shell, (action, *_) = shell_of(env), (*arguments, *options.values())
        return shell.step(action, real) if shell else real()

    def look_up(
        name: str, real: Callable[[], Any], env: Any, *arguments: Any, **options: Any
    ) -> Any:
        shell = shell_of(env)
        return shell.look_up(name, real, *arguments, *options.values()) if shell else real()

    def render(real: Callable[[], Any], env: Any, *arguments: Any, **options: Any) -> Any:
        if not shell_of(env):
            return real()
        modes = (getattr(env, "render_mode", None), options.get("mode"), *arguments[:1])
        return np.zeros((16, 16, 3), np.uint8) if "rgb_array" in modes else None

    for method in (reset, step, render):
        _replace(kind, method)
    for name in ("action_masks", "observe", "state"):
        _replace(kind, partial(look_up, name), name)


def take_over_time_limit(kind: type[Any], wrapper: type[Any], shown: Callable[[Any], Any]) -> None:
    """Make a library's `TimeLimit` leave it to the game when to truncate.

    Args:
        kind, wrapper: The library's `TimeLimit` and `Wrapper`.
        shown: From the real limit to the one that the trainer reads.
    """

    def passed_on(method: Callable[..., Any], env: Any, *arguments: Any, **options: Any) -> Any:
        before, _calls.shell = _calls.limit, None
        _calls.limit = limit_in_force(env._real_limit)
        try:
            return method(env, *arguments, **options)
        finally:
            _calls.limit = before

    def reset(real: Callable[[], Any], env: Any, *arguments: Any, **options: Any) -> Any:
        env._elapsed_steps = 0
        return passed_on(wrapper.reset, env, *arguments, **options)

    def step(real: Callable[[], Any], env: Any, action: Any) -> Any:
        env._elapsed_steps = (env._elapsed_steps or 0) + 1
        return passed_on(wrapper.step, env, action)

    _replace(kind, reset)
    _replace(kind, step)
    kind._max_episode_steps = property(
        lambda env: env._real_limit if _calls.is_real else shown(env._real_limit),
        lambda env, steps: setattr(env, "_real_limit", steps),
    )


def bypass(kind: type[Any], wrapper: type[Any]) -> None:
    """Make a class of wrappers hand on each call as it is, with the observation in its own space.

    Args:
        kind, wrapper: That class, and its library's `Wrapper`.
    """

    def in_own_space(env: Any, observation: Any) -> Any:
        is_same = env.observation_space is env.env.observation_space
        return observation if is_same or not _calls.shell else _calls.shell.shown_by(env)

    def reset(real: Callable[[], Any], env: Any, *arguments: Any, **options: Any) -> Any:
        first = wrapper.reset(env, *arguments, **options)
        if has_info(first):
            return in_own_space(env, first[0]), first[1]
        return in_own_space(env, first)

    def step(real: Callable[[], Any], env: Any, action: Any) -> Any:
        observation, *others = wrapper.step(env, action)
        return in_own_space(env, observation), *others

    _replace(kind, reset)
    _replace(kind, step)


def has_info(first: Any) -> bool:
    """Whether the result of a `reset` is an observation and an info."""
    return isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict | None)


def _replace(kind: type[Any], replacement: Callable[..., Any], name: str = "") -> None:
    """It replaces the method of its name, and gets the real call as a first argument."""
    name = name or replacement.__name__
    original = getattr(kind, name, None)
    if not callable(original):
        return

    @wraps(original)
    def method(env: Any, *arguments: Any, **options: Any) -> Any:
        def real() -> Any:
            return original(env, *arguments, **options)

        return real() if _calls.is_real else replacement(real, env, *arguments, **options)

    setattr(kind, name, method)


def joined(real: Any, own: dict[str, Any]) -> Any:
    """A real info with the game's items. A real mask would forbid the same actions for ever."""
    if not isinstance(real, dict):
        return own or copy.copy(real)
    masks = {name: np.ones_like(real[name]) for name in real if "mask" in str(name)}
    return real | masks | own
