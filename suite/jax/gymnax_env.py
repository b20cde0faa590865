"""A task of one agent, in gymnax's convention."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.jax.base import JaxEnv, jit_method, select
from simple_rl_envs.jax.episode import State
from simple_rl_envs.jax.interpreter import Run
from simple_rl_envs.jax.params import Params
from simple_rl_envs.wrappers.common.options import AdapterOptions


class GymnaxEnv(JaxEnv):
    """Each function takes one copy of the game: map it over a batch with `jax.vmap`."""

    def __init__(self, name: str, env: TaskEnvironment, options: AdapterOptions) -> None:
        super().__init__(name, env, options, both_flags=True)

    @property
    def num_actions(self) -> int:
        """The number of discrete options, plus that of continuous actions."""
        return len(self._decoder.mask(None)) + self.task.spec.action_spec.continuous_size

    def action_space(self, params: Params | None = None) -> Any:
        """As in Gymnasium: `Discrete`, `MultiDiscrete`, `Box`, or a `Dict` for hybrid actions."""
        return self._action_space

    def observation_space(self, params: Params | None = None) -> Any:
        """A `Box`, or for several observations a `Dict`."""
        return self._observation_space

    @jit_method
    def reset(self, key: jax.Array, params: Params | None = None) -> tuple[Any, State]:
        """The first observation and state of a new episode."""
        state, run = self._episode.start(key, self._params(params))
        return self._observations(run)[0], state

    @jit_method
    def step(
        self, key: jax.Array, state: State, action: Any, params: Params | None = None
    ) -> tuple[Any, ...]:
        """Return `(obs, state, reward, terminated, truncated, info)`.

        After an end, `obs` and `state` are those of the next episode, and the last observation of
        the ended one is `info["final_observation"]`. On the last step before the time limit, both
        flags may be true.
        """
        final, state, reward, run, info = self._advance(key, state, action, params)
        terminated, truncated = run.output("terminated")[0], run.output("truncated")[0]
        fresh, first = self._episode.start(key, self._params(params), state)
        going_on = (final, state, self._readiness(run))
        restarted = (self._observations(first)[0], fresh, self._readiness(first))
        obs, state, readiness = select(terminated | truncated, restarted, going_on)
        info |= {"terminated": terminated, "truncated": truncated, "final_observation": final}
        if "action_mask" in readiness:
            info["final_action_mask"] = going_on[2]["action_mask"]
        return obs, state, reward, terminated, truncated, info | readiness

    @jit_method
    def get_obs(self, state: State, params: Params | None = None, key: Any = None) -> Any:
        """The observation of a state."""
        return self._observations(self._episode.observe(state))[0]

    @jit_method
    def action_mask(self, state: State) -> jax.Array:
        """A bool for each discrete option, branch after branch, true where it is allowed."""
        return self._decoder.mask(self._allowed(self._episode.observe(state))[0])

    def _advance(
        self, key: jax.Array, state: State, action: Any, params: Params | None
    ) -> tuple[Any, State, jax.Array, Run, dict[str, Any]]:
        actions = self._decoder.decode(action, self._allowed(self._episode.observe(state))[0])
        state, run = self._episode.advance(key, state, actions, self._params(params))
        paid = self._rewards(state, run.output("reward"), run.output("group_reward"))
        reward, info = jax.tree.map(lambda column: column[0], paid)
        info["discount"] = 1 - run.output("terminated")[0].astype(jnp.float32)
        return self._observations(run)[0], state, reward, run, info

    def _readiness(self, run: Run) -> dict[str, jax.Array]:
        """What the agent may do next, in the tasks that limit it."""
        info = {}
        if (allowed := self._allowed(run)[0]) is not None:
            info["action_mask"] = self._decoder.mask(allowed)
        if (acting := run.output("acting")) is not None:
            info["acting"] = acting[0]
        return info


class LegacyGymnaxEnv(GymnaxEnv):
    """The same with the step of gymnax before 1.1, which PureJaxRL expects."""

    @jit_method
    def step(
        self, key: jax.Array, state: State, action: Any, params: Params | None = None
    ) -> tuple[Any, ...]:
        """Return `(obs, state, reward, done, info)`. The two flags are still in `info`."""
        obs, state, reward, terminated, truncated, info = super().step(key, state, action, params)
        return obs, state, reward, terminated | truncated, info
