"""The player's end of the channel of environment parameters, with ML-Agents' samplers."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidValueError, UnknownNameError, unknown
from simple_rl_envs.unity.messages import malformed
from simple_rl_envs.unity.side_channels import (
    CONSTANT,
    PARAMETERS,
    SAMPLER,
    IncomingMessage,
    split_messages,
)
from simple_rl_envs.wrappers.curriculum.plan import Sampler

_UNIFORM, _GAUSSIAN, _RANGES = 0, 1, 2
_MOST_DRAWS = 100

log = logging.getLogger(__name__)


class EnvironmentParameters:
    """Passes what the trainer sends to an environment's `set_parameters`.

    Unity ignores a parameter that its scene never reads. Here that is an error, since a misspelt
    curriculum would otherwise seem to have been followed.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self._samplers: dict[str, Callable[[], float]] = {}

    def receive(self, side_channel: bytes) -> None:
        """Take up the trainer's messages, and draw the values for episodes that start next."""
        for channel, message in split_messages(side_channel):
            if channel == PARAMETERS:  # The engine's settings mean nothing here.
                self._read(message)
        for name, draw in self._samplers.items():
            self._set_drawn(name, draw)

    def _read(self, message: IncomingMessage) -> None:
        name, (kind,) = message.read_string(), message.unpack("i")
        known = getattr(self._env, "parameters", {})
        if not hasattr(self._env, "set_parameters") or (known and name not in known):
            raise UnknownNameError(unknown("environment parameter", name, known))
        whole = isinstance(known.get(name), int)
        if kind == CONSTANT:
            (value,) = _decimals(name, message.unpack("f"))
            self._samplers.pop(name, None)
            self._env.set_parameters(**{name: round(value) if whole else value})
            log.info("%s is now %g.", name, value)
        elif kind == SAMPLER:
            self._samplers[name] = _sampler(name, message, whole)
        else:
            raise malformed(f"the parameter {name!r} is of the unknown kind {kind}")

    def _set_drawn(self, name: str, draw: Callable[[], float]) -> None:
        """A Gaussian has no bounds, so a value that the environment refuses is drawn again."""
        for _ in range(_MOST_DRAWS):
            try:
                self._env.set_parameters(**{name: draw()})
            except ValueError as error:
                refusal = error
            else:
                return
        raise InvalidValueError(f"{_MOST_DRAWS} draws of {name} in a row were refused: {refusal}")


def _sampler(name: str, message: IncomingMessage, whole: bool) -> Callable[[], float]:
    seed, kind = message.unpack("ii")
    rng = np.random.default_rng(seed % 2**32)
    if kind not in (_UNIFORM, _GAUSSIAN, _RANGES):
        raise malformed(f"the parameter {name!r} has the unknown sampler {kind}")
    values = _decimals(
        name, message.read_float32_list() if kind == _RANGES else message.unpack("ff")
    )
    if kind == _GAUSSIAN:
        mean, deviation = values
        log.info("%s is now drawn around %g, with a deviation of %g.", name, mean, deviation)
        normal = partial(rng.normal, mean, deviation)
        return (lambda: round(normal())) if whole else normal
    intervals = tuple(zip(values[::2], values[1::2], strict=False))
    if not values or len(values) % 2 or any(low > high for low, high in intervals):
        raise malformed(f"the ranges of {name!r} must be pairs from low to high, got {values}")
    sampler = Sampler(intervals)
    log.info("%s is now drawn from %s.", name, sampler)
    return partial((sampler.whole(f"The sampler of {name}") if whole else sampler).draw, rng)


def _decimals(name: str, values: Any) -> list[float]:
    """Floats as the user wrote them. In 32 bits, 100 steps of 0.01 would fall short of 1."""
    return [validation.number(name, float(str(np.float32(value)))) for value in values]
