"""Turns an element of the action space into what the rules take, as the adapters do."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.envs.protocol.actions import ActionSpec
from simple_rl_envs.envs.protocol.arrays import spans
from simple_rl_envs.wrappers.common.options import AdapterOptions
from simple_rl_envs.wrappers.spaces.action_codec import ActionCodec


class Actions(NamedTuple):
    """The two parts, and whether they were finite and among the options."""

    continuous: jax.Array
    discrete: jax.Array
    valid: jax.Array


class ActionDecoder:
    """Shapes and types are checked while JAX traces, and values when the step runs."""

    def __init__(self, spec: ActionSpec, options: AdapterOptions) -> None:
        self.space = ActionCodec(spec, options).space
        self._size, self._branches = spec
        self._rescaled = options.action_bounds is not None
        self._scored = options.flatten_hybrid and bool(self._branches)
        self._merged = options.flatten_branched and not self._scored

    def decode(self, action: Any, allowed: jax.Array | None) -> Actions:
        """One agent's action. Under `flatten_hybrid`, the highest `allowed` score wins."""
        space, branches = self.space, self._branches
        floats = choices = action
        if isinstance(space, gym.spaces.Dict):
            if not isinstance(action, Mapping) or set(action) != {"continuous", "discrete"}:
                raise InvalidTypeError(
                    "The action must be a dict with the keys 'continuous' and 'discrete', got "
                    f"{action!r}. With flatten_hybrid=True it would be one array."
                )
            floats, choices, space = action["continuous"], action["discrete"], space["continuous"]
        continuous, discrete, valid = jnp.zeros(0), jnp.zeros(0, np.int32), jnp.array(True)
        if isinstance(space, gym.spaces.Box):
            floats = _flat(floats, space.shape[0]).astype(np.float32)
            continuous, valid = floats[: self._size], jnp.isfinite(floats).all()
            if self._rescaled:
                low, high = space.low[: self._size], space.high[: self._size]
                continuous = (continuous - low) / (high - low) * 2 - 1
        if self._scored:
            scores = jnp.where(True if allowed is None else allowed, floats[self._size :], -np.inf)
            discrete = jnp.stack([scores[branch].argmax() for branch in spans(branches)])
        elif branches:
            sizes = np.array([math.prod(branches)] if self._merged else branches, np.int32)
            choices = _flat(choices, len(sizes))
            if jnp.issubdtype(choices.dtype, np.floating):
                raise InvalidTypeError(
                    f"A discrete action must hold integers, got {choices.dtype}."
                )
            discrete = choices.astype(np.int32)
            valid &= ((discrete >= 0) & (discrete < sizes)).all()
            if self._merged:
                discrete = jnp.stack(jnp.unravel_index(discrete[0], branches))
        return Actions(continuous, discrete, valid)

    def mask(self, allowed: jax.Array | None) -> jax.Array:
        """One agent's mask, with an entry for each option of the space."""
        mask = jnp.ones(sum(self._branches), bool) if allowed is None else allowed
        if not (self._merged and self._branches):
            return mask
        merged, *others = (mask[branch] for branch in spans(self._branches))
        for other in others:
            merged = (merged[:, None] & other).ravel()
        return merged


def _flat(action: Any, size: int) -> jax.Array:
    if action is None or isinstance(action, Mapping | str):
        raise InvalidTypeError(f"The action must be an array of {size}, got {action!r}.")
    array = jnp.asarray(action)
    if array.size != size:
        raise InvalidValueError(
            f"The action must have {size} elements, got the shape {array.shape}. For a batch of "
            "environments, use jax.vmap."
        )
    return array.ravel()
