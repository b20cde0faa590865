"""A Gymnasium environment behind the step protocol."""

from __future__ import annotations

from typing import Any

import gymnasium

from ..envs import validation
from ..envs.errors import InvalidTypeError
from .common.adapter import Adapter
from .common.from_base import ByAgent, FromBase
from .common.gymnasium_version import wrapper_attr
from .spaces.space_to_spec import SpaceMap

_AGENT = "the agent"


class FromGymnasium(FromBase):
    """A `gymnasium.Env` as a `BaseEnv` with one agent, which restarts when its episode ends.

    Discrete observations come one-hot. Continuous actions are taken in [-1, 1] and scaled to the
    box. Masks are read from `info["action_mask"]`, a dict observation, or `action_masks()`.
    The rest of the info is in each batch's `info`, from which the adapters pass it on.

    Args:
        env: Its spaces may be made of Box, Discrete, MultiDiscrete, MultiBinary, Dict and Tuple.
        behavior_name: The name of the one behavior. The default is the id's name, or `"Gymnasium"`.
        channels_first: Whether observations of three dimensions have their channels first. By
            default that is read from each one's shape.
    """

    @validation.checks_option_names
    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        behavior_name: str | None = None,
        *,
        channels_first: bool | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InvalidTypeError(
                f"env must be one gymnasium.Env, as gym.make returns, got {type(env).__name__}."
            )
        name = behavior_name or (env.spec.name if env.spec else "Gymnasium")
        own = SpaceMap(env.observation_space, env.action_space, channels_first)
        super().__init__(env, {name: own}, {_AGENT: name})
        method = wrapper_attr(env, "action_masks")
        # Our own adapter offers the method always, and puts any real mask into the info.
        self._has_method = bool(method) and not isinstance(getattr(method, "__self__", 0), Adapter)

    def _reset_env(self, **arguments: Any) -> tuple[ByAgent, ByAgent]:
        observation, info = self.env.reset(**arguments)
        return {_AGENT: observation}, {_AGENT: self._with_mask(info)}

    def _step_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observation, reward, terminated, truncated, info = self.env.step(actions[_AGENT])
        return (
            {_AGENT: observation},
            {_AGENT: reward},
            {_AGENT: terminated},
            {_AGENT: truncated},
            {_AGENT: self._with_mask(info)},
        )

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._has_method and "action_mask" not in info:
            info = {**info, "action_mask": self.env.get_wrapper_attr("action_masks")()}
        return {**info, "acting": True}
