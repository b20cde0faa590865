"""Traces a task, and refuses what tracing would freeze: chance, and options that later change."""

from __future__ import annotations

import dataclasses
import pickle
import random
import sys
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from .. import validation
from ..errors import InvalidTypeError, InvalidValueError, unknown
from ..protocol.arrays import Array
from ..task import LARGEST_OPTION, Task, same_attribute
from . import rule_calls
from .lifecycle import Lifecycle

_REPEATS = 2
_USE_DICE = (
    "The rules run only once, so the same number would serve every agent in every step. Draw with "
    "dice.uniform(), dice.below(n) or dice.sign(), and keep what changes in the agent's fields."
)


class TracedTask:
    """A task's programs, and which of its attributes went into them."""

    def __init__(self, task: Task, both_flags: bool) -> None:
        self._task, self._both_flags = task, both_flags
        self._read_by_rules: set[str] = set()
        self._read_by_paint: set[str] = set()
        self.rules = Lifecycle(_watched(task, self._read_by_rules), both_flags)

    def check_paint(self, signals: Array) -> None:
        """Raise unless these signals give the observations that the spec promises."""
        rule_calls.paint(_watched(self._task, self._read_by_paint, spec=self._task.spec), signals)

    def refuse_frozen_options(self, new: Task) -> None:
        """Raise if the programs would miss a part of the change from their own task to `new`."""
        old = self._task

        def differ(names: Iterable[str]) -> list[str]:
            return [name for name in names if not same_attribute(old, new, name)]

        changed = differ(old.tunable)
        if painted := [name for name in changed if name in self._read_by_paint]:
            raise InvalidValueError(
                f"{painted[0]} cannot change, because paint() reads self.{painted[0]}, which stays "
                f"as it was. Have observe() work with agent.{painted[0]} instead."
            )
        if not changed or not differ(self._read_by_rules & {*old.tunable, *vars(old)}):
            return
        name = next((name for name in changed if name in self._read_by_rules), changed[0])
        if _shapes(new) != _shapes(old):
            raise InvalidValueError(
                f"{name} changes the spec or the teams: take it out of tunable."
            )
        if Lifecycle(new, self._both_flags).source("python") != self.rules.source("python"):
            raise InvalidValueError(
                f"{name} cannot change, because the rules of {type(old).__name__} depend on "
                f"self.{name}, which is fixed when they are compiled. Write agent.{name} instead."
            )


def trace(task: Task, both_flags: bool) -> TracedTask:
    """Trace the task. See `Lifecycle` for `both_flags`.

    Only this package's tasks are known to depend on nothing but their fields. Any other is traced
    anew for each environment, since it may read a global or an attribute that `==` overlooks.
    """
    if type(task).__module__.startswith("simple_rl_envs."):
        return _trace_once(task, both_flags, repr(task))  # To a cache, 1 and 1.0 are the same.
    _check_declarations(task)
    traced = TracedTask(task, both_flags)
    _refuse_chance(task, both_flags, traced.rules.source("python"))
    return traced


def tunable_values(task: Task) -> list[float]:
    """The task's tunable options, which the engine must be able to hold exactly."""
    for name in task.tunable:
        given = getattr(task, name)
        if task.is_whole(name) and not (abs(given) <= LARGEST_OPTION and given == int(given)):
            validation.integer(name, given, -LARGEST_OPTION, LARGEST_OPTION)
    return [float(getattr(task, name)) for name in task.tunable]


@lru_cache(maxsize=256)
def _trace_once(task: Task, both_flags: bool, spelling: str) -> TracedTask:
    return TracedTask(task, both_flags)


def _check_declarations(task: Task) -> None:
    fields, kind = {field.name: field for field in dataclasses.fields(task)}, type(task)
    for name in task.tunable:
        if name not in fields:
            raise InvalidValueError(
                f"{unknown('tunable option', name, fields)} It must be a field with a type, in a "
                "class with @dataclass(frozen=True)."
            )
    for name, field in fields.items():
        default, meant = field.default, getattr(kind, name, None)
        overridden = isinstance(meant, int | float | str | tuple) and meant != default
        if overridden and getattr(task, name) == default:
            raise InvalidTypeError(
                f"{kind.__name__} sets {name} = {meant!r}, but the default is still {default!r}. "
                f"Write {name}: {type(meant).__name__} = {meant!r}, in a class with "
                "@dataclass(frozen=True)."
            )


def _refuse_chance(task: Task, both_flags: bool, source: str) -> None:
    """Trace again: the programs must be the same, and no generator may have been drawn from."""
    draws = []
    for _ in range(_REPEATS):
        before = _generator_states(task)
        if Lifecycle(task, both_flags).source("python") != source:
            raise InvalidValueError(
                f"The rules of {type(task).__name__} differ from one call to the next. {_USE_DICE}"
            )
        draws.append(_generator_states(task) != before)
    if all(draws):
        before = _generator_states(task)
        time.sleep(0.05)  # If the generators move on meanwhile, it is another thread that draws.
        if _generator_states(task) == before:
            raise InvalidValueError(
                f"The rules of {type(task).__name__} draw from a random generator. {_USE_DICE}"
            )


def _generator_states(task: Task) -> bytes:
    """The states of the global generators, and of those that the task or its module holds."""
    holders = [task, type(task), sys.modules.get(type(task).__module__, task)]
    kinds = (random.Random, np.random.Generator, np.random.RandomState)
    held = [x for holder in holders for x in list(vars(holder).values()) if isinstance(x, kinds)]
    seeded = [x for x in held if not isinstance(x, random.SystemRandom)]
    return pickle.dumps([random.getstate(), np.random.get_state(), seeded])  # noqa: NPY002


def _watched(task: Task, read: set[str], **fixed: Any) -> Task:
    """A stand-in for the task that notes the name of each attribute that is read from it."""

    def note(self: Task, name: str) -> Any:
        read.add(name)
        return fixed[name] if name in fixed else object.__getattribute__(self, name)

    kind = type(task)
    stand_in: Task = object.__new__(type(kind.__name__, (kind,), {"__getattribute__": note}))
    object.__setattr__(stand_in, "__dict__", vars(task))  # Shared, and so are cached properties.
    for field in dataclasses.fields(task):  # With slots=True they are not in the dict.
        object.__setattr__(stand_in, field.name, getattr(task, field.name))
    return stand_in


def _shapes(task: Task) -> object:
    return [spec.shape for spec in task.spec.observation_specs], task.spec.action_spec, task.teams
