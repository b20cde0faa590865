"""Plays an id through each API that it supports, the way a user's loop would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, cast

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.vector.utils import concatenate, iterate

from simple_rl_envs.catalogue import Entry
from simple_rl_envs.envs import RecordEnvironment, TaskEnvironment
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.envs.recording.scripted_policy import Players
from simple_rl_envs.envs.task import Move, Player, average
from simple_rl_envs.evaluation import play_side, sides
from simple_rl_envs.known import reference
from simple_rl_envs.making import make
from simple_rl_envs.policies import random_policy
from simple_rl_envs.wrappers.common.actor import Actor
from simple_rl_envs.wrappers.common.gymnasium_version import has_autoreset_modes
from simple_rl_envs.wrappers.common.pettingzoo_version import has_modern_pettingzoo
from simple_rl_envs.wrappers.common.rollout import Step, rollout
from simple_rl_envs.wrappers.common.turns import Turns


def apis(entry: Entry) -> list[str]:
    """The APIs through which the id can be played here."""
    if entry.api == "gymnasium":
        return ["protocol", "gymnasium", *["vector"] * has_autoreset_modes()]
    return ["protocol", "gymnasium", *["parallel", "aec"] * has_modern_pettingzoo()]


def play(entry: Entry, api: str, policy: str, episodes: int, seed: int) -> list[float]:
    """The returns of the `"expert"` or the `"random"` policy, as `evaluate` counts them."""
    seeds, expert = range(seed, seed + episodes), policy == "expert"
    if api in ("vector", "protocol"):
        return (_vector if api == "vector" else _protocol)(entry, expert, seeds)
    env: Any
    if api != "gymnasium":
        env = pettingzoo.make(cast(Any, api), entry.id, group_reward="separate")
    elif entry.api == "gymnasium":
        env = gymnasium.make(entry.id)
    else:
        env = _ByName(gymnasium.make(entry.id, joint_reward="list", group_reward="separate"))
    with closing(env):
        known, view = reference(entry.id), Turns(env) if api == "aec" else env
        actor = Actor(known.expert() if expert else random_policy(env, seed))
        return [
            average(play_side(view, actor, own, side, Actor(known.expert())) for side in sides(env))
            for own in seeds
        ]


class _ByName:
    """An environment in the joint form, with the dicts of a Parallel one."""

    def __init__(self, env: Any) -> None:
        self._env, self.close = env, env.close
        self.base_env, self.possible_agents = env.unwrapped.base_env, env.unwrapped.possible_agents

    def action_space(self, agent: str) -> Any:
        return self._env.action_space[self.possible_agents.index(agent)]

    def reset(self, seed: int | None) -> Any:
        self.agents = self.possible_agents
        observations, info = self._env.reset(seed=seed)
        return self._named(observations), self._infos(info)

    def step(self, actions: Any) -> Any:
        observations, rewards, ended, cut, info = self._env.step([actions[a] for a in self.agents])
        flags = [dict.fromkeys(self.agents, flag) for flag in (ended, cut)]
        self.agents = [] if ended or cut else self.agents
        return self._named(observations), self._named(rewards), *flags, self._infos(info)

    def _named(self, each: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, each, strict=True))

    def _infos(self, info: dict[str, Any]) -> dict[str, Any]:
        rows = zip(*info.values(), strict=True)
        return self._named(dict(zip(info, row, strict=True)) for row in rows)


class _Rows:
    """A vector environment whose rows stay in `agents` until their first episode ends."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, seed: int | None) -> Any:
        self.agents = list(range(self._env.num_envs))
        return self._env.reset(seed=seed)

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, infos = self._env.step(actions)
        paid = {row: float(rewards[row]) for row in self.agents}
        self.agents = [row for row in paid if not (terminated[row] or truncated[row])]
        return observations, paid, terminated, truncated, infos


def _vector(entry: Entry, expert: bool, seeds: range) -> list[float]:
    experts = [reference(entry.id).expert() for _ in seeds]

    def act(step: Step) -> Any:
        if not expert:
            return env.action_space.sample()
        masks = step.infos.get("action_mask", [None] * len(seeds))
        rows = zip(experts, iterate(env.observation_space, step.observations), masks, strict=True)
        each = [policy(observation, mask) for policy, observation, mask in rows]
        return concatenate(env.single_action_space, each, env.action_space.sample())

    with closing(gymnasium.make_vec(entry.id, num_envs=len(seeds))) as env:
        env.action_space.seed(seeds[0])
        steps = list(rollout(_Rows(env), act, seeds[0]))
    return [sum(step.rewards.get(row, 0.0) for step in steps) for row in range(len(seeds))]


def _protocol(entry: Entry, expert: bool, seeds: range) -> list[float]:
    rng = np.random.default_rng(seeds[0])
    with make(entry.id) as env:
        spec = env.task.spec.action_spec

        def at_random(obs: Sequence[Array], allowed: Sequence[Array] | None) -> Move:
            choices = [int(rng.choice(np.flatnonzero(options))) for options in allowed or ()]
            return Move(rng.uniform(-1, 1, spec.continuous_size).tolist(), choices)

        new_player = env.task.expert if expert else lambda: at_random
        return [
            average(_behavior(env, new_player, seed, name) for name in env.behavior_specs)
            for seed in seeds
        ]


def _behavior(
    env: TaskEnvironment, new_player: Callable[[], Player], seed: int, side: str
) -> float:
    """The return of one behavior in one episode, in which the expert plays any others."""
    own, rivals = Players(new_player), Players(env.task.expert)
    episodes = RecordEnvironment(env).stream(
        lambda name, decisions: (own if name == side else rivals)(name, decisions),
        episodes=env.task.members,
        seed=seed,
    )
    team = [episode for episode in episodes if episode.behavior == side]
    # Whoever stays to the end has seen all of the group's reward.
    shared = sum(team[-1].group_reward.tolist())
    return average(sum(episode.reward.tolist()) for episode in team) + shared
