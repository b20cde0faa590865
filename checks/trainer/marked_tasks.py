"""The marked environments that a `train` function is given, in each API that a task offers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo.utils.env import ParallelEnv

from ...envs.protocol.actions import ActionSpec
from ...envs.protocol.arrays import Array
from ...wrappers.common.from_base import ByAgent, FromBase
from ...wrappers.common.options import SHARED_OPTIONS, AdapterOptions
from ...wrappers.spaces.action_codec import ActionCodec
from ...wrappers.spaces.space_to_spec import SpaceMap
from .trace.stand_in.episodes import LIMIT
from .trace.stand_in.marked_env import MarkedTeam
from .trace.stand_in.player import Director
from .trace.stand_in.shell import Facts
from .trace.stand_in.team_shells import MASK, ParallelShell, TeamFacts, TeamForm

# Three tell a sum from a mean, and the next agent from the previous one.
_AGENTS = 3
_STATE_SIZE = 10
_ACTIONS = {"discrete": (0, 1), "continuous": (1, 0), "hybrid": (1, 1)}


def has_masks(actions: str, features: Sequence[str]) -> bool:
    return "masks" in features and actions == "discrete"


def observation_space(features: Sequence[str]) -> gym.spaces.Box:
    """The kind of space that the probes have."""
    if "images" in features:
        return gym.spaces.Box(0, 255, (3, 36, 48), np.uint8)
    return gym.spaces.Box(0.0, 1.0, (8,), np.float32)


def action_space(actions: str, features: Sequence[str], options: dict[str, Any]) -> gym.Space[Any]:
    """Likewise, under the options of `make_env`."""
    continuous, discrete = _ACTIONS[actions]
    spec = ActionSpec(continuous, (2 + has_masks(actions, features),) * discrete)
    shared = AdapterOptions(**{name: options[name] for name in options if name in SHARED_OPTIONS})
    return ActionCodec(spec, shared).space


class MarkedParallelEnv(ParallelEnv):  # type: ignore[type-arg]
    """Agents leave early if the trainer claims to credit groups, and has not asked to keep them."""

    metadata = {"name": "Trace", "render_modes": [], "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self, director: Director, actions: str, features: Sequence[str], **options: Any
    ) -> None:
        masks, observed = has_masks(actions, features), observation_space(features)
        chosen = action_space(actions, features, options)
        if masks and options.get("mask_format") == "observation":
            parts = {"observation": observed, MASK: gym.spaces.Box(0, 1, (3,), np.int8)}
            observed = gym.spaces.Dict(parts)  # type: ignore[assignment, arg-type]
        self.possible_agents = [f"agent_{index}" for index in range(_AGENTS)]
        self.agents, self.render_mode = [], None
        self.observation_spaces = dict.fromkeys(self.possible_agents, observed)
        self.action_spaces = dict.fromkeys(self.possible_agents, chosen)
        self.state_space = gym.spaces.Box(0.0, 1.0, (_STATE_SIZE,), np.float32)
        stay = options.get("fixed_agents") or options.get("hold_finished")
        facts = (Facts(observed, chosen, LIMIT, False, masks),) * _AGENTS
        team = TeamFacts(facts, leaves="groups" in features and not stay)
        info = {name: {"acting": True} for name in self.possible_agents}
        form = TeamForm(self.possible_agents, info, info, LIMIT, self.state_space)
        self._shell = ParallelShell(self, MarkedTeam(director, team, is_for_a_program=False), form)

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self._shell.reset()

    def step(self, actions: dict[str, Any]) -> Any:
        return self._shell.step(actions, dict)

    def state(self) -> Any:
        return self._shell.look_up("state", dict)


class ProtocolSpaces(SpaceMap):
    """The step protocol has its pixels between 0 and 1, where Gymnasium has bytes."""

    def __init__(self, actions: str, features: Sequence[str]) -> None:
        observed = observation_space(features)
        self._brightest = observed.high
        unit = gym.spaces.Box(0.0, 1.0, observed.shape, np.float32)
        super().__init__(unit, action_space(actions, features, {}), None)

    def observation(self, observation: Any) -> list[Array]:
        return super().observation(observation / self._brightest)


class Copies(FromBase):
    """Parallel environments behind the step protocol. They begin anew when all have ended."""

    def __init__(self, envs: Sequence[Any], behavior: str, spaces: SpaceMap) -> None:
        self._envs = envs
        agents = [(copy, name) for copy, env in enumerate(envs) for name in env.possible_agents]
        super().__init__(gym.Env(), {behavior: spaces}, dict.fromkeys(agents, behavior))

    def _reset_env(self, **arguments: Any) -> tuple[ByAgent, ByAgent]:
        observations, infos = _merged({copy: env.reset() for copy, env in enumerate(self._envs)})
        return observations, infos

    def _step_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        results = {
            copy: env.step({name: actions[copy, name] for name in env.agents})
            for copy, env in enumerate(self._envs)
            if env.agents
        }
        observations, rewards, terminations, truncations, infos = _merged(results)
        return observations, rewards, terminations, truncations, infos


def _merged(results: dict[int, Sequence[ByAgent]]) -> list[ByAgent]:
    """Each of the copies' dicts as one, by copy and name."""
    return [
        {(copy, name): own[name] for copy, own in zip(results, parts, strict=True) for name in own}
        for parts in zip(*results.values(), strict=True)
    ]
