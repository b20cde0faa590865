"""A PettingZoo Parallel environment behind the step protocol."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pettingzoo.utils.env import ParallelEnv

from ..envs import validation
from ..envs.errors import InvalidTypeError, InvalidValueError
from .common.agent_names import behavior_of
from .common.from_base import ByAgent, FromBase
from .common.pettingzoo_version import require_modern_pettingzoo
from .spaces.space_to_spec import SpaceMap
from .tracking.named_agents import NamedAgents


class FromPettingZoo(FromBase, NamedAgents):
    """A `pettingzoo.ParallelEnv` as a `BaseEnv`, which restarts when its last agent has ended.

    Agents share a behavior if their spaces are equal and their names differ only in a final number:
    `speaker_0` belongs to `speaker`. Spaces and masks are mapped as in `FromGymnasium`.
    `ToPettingZooParallel` and `ToPettingZooAEC` give the agents their original names back.
    """

    @validation.checks_option_names
    def __init__(self, parallel_env: Any) -> None:
        require_modern_pettingzoo()
        if not isinstance(parallel_env, ParallelEnv):
            raise InvalidTypeError(
                f"parallel_env must be a ParallelEnv, got {type(parallel_env).__name__}. "
                "Convert an AEC environment with pettingzoo.utils.aec_to_parallel."
            )
        if not getattr(parallel_env, "possible_agents", None):
            raise InvalidValueError("parallel_env must list its possible_agents.")
        spaces_of: dict[str, tuple[Any, Any]] = {}
        behaviors = {}
        for agent in parallel_env.possible_agents:
            own = (parallel_env.observation_space(agent), parallel_env.action_space(agent))
            behavior = behavior_of(agent)
            if spaces_of.setdefault(behavior, own) != own:
                behavior = str(agent)
                while spaces_of.setdefault(behavior, own) != own:
                    behavior += "_"
            behaviors[agent] = behavior
        maps = {behavior: SpaceMap(*own) for behavior, own in spaces_of.items()}
        super().__init__(parallel_env, maps, behaviors)

    @property
    def agent_names(self) -> Mapping[str, str]:
        return self._behavior_of

    def agent_name(self, agent_id: int) -> str:
        name: str = self._agents[agent_id % len(self._agents)]
        return name

    def _reset_env(self, **arguments: Any) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(**arguments)
        self._latest = {agent: observations[agent] for agent in self.env.agents}
        return dict(self._latest), infos

    def _step_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        present = set(self.env.agents)
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        # Some environments go on listing the dead, add keys that are no agents, or leave out a
        # last observation. An agent may also end in the step in which it appears.
        present.update(self.env.agents)
        for agent in observations.keys() - self._latest.keys():
            if rewards.get(agent) and (terminations.get(agent) or truncations.get(agent)):
                present.add(agent)
        self._latest.update((agent, observations[agent]) for agent in present & observations.keys())
        shown = {agent: self._latest[agent] for agent in self._agents if agent in present}
        return shown, rewards, terminations, truncations, infos
