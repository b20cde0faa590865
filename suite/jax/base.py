"""What the environments of both conventions share."""

from __future__ import annotations

from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.jax.actions import ActionDecoder
from simple_rl_envs.jax.episode import Episode, State
from simple_rl_envs.jax.interpreter import Run
from simple_rl_envs.jax.observations import Painter
from simple_rl_envs.jax.params import Params
from simple_rl_envs.jax.spaces import from_gymnasium
from simple_rl_envs.wrappers.common.options import AdapterOptions

T = TypeVar("T")


class JaxEnv:
    """A task as pure functions. It holds no state of any episode.

    Attributes:
        name: The id.
        task: The rules, with the options that they were made with.
        default_params: The params that a call takes if it is given none.
        paints_on_host: Whether the task's `paint` needs NumPy, and so leaves the compiled program.
    """

    def __init__(
        self, name: str, env: TaskEnvironment, options: AdapterOptions, *, both_flags: bool
    ) -> None:
        self.name, self.task = name, env.task
        self._separate = options.group_reward == "separate"
        self._episode = Episode(env.task, both_flags)
        self._decoder = ActionDecoder(env.task.spec.action_spec, options)
        self._painter = Painter(env.task, options.uint8_visual)
        self._action_space = from_gymnasium(self._decoder.space)
        self._observation_space = from_gymnasium(self._painter.space)
        self.paints_on_host = self._painter.on_host
        self.default_params = Params.of(env.task, self._episode.bits, env.max_steps)

    def agent(self, state: State) -> dict[str, Any]:
        """The fields that the task's rules keep, by name."""
        return self._episode.agent(state)

    def check(self, state: State) -> None:
        """Outside `jit`, raise the error that has turned the rewards to NaN, if there is one."""
        self._episode.check(state)

    def _params(self, params: Params | None) -> Params:
        return self.default_params if params is None else params

    def _observations(self, run: Run) -> list[Any]:
        return self._painter.paint(run.output("signals"))

    def _allowed(self, run: Run) -> list[jax.Array | None]:
        allowed = run.output("allowed")
        return [None] * self.task.members if allowed is None else list(allowed)

    def _rewards(
        self, state: State, own: jax.Array, shared: jax.Array | None
    ) -> tuple[jax.Array, dict[str, Any]]:
        """The reward to report, and the info that goes with it."""
        own = jnp.where(state.error != 0, jnp.nan, own)
        if self._separate:
            return own, {"group_reward": jnp.zeros_like(own) if shared is None else shared}
        return own if shared is None else own + shared, {}


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """One of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def jit_method(method: T) -> T:
    """Compile a method of an environment, which JAX tells from others by its identity."""
    return jax.jit(method, static_argnums=0)  # type: ignore[call-overload,unused-ignore]
