"""Traces a task, and refuses what tracing would freeze: chance, and options that later change."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from .. import validation
from ..errors import InvalidTypeError, InvalidValueError, unknown
from ..protocol.arrays import Array
from ..task import LARGEST_OPTION, Task, same_attribute
from . import rule_calls
from .chance import refuse_chance
from .lifecycle import Lifecycle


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
    refuse_chance(type(task).__name__, traced.rules, lambda: Lifecycle(task, both_flags))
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
