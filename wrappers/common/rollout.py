"""Lets one loop play both Gymnasium and PettingZoo Parallel environments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

#: The name of a Gymnasium environment's only agent.
SOLO = ""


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
