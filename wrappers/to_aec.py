"""Any number of agents and behaviors as a PettingZoo AEC environment."""

from __future__ import annotations

import copy
import operator
from collections import deque
from typing import Any

from gymnasium import spaces
from pettingzoo.utils.env import AECEnv

from ..envs.errors import InvalidValueError, StateError
from ..envs.protocol.arrays import Array
from ..envs.protocol.validated_env import NOT_RESET
from .common.adapter import ENDED
from .common.named_adapter import ByAgent
from .to_parallel import ToPettingZooParallel


class ToPettingZooAEC(AECEnv):  # type: ignore[type-arg]
    """A `BaseEnv` as a `pettingzoo.AECEnv`. It takes the arguments of `ToPettingZooParallel`.

    In each cycle those who have ended take their last turn, with the action `None`, and then those
    who must decide take theirs. The simulation moves after the last. A silent agent gets no turn.

    PettingZoo's `aec_to_parallel` needs a turn for every agent in every cycle. So
    `metadata["is_parallelizable"]` is true only for an environment that is known to have no silent
    agents. `ToPettingZooParallel` takes any.
    """

    metadata = {**ToPettingZooParallel.metadata, "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, env: Any, **options: Any) -> None:
        self._parallel = ToPettingZooParallel(env, **options)
        self.metadata = {**self.metadata, "is_parallelizable": self._parallel._decides_together}
        self.base_env = env
        self.render_mode = self._parallel.render_mode
        self.possible_agents = self._parallel.possible_agents
        self.agents = []
        self._turns: deque[str] = deque()
        self._observations: ByAgent = {}
        self._rewarded = False  # Whether `rewards` still holds what the last cycle paid.
        self._unseen: ByAgent = {}  # The infos of those who have had no turn since.

    @property
    def max_cycles(self) -> int | None:
        """The number of simulation steps after which all agents are truncated."""
        return self._parallel.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        self._parallel.max_cycles = steps

    @property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        return self._parallel.state_space

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's observation space, the same object on every call."""
        return self._parallel.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's action space, the same object on every call."""
        return self._parallel.action_space(agent)

    @property
    def observation_spaces(self) -> dict[str, spaces.Space[Any]]:  # type: ignore[override]
        """The observation space of each possible agent."""
        return self._parallel.observation_spaces

    @property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:  # type: ignore[override]
        """The action space of each possible agent."""
        return self._parallel.action_spaces

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start an episode."""
        observations, infos = self._parallel.reset(seed, options)
        self._observations, self._cumulative_rewards, self._unseen = {}, {}, {}
        rewards, flags = dict.fromkeys(observations, 0.0), dict.fromkeys(observations, False)
        self._begin_cycle(observations, rewards, flags, dict(flags), infos)

    def step(self, action: Any) -> None:
        """Take the selected agent's turn."""
        problem = self._parallel._not_ready
        if not self._turns or problem not in (None, ENDED):
            raise StateError(problem)
        agent = self._turns[0]
        if self.terminations[agent] or self.truncations[agent]:
            self._remove(agent, action)
        else:
            self._parallel._check_action(agent, action)
            self._actions[agent] = copy.deepcopy(action.detach() if _is_tensor(action) else action)
            self._cumulative_rewards[agent] = 0.0
        self._turns.popleft()
        if self._rewarded:
            self.rewards, self._rewarded = dict.fromkeys(self.agents, 0.0), False
        if self._turns:
            self.agent_selection = self._turns[0]
        elif self.agents:
            self._begin_cycle(*self._parallel.step(self._actions))

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """What the selected agent sees, and has been paid since its last turn."""
        if not self._turns:
            raise StateError(self._parallel._not_ready)
        return super().last(observe)

    def observe(self, agent: str) -> Any:
        """The agent's latest observation, or `None` if it has not appeared."""
        self._parallel._dicts(agent)
        if not self._observations:
            raise StateError(NOT_RESET)
        return copy.deepcopy(self._observations.get(agent))

    def action_masks(self) -> dict[str, Array]:
        """Each live agent's mask with its branches concatenated, 1 where allowed."""
        return self._parallel.action_masks()

    @property
    def parameters(self) -> dict[str, float]:
        """What `set_parameters` can change, with the values under which new episodes start."""
        return self._parallel.parameters

    def set_parameters(self, **parameters: float) -> None:
        """Change the environment's difficulty, for each agent from its next episode on."""
        self._parallel.set_parameters(**parameters)

    def state(self) -> Array:
        """The suite's true state; for other environments, all latest observations in a row."""
        return self._parallel.state()

    def render(self) -> Any:
        """Draw the agents in `render_mode`."""
        return self._parallel.render()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._parallel.close()

    def _begin_cycle(
        self,
        obs: ByAgent,
        rewards: ByAgent,
        terminations: ByAgent,
        truncations: ByAgent,
        infos: Any,
    ) -> None:
        self.possible_agents = self._parallel.possible_agents
        self.agents = [agent for agent in self.possible_agents if agent in obs]
        self._observations.update(obs)
        self.rewards, self.infos = rewards, infos
        self.terminations, self.truncations = terminations, truncations
        for agent, reward in rewards.items():
            self._cumulative_rewards[agent] = self._cumulative_rewards.get(agent, 0.0) + reward
        for agent, earlier in self._unseen.items():
            for key, add in (("group_reward", operator.add), ("illegal_action", operator.or_)):
                if key in earlier:
                    infos[agent][key] = add(earlier[key], infos[agent][key])
            infos[agent] = {**earlier, **infos[agent]}
        self._rewarded = True
        self._actions: ByAgent = {}
        ended = [agent for agent in self.agents if terminations[agent] or truncations[agent]]
        self._turns = deque([*ended, *(agent for agent in self.agents if infos[agent]["acting"])])
        self._unseen = {agent: infos[agent] for agent in set(self.agents).difference(self._turns)}
        self.agent_selection = self._turns[0]

    def _remove(self, agent: str, action: Any) -> None:
        if action is not None:
            raise InvalidValueError(f"{agent} has ended, so its action must be None, got {action}.")
        self.agents.remove(agent)
        for table in (self.rewards, self.terminations, self.truncations, self.infos):
            del table[agent]
        del self._cumulative_rewards[agent]


def _is_tensor(action: Any) -> bool:
    return hasattr(action, "detach")
