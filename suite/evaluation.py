"""Scores a policy on an id."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simple_rl_envs.catalogue import Entry, find
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.envs.task import average
from simple_rl_envs.known import reference, with_one_limit
from simple_rl_envs.making import GYMNASIUM_OPTIONS, make_parallel, split_options
from simple_rl_envs.wrappers import ToGymnasium, ToPettingZooParallel
from simple_rl_envs.wrappers.common.actor import Actor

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
    env = make_for_scoring(entry, options)
    try:
        if isinstance(env, ToGymnasium):
            returns = [play_alone(env, actor, own) for own in seeds]
        else:
            rival = Actor(known.expert())
            returns = [
                average(play_team(env, actor, own, side, rival) for side in sides(env))
                for own in seeds
            ]
    finally:
        env.close()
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


def play_alone(env: Any, actor: Actor, seed: int, watch: Callable[[], Any] = lambda: None) -> float:
    """The return of one Gymnasium episode. `watch` is called at every state."""
    actor.reset()
    observation, info = env.reset(seed=seed)
    total, ended = 0.0, False
    watch()
    while not ended:
        action = actor.act(observation, info.get("action_mask"))
        observation, reward, terminated, truncated, info = env.step(action)
        total, ended = total + reward, terminated or truncated
        watch()
    return total


def sides(env: Any) -> list[set[str]]:
    """The agents that a policy plays at a time: one team in a game between teams, or else all."""
    if len(env.base_env.task.teams) == 1:
        return [set(env.possible_agents)]
    teams = defaultdict(set)
    for agent in env.possible_agents:
        teams[agent.rpartition("_")[0]].add(agent)
    return list(teams.values())


class TeamReturn:
    """Adds up a team's return: the mean own return, plus the group's reward."""

    def __init__(self) -> None:
        self._own: dict[Any, float] = defaultdict(float)
        self._shared: dict[Any, float] = defaultdict(float)

    def add(self, agent: Any, reward: float, group_reward: float) -> None:
        """Count one report. Reports must come in the order of time."""
        self._own[agent] += reward
        self._shared[agent] += group_reward
        self._last = agent  # Whoever stays to the end has seen all of the group's reward.

    def total(self) -> float:
        """The return so far."""
        return average(self._own.values()) + self._shared[self._last]


def play_team(
    env: Any,
    actor: Actor,
    seed: int,
    side: set[str],
    rival: Actor,
    watch: Callable[[], Any] = lambda: None,
) -> float:
    """The return of `side` in one PettingZoo episode, in which `rival` plays all others."""
    actor.reset()
    rival.reset()
    observations, infos = env.reset(seed=seed)
    score = TeamReturn()
    watch()
    while env.agents:
        actions = actor.act_for([a for a in env.agents if a in side], observations, infos)
        actions |= rival.act_for([a for a in env.agents if a not in side], observations, infos)
        observations, rewards, _, _, infos = env.step(actions)
        for agent in filter(side.__contains__, rewards):
            score.add(agent, rewards[agent], infos[agent]["group_reward"])
        watch()
    return score.total()
