"""One agent as a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import gymnasium

from ..envs import validation
from ..envs.errors import InvalidTypeError, InvalidValueError, StateError
from ..envs.protocol.abilities import TimeLimit
from ..envs.protocol.arrays import Array
from ..envs.protocol.slots import TimeStep
from ..envs.protocol.validated_env import CLOSED
from .common.adapter import ENDED, FAILED, METADATA, Adapter, ResetNeededError
from .spaces.behavior_codec import BehaviorCodec, with_source_infos
from .tracking.rows import Rows

_MORE_AGENTS = (
    "ToGymnasium takes one agent, and behavior {!r} has {}. Use ToGymnasiumVector for independent "
    "agents, or else ToGymnasiumJoint or ToPettingZooParallel."
)


class ToGymnasium(Adapter, gymnasium.Env[Any, Any]):
    """A `BaseEnv` with one agent, as a `gymnasium.Env`.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        behavior: Which behavior to drive, if there are several. The others get empty actions.
        max_episode_steps: Truncate as `TimeLimit` does. It replaces the suite's own limit.
        **options: See `AdapterOptions`.
    """

    metadata = METADATA

    def __init__(
        self,
        env: Any,
        *,
        behavior: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._attach(env, options, ("behavior", "max_episode_steps"))
        self._last_step = validation.optional_integer("max_episode_steps", max_episode_steps, 1)
        if not isinstance(behavior, str | None):
            raise InvalidTypeError(
                f"behavior must be one name, got {behavior!r}. The vector adapters take several."
            )
        self._connect_rows(Rows(() if behavior is None else (behavior,)))
        (block,) = self._slots.blocks
        if block.size != 1:
            raise InvalidValueError(_MORE_AGENTS.format(block.behavior, block.size))
        self._codec = BehaviorCodec(block, self._settings)
        self.observation_space = self._codec.observations.space
        self.action_space = self._codec.actions.space
        self._steps = 0
        self._plain = self._slots.independent and not self._codec.separate  # It has no infos.
        self._set_limit(TimeLimit(None) if self._last_step else None)  # Steps are counted here.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. Without arguments, straight after an end, that is the one now due."""
        seed = validation.optional_integer("seed", seed)
        (time_step,) = self._reset_slots(seed, validation.reset_options(options))
        super().reset(seed=seed)
        self._steps = 0
        self._require_one_agent()
        if self._window:
            self._draw()
        return self._observation(time_step), self._info(time_step, None)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Act, and run on to the agent's next decision or its end."""
        if self._not_ready:
            raise (StateError if self._not_ready == CLOSED else ResetNeededError)(self._not_ready)
        codec = self._codec
        actions = codec.actions.one(action, codec.allowed)
        illegal = None if codec.allowed is None else codec.validate(actions)

        self._not_ready = FAILED
        (time_step,) = self._slots.step((actions,))
        obs, rewards, terminations, truncations, allowed, shared, live, _ = time_step
        self._steps += 1
        terminated = bool(terminations[0])
        truncated = bool(truncations[0]) or self._steps == self._last_step
        self._not_ready = ENDED if terminated or truncated else None
        if live and live[0]:
            self._require_one_agent()
        if self._window:
            self._draw()
        return (
            obs[0][0] if codec.observations.plain else self._observation(time_step),
            float((rewards if shared is None else codec.rewards(time_step))[0]),
            terminated,
            truncated,
            {} if allowed is None and self._plain else self._info(time_step, illegal),
        )

    def action_masks(self) -> Array:
        """The mask with its branches concatenated, 1 where allowed, as MaskablePPO wants it."""
        mask: Array = self._codec.masks()[0]
        return mask

    def render(self) -> Any:
        """Draw the agent in `render_mode`."""
        return self._draw()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._close()

    def _observation(self, time_step: TimeStep) -> Any:
        (observation,) = self._codec.observations.each(time_step.obs)
        return observation

    def _info(self, time_step: TimeStep, illegal: Array | None) -> dict[str, Any]:
        if time_step.allowed is None and self._plain:
            return {}
        self._codec.remember_masks(time_step)
        infos = self._codec.fill_infos([{}], time_step, illegal)
        return with_source_infos(infos, self._slots.take_infos(0))[0]

    def _require_one_agent(self) -> None:
        if self._slots.has_arrivals():
            self._not_ready = FAILED
            raise StateError(_MORE_AGENTS.format(self._behaviors[0], "just gained another"))
