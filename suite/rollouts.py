"""Plays an id through each API that it supports, the way a user's loop would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.vector.utils import concatenate, iterate

from simple_rl_envs.catalogue import Entry
from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.envs.recording.scripted_policy import Players
from simple_rl_envs.envs.task import Move, Player, average
from simple_rl_envs.evaluation import TeamReturn, play_alone, play_team, sides
from simple_rl_envs.known import reference
from simple_rl_envs.making import make
from simple_rl_envs.policies import random_policy
from simple_rl_envs.wrappers.common.actor import Actor
from simple_rl_envs.wrappers.common.pettingzoo_version import has_modern_pettingzoo


def apis(entry: Entry) -> list[str]:
    """The APIs through which the id can be played here."""
    if entry.api == "gymnasium":
        return ["protocol", "gymnasium", "vector"]
    return ["protocol", "parallel", "aec"] if has_modern_pettingzoo() else ["protocol"]


def play(entry: Entry, api: str, policy: str, episodes: int, seed: int) -> list[float]:
    """The returns of the `"expert"` or the `"random"` policy, as `evaluate` counts them."""
    return _PLAYS[api](entry, policy == "expert", range(seed, seed + episodes))


def _actor(entry: Entry, expert: bool, env: Any, seed: int) -> Actor:
    return Actor(reference(entry.id).expert() if expert else random_policy(env, seed))


def _gymnasium(entry: Entry, expert: bool, seeds: range) -> list[float]:
    with closing(gymnasium.make(entry.id)) as env:
        actor = _actor(entry, expert, env, seeds[0])
        return [play_alone(env, actor, seed) for seed in seeds]


def _vector(entry: Entry, expert: bool, seeds: range) -> list[float]:
    env = gymnasium.make_vec(entry.id, num_envs=len(seeds))
    env.action_space.seed(seeds[0])
    space, experts = env.single_action_space, [reference(entry.id).expert() for _ in seeds]
    observations, infos = env.reset(seed=seeds[0])
    totals, playing = np.zeros(len(seeds)), np.ones(len(seeds), bool)
    while playing.any():
        actions = env.action_space.sample()
        if expert:
            masks = infos.get("action_mask", [None] * len(seeds))
            rows = zip(experts, iterate(env.observation_space, observations), masks, strict=True)
            each = [policy(observation, mask) for policy, observation, mask in rows]
            actions = concatenate(space, each, actions)
        observations, rewards, terminated, truncated, infos = env.step(actions)
        totals += rewards * playing
        playing &= ~(terminated | truncated)
    env.close()
    return [float(total) for total in totals]


def _pettingzoo(api: Any, play_side: Callable[..., float]) -> Callable[..., list[float]]:
    def returns(entry: Entry, expert: bool, seeds: range) -> list[float]:
        env = pettingzoo.make(api, entry.id, group_reward="separate")
        actor, rival = _actor(entry, expert, env, seeds[0]), _actor(entry, True, env, 0)
        totals = [
            average(play_side(env, actor, seed, side, rival) for side in sides(env))
            for seed in seeds
        ]
        env.close()
        return totals

    return returns


def _aec_side(env: Any, actor: Actor, seed: int, side: set[str], rival: Actor) -> float:
    actor.reset()
    rival.reset()
    env.reset(seed=seed)
    score = TeamReturn()
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        if agent in side:
            score.add(agent, reward, info["group_reward"])
        own, ended = actor if agent in side else rival, terminated or truncated
        env.step(
            None if ended else own.act_for([agent], {agent: observation}, {agent: info})[agent]
        )
    return score.total()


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
    env.reset(seed=seed)
    own, rivals, score = Players(new_player), Players(env.task.expert), TeamReturn()
    live: set[int] = set()
    while True:
        steps = {name: env.get_steps(name) for name in env.behavior_specs}
        for batch in steps[side]:
            for agent in live.intersection(batch):
                score.add(agent, float(batch[agent].reward), float(batch[agent].group_reward))
        ended = {agent for _, terminals in steps.values() for agent in terminals}
        if live and live <= ended:
            return score.total()
        live -= ended
        for name, (decisions, _) in steps.items():
            if decisions:
                live.update(decisions)
                env.set_actions(name, (own if name == side else rivals)(name, decisions))
        env.step()


_PLAYS: dict[str, Callable[[Entry, bool, range], list[float]]] = {
    "protocol": _protocol,
    "gymnasium": _gymnasium,
    "vector": _vector,
    "parallel": _pettingzoo("parallel", play_team),
    "aec": _pettingzoo("aec", _aec_side),
}
