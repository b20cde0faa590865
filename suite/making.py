"""Makes an id's environment, bare or behind an adapter, from one set of keyword arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from gymnasium.vector import VectorEnv

from simple_rl_envs import wrappers
from simple_rl_envs.catalogue import Entry, find
from simple_rl_envs.envs import TaskEnvironment, validation
from simple_rl_envs.envs.environment import DEFAULT_MAX_STEPS
from simple_rl_envs.envs.errors import InvalidValueError
from simple_rl_envs.envs.task import Task
from simple_rl_envs.wrappers.common.gymnasium_version import require_autoreset_modes
from simple_rl_envs.wrappers.common.options import SHARED_OPTIONS

GYMNASIUM_OPTIONS = ("behavior",)
VECTOR_OPTIONS = ("behavior", "autoreset_mode", "max_agents", "allow_idle")
PETTINGZOO_OPTIONS = ("hold_finished", "fixed_agents", "max_agents")
JOINT_OPTIONS = ("joint_reward", "hold_finished", "max_agents")


def make(env_id: str, **options: Any) -> TaskEnvironment:
    """The id's `BaseEnv`. Keyword arguments are those of its environment class."""
    entry = find(env_id)
    return entry.environment(**{**entry.options, **options})


def split_options(
    entry: Entry, given: Mapping[str, Any], own: Iterable[str]
) -> tuple[TaskEnvironment, dict[str, Any]]:
    """Make the environment from the options that are its, and return the adapter's beside it."""
    adapters = [*SHARED_OPTIONS, *own]
    if rest := given.keys() - {*adapters, "max_steps", "num_envs"}:
        validation.refuse_unknown_options(sorted(rest), [*make(entry.id).option_names, *adapters])
    env = make(entry.id, **{name: given[name] for name in given if name not in adapters})
    refuse_needless_holding(env.task, given)
    return env, {**entry.adapter, **{name: given[name] for name in given if name in adapters}}


def refuse_needless_holding(task: Task, options: Mapping[str, Any]) -> None:
    """Whoever asks for it on a task without groups expects agents to stay, and they would not."""
    if validation.flag("hold_finished", options.get("hold_finished", False)) and not task.grouped:
        raise InvalidValueError(
            f"hold_finished can have no effect: it keeps an agent until its group ends, and "
            f"{type(task).__name__} has no groups. To have every agent in every dict, PettingZoo's "
            "adapters take fixed_agents=True."
        )


def make_gymnasium(env_id: str, **options: Any) -> wrappers.ToGymnasium | wrappers.ToGymnasiumJoint:
    """The entry point of `gym.make`, which adds the time limit itself."""
    _refuse_max_steps(options)
    if "autoreset_mode" in options:  # Before 1.1, `make_vec` hands its options to this function.
        require_autoreset_modes("autoreset_mode")
    if (entry := find(env_id)).api == "pettingzoo":
        return _make_joint(entry, None, options)
    env, adapter = split_options(entry, {**options, "max_steps": None}, GYMNASIUM_OPTIONS)
    return wrappers.ToGymnasium(env, **adapter)


make_gymnasium.metadata = wrappers.ToGymnasium.metadata  # type: ignore[attr-defined]


def make_vector(
    env_id: str, max_episode_steps: int | None = None, **options: Any
) -> VectorEnv[Any, Any, Any]:
    """The entry point of `gym.make_vec`. As in `gym.make`, a limit of -1 means none."""
    _refuse_max_steps(options)
    given = DEFAULT_MAX_STEPS if max_episode_steps is None else max_episode_steps
    limit = None if given == -1 else validation.integer("max_episode_steps", given, minimum=1)
    if (entry := find(env_id)).api == "pettingzoo":
        return _make_joint_vector(entry, limit, **options)
    env, adapter = split_options(entry, {**options, "max_steps": limit}, VECTOR_OPTIONS)
    return wrappers.ToGymnasiumVector(env, max_episode_steps=limit, **adapter)


def _make_joint(
    entry: Entry, limit: int | None, options: Mapping[str, Any]
) -> wrappers.ToGymnasiumJoint:
    env, adapter = split_options(entry, {**options, "max_steps": None}, JOINT_OPTIONS)
    return wrappers.ToGymnasiumJoint(env, max_episode_steps=limit, **adapter)


def _make_joint_vector(
    entry: Entry, limit: int | None, num_envs: int = 1, autoreset_mode: Any = None, **options: Any
) -> VectorEnv[Any, Any, Any]:
    from simple_rl_envs.wrappers.joint_vector import MOST_COPIES, JointVector

    copies = validation.integer("num_envs", num_envs, 1, MOST_COPIES)
    first = validation.optional_integer("seed", options.get("seed"))
    seeds = [None] * copies if first is None else range(first, first + copies)
    listed = options.get("joint_reward") == "list"
    options = {"mask_format": "flat", **options, **({"joint_reward": "mean"} if listed else {})}
    makers = [partial(_make_joint, entry, limit, {**options, "seed": seed}) for seed in seeds]
    return JointVector(makers, autoreset_mode, listed)


def make_parallel(env_id: str, **options: Any) -> wrappers.ToPettingZooParallel:
    """The entry point of `pettingzoo.make("parallel", ...)`."""
    env, adapter = _for_pettingzoo(env_id, **options)
    return wrappers.ToPettingZooParallel(env, **adapter)


def make_aec(env_id: str, **options: Any) -> wrappers.ToPettingZooAEC:
    """The entry point of `pettingzoo.make("aec", ...)`."""
    env, adapter = _for_pettingzoo(env_id, **options)
    return wrappers.ToPettingZooAEC(env, **adapter)


def _for_pettingzoo(
    env_id: str, max_cycles: int | None = None, **options: Any
) -> tuple[TaskEnvironment, dict[str, Any]]:
    # `pettingzoo.make` passes the registered limit unasked, and none if it is given -1.
    if "max_steps" in options and max_cycles not in (None, DEFAULT_MAX_STEPS):
        raise InvalidValueError("max_cycles and max_steps set the same limit: give only one.")
    limit = validation.optional_integer("max_cycles", max_cycles, minimum=1)
    env, adapter = split_options(find(env_id), {"max_steps": limit, **options}, PETTINGZOO_OPTIONS)
    return env, {**adapter, "max_cycles": env.max_steps}


def _refuse_max_steps(options: Mapping[str, Any]) -> None:
    if "max_steps" in options:
        raise InvalidValueError(
            "Gymnasium owns the time limit here, so max_steps is refused: pass max_episode_steps."
        )
