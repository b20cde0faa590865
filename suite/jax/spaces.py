"""Spaces with the attributes of gymnax's.

The wrappers of gymnax and JaxMARL test a space's class, so where gymnax is installed its own
classes are used. It is not required, because it limits the version of Gymnasium.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np


@dataclass(eq=False)
class Discrete:
    """The integers from 0 to `n` - 1."""

    n: Any
    dtype = np.dtype(np.int32)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.n)

    def sample(self, key: jax.Array) -> jax.Array:
        return jax.random.randint(key, self.shape, 0, self.n, self.dtype)

    def contains(self, x: Any) -> jax.Array:
        return jnp.all((x >= 0) & (x < self.n))


class MultiDiscrete(Discrete):
    """An integer for each branch. As in JaxMARL, `num_categories` holds their sizes."""

    @property
    def num_categories(self) -> Any:
        return self.n


@dataclass(eq=False)
class Box:
    """The arrays of a shape between two bounds."""

    low: Any
    high: Any
    shape: tuple[int, ...]
    dtype: Any

    def sample(self, key: jax.Array) -> jax.Array:
        drawn = jax.random.uniform(key, self.shape, minval=self.low, maxval=self.high)
        return drawn.astype(self.dtype)

    def contains(self, x: Any) -> jax.Array:
        return jnp.all((x >= self.low) & (x <= self.high))


@dataclass(eq=False)
class Dict:
    """An element of each of several spaces, by name."""

    spaces: Mapping[str, Any]

    def sample(self, key: jax.Array) -> dict[str, Any]:
        pairs = zip(self.spaces.items(), jax.random.split(key, len(self.spaces)), strict=True)
        return {name: space.sample(own) for (name, space), own in pairs}

    def contains(self, x: Mapping[str, Any]) -> jax.Array:
        return jnp.all(jnp.array([space.contains(x[name]) for name, space in self.spaces.items()]))


def from_gymnasium(space: gym.Space[Any]) -> Any:
    """The same space, for JAX."""
    kinds: Any = SimpleNamespace(Discrete=Discrete, Box=Box, Dict=Dict)
    if find_spec("gymnax"):
        kinds = importlib.import_module("gymnax.environments.spaces")
    if isinstance(space, gym.spaces.Dict):
        return kinds.Dict({name: from_gymnasium(part) for name, part in space.items()})
    if isinstance(space, gym.spaces.Discrete):
        return kinds.Discrete(int(space.n))
    if isinstance(space, gym.spaces.MultiDiscrete):
        return _multi_discrete(kinds, space.nvec.astype(np.int32))
    assert isinstance(space, gym.spaces.Box)
    return kinds.Box(space.low, space.high, space.shape, space.dtype)


def _multi_discrete(kinds: Any, sizes: Any) -> MultiDiscrete:
    """gymnax has no such space, and its wrappers convert only its own. To them it is a `Tuple`."""
    if not hasattr(kinds, "Tuple"):
        return MultiDiscrete(sizes)
    space = _also_a(kinds.Tuple)(sizes)
    kinds.Tuple.__init__(space, [kinds.Discrete(int(size)) for size in sizes])
    return space


@cache
def _also_a(base: type) -> type:
    def reduce(space: MultiDiscrete) -> tuple[Any, ...]:
        return from_gymnasium, (gym.spaces.MultiDiscrete(space.n),)

    return type("MultiDiscrete", (MultiDiscrete, base), {"__reduce__": reduce})
