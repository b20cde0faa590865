"""Dealing with an object that only behaves like a `BaseEnv`, such as `UnityEnvironment`."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidTypeError

_NEEDED = ("behavior_specs", "reset", "step", "get_steps", "set_actions")


def offers(env: Any, name: str) -> bool:
    """Whether `env` has this attribute. A property is not read: before a reset it may raise."""
    return hasattr(type(env), name) or hasattr(env, name)


def refuse_path(env: object) -> None:
    """Raise if `env` is the path of a Unity build, or an id, and not an environment."""
    if isinstance(env, str | os.PathLike):
        raise InvalidTypeError(
            f"env must be an environment, got {env!r}. Open a Unity build first, with "
            "UnityEnvironment(file_name=...), or make an id with simple_rl_envs.make(...)."
        )


def require_protocol(env: Any) -> None:
    """Raise unless `env` looks like a `BaseEnv`."""
    refuse_path(env)
    if missing := [name for name in _NEEDED if not offers(env, name)]:
        raise InvalidTypeError(
            f"env must behave like a BaseEnv, but {type(env).__name__} has no {missing[0]}. For a "
            "Gymnasium or PettingZoo environment, use FromGymnasium or FromPettingZoo."
        )


def reset_takes(env: Any, name: str) -> bool:
    """Whether `env.reset` takes this keyword argument."""
    parameters = inspect.signature(env.reset).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def reset_arguments(env: Any, seed: int | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments for `env.reset`. One that it does not take gives a warning."""
    arguments: dict[str, Any] = {}
    for name, value in (("seed", seed), ("options", dict(options) or None)):
        if value is not None and reset_takes(env, name):
            arguments[name] = value
        elif value is not None:
            # Not an error, since trainers pass a seed whether or not the user asked for one.
            warnings.warn(
                f"{type(env).__name__}.reset() takes no {name}, so that argument has no "
                "effect. Set it where the environment is made, as in UnityEnvironment(seed=1).",
                stacklevel=2,
            )
    return arguments
