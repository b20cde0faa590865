"""Reads a dict in the shape of ML-Agents' `environment_parameters`."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...envs import validation
from ...envs.errors import InvalidTypeError, InvalidValueError, unknown

_SAMPLER_KEYS = {
    "constant": ("value",),
    "uniform": ("min_value", "max_value"),
    "multirangeuniform": ("intervals",),
}
_DEFAULT_MAX_STEPS = 500_000  # Of a behavior in ML-Agents.
_CRITERIA_KEYS = ("measure", "min_lesson_length", "signal_smoothing", "behavior", "require_reset")


class Sampler(NamedTuple):
    """Uniform over some intervals. A constant is one interval of no length."""

    intervals: tuple[tuple[float, float], ...]

    def draw(self, rng: np.random.Generator) -> float:
        """One value."""
        if len(self.intervals) == 1:
            ((low, high),) = self.intervals
        else:
            lengths = np.ptp(self.intervals, axis=1).astype(float)
            chances = lengths / lengths.sum() if lengths.any() else None
            low, high = self.intervals[rng.choice(len(lengths), p=chances)]
        return low if low == high else float(rng.uniform(low, high))

    def whole(self, where: str) -> Sampler:
        """The same for a parameter that takes integers: all in the intervals, equally often."""
        ends = [(math.ceil(low), math.floor(high)) for low, high in self.intervals]
        if any(low > high for low, high in ends):
            raise InvalidValueError(f"{where} must allow a whole number, got {self}.")
        return _WholeSampler(tuple(ends))

    def __str__(self) -> str:
        return " or ".join(f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in self.intervals)


class _WholeSampler(Sampler):
    def draw(self, rng: np.random.Generator) -> int:
        widened = Sampler(tuple((low, high + 1) for low, high in self.intervals))
        return math.floor(widened.draw(rng))


class Criteria(NamedTuple):
    """When a lesson is complete."""

    measure: str
    threshold: float
    min_lesson_length: int
    signal_smoothing: bool
    behavior: str | None


class PlannedLesson(NamedTuple):
    """One lesson of one parameter. The last has no `criteria`."""

    name: str
    sampler: Sampler
    criteria: Criteria | None


def read_plan(config: object) -> dict[str, list[PlannedLesson]]:
    """The lessons of each parameter. An error names the place of the entry at fault."""
    if not isinstance(config, Mapping) or not all(isinstance(name, str) for name in config):
        raise InvalidTypeError(f"config must be a dict by parameter name, got {config!r}.")
    if "environment_parameters" in config:
        return read_plan(config["environment_parameters"])
    if isinstance(config.get("behaviors"), Mapping):
        raise InvalidValueError(
            "config is an ML-Agents configuration without environment_parameters, so it has no "
            "lessons."
        )
    if not config:
        raise InvalidValueError("config must name at least one parameter, got an empty dict.")
    return {name: _lessons(name, entry) for name, entry in config.items()}


def read_total_steps(config: Mapping[str, Any]) -> int | None:
    """The `max_steps` of all behaviors together, if `config` is a whole ML-Agents configuration."""
    behaviors, defaults = config.get("behaviors") or {"": {}}, config.get("default_settings") or {}
    if "environment_parameters" not in config or not (config.get("behaviors") or defaults):
        return None
    try:
        settings = [{**defaults, **(own or {})} for own in behaviors.values()]
        # PyYAML reads a number such as 5.0e5 as a string.
        total = sum(int(float(own.get("max_steps", _DEFAULT_MAX_STEPS))) for own in settings)
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise InvalidValueError(
            f"behaviors must hold a dict for each, whose max_steps is a number, got {behaviors!r}."
        ) from None
    return validation.integer("The sum of max_steps", total, minimum=1)


def _lessons(name: str, entry: object) -> list[PlannedLesson]:
    if isinstance(entry, Mapping):
        _keys(name, entry, (), ("curriculum", "sampler_type", "sampler_parameters"))
    if not isinstance(entry, Mapping) or "curriculum" not in entry:
        return [PlannedLesson(name, _sampler(name, entry), None)]
    where = f"{name}.curriculum"
    lessons = _items(where, _keys(name, entry, ("curriculum",))["curriculum"])
    return [
        _lesson(f"{where}[{number}]", lesson, number, last=number == len(lessons) - 1)
        for number, lesson in enumerate(lessons)
    ]


def _lesson(where: str, entry: object, number: int, last: bool) -> PlannedLesson:
    required = ("value",) if last else ("value", "completion_criteria")
    given = _keys(where, entry, required, ("name", "completion_criteria"))
    criteria = None
    if not last or given.get("completion_criteria") is not None:
        criteria = _criteria(f"{where}.completion_criteria", given["completion_criteria"])
    return PlannedLesson(
        _text(f"{where}.name", given.get("name", f"Lesson{number}")),
        _sampler(f"{where}.value", given["value"]),
        None if last else criteria,
    )


def _criteria(where: str, entry: object) -> Criteria:
    given = _keys(where, entry, ("threshold",), _CRITERIA_KEYS)
    measure = given.get("measure", "reward")
    validation.choice(f"{where}.measure", measure, ("reward", "progress"))
    threshold = _number(f"{where}.threshold", given["threshold"])
    if measure == "progress" and not 0 <= threshold <= 1:
        raise InvalidValueError(
            f"{where}.threshold is a share of total_steps, from 0 to 1, got {threshold:g}."
        )
    validation.flag(f"{where}.require_reset", given.get("require_reset", False))
    return Criteria(
        measure,
        threshold,
        validation.integer(f"{where}.min_lesson_length", given.get("min_lesson_length", 0)),
        validation.flag(f"{where}.signal_smoothing", given.get("signal_smoothing", True)),
        _text(f"{where}.behavior", given["behavior"]) if "behavior" in given else None,
    )


def _sampler(where: str, entry: object) -> Sampler:
    if not isinstance(entry, Mapping):
        return Sampler((_interval(where, entry, entry),))
    _keys(where, entry, ("sampler_type", "sampler_parameters"))
    kind = validation.choice(f"{where}.sampler_type", entry["sampler_type"], list(_SAMPLER_KEYS))
    where = f"{where}.sampler_parameters"
    given = _keys(where, entry["sampler_parameters"], _SAMPLER_KEYS[kind])
    if kind == "constant":
        return Sampler((_interval(f"{where}.value", given["value"], given["value"]),))
    if kind == "uniform":
        return Sampler((_interval(where, given["min_value"], given["max_value"]),))
    intervals = []
    for i, pair in enumerate(_items(f"{where}.intervals", given["intervals"])):
        place = f"{where}.intervals[{i}]"
        if len(_items(place, pair)) != 2:
            raise InvalidValueError(f"{place} must be a pair [low, high], got {pair!r}.")
        intervals.append(_interval(place, *pair))
    return Sampler(tuple(intervals))


def _interval(where: str, low: Any, high: Any) -> tuple[float, float]:
    low, high = _number(where, low), _number(where, high)
    if low > high:
        raise InvalidValueError(f"{where} must go from low to high, got {low} and {high}.")
    return low, high


def _number(where: str, entry: Any) -> float:
    """A number as it came, so that an integer stays one. PyYAML reads `5e-2` as a string."""
    if isinstance(entry, str):
        with suppress(ValueError):
            entry = float(entry)
    validation.number(where, entry)
    return entry


def _keys(
    where: str, entry: object, required: Collection[str], optional: Collection[str] = ()
) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping):
        raise InvalidTypeError(f"{where} must be a dict, got {entry!r}.")
    known = list(dict.fromkeys([*required, *optional]))
    for key in entry:
        if key not in known:
            raise InvalidValueError(f"In {where}: {unknown('key', key, known)}")
    for key in required:
        if key not in entry:
            raise InvalidValueError(f"{where} lacks the key {key!r}.")
    return entry


def _items(where: str, entry: object) -> Sequence[Any]:
    if isinstance(entry, str) or not isinstance(entry, Sequence):
        raise InvalidTypeError(f"{where} must be a list, got {entry!r}.")
    if not entry:
        raise InvalidValueError(f"{where} must not be empty.")
    return entry


def _text(where: str, entry: object) -> str:
    if not isinstance(entry, str):
        raise InvalidTypeError(f"{where} must be a string, got {entry!r}.")
    return entry
