"""Maps a behavior's actions and masks to a Gymnasium space."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping, Sequence
from operator import index
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs.errors import InvalidTypeError, InvalidValueError
from ...envs.protocol.actions import ActionSpec
from ...envs.protocol.arrays import (
    Array,
    as_float32,
    as_int32,
    numeric_array,
    require_finite,
    require_options,
    require_shape,
)
from ...envs.protocol.masks import split_branches
from ...envs.protocol.slots import Actions
from ..common.options import AdapterOptions

_FLOAT32 = np.dtype(np.float32)
_MOST_COMBINATIONS = 2**31 - 1


class ActionCodec:
    """Checks actions from the space and turns them into the slots' two parts, and back."""

    def __init__(self, spec: ActionSpec, options: AdapterOptions) -> None:
        self.size, self.branches = spec
        if not (self.size or self.branches):
            raise InvalidValueError("The behavior has no actions.")
        self._scored = options.flatten_hybrid and bool(self.branches)
        self._hybrid = bool(self.size and self.branches) and not self._scored
        self._merged = options.flatten_branched and not self._scored
        self._single = self._merged or (len(self.branches) == 1 and not self._hybrid)
        self._combinations = math.prod(self.branches)
        if self._merged and self._combinations > _MOST_COMBINATIONS:
            raise InvalidValueError(
                f"flatten_branched would give {self._combinations} actions: leave it off."
            )
        self._rescaled = options.action_bounds is not None
        self._low, self._high = _bounds(options.action_bounds, self.size)
        self.space = self._space()
        # The two commonest spaces have a short cut for actions that need no conversion.
        self._plain_choice = isinstance(self.space, spaces.Discrete) and len(self.branches) == 1
        self._plain_shape = None if self.branches or self._rescaled else (self.size,)

    def _space(self) -> spaces.Space[Any]:
        scores = np.ones(sum(self.branches) if self._scored else 0, np.float32)
        box = spaces.Box(np.append(self._low, -scores), np.append(self._high, scores))
        if self._scored or not self.branches:
            return box
        discrete: spaces.Space[Any] = (
            spaces.Discrete(self._combinations)
            if self._single
            else spaces.MultiDiscrete(list(self.branches))
        )
        return spaces.Dict(continuous=box, discrete=discrete) if self._hybrid else discrete

    def one(self, action: Any, allowed: Array | None, name: str = "action") -> Actions:
        """One agent's action, as flat lists."""
        if self._plain_choice:
            try:
                choice = index(action)
            except TypeError:
                choice = -1
            if 0 <= choice < self._combinations:
                return None, [choice]
        elif type(action) is np.ndarray and action.dtype is _FLOAT32:
            numbers = action.tolist()
            if action.shape == self._plain_shape and math.isfinite(sum(numbers)):
                return numbers, None
        continuous, discrete = self._decode(name, action, (), allowed)
        return (
            None if continuous is None else continuous.ravel().tolist(),
            None if discrete is None else discrete.ravel().tolist(),
        )

    def each(self, actions: list[Any], allowed: Array | None, names: Sequence[str]) -> Actions:
        """A list with the action of each slot, as flat lists."""
        if self._plain_choice:
            try:
                choices = list(map(index, actions))
            except TypeError:
                choices = [-1]
            for choice in choices:  # For a few agents, quicker than min and max.
                if not 0 <= choice < self._combinations:
                    break
            else:
                return None, choices
        continuous: list[float] = []
        discrete: list[int] = []
        for row, action in enumerate(actions):
            mask = None if allowed is None else allowed[row]
            floats, choices_of_one = self.one(action, mask, f"action of {names[row]}")
            continuous.extend(floats or ())
            discrete.extend(choices_of_one or ())
        return continuous or None, discrete or None

    def batch(self, actions: Any, rows: int, allowed: Array | None) -> Actions:
        """The actions of a vector environment, as arrays."""
        if (
            self._plain_shape
            and type(actions) is np.ndarray
            and actions.dtype is _FLOAT32
            and actions.shape == (rows, self.size)
            and 0 not in np.isfinite(actions).tobytes()
        ):
            return actions, None
        return self._decode("actions", actions, (rows,), allowed)

    def encode(self, continuous: Sequence[float], discrete: Sequence[int]) -> Any:
        """The element of the space that stands for one agent's protocol action."""
        floats = (self._low + (np.array(continuous) + 1) / 2 * (self._high - self._low)).astype(
            np.float32
        )
        if not self.branches:
            return floats
        if self._scored:
            chosen = zip(self.branches, discrete, strict=True)
            scores = [np.where(np.arange(n) == choice, 1, -1) for n, choice in chosen]
            return np.concatenate([floats, *scores]).astype(np.float32)
        choices: Any = np.array(discrete, np.int64)
        if self._single:
            choices = int(np.ravel_multi_index(tuple(choices), self.branches))
        return {"continuous": floats, "discrete": choices} if self._hybrid else choices

    def flat_masks(self, allowed: Array) -> Array:
        """An int8 row per slot, 1 where allowed, with an entry for each option of the space."""
        if self._merged:
            first, *others = split_branches(allowed, self.branches)
            for other in others:
                pairs = first[:, :, None] & other[:, None, :]
                first = pairs.reshape(len(allowed), first.shape[1] * other.shape[1])
            allowed = first
        return allowed.astype(np.int8)

    def sample_mask(self, flat: Array) -> Any:
        """One row of `flat_masks`, in the form that `space.sample` takes."""
        if self._scored:
            return None
        mask = flat if self._single else tuple(split_branches(flat, self.branches))
        return {"continuous": None, "discrete": mask} if self._hybrid else mask

    def read_mask(self, mask: Any) -> list[Array] | None:
        """A mask in either format, as one bool array per branch."""
        if isinstance(mask, Mapping):
            mask = mask["discrete"]
        if mask is None:
            return None
        flat = np.concatenate([np.ravel(part) for part in mask]).astype(bool)
        if not self._merged:
            return split_branches(flat, self.branches)
        grid, axes = flat.reshape(self.branches), range(len(self.branches))
        return [np.asarray(grid.any(axis=tuple(a for a in axes if a != kept))) for kept in axes]

    def _decode(
        self, name: str, action: Any, lead: tuple[int, ...], allowed: Array | None
    ) -> tuple[Array | None, Array | None]:
        if self._hybrid:
            if not isinstance(action, Mapping) or set(action) != {"continuous", "discrete"}:
                error = InvalidValueError if isinstance(action, Mapping) else InvalidTypeError
                raise error(
                    f"{name} must be a dict with the keys 'continuous' and 'discrete', got "
                    f"{reprlib.repr(action)}. With flatten_hybrid=True it would be one array."
                )
            floats = _floats(f"{name}['continuous']", action["continuous"], (*lead, self.size))
            choices = self._choices(f"{name}['discrete']", action["discrete"], lead)
            return self._to_unit(floats), choices
        if not self.branches:
            return self._to_unit(_floats(name, action, (*lead, self.size))), None
        if not self._scored:
            return None, self._choices(name, action, lead)
        floats = _floats(name, action, (*lead, self.size + sum(self.branches)))
        scores = floats[..., self.size :]
        if allowed is not None:
            scores = np.where(allowed.reshape(scores.shape), scores, -np.inf)
        best = np.stack([part.argmax(-1) for part in split_branches(scores, self.branches)], -1)
        return self._to_unit(floats[..., : self.size]) if self.size else None, best

    def _to_unit(self, floats: Array) -> Array:
        if self._rescaled:
            low, high = self._low.astype(np.float64), self._high.astype(np.float64)
            floats = (np.clip(floats, low, high) - low) / (high - low) * 2 - 1
        return as_float32(floats)

    def _choices(self, name: str, action: Any, lead: tuple[int, ...]) -> Array:
        array = _shaped(name, action, lead if self._single else (*lead, len(self.branches)))
        if array.dtype.kind != "i":
            array = as_int32(name, array)
        require_options(name, array, [self._combinations] if self._single else self.branches)
        if self._single and len(self.branches) > 1:
            return np.stack(np.unravel_index(array, self.branches), -1)
        return array.reshape(*lead, len(self.branches))


def _shaped(name: str, action: Any, shape: tuple[int, ...]) -> Array:
    array = numeric_array(name, action)
    if shape == (1,) and not array.ndim:
        array = array.reshape(1)
    require_shape(name, array, shape)
    return array


def _floats(name: str, action: Any, shape: tuple[int, ...]) -> Array:
    array = _shaped(name, action, shape)
    require_finite(name, array)
    return array


def _bounds(bounds: Any, size: int) -> tuple[Array, Array]:
    if bounds is None:
        bounds = (-1, 1)
    elif not size:
        raise InvalidValueError("action_bounds is given, but there are no continuous actions.")
    if not isinstance(bounds, Sequence | np.ndarray) or len(bounds) != 2:
        raise InvalidTypeError(f"action_bounds must be a pair (low, high), got {bounds!r}.")
    low, high = (as_float32(numeric_array("action_bounds", bound)) for bound in bounds)
    if {low.shape, high.shape} - {(), (size,)} or not np.all(
        np.isfinite(low) & np.isfinite(high) & (low < high)
    ):
        raise InvalidValueError(
            f"action_bounds must be finite with low < high, each one number or {size}, "
            f"got {bounds!r}."
        )
    return np.full(size, low, np.float32), np.full(size, high, np.float32)
