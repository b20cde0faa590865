"""The options that all adapters share."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from ...envs import validation

RENDER_MODES = ("ansi", "rgb_array", "human")


@dataclasses.dataclass(frozen=True)
class AdapterOptions:
    """Keyword arguments of every adapter.

    Attributes:
        uint8_visual: Map images from their bounds to uint8 0..255.
        flatten_branched: Merge the discrete branches into one `Discrete`.
        flatten_hybrid: Take one `Box`: the continuous part, then a score per discrete option. In
            each branch the highest allowed score wins.
        action_bounds: The (low, high) from which continuous actions are rescaled to [-1, 1].
        mask_format: `"sample"` fits `action_space.sample(mask=...)`; `"flat"` is one array.
            `"observation"` is `"sample"`, and also makes the observation a `Dict` of `observation`
            and a flat `action_mask`.
        strict_masks: Refuse a masked action, where it would otherwise be passed on and flagged.
        group_reward: `"add"` adds it to the reward; `"separate"` puts it in the info only.
        max_empty_steps: After how many steps in a row without a decision to give up.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        safe_keys: Give a `Dict` observation keys that PyTorch takes as names of modules, as
            Stable-Baselines3 needs: `Agent.Rotation` becomes `Agent_Rotation`.
    """

    uint8_visual: bool = False
    flatten_branched: bool = False
    flatten_hybrid: bool = False
    action_bounds: tuple[ArrayLike, ArrayLike] | None = None
    mask_format: str = "sample"
    strict_masks: bool = False
    group_reward: str = "add"
    max_empty_steps: int = 1000
    render_mode: str | None = None
    safe_keys: bool = False

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.default is False:
                validation.flag(field.name, getattr(self, field.name))
        validation.choice("mask_format", self.mask_format, ("sample", "flat", "observation"))
        validation.choice("group_reward", self.group_reward, ("add", "separate"))
        validation.integer("max_empty_steps", self.max_empty_steps, minimum=1)
        validation.choice("render_mode", self.render_mode, (None, *RENDER_MODES))

    @property
    def observes_masks(self) -> bool:
        """Whether the mask is a part of the observation."""
        return self.mask_format == "observation"

    @classmethod
    def read(cls, given: Mapping[str, Any], others: Iterable[str] = ()) -> AdapterOptions:
        """Check keyword arguments. `others` are the caller's own, to suggest for a misspelling."""
        validation.refuse_unknown_options(given, [*SHARED_OPTIONS, *others])
        return cls(**given)


SHARED_OPTIONS = tuple(field.name for field in dataclasses.fields(AdapterOptions))
