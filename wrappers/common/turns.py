"""A PettingZoo AEC environment with the calls of a Parallel one."""

from __future__ import annotations

from typing import Any


class Turns:
    """Each step is one agent's turn, and only that agent is in `agents`.

    A step's dicts hold the agent whose turn is next, and any that ended on the way there. A reward
    is all that the agent has been paid since its last turn.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self.agents: list[str] = []

    def reset(self, **arguments: Any) -> tuple[dict[str, Any], ...]:
        self._env.reset(**arguments)
        return self._read()[::4]

    def step(self, actions: Any) -> tuple[dict[str, Any], ...]:
        self._env.step(actions[self.agents[0]])
        return self._read()

    def _read(self) -> tuple[dict[str, Any], ...]:
        self.agents, reports = [], {}
        while self._env.agents:
            agent = self._env.agent_selection
            reports[agent] = _, _, terminated, truncated, _ = self._env.last()
            if not (terminated or truncated):
                self.agents = [agent]
                break
            self._env.step(None)
        return tuple({agent: own[part] for agent, own in reports.items()} for part in range(5))
