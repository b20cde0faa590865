"""What is known about each id: its optimum, what a blind policy earns, and who plays how."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simple_rl_envs.catalogue import Entry, find
from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.environment import DEFAULT_MAX_STEPS
from simple_rl_envs.envs.errors import InvalidValueError
from simple_rl_envs.envs.task import Player
from simple_rl_envs.making import JOINT_OPTIONS, PETTINGZOO_OPTIONS, VECTOR_OPTIONS, split_options
from simple_rl_envs.policies import Policy, SoloPolicy, TeamPolicy
from simple_rl_envs.wrappers.common.options import SHARED_OPTIONS, AdapterOptions

# How far the threshold lies along the way from the blind return to the optimal one.
_THRESHOLD = 0.75


@dataclass(frozen=True)
class Reference:
    """The known returns of an id under some options.

    Attributes:
        optimal_return: The best return. With several agents: their mean own return, plus the
            group's reward.
        blind_return: The mean return of the best known policy without the skill under test.
        threshold: The mean return from which the task counts as solved.
    """

    optimal_return: float
    blind_return: float
    threshold: float
    _entry: Entry = field(repr=False, compare=False)
    _env: TaskEnvironment = field(repr=False, compare=False)
    _options: AdapterOptions = field(repr=False, compare=False)

    def expert(self) -> Policy:
        """A new policy that earns `optimal_return`, from what any policy sees."""
        return self._policy(lambda seed: self._env.task.expert())

    def blind(self) -> Policy:
        """A new policy that earns `blind_return` on average."""
        return self._policy(self._env.task.blind)

    def _policy(self, new_player: Callable[[int], Player]) -> Policy:
        kind = TeamPolicy if self._entry.api == "pettingzoo" else SoloPolicy
        return kind(new_player, self._env.task.spec, self._options)


def reference(env_id: str, **options: Any) -> Reference:
    """The known returns and the expert of an id.

    It takes the keyword arguments of `gym.make`, `gym.make_vec`, `pettingzoo.make` and `make`.
    """
    entry, options = find(env_id), with_one_limit(options, "max_steps")
    env, adapter = split_options(
        entry, options, (*VECTOR_OPTIONS, *PETTINGZOO_OPTIONS, *JOINT_OPTIONS)
    )
    shared = AdapterOptions(**{name: adapter[name] for name in adapter if name in SHARED_OPTIONS})
    best, blind = env.task.optimal_return(env.max_steps), env.task.blind_return(env.max_steps)
    returns = (round(float(r), 9) for r in (best, blind, blind + _THRESHOLD * (best - blind)))
    return Reference(*returns, entry, env, shared)  # type: ignore[call-arg, arg-type]


def with_one_limit(options: dict[str, Any], name: str) -> dict[str, Any]:
    """The options with the time limit, whatever it was called, under `name`: `None` for none."""
    names = ("max_steps", "max_episode_steps", "max_cycles")
    given = [n for n in names if n in options and (n == "max_steps" or options[n] is not None)]
    if len(given) > 1:
        raise InvalidValueError(f"{' and '.join(given)} set the same limit: give only one.")
    limit = options[given[0]] if given else DEFAULT_MAX_STEPS
    unlimited = limit == -1 and given != ["max_steps"]
    return {
        **{n: options[n] for n in options if n not in names},
        name: None if unlimited else limit,
    }
