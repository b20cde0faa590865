"""The tasks and probes as pure functions of JAX, in the conventions of gymnax and JaxMARL."""

from __future__ import annotations

from typing import Any

from simple_rl_envs.envs.errors import import_extra
from simple_rl_envs.envs.task import Task

__all__ = ["make"]


def make(env_id: str | Task, **options: Any) -> tuple[Any, Any]:
    """An environment whose `reset` and `step` run under `jit`, `vmap` and `scan`, and its params.

    An id of one agent follows gymnax 1.1, and one of several agents follows JaxMARL. Numbers have
    32 bits, unless JAX is in 64-bit mode when this is called.

    Args:
        env_id: An id, or a `Task` of your own.
        **options: The task's options; `max_steps`; `uint8_visual`, `flatten_branched`,
            `flatten_hybrid`, `action_bounds` and `group_reward`, as in the adapters; for one agent
            `legacy_step`, which makes `step` return five results; for several `hold_finished`.
            With `multi_agent=True`, an id of one agent follows JaxMARL too.
    """
    import_extra("jax", "jax", "simple_rl_envs.jax")
    from simple_rl_envs.jax.making import make_env

    env = make_env(env_id, options)
    return env, env.default_params
