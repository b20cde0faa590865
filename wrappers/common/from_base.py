"""What `FromGymnasium` and `FromPettingZoo` share: named agents behind the protocol."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...envs.errors import InvalidValueError
from ...envs.protocol.actions import ActionTuple
from ...envs.protocol.arrays import Array, numeric_array
from ...envs.protocol.steps import DecisionSteps, TerminalSteps
from ...envs.protocol.validated_env import CLOSED, ValidatedEnv
from ..spaces.space_to_spec import SpaceMap
from .adapter import FAILED

ByAgent = Mapping[Any, Any]


class _Report(NamedTuple):
    agent: Any
    agent_id: int
    obs: list[Array]
    reward: float
    info: dict[str, Any]
    interrupted: bool = False
    forbidden: list[Array] | None = None


class FromBase(ValidatedEnv):
    """Drives an environment with PettingZoo's Parallel conventions, and resets it when all end."""

    def __init__(self, env: Any, maps: Mapping[str, SpaceMap], behavior_of: ByAgent) -> None:
        super().__init__({behavior: own.spec for behavior, own in maps.items()})
        self.env = env
        self._maps, self._behavior_of = maps, behavior_of
        self._agents = list(behavior_of)
        self._first_id = -len(self._agents)  # An id is this, plus the agent's place in `_agents`.
        self._place = {agent: place for place, agent in enumerate(self._agents)}

    @abstractmethod
    def _reset_env(self, **arguments: Any) -> tuple[ByAgent, ByAgent]:
        """The observations and infos of the live agents of a new episode."""

    @abstractmethod
    def _step_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """The five dicts of one step."""

    def close(self) -> None:
        if self._not_ready != CLOSED:
            super().close()
            self.env.close()

    def _reset(self, seed: int | None, options: Mapping[str, Any]) -> None:
        self._not_ready = FAILED
        self._ended = self._no_reports()
        self._begin(seed=seed, options=dict(options) or None)

    def _begin(self, **arguments: Any) -> None:
        observations, infos = self._reset_env(**arguments)
        count = len(self._agents)
        self._first_id = (self._first_id + count) % (2**31 // count * count)
        self._pending: dict[Any, float] = dict.fromkeys(observations, 0.0)  # Of each live agent.
        self._asking = self._no_reports()
        for agent, observation in observations.items():
            self._ask(agent, observation, infos.get(agent, {}))

    def _step(self, actions: Mapping[str, ActionTuple]) -> None:
        chosen = {}
        for behavior, asking in self._asking.items():
            own = self._maps[behavior]
            batch = actions.get(behavior) or own.spec.action_spec.empty_action(len(asking))
            for report, *row in zip(asking, batch.continuous, batch.discrete, strict=True):
                chosen[report.agent] = own.action(*row)

        self._not_ready = FAILED
        observations, rewards, terminations, truncations, infos = self._step_env(chosen)
        self._asking, self._ended = self._no_reports(), self._no_reports()
        for agent, observation in observations.items():
            self._pending[agent] = self._pending.get(agent, 0.0) + _reward(
                agent, rewards.get(agent, 0.0)
            )
            if terminations.get(agent) or truncations.get(agent):
                last = self._report(agent, observation, infos.get(agent, {}))
                last = last._replace(interrupted=not terminations.get(agent))
                self._ended[self._behavior_of[agent]].append(last)
                del self._pending[agent]
            else:
                self._ask(agent, observation, infos.get(agent, {}))
        if not self._pending:
            self._begin()
        self._not_ready = None

    def _no_reports(self) -> dict[str, list[_Report]]:
        return {behavior: [] for behavior in self._maps}

    def _ask(self, agent: Any, observation: Any, info: Mapping[str, Any]) -> None:
        if info.get("acting", True):
            behavior = self._behavior_of[agent]
            forbidden = self._maps[behavior].forbidden(observation, info)
            report = self._report(agent, observation, info)._replace(forbidden=forbidden)
            self._asking[behavior].append(report)

    def _report(self, agent: Any, observation: Any, info: Mapping[str, Any]) -> _Report:
        obs = self._maps[self._behavior_of[agent]].observation(observation)
        reward, self._pending[agent] = self._pending[agent], 0.0
        # Adapters give these in their own form.
        carried = {key: info[key] for key in info if key not in ("acting", "action_mask")}
        return _Report(agent, self._first_id + self._place[agent], obs, reward, carried)

    def _deciding(self, behavior: str) -> Array:
        return _ids(self._asking[behavior])

    def _steps(self, behavior: str) -> tuple[DecisionSteps, TerminalSteps]:
        spec, asking, ended = self._specs[behavior], self._asking[behavior], self._ended[behavior]
        decisions, terminals = DecisionSteps.empty(spec), TerminalSteps.empty(spec)
        for batch, reports in ((decisions, asking), (terminals, ended)):
            if reports:
                batch.obs = [np.stack(own) for own in zip(*(r.obs for r in reports), strict=True)]
                batch.reward = np.array([report.reward for report in reports], np.float32)
                batch.agent_id = _ids(reports)
                batch.group_id = np.zeros(len(reports), np.int32)
                batch.group_reward = np.zeros(len(reports), np.float32)
            if any(report.info for report in reports):
                batch.info = np.array([dict(report.info) for report in reports], object)
        terminals.interrupted = np.array([report.interrupted for report in ended], bool)
        if any(report.forbidden for report in asking):
            nothing = [np.zeros(size, bool) for size in spec.action_spec.discrete_branches]
            masks = zip(*(report.forbidden or nothing for report in asking), strict=True)
            decisions.action_mask = [np.stack(branch) for branch in masks]
        return decisions, terminals


def _reward(agent: Any, given: Any) -> float:
    reward = numeric_array(f"The reward of {agent}", given)
    if reward.size != 1 or np.isnan(reward).any():
        raise InvalidValueError(f"The reward of {agent} must be one number, not NaN; got {given}.")
    return float(reward.item())


def _ids(reports: list[_Report]) -> Array:
    return np.array([report.agent_id for report in reports], np.int32)
