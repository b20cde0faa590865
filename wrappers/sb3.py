"""One batched environment as a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..envs import validation
from ..envs.errors import InvalidValueError, StateError, import_extra
from ..envs.protocol.arrays import Array
from ..envs.protocol.slots import Actions, TimeStep, as_list
from .common.adapter import FAILED
from .common.vector_adapter import ROW_OPTIONS, VectorAdapter
from .spaces.behavior_codec import with_source_infos

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv
else:
    VecEnv = import_extra("stable_baselines3.common.vec_env", "sb3", "ToVecEnv").VecEnv

__all__ = ["ToVecEnv"]


class ToVecEnv(VectorAdapter, VecEnv):  # type: ignore[misc, unused-ignore]
    """A `BaseEnv` as a Stable-Baselines3 `VecEnv`, with a row per agent and one shared policy.

    A member of a group that finishes early keeps its row until the group ends, and shares the
    group's reward and flags. An agent of `FromPettingZoo` keeps its row until the game ends. While
    a row waits, or is silent, `info["acting"]` is false and its action is ignored.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        behavior: Which behavior to drive, or a list of some with equal spaces. The others get empty
            actions.
        max_episode_steps: The time limit. For the suite's environments only.
        max_agents: How many rows there are; by default, as many as there are agents at the start.
        allow_idle: Let a row be without an agent, as when agents restart at different times.
        **options: See `AdapterOptions`. Stable-Baselines3 has no dict actions, so hybrid actions
            need `flatten_hybrid=True`. Masks are flat here, and `safe_keys` is on.
    """

    _alternatives = "ToPettingZooParallel, whose agents may come and go"

    def __init__(
        self,
        env: Any,
        *,
        behavior: str | Sequence[str] | None = None,
        max_episode_steps: int | None = None,
        max_agents: int | None = None,
        allow_idle: bool = False,
        **options: Any,
    ) -> None:
        if options.get("mask_format", "sample") == "sample":
            options["mask_format"] = "flat"
        self._attach(env, {"safe_keys": True, **options}, ROW_OPTIONS)
        self._open_rows(behavior, max_episode_steps, max_agents, allow_idle, hold=True)
        codec = self._codec
        if codec.actions.space.shape is None:
            raise InvalidValueError(
                "Stable-Baselines3 has no dict actions: use flatten_hybrid=True."
            )
        VecEnv.__init__(self, codec.size, codec.observations.space, codec.actions.space)
        self._pending: tuple[Actions, Array | None] | None = None

    def reset(self) -> Any:
        """Start new episodes, with what `seed` and `set_options` have set."""
        seed = validation.optional_integer("seed", self._seeds[0])  # Row i gets seed + i anyway.
        (time_step,) = self._reset_slots(seed, self._merged_options())
        self._require_full(time_step)
        self._codec.remember_masks(time_step)
        self._reset_seeds()
        self._reset_options()
        self._pending = None
        self.reset_infos = self._infos(time_step)
        return self._codec.observations.batch(time_step.obs)

    def step_async(self, actions: Any) -> None:
        """Check the actions, and keep them for `step_wait`."""
        if self._not_ready:
            raise StateError(self._not_ready)
        decoded = self._codec.actions.batch(actions, self.num_envs, self._codec.allowed)
        self._pending = copy.deepcopy(decoded), self._codec.validate(decoded)

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        """Step. A row that ends shows its next first observation, and the last in its info."""
        if self._not_ready or self._pending is None:
            raise StateError(self._not_ready or "There are no actions: call step_async() first.")
        (actions, illegal), self._pending, self._not_ready = self._pending, None, FAILED
        (time_step,) = self._slots.step((actions,))
        infos = self._infos(time_step, illegal)
        for info, ended, cut in zip(
            infos, as_list(time_step.terminated), as_list(time_step.truncated), strict=True
        ):
            info["TimeLimit.truncated"] = cut and not ended
        if restart := self._restart_ended(time_step):
            final = dict(zip(restart.ended, restart.final_observations, strict=True))
            first_infos = self._infos(restart.first, rows=restart.rows)
            for row, info in zip(restart.rows.tolist(), first_infos, strict=True):
                if row in final:
                    infos[row]["terminal_observation"], self.reset_infos[row] = final[row], info
                else:  # It was empty.
                    infos[row].update(info)
        self._not_ready = None
        if self._window:
            self._draw()
        rewards = np.asarray(self._codec.rewards(time_step), np.float32)
        dones = np.logical_or(time_step.terminated, time_step.truncated)
        return self._codec.observations.batch(time_step.obs), rewards, dones, infos

    def action_masks(self) -> Array:
        """A flat mask per row, 1 where allowed."""
        return self._codec.masks()

    def get_images(self) -> Sequence[Array | None]:
        """A picture per row, of the copy of the game that it is in."""
        return self._draw_rows()

    def render(self, mode: str | None = None) -> Any:
        """Draw the first few agents in `render_mode`."""
        return self._draw()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The attribute of this adapter, or else of the environment, once for each index."""
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set an attribute. All rows are one environment, so it cannot be set for some alone."""
        self._require_all_rows(f"set_attr({attr_name!r})", indices)
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        """Call a method once, for all rows. `action_masks` gives each row its own result."""
        if method_name == "action_masks":
            return list(self.action_masks()[list(self._get_indices(indices))])
        self._require_all_rows(f"env_method({method_name!r})", indices)
        result = getattr(self._owner(method_name), method_name)(*method_args, **method_kwargs)
        return [result] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """Always false: there are no Gymnasium wrappers inside. Use `VecMonitor` for statistics."""
        return [False for _ in self._get_indices(indices)]

    def _infos(
        self, time_step: TimeStep, illegal: Array | None = None, rows: Array | slice = slice(None)
    ) -> list[dict[str, Any]]:
        infos = [{"acting": own} for own in as_list(self._acting(time_step))]
        self._codec.fill_infos(infos, time_step, illegal)
        return with_source_infos(infos, self._slots.take_infos(0, rows))

    def _merged_options(self) -> dict[str, Any]:
        """One value for an option that all rows share, and otherwise a list with one per row."""
        merged = {}
        for name in {name for options in self._options for name in options}:
            values: list[Any] = [options.get(name) for options in self._options]
            merged[name] = (
                values[0] if all(np.array_equal(v, values[0]) for v in values) else values
            )
        return merged

    def _owner(self, name: str) -> Any:
        return self if hasattr(self, name) else self.base_env

    def _require_all_rows(self, call: str, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InvalidValueError(
                f"{call} applies to all rows, which are one environment; got indices={indices!r}."
            )
