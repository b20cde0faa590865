"""Checks for settings. Each returns the value as a plain Python object, or names what is wrong."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .errors import InvalidTypeError, InvalidValueError, alternatives, unknown

P = ParamSpec("P")
T = TypeVar("T")


def integer(name: str, value: object, minimum: int = 0, maximum: float = math.inf) -> int:
    """An integer from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InvalidTypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < minimum:
        raise InvalidValueError(f"{name} must be at least {minimum}, got {value}.")
    if int(value) > maximum:
        raise InvalidValueError(f"{name} must be at most {maximum}, got {value}.")
    return int(value)


def optional_integer(name: str, value: object, minimum: int = 0) -> int | None:
    """`None`, or an integer of at least `minimum`."""
    return None if value is None else integer(name, value, minimum)


def number(name: str, value: object, *, above: float = -math.inf) -> float:
    """A finite number greater than `above`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InvalidTypeError(f"{name} must be a number, got {value!r}.")
    too_large = isinstance(value, int) and abs(value) > sys.float_info.max
    if too_large or not above < float(value) < math.inf:
        bound = "" if above == -math.inf else f" and greater than {above:g}"
        raise InvalidValueError(f"{name} must be finite{bound}, got {value}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    """`True` or `False`. A string such as "no" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InvalidTypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def integers(
    name: str,
    values: object,
    minimum: int = 0,
    length: int | None = None,
    maximum: float = math.inf,
) -> tuple[int, ...]:
    """A sequence of integers from `minimum` to `maximum`, and of `length` if that is given."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Sequence):
        raise InvalidTypeError(f"{name} must be a sequence of integers, got {values!r}.")
    if length is not None and len(values) != length:
        raise InvalidValueError(f"{name} must hold {length} integers, got {values!r}.")
    return tuple(integer(f"{name}[{i}]", value, minimum, maximum) for i, value in enumerate(values))


def choice(name: str, value: T, choices: Sequence[object]) -> T:
    """One of `choices`."""
    if isinstance(value, np.ndarray) or value not in choices:
        raise InvalidValueError(unknown(name, value, choices))
    return value


def reset_options(options: object) -> Mapping[str, Any]:
    """The `options` of a `reset` call, with `None` read as no options."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InvalidTypeError(f"options must be a dict or None, got {options!r}.")
    return options


def refuse_unknown_options(given: Iterable[str], known: Collection[str]) -> None:
    """Raise for the first name in `given` that is not `known`."""
    for name in given:
        if name not in known:
            # Python's own words, by which TorchRL tells that it should try again without one.
            raise InvalidTypeError(
                f"Got an unexpected keyword argument {name!r}. {alternatives(name, known)}"
            )


def checks_option_names(function: Callable[P, T]) -> Callable[P, T]:
    """Make a misspelt keyword argument raise our error, with a suggestion, and not Python's."""
    code = function.__code__
    known = [
        n for n in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if n != "self"
    ]

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_unknown_options(kwargs, known)
        return function(*args, **kwargs)

    return checked
