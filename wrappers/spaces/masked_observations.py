"""Observations that hold the action mask, as those of PettingZoo's classic games do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs.errors import InvalidValueError
from ...envs.protocol.arrays import Array
from .action_codec import ActionCodec
from .observation_codec import ObservationCodec


class MaskedObservationCodec:
    """A `Dict` of `observation` and a flat `action_mask`. The slots' last array is `allowed`."""

    plain = False

    def __init__(self, observations: ObservationCodec, actions: ActionCodec) -> None:
        if not actions.branches:
            raise InvalidValueError(
                "mask_format='observation' can have no effect: continuous actions have no mask."
            )
        self._observations, self._actions = observations, actions
        (everything,) = actions.flat_masks(np.ones((1, sum(actions.branches)), bool))
        self.space: spaces.Space[Any] = spaces.Dict(
            observation=observations.space, action_mask=spaces.Box(0, 1, everything.shape, np.int8)
        )

    def batch(self, obs: list[Array]) -> Any:
        """The observations of all slots, as a vector environment gives them."""
        masks = self._actions.flat_masks(obs[-1])
        return {"observation": self._observations.batch(obs[:-1]), "action_mask": masks}

    def each(self, obs: list[Array]) -> Iterable[Any]:
        """The observation of each slot."""
        masks = self._actions.flat_masks(obs[-1])
        pairs = zip(self._observations.each(obs[:-1]), masks, strict=True)
        return [{"observation": own, "action_mask": mask} for own, mask in pairs]
