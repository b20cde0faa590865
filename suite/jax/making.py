"""Sorts `make`'s keyword arguments, and picks the convention."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from simple_rl_envs import making
from simple_rl_envs.catalogue import find
from simple_rl_envs.envs import TaskEnvironment, validation
from simple_rl_envs.envs.errors import InvalidTypeError
from simple_rl_envs.envs.task import Task
from simple_rl_envs.jax.gymnax_env import GymnaxEnv, LegacyGymnaxEnv
from simple_rl_envs.jax.jaxmarl_env import JaxMARLEnv
from simple_rl_envs.wrappers.common.options import AdapterOptions

_ADAPTER_OPTIONS = (
    "uint8_visual",
    "flatten_branched",
    "flatten_hybrid",
    "action_bounds",
    "group_reward",
)
_INSTEAD = {
    "num_envs": "use jax.vmap",
    "brain_names": "use jax.vmap",
    "seed": "pass jax.random.key(seed) to reset",
    "backend": "JAX compiles the rules itself",
    "strict_masks": "compiled code cannot raise",
}


def make_env(env_id: str | Task, given: Mapping[str, Any]) -> GymnaxEnv | JaxMARLEnv:
    """See `make`."""
    for name in given.keys() & _INSTEAD.keys():
        raise InvalidTypeError(f"{name} is no option in JAX: {_INSTEAD[name]}.")
    build: partial[TaskEnvironment]
    if isinstance(env_id, Task):
        name, options, build = type(env_id).__name__, dict(given), partial(TaskEnvironment, env_id)
    else:
        entry = find(env_id)
        name, options, build = entry.id, {**entry.adapter, **given}, partial(making.make, entry.id)
    own = [option for option in build().option_names if option not in _INSTEAD]
    env = build(**{option: options[option] for option in own if option in options})
    making.refuse_needless_holding(env.task, given)
    several = validation.flag("multi_agent", given.get("multi_agent", False))
    several |= env.task.members > 1 or env.task.grouped
    switch = "hold_finished" if several else "legacy_step"
    validation.refuse_unknown_options(given, [*own, *_ADAPTER_OPTIONS, "multi_agent", switch])
    switched = validation.flag(switch, options.get(switch, False))
    adapter = AdapterOptions(**{key: options[key] for key in _ADAPTER_OPTIONS if key in options})
    if several:
        return JaxMARLEnv(name, env, adapter, hold_finished=switched)
    return (LegacyGymnaxEnv if switched else GymnaxEnv)(name, env, adapter)
