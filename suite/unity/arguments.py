"""Checks for the arguments that must fit the wire or the system, beyond `envs.validation`."""

from __future__ import annotations

import ipaddress
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError


def int32(name: str, value: object, minimum: int = -(2**31)) -> int:
    """An integer of at least `minimum` that fits 32 bits."""
    return _at_most(name, validation.integer(name, value, minimum), 2**31 - 1)


def port(name: str, value: object) -> int:
    """The number of a TCP port."""
    return _at_most(name, validation.integer(name, value, minimum=1), 65535)


def float32(name: str, value: object, *, above: float = -math.inf) -> float:
    """A number greater than `above` that is finite in 32 bits."""
    number = validation.number(name, value, above=above)
    if abs(number) > float(np.finfo(np.float32).max):
        raise InvalidValueError(f"{name} must fit a 32-bit float, got {number}.")
    return number


def path(name: str, value: object) -> Path:
    """A path, from a string or a path-like object."""
    if not isinstance(value, str | os.PathLike):
        raise InvalidTypeError(f"{name} must be a path, got {value!r}.")
    return Path(value)


def sequence(name: str, value: object) -> list[Any]:
    """A list or tuple, with `None` read as empty."""
    if isinstance(value, str) or not isinstance(value, Sequence | None):
        raise InvalidTypeError(f"{name} must be a list, got {value!r}.")
    return list(value or ())


def ip_address(name: str, value: object) -> str:
    """An IPv4 or IPv6 address in digits."""
    try:
        return str(ipaddress.ip_address(str(value)))
    except ValueError:
        raise InvalidValueError(
            f"{name} must be an IP address such as '127.0.0.1', got {value!r}."
        ) from None


def _at_most(name: str, value: int, maximum: int) -> int:
    if value > maximum:
        raise InvalidValueError(f"{name} must be at most {maximum}, got {value}.")
    return value
