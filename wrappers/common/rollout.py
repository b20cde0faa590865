"""The one loop that plays an episode. Other APIs are made to look like PettingZoo Parallel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import gymnasium as gym

#: The name of a Gymnasium environment's only agent.
SOLO = ""

_NONE: Mapping[Any, Any] = MappingProxyType({})


class Step(NamedTuple):
    """What a reset or a step gave, in dicts by agent. A reset has no actions, rewards or flags."""

    observations: Any
    infos: Any
    actions: Mapping[Any, Any] = _NONE
    rewards: Mapping[Any, Any] = _NONE
    terminated: Mapping[Any, Any] = _NONE
    truncated: Mapping[Any, Any] = _NONE


def rollout(env: Any, act: Callable[[Step], Any], seed: int | None = None) -> Iterator[Step]:
    """Reset, and then step with `act(latest step)` until no agent is left."""
    yield (step := Step(*env.reset(seed=seed)))
    while env.agents:
        actions = act(step)
        observations, rewards, terminated, truncated, infos = env.step(actions)
        yield (step := Step(observations, infos, actions, rewards, terminated, truncated))


class Solo:
    """A Gymnasium environment with the `reset`, `step` and `agents` of a Parallel one."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        self.possible_agents = [SOLO]
        self.agents: list[str] = []

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self._env.action_space

    def reset(self, seed: int | None = None) -> tuple[dict[str, Any], ...]:
        self.agents = [SOLO]
        return tuple({SOLO: part} for part in self._env.reset(seed=seed))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        _, _, terminated, truncated, _ = parts = self._env.step(actions[SOLO])
        self.agents = [] if terminated or truncated else [SOLO]
        return tuple({SOLO: part} for part in parts)
