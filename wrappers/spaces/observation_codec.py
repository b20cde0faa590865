"""Maps a behavior's observations to a Gymnasium space."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs.errors import InvalidValueError
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import as_float_observation
from ...envs.protocol.specs import ObservationSpec

_KINDS = {1: "vector", 2: "var_len", 3: "visual"}

# Stable-Baselines3 keeps a network for each key in a `torch.nn.ModuleDict`, which refuses the names
# of its own attributes. These are the ones that are a single word.
_RESERVED = (
    "apply bfloat16 buffers children clear compile cpu cuda double eval float forward half ipu "
    "items keys modules mtia parameters pop to train training type update values xpu"
)


def observation_bounds(spec: ObservationSpec) -> tuple[Array, Array]:
    """The spec's bounds. Where it has none there are none: a grid of counts looks like an image."""
    return (
        np.asarray(-np.inf if spec.low is None else spec.low, np.float32),
        np.asarray(np.inf if spec.high is None else spec.high, np.float32),
    )


def image_bounds(specs: Sequence[ObservationSpec]) -> dict[int, tuple[Array, Array]]:
    """The images among the observations, by index, each with the values of its black and white.

    An image has three dimensions and finite bounds. If no observation says that it is one, those
    of three dimensions that say nothing are taken to lie in [0, 1], as Unity's cameras do.
    """
    cubes = {index: spec for index, spec in enumerate(specs) if len(spec.shape) == 3}
    bounds = {index: observation_bounds(spec) for index, spec in cubes.items()}
    images = {i: (low, high) for i, (low, high) in bounds.items() if np.isfinite(high - low).all()}
    unit = (np.zeros((), np.float32), np.ones((), np.float32))
    return images or {i: unit for i, s in cubes.items() if s.low is None and s.high is None}


def level_step(low: Array, high: Array) -> Array:
    """The difference between two neighbouring levels of a uint8 image with these bounds."""
    return np.where(high > low, high - low, 1) / np.float32(255)


def observation_names(specs: Sequence[ObservationSpec]) -> list[str]:
    """A distinct key for each observation: its name, with its index if it is empty or repeated."""
    uses = Counter(spec.name for spec in specs)
    names: list[str] = []
    for index, spec in enumerate(specs):
        name = spec.name
        if not name or uses[name] > 1:
            name = f"{name or _KINDS.get(len(spec.shape), 'observation')}_{index}"
            while name in uses or name in names:
                name += "_"
        names.append(name)
    return names


def _safe_keys(names: list[str]) -> list[str]:
    """Distinct keys that PyTorch takes as names of modules. One that it takes already stays."""
    keys: list[str] = []
    for name in names:
        key = name.replace(".", "_")
        while key in _RESERVED.split() or (key != name and (key in names or key in keys)):
            key += "_"
        keys.append(key)
    return keys


class _Part:
    """One observation: its `Box`, and the way from a slot's array into it and back."""

    def __init__(self, spec: ObservationSpec, image: tuple[Array, Array] | None) -> None:
        self._name, self.as_bytes = spec.name, image is not None
        self.low, self.high = image or observation_bounds(spec)
        if self.as_bytes:
            self.space: spaces.Space[Any] = spaces.Box(0, 255, spec.shape, np.uint8)
            self.unit = level_step(self.low, self.high)
        else:
            low, high = (np.broadcast_to(bound, spec.shape) for bound in (self.low, self.high))
            self.space = spaces.Box(low, high, dtype=np.float32)

    def encode(self, batch: Array) -> Array:
        if not self.as_bytes:
            return as_float_observation(batch)
        if batch.dtype == np.uint8:
            return batch
        levels: Array = np.rint((batch - self.low) / self.unit)
        if levels.min(initial=0) < 0 or levels.max(initial=0) > 255:
            raise InvalidValueError(
                f"uint8_visual takes {self._name!r} for an image from {self.low.min():g} to "
                f"{self.high.max():g}, but it holds values from {batch.min():g} to "
                f"{batch.max():g}. For a grid of counts or tags, leave uint8_visual off."
            )
        return levels.astype(np.uint8)

    def decode(self, observation: Any) -> Array:
        array = np.asarray(observation, np.float32)
        return self.low + array * self.unit if self.as_bytes else array


class ObservationCodec:
    """One observation is a `Box`, and several are a `Dict` by name."""

    def __init__(
        self, specs: Sequence[ObservationSpec], uint8_visual: bool, safe_keys: bool = False
    ) -> None:
        if not specs:
            raise InvalidValueError("The behavior has no observations.")
        images = image_bounds(specs) if uint8_visual else {}
        cube = next((spec for spec in specs if len(spec.shape) == 3), None)
        if uint8_visual and cube and not images:
            raise InvalidValueError(f"uint8_visual needs finite bounds, which {cube.name!r} lacks.")
        parts = [_Part(spec, images.get(index)) for index, spec in enumerate(specs)]
        names = observation_names(specs)
        self._parts = dict(zip(_safe_keys(names) if safe_keys else names, parts, strict=True))
        self._only = parts[0] if len(parts) == 1 else None
        #: Whether the slots' only array is a batch of this space as it is.
        self.plain = len(specs) == 1 and len(specs[0].shape) != 3
        self.space: spaces.Space[Any] = (
            self._only.space
            if self._only
            else spaces.Dict({name: part.space for name, part in self._parts.items()})
        )

    def batch(self, obs: list[Array]) -> Any:
        """The observations of all slots, as a vector environment gives them."""
        if self._only:
            return self._only.encode(obs[0])
        parts = zip(self._parts.items(), obs, strict=True)
        return {name: part.encode(array) for (name, part), array in parts}

    def each(self, obs: list[Array]) -> Iterable[Any]:
        """The observation of each slot."""
        if self.plain:
            return obs[0]
        batch = self.batch(obs)
        if self._only:
            return list(batch)
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def decode(self, observation: Any) -> list[Array]:
        """One agent's observation, as the protocol would give it."""
        if self._only:
            return [self._only.decode(observation)]
        return [part.decode(observation[name]) for name, part in self._parts.items()]
