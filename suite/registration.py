"""Registers every id with Gymnasium and PettingZoo."""

from __future__ import annotations

import gymnasium
import pettingzoo

from simple_rl_envs.catalogue import NAMESPACE, PROBE_APIS, TASKS
from simple_rl_envs.envs.environment import DEFAULT_MAX_STEPS
from simple_rl_envs.known import reference
from simple_rl_envs.wrappers.common.gymnasium_version import has_autoreset_modes
from simple_rl_envs.wrappers.common.pettingzoo_version import has_modern_pettingzoo

_MAKING = "simple_rl_envs.making"


def register_all() -> None:
    """Register the ids that are not registered yet."""
    for task in TASKS:
        _register(task.id, has_threshold=True)
    for name in PROBE_APIS:
        _register(f"{NAMESPACE}/{name}", has_threshold=False)


def _register(env_id: str, *, has_threshold: bool) -> None:
    kwargs = {"env_id": env_id}
    if env_id not in gymnasium.registry:
        gymnasium.register(
            env_id,
            entry_point=f"{_MAKING}:make_gymnasium",
            # Without one, `make_vec` falls back on Gymnasium's own vector environments.
            vector_entry_point=f"{_MAKING}:make_vector" if has_autoreset_modes() else None,
            reward_threshold=reference(env_id).threshold if has_threshold else None,
            max_episode_steps=DEFAULT_MAX_STEPS,
            # The adapter enforces the order of calls itself, and every id passes the full
            # checker in the tests, so those two wrappers would only cost time.
            order_enforce=False,
            disable_env_checker=True,
            kwargs=kwargs,
        )
    if has_modern_pettingzoo() and env_id not in pettingzoo.parallel_registry:
        for kind in ("parallel", "aec"):
            maker = f"{_MAKING}:make_{kind}"
            pettingzoo.register(kind, env_id, maker, max_cycles=DEFAULT_MAX_STEPS, kwargs=kwargs)
