"""A PettingZoo environment behind the step protocol."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pettingzoo.utils.env import AECEnv, ParallelEnv

from ..envs import validation
from ..envs.errors import InvalidTypeError, InvalidValueError
from ..envs.protocol.abilities import NamedAgents
from .common.agent_names import behavior_of
from .common.from_base import ByAgent, FromBase
from .common.pettingzoo_version import require_modern_pettingzoo
from .common.turns import Turns
from .spaces.space_to_spec import SpaceMap


class FromPettingZoo(FromBase, NamedAgents):
    """A PettingZoo environment as a `BaseEnv`, which restarts when its last agent has ended.

    Agents share a behavior if their spaces are equal and their names differ only in a final number:
    `speaker_0` belongs to `speaker`. Spaces and masks are mapped as in `FromGymnasium`.
    `ToPettingZooParallel` and `ToPettingZooAEC` give the agents their original names back.

    Args:
        parallel_env: A `ParallelEnv`, or an `AECEnv`. Of the latter, a step is one turn, and only
            the agent whose turn it is decides.
        channels_first: As in `FromGymnasium`.
    """

    @validation.checks_option_names
    def __init__(self, parallel_env: Any, *, channels_first: bool | None = None) -> None:
        require_modern_pettingzoo()
        if not isinstance(parallel_env, ParallelEnv | AECEnv):
            raise InvalidTypeError(
                "parallel_env must be a ParallelEnv or an AECEnv, as pettingzoo.make returns, got "
                f"{type(parallel_env).__name__}."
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
        maps = {behavior: SpaceMap(*own, channels_first) for behavior, own in spaces_of.items()}
        super().__init__(parallel_env, maps, behaviors)
        self._turns = Turns(parallel_env) if isinstance(parallel_env, AECEnv) else None
        self._converted = _converted_turn_based_game(parallel_env)
        # Only our own adapter has agents that are present and silent, and it says whether it may.
        together = getattr(parallel_env.unwrapped, "_decides_together", True)
        self._decides_together = together and self._turns is None and self._converted is None

    @property
    def agent_names(self) -> Mapping[str, str]:
        return self._behavior_of

    def agent_name(self, agent_id: int) -> str:
        name: str = self._agents[agent_id % len(self._agents)]
        return name

    def _reset_env(self, **arguments: Any) -> tuple[ByAgent, ByAgent]:
        game = self._turns or self.env
        observations, infos = game.reset(**arguments)
        self._latest = {agent: observations[agent] for agent in game.agents}
        return dict(self._latest), self._with_turn(infos)

    def _step_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if self._turns:
            observations, rewards, terminations, truncations, infos = self._turns.step(actions)
            # Some games show nothing to an agent that has ended.
            self._latest.update(item for item in observations.items() if item[1] is not None)
            shown = {agent: self._latest[agent] for agent in observations}
            return shown, rewards, terminations, truncations, self._with_turn(infos)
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
        return shown, rewards, terminations, truncations, self._with_turn(infos)

    def _with_turn(self, infos: ByAgent) -> ByAgent:
        """In a game of turns, mark who is to move."""
        game = self.env if self._turns else self._converted
        if game is None:
            return infos
        return {a: {**infos.get(a, {}), "acting": a == game.agent_selection} for a in self._latest}


def _converted_turn_based_game(env: Any) -> Any:
    """The AEC game inside `turn_based_aec_to_parallel`, which asks all players for each move."""
    from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper

    while env is not None and not isinstance(env, turn_based_aec_to_parallel_wrapper):
        env = vars(env).get("env")
    return None if env is None else env.aec_env
