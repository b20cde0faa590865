"""Independent agents as a Gymnasium vector environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import vector
from gymnasium.vector.utils import batch_space

from ..envs import validation
from ..envs.errors import InvalidTypeError, InvalidValueError, StateError
from ..envs.protocol.arrays import Array, numeric_array, require_shape
from ..envs.protocol.slots import IndependentSlots, Seeds, TimeStep
from .common.adapter import FAILED, METADATA
from .common.gymnasium_version import read_autoreset_mode, require_autoreset_modes
from .common.vector_adapter import ROW_OPTIONS, VectorAdapter


# Importing this must work on Gymnasium 0.29, which has no AutoresetMode and no generic VectorEnv.
class ToGymnasiumVector(VectorAdapter, vector.VectorEnv):
    """A `BaseEnv` of independent agents, as a `gymnasium.vector.VectorEnv` with a row for each.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        behavior: Which behavior to drive, or a list of some with equal spaces. The others get empty
            actions.
        autoreset_mode: An `AutoresetMode`. The suite's environments offer all three, and default to
            next-step. Others cannot pause one agent, so they offer same-step only.
        max_episode_steps: Truncate as `TimeLimit` does. For the suite's environments only.
        max_agents: How many rows there are; by default, as many as there are agents at the start.
        allow_idle: Let agents decide at different times. `infos["acting"]` is then false for a row
            that has no agent, or whose agent asks for no decision, and its action is ignored.
        **options: See `AdapterOptions`. Masks are always flat here.
    """

    metadata = METADATA
    _alternatives = "ToPettingZooParallel, or wrappers.sb3.ToVecEnv for groups"

    def __init__(
        self,
        env: Any,
        *,
        behavior: str | Sequence[str] | None = None,
        autoreset_mode: vector.AutoresetMode | str | None = None,
        max_episode_steps: int | None = None,
        max_agents: int | None = None,
        allow_idle: bool = False,
        **options: Any,
    ) -> None:
        require_autoreset_modes("ToGymnasiumVector")
        self._attach(env, options, (*ROW_OPTIONS, "autoreset_mode"))
        mode = read_autoreset_mode(autoreset_mode)
        self._open_rows(behavior, max_episode_steps, max_agents, allow_idle, hold=False)
        if not self._slots.independent:
            if mode not in (None, vector.AutoresetMode.SAME_STEP):
                raise InvalidValueError(
                    f"autoreset_mode={mode} must pause one agent while others play, which this "
                    f"environment cannot do. Use AutoresetMode.SAME_STEP, or {self._alternatives}."
                )
            mode = vector.AutoresetMode.SAME_STEP
        self.autoreset_mode = mode or vector.AutoresetMode.NEXT_STEP
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.num_envs = self._codec.size
        self.single_observation_space = self._codec.observations.space
        self.single_action_space = self._codec.actions.space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        next_step = self.autoreset_mode is vector.AutoresetMode.NEXT_STEP
        self._plain = next_step and not (self._codec.separate or allow_idle)  # It has no infos.
        self._manual = self.autoreset_mode is vector.AutoresetMode.DISABLED
        self._unreset = np.zeros(self.num_envs, bool)  # Rows that ended while autoreset is off.

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes, in all rows or in those that `options["reset_mask"]` marks.

        An integer seed gives row `i` the seed `seed + i`; a list gives each row its own.
        """
        seed, rest = self._read_seed(seed), dict(validation.reset_options(options))
        if "reset_mask" in rest:
            mask = self._read_mask(rest.pop("reset_mask"))
            time_step = self._reset_rows(mask, seed, rest)
        else:
            mask = np.ones(self.num_envs, bool)
            (time_step,) = self._reset_slots(seed, rest)
            self._require_full(time_step)
            self._codec.remember_masks(time_step)
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._unreset &= ~mask
        if self._window:
            self._draw()
        infos = self._infos(self._columns(time_step), self._slots.take_infos(0), mask)
        return self._codec.observations.batch(time_step.obs), infos

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Act in every row. Rewards are float64, as in `SyncVectorEnv`."""
        if self._not_ready:
            raise StateError(self._not_ready)
        codec = self._codec
        decoded = codec.actions.batch(actions, self.num_envs, codec.allowed)
        illegal = None if codec.allowed is None else codec.validate(decoded)
        if self._manual and self._unreset.any():
            raise StateError(
                f"Rows {np.flatnonzero(self._unreset).tolist()} have ended and autoreset is off: "
                "call reset(options={'reset_mask': ...}) first."
            )

        self._not_ready = FAILED
        time_step = self._slots.step((decoded,))[0]
        obs, reward, terminated, truncated, allowed, shared, _, _ = time_step
        infos = {} if self._plain and allowed is None else self._finish_step(time_step, illegal)
        self._not_ready = None
        if shared is not None:
            reward = codec.rewards(time_step)
        if type(terminated) is list:
            reward = np.array(reward, np.float64)
            terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        if self._window:
            self._draw()
        observations = obs[0] if codec.observations.plain else codec.observations.batch(obs)
        return observations, reward, terminated, truncated, infos  # type: ignore[return-value]

    def action_masks(self) -> Array:
        """A flat mask per row, 1 where allowed."""
        return self._codec.masks()

    def render(self) -> Any:
        """A frame per row; or with `"human"`, one window that shows the first few."""
        if self._window or not self.render_mode:
            return self._draw()
        return tuple(self._draw_rows())

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if any, and the adapted environment."""
        if hasattr(self, "num_envs"):  # Some Gymnasium versions also close a half-built object.
            self._close()

    def _finish_step(self, time_step: TimeStep, illegal: Array | None) -> dict[str, Any]:
        """Restart rows or note that they wait, as the mode demands, and build the infos."""
        columns, source = self._columns(time_step, illegal), self._slots.take_infos(0)
        everyone = np.ones(self.num_envs, bool)
        if self.autoreset_mode is not vector.AutoresetMode.SAME_STEP:
            self._unreset = np.logical_or(time_step.terminated, time_step.truncated)
            self._codec.remember_masks(time_step)
            return self._infos(columns, source, everyone)
        restart = self._restart_ended(time_step)
        if restart is None:
            return self._infos(columns, source, everyone)
        final: dict[str, Any] = {}
        if restart.ended:
            ended, final_obs = ~everyone, np.full(self.num_envs, None, object)
            for row, observation in zip(restart.ended, restart.final_observations, strict=True):
                ended[row], final_obs[row] = True, observation
            final = {"final_obs": final_obs, "final_info": self._infos(columns, source, ended)}
            final.update(_final_obs=ended, _final_info=ended.copy())
        for key, column in self._columns(restart.first).items():
            if key in columns:
                columns[key][restart.rows] = column
        if first_infos := self._slots.take_infos(0, restart.rows):
            source = source or [None] * self.num_envs
            for row, info in zip(restart.rows.tolist(), first_infos, strict=True):
                source[row] = info
        return {**self._infos(columns, source, everyone), **final}

    def _columns(self, time_step: TimeStep, illegal: Array | None = None) -> dict[str, Array]:
        columns = self._codec.info_columns(time_step, illegal)
        if self._rows.allow_idle:
            columns["acting"] = np.array(self._acting(time_step), bool)
        return columns

    def _infos(self, columns: Mapping[str, Array], source: Any, rows: Array) -> dict[str, Any]:
        """Gymnasium's layout: each key is zero outside `rows`, and has a `_key` that marks them."""
        infos: dict[str, Any] = {}
        for row, info in enumerate(source or ()):
            if info and rows[row]:
                infos = self._add_info(infos, {k: info[k] for k in info if k not in columns}, row)
        for key, column in columns.items():
            infos[key], infos[f"_{key}"] = column.copy(), rows.copy()
            infos[key][~rows] = 0
        return infos

    def _reset_rows(self, mask: Array, seed: Seeds, options: Mapping[str, Any]) -> TimeStep:
        if not (self._slots.independent and isinstance(self._slots, IndependentSlots)):
            raise InvalidValueError(
                "reset_mask must restart one agent while others play, which this environment "
                "cannot do. Its rows restart by themselves, under AutoresetMode.SAME_STEP."
            )
        if self._not_ready:
            raise StateError(self._not_ready)
        time_step = self._slots.reset_rows(np.flatnonzero(mask), seed, options)
        if time_step.allowed is not None and self._codec.allowed is not None:
            self._codec.allowed[mask] = time_step.allowed[mask]
        return time_step

    def _read_mask(self, given: Any) -> Array:
        mask = numeric_array("options['reset_mask']", given)
        if mask.dtype != bool:
            raise InvalidTypeError(f"options['reset_mask'] must hold bools, got {mask.dtype}.")
        require_shape("options['reset_mask']", mask, (self.num_envs,))
        return mask

    def _read_seed(self, seed: Any) -> Seeds:
        if isinstance(seed, np.ndarray):
            seed = seed.tolist()
        if isinstance(seed, str) or not isinstance(seed, Sequence):
            return validation.optional_integer("seed", seed)
        if len(seed) != self.num_envs:
            raise InvalidValueError(f"seed must hold {self.num_envs} seeds, got {len(seed)}.")
        return [validation.optional_integer(f"seed[{i}]", own) for i, own in enumerate(seed)]
