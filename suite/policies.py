"""Policies in an adapter's spaces, made from a task's players."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Protocol

import numpy as np
from gymnasium import Env, spaces

from simple_rl_envs.envs import BehaviorSpec
from simple_rl_envs.envs.protocol.masks import split_branches
from simple_rl_envs.envs.task import Player
from simple_rl_envs.wrappers.common.options import AdapterOptions
from simple_rl_envs.wrappers.spaces.action_codec import ActionCodec
from simple_rl_envs.wrappers.spaces.observation_codec import ObservationCodec


class Policy(Protocol):
    """A policy that the suite provides. Call `reset` before each episode."""

    def __call__(self, observation: Any, action_mask: Any = None) -> Any: ...

    def reset(self) -> None: ...


class TeamPolicy:
    """Takes and returns dicts by agent name, or tuples. Each agent has a player of its own."""

    def __init__(
        self, new_player: Callable[[int], Player], spec: BehaviorSpec, options: AdapterOptions
    ) -> None:
        self._new_player = new_player
        self._observations = ObservationCodec(
            spec.observation_specs, options.uint8_visual, options.safe_keys
        )
        self._actions = ActionCodec(spec.action_spec, options)
        self._observes_masks = options.observes_masks
        self._players: dict[Any, Player] = {}
        self._players_made = 0

    def reset(self) -> None:
        """Forget the episode."""
        self._players.clear()

    def __call__(self, observation: Any, action_mask: Any = None) -> Any:
        if not isinstance(observation, Mapping):
            each = [None] * len(observation) if action_mask is None else action_mask
            return tuple(map(self._act, count(), observation, each))
        masks: Mapping[Any, Any] = action_mask or {}
        return {name: self._act(name, own, masks.get(name)) for name, own in observation.items()}

    def _act(self, name: Any, observation: Any, mask: Any) -> Any:
        if name not in self._players:
            self._players[name] = self._new_player(self._players_made)
            self._players_made += 1
        if self._observes_masks:
            observation, mask = observation["observation"], observation["action_mask"]
        obs, allowed = self._observations.decode(observation), self._actions.read_mask(mask)
        return self._actions.encode(*self._players[name](obs, allowed))


class SoloPolicy(TeamPolicy):
    """Takes one observation and returns one action."""

    def __call__(self, observation: Any, action_mask: Any = None) -> Any:
        return self._act(None, observation, action_mask)


def random_policy(env: Any, seed: int) -> Callable[..., Any]:
    """Uniform allowed actions for a Gymnasium or PettingZoo environment, from its own spaces."""

    def sample(space: Any, mask: Any) -> Any:
        if isinstance(space, spaces.MultiDiscrete) and isinstance(mask, np.ndarray):
            mask = tuple(split_branches(mask, space.nvec.tolist()))
        return space.sample(None if isinstance(space, spaces.Box) else mask)

    if isinstance(env, Env):
        env.action_space.seed(seed)
        return lambda observation, action_mask=None: sample(env.action_space, action_mask)
    for number, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed + number)
    return lambda observations, action_mask: {
        agent: sample(env.action_space(agent), action_mask[agent]) for agent in observations
    }
