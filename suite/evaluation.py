"""Scores a policy on an id."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from simple_rl_envs.catalogue import Entry, find
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.envs.task import average
from simple_rl_envs.known import reference, with_one_limit
from simple_rl_envs.making import GYMNASIUM_OPTIONS, make_parallel, split_options
from simple_rl_envs.wrappers import ToGymnasium, ToPettingZooParallel
from simple_rl_envs.wrappers.common.actor import Actor
from simple_rl_envs.wrappers.common.agent_names import behavior_of
from simple_rl_envs.wrappers.common.rollout import SOLO, Solo, Step, rollout

# Rewards pass through float32, so a sum can fall this far short of the exact figure.
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Score:
    """How a policy did.

    Attributes:
        mean_return: The mean of `returns`.
        solved: Whether that reaches `threshold`. Never true under options that leave the skill
            nothing to gain, such as a time limit that falls before the wall, nor for a probe.
        threshold: The id's threshold under the given options.
        returns: Each episode's return. With several agents: their mean own return, plus the
            group's reward.
    """

    mean_return: float
    solved: bool
    threshold: float
    returns: tuple[float, ...] = field(repr=False)


def evaluate(
    policy: Callable[..., Any], env_id: str, episodes: int = 100, seed: int = 0, **options: Any
) -> Score:
    """Play `episodes` episodes, seeded `seed`, `seed + 1`, and so on.

    `policy(observation)` returns an action; for PettingZoo ids both are dicts by agent name. If it
    has `reset()`, that is called before each episode. If it has a parameter `action_mask`, it is
    given `info["action_mask"]`. In a game between teams it plays each episode once on every side,
    against the expert. Other keyword arguments are those of `gym.make` or `pettingzoo.make`.
    """
    if not callable(policy):
        raise InvalidTypeError(
            f"policy must be callable as policy(observation), got {type(policy).__name__}."
        )
    first = validation.integer("seed", seed)
    seeds = range(first, first + validation.integer("episodes", episodes, minimum=1))
    entry, known, actor = find(env_id), reference(env_id, **options), Actor(policy)
    with closing(make_for_scoring(entry, options)) as env:
        rival = Actor(known.expert())
        returns = [
            average(play_side(env, actor, own, side, rival) for side in sides(env)) for own in seeds
        ]
    mean = average(returns)
    telling = entry.scored_by_return and known.blind_return < known.optimal_return
    solved = telling and mean >= known.threshold - TOLERANCE
    return Score(mean, solved, known.threshold, tuple(returns))


def make_for_scoring(entry: Entry, options: dict[str, Any]) -> ToGymnasium | ToPettingZooParallel:
    """The id's environment with its time limit, and with group rewards kept apart."""
    options = with_one_limit(options, "max_steps")
    if options.get("num_envs", 1) != 1:
        raise InvalidValueError("Scoring plays one copy at a time: leave num_envs out.")
    if options.get("flatten_hybrid"):  # A Box has no mask in the default format.
        options.setdefault("mask_format", "flat")
    if entry.api == "pettingzoo":
        group = make_parallel(entry.id, **{**options, "group_reward": "separate"})
        if len(group.base_env.behavior_specs) > len(group.base_env.task.teams):
            raise InvalidValueError("Scoring plays one game at a time: leave brain_names out.")
        return group
    env, adapter = split_options(entry, options, GYMNASIUM_OPTIONS)
    return ToGymnasium(env, **adapter)


def sides(env: Any) -> list[set[Any]]:
    """The agents that a policy plays at a time: one team in a game between teams, or else all."""
    if isinstance(env, gymnasium.Env):
        return [{SOLO}]
    agents = env.possible_agents
    if len(env.base_env.task.teams) == 1:
        return [set(agents)]
    teams = dict.fromkeys(map(behavior_of, agents))
    return [{agent for agent in agents if behavior_of(agent) == team} for team in teams]


def play_side(
    env: Any,
    actor: Actor,
    seed: int,
    side: Container[Any],
    rival: Actor,
    watch: Callable[[], Any] = lambda: None,
) -> float:
    """The return of `side` in one episode: its mean own return, plus its group's reward.

    `rival` plays all other agents, and `watch` is called at every state.
    """
    env = Solo(env) if isinstance(env, gymnasium.Env) else env
    actor.reset()
    rival.reset()

    def act(step: Step) -> dict[str, Any]:
        ours, theirs = ([a for a in env.agents if (a in side) is own] for own in (True, False))
        seen = (step.observations, step.infos)
        return actor.act_for(ours, *seen) | rival.act_for(theirs, *seen)

    own: dict[Any, float] = defaultdict(float)
    shared: dict[Any, float] = defaultdict(float)
    last_paid = None
    for step in rollout(env, act, seed):
        watch()
        for agent, info in step.infos.items():
            # With fixed_agents, the dicts also hold those who never enter.
            if agent in side and (agent in own or info.get("acting", True)):
                own[agent] += step.rewards.get(agent, 0.0)
                shared[agent] += float(info.get("group_reward", 0.0))
                if info.get("group_reward"):
                    last_paid = agent
    # Whoever was there for the group's last payment has seen them all.
    return average(own.values()) + shared[last_paid]
