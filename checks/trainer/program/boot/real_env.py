"""Finds out what a shell must know of a real environment, and whether one can stand in for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...trace.stand_in.shell import (
    UNKNOWN_LIMIT,
    Facts,
    Form,
    for_real,
    has_info,
    limit_in_force,
)
from ...trace.versions import version_of
from .step_source import read_step

# These are known to be harmless to run. Any other environment might drive a robot.
_SIMULATIONS = ("gymnasium.envs.", "gym.envs.", "ale_py.", "minigrid.", "shimmy.atari_env")
# The attributes in which an environment that counts its own steps usually keeps its limit.
_LIMITS = ("_max_episode_steps", "max_episode_steps", "max_steps")
_OWN_LIMIT = "_simple_rl_limit"


class UnfitError(Exception):
    """No game can be played in this environment. The message says why."""


def study(env: Any, reset: Callable[[], Any], named: bool) -> tuple[Facts, Form, float | None]:
    """Its facts, the form of its results, and the time limit that it keeps by itself.

    Args:
        env: The innermost environment.
        reset: Its real `reset`. For one that came from `make`, the library tells the form. So it
            is called only for others, which can tell it in no other way, and for simulations.
        named: Whether the user has named its class.
    """
    is_made = not named and type(getattr(env, "spec", None)).__name__ == "EnvSpec"
    if not is_made:
        _require_fit(env, named)
    is_old = _is_of_old_gym(env)
    form = Form(not is_old, 4 if is_old else 5)
    if not is_made or any(base.__module__.startswith(_SIMULATIONS) for base in type(env).__mro__):
        form = _rehearsed(env, reset, is_made, is_old)
    four_results = is_old or not form.reset_has_info
    own_limit = None
    if read_step(env).may_truncate:
        # With one flag and no limit that the trainer could read, there is no telling a truncation.
        own_limit = vars(env).get(_OWN_LIMIT, None if four_results else UNKNOWN_LIMIT)
    facts = Facts(
        env.observation_space,
        env.action_space,
        limit_in_force(own_limit),
        four_results,
        masks=callable(getattr(env, "action_masks", None)),
        may_terminate=read_step(env).may_terminate,
    )
    return facts, form, own_limit


def shorten_own_limit(env: Any, shown: Callable[[int], int]) -> None:
    """Let a trainer that counts up to the environment's own limit find that of the game."""
    for name in _LIMITS:
        real = inspect.getattr_static(env, name, None)
        if type(real) is int and real > 0 and read_step(env).may_truncate:
            vars(env).update({_OWN_LIMIT: real, name: shown(real)})


def _require_fit(env: Any, named: bool) -> None:
    for space in ("observation_space", "action_space"):
        if not hasattr(getattr(env, space, None), "sample"):
            raise UnfitError(f"it has no {space} of Gymnasium or gym")
    if getattr(env, "num_envs", 1) != 1:
        raise UnfitError("it steps several copies at once")
    if read_step(env).resets:
        raise UnfitError("its step resets it")
    shape = env.observation_space.shape
    if not named and any(inner.observation_space.shape == shape for inner in _held(env)):
        raise UnfitError("it only hands on another environment")


def _held(env: Any) -> Iterator[Any]:
    for value in vars(env).values():
        for own in value[:1] if isinstance(value, list | tuple) else [value]:
            is_env = any(base.__name__ == "Env" for base in type(own).__mro__)
            if is_env and own is not env and hasattr(own, "observation_space"):
                yield own


def _rehearsed(env: Any, reset: Callable[[], Any], is_made: bool, is_old: bool) -> Form:
    """The real reset also sets the attributes that the trainer and its wrappers may read."""
    with for_real():
        first = reset()
    observation, info = first if has_info(first) else (first, {})
    shape = env.observation_space.shape
    if not is_made and shape is not None and _shape(observation) != shape:
        raise UnfitError(
            f"its observation has the shape {_shape(observation)}, and its space has {shape}"
        )
    has_own_info = has_info(first) and not (is_old and is_made)  # There, only on request.
    return Form(has_own_info, 5 if has_own_info else 4, first_info=info, rehearses=True)


def _shape(observation: Any) -> tuple[int, ...]:
    return np.asarray(observation, object).shape


def _is_of_old_gym(env: Any) -> bool:
    if not any(base.__module__ == "gym.core" for base in type(env).__mro__):
        return False
    return version_of("gym") < (0, 26)
