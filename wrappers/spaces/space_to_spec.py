"""Maps Gymnasium spaces to the protocol's specs: the way into the protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs import validation
from ...envs.errors import InvalidTypeError, InvalidValueError
from ...envs.protocol.actions import ActionSpec
from ...envs.protocol.arrays import Array, as_float32, as_int32, numeric_array
from ...envs.protocol.masks import split_branches
from ...envs.protocol.specs import BehaviorSpec, ObservationSpec, observation_spec

Path = tuple[Any, ...]

_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class SpaceMap:
    """One agent's spaces as a `BehaviorSpec`, and its data on the way between the two.

    Each leaf of the observation space is one observation; a discrete one is one-hot. The leaves of
    the action space fill the continuous actions and the branches, in the space's own order.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        channels_first: bool | None,
    ) -> None:
        if channels_first is not None:
            validation.flag("channels_first", channels_first)
        self._observed = list(_leaves(observation_space, "observation"))
        self._action_space = action_space
        parts = [leaf for _, leaf in _leaves(action_space, "action")]
        continuous = sum(spaces.flatdim(leaf) for leaf in parts if isinstance(leaf, spaces.Box))
        self.spec = BehaviorSpec(
            [_observation_spec(path, leaf, channels_first) for path, leaf in self._observed],
            ActionSpec(continuous, tuple(size for leaf in parts for size in _branches(leaf))),
        )

    def observation(self, observation: Any) -> list[Array]:
        """The float32 arrays of one observation."""
        arrays = []
        for (path, leaf), spec in zip(self._observed, self.spec.observation_specs, strict=True):
            part = observation
            for key in path:
                part = part[key]
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                part = _one_hot(f"The observation {spec.name!r}", part, leaf)
            array = np.array(as_float32(numeric_array("the observation", part)))
            if array.size != np.prod(spec.shape) or np.isnan(array).any():
                raise InvalidValueError(
                    f"The observation {spec.name!r} must be numbers of shape {spec.shape}, without "
                    f"NaN, got {part!r}."
                )
            arrays.append(array.reshape(spec.shape))
        return arrays

    def action(self, continuous: Array, discrete: Array) -> Any:
        """One row of an `ActionTuple` as an element of the action space."""
        return _build(self._action_space, iter(continuous.tolist()), iter(discrete.tolist()))

    def forbidden(self, observation: Any, info: Mapping[str, Any]) -> list[Array] | None:
        """The protocol's masks, from an `action_mask` in the info or in a dict observation."""
        mask = info.get("action_mask")
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get("action_mask")
        branches = self.spec.action_spec.discrete_branches
        if mask is None or not branches:
            return None
        allowed = np.concatenate(list(_mask_parts(mask, self._action_space)))
        if len(allowed) != sum(branches):
            raise InvalidValueError(
                f"action_mask must have an entry for each of {sum(branches)} options, got {mask!r}."
            )
        return split_branches(allowed == 0, branches)


def _one_hot(name: str, observation: Any, leaf: Any) -> Any:
    choices = as_int32(name, numeric_array(name, observation)).astype(np.int64)
    if choices.shape != leaf.shape or choices.astype(leaf.dtype) not in leaf:
        raise InvalidValueError(f"{name} must be in {leaf}, got {observation!r}.")
    return spaces.flatten(leaf, choices)


def _bound(bound: Array, shape: tuple[int, ...]) -> Any:
    """One number if it can be, and else nested lists: specs that hold arrays cannot be compared."""
    numbers = as_float32(bound).reshape(shape)
    return numbers.item(0) if np.all(numbers == numbers.item(0)) else numbers.tolist()


def _children(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]] | None:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _leaves(space: spaces.Space[Any], role: str, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, _LEAVES):
        yield path, space
    elif (children := _children(space)) is not None:
        for key, child in children.items():
            yield from _leaves(child, role, (*path, key))
    else:
        place = f" at {'.'.join(map(str, path))!r}" if path else ""
        remedy = "Wrap the environment so that this space becomes one of those."
        if path and role == "observation":
            remedy = (
                "Leave that part out with gymnasium.wrappers.FilterObservation, or turn it into "
                "numbers. For MiniGrid's mission, ImgObsWrapper does the one and FlatObsWrapper "
                "the other."
            )
        raise InvalidTypeError(
            f"The {role} space must be made of Box, Discrete, MultiDiscrete, MultiBinary, Dict and "
            f"Tuple, got {type(space).__name__}{place}. {remedy}"
        )


def _observation_spec(path: Path, leaf: Any, channels_first: bool | None) -> ObservationSpec:
    if isinstance(leaf, spaces.Box):
        shape = leaf.shape or (1,)
        low, high = _bound(leaf.low, shape), _bound(leaf.high, shape)
    else:
        shape = leaf.shape if isinstance(leaf, spaces.MultiBinary) else (spaces.flatdim(leaf),)
        low, high = 0.0, 1.0
    name = ".".join(map(str, path)) or ("visual_0" if len(shape) == 3 else "vector_0")
    if channels_first is None:
        channels_first = len(shape) == 3 and _looks_channels_first(*shape)
    spec = observation_spec(name, shape, low, high, channels_first=channels_first)
    if len(shape) == 2:  # A grid, not a set of rows that may be reordered.
        spec = spec._replace(dimension_property=spec.dimension_property[1:] * 2)
    return spec


def _looks_channels_first(first: int, middle: int, last: int) -> bool:
    """Two equal neighbours are a square board or picture. Otherwise the smaller end is channels."""
    return first != middle and (middle == last or first < last)


def _branches(leaf: Any) -> list[int]:
    if isinstance(leaf, spaces.Discrete):
        return [int(leaf.n)]
    if isinstance(leaf, spaces.MultiDiscrete):
        return [int(size) for size in leaf.nvec.flat]
    return [2] * spaces.flatdim(leaf) if isinstance(leaf, spaces.MultiBinary) else []


def _build(space: Any, continuous: Iterator[float], discrete: Iterator[int]) -> Any:
    if (children := _children(space)) is not None:
        parts = {key: _build(child, continuous, discrete) for key, child in children.items()}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    if isinstance(space, spaces.Discrete):
        return int(space.start) + next(discrete)
    if not isinstance(space, spaces.Box):
        choices = np.reshape([next(discrete) for _ in _branches(space)], space.shape)
        return (choices + getattr(space, "start", 0)).astype(space.dtype)
    unit = np.clip(np.reshape([next(continuous) for _ in space.low.flat], space.shape), -1, 1)
    # Without both bounds there is nothing to scale to, and the range keeps its width of 2.
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    low = np.where(space.bounded_below, low, np.where(space.bounded_above, high - 2, -1))
    high = np.where(space.bounded_above, high, low + 2)
    scaled = np.clip((low + high) / 2 + unit * (high - low) / 2, space.low, space.high)
    return np.asarray(scaled if space.dtype.kind == "f" else np.rint(scaled), space.dtype)


def _mask_parts(mask: Any, space: Any) -> Iterator[Array]:
    children = _children(space)
    if mask is None:
        yield np.ones(sum(sum(_branches(leaf)) for _, leaf in _leaves(space, "action")))
    elif children is not None and isinstance(mask, Mapping | tuple):
        for key, child in children.items():
            yield from _mask_parts(mask[key], child)
    elif isinstance(mask, tuple | list):
        for part in mask:
            yield from _mask_parts(part, space)
    else:
        yield np.ravel(mask)
