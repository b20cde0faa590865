"""Finds out what a shell must know of a real environment of several agents, by playing it."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...trace.frames import stack
from ...trace.stand_in.shell import UNKNOWN_LIMIT, Facts, for_real, has_info, limit_in_force
from ...trace.stand_in.team_shells import (
    MASK,
    CycleShell,
    JointShell,
    ParallelShell,
    TeamFacts,
    TeamForm,
)
from .real_env import UnfitError
from .step_source import may_truncate_agents, read_step

# These are known to be harmless to run. So many random steps show whether their agents leave early.
# Any other environment takes one step.
_SIMULATIONS, _STEPS = ("pettingzoo.", "mpe2.", "magent2.", "simple_rl_envs."), 200
# A step of many agents is slow, and gives each a chance to leave. So many actions are enough,
# but no fewer steps than two episodes of MPE take.
_ACTIONS, _FEWEST_STEPS = 1000, 50
# So many episodes that all run into the time limit suggest that none terminates.
_EPISODES = 2


@dataclass
class _Seen:
    """What a PettingZoo environment showed. The dicts are those of its first episode's start."""

    observations: dict[Any, Any] = field(default_factory=dict)
    first_info: dict[Any, Any] = field(default_factory=dict)
    info: dict[Any, Any] = field(default_factory=dict)
    terminates: bool = False
    leaves: bool = False
    episodes: int = 0


def is_pettingzoo(env: Any) -> bool:
    return any(base.__module__ == "pettingzoo.utils.env" for base in type(env).__mro__)


def is_joint(env: Any) -> bool:
    """Whether it has tuples with an element for each agent."""
    spaces = (getattr(env, name, None) for name in ("observation_space", "action_space"))
    parts = [getattr(space, "spaces", None) for space in spaces]
    count = getattr(env, "n_agents", None)
    return all(isinstance(own, list | tuple) and len(own) == count for own in parts)


def hands_on(env: Any) -> bool:
    """Whether it is a wrapper or an adapter around a PettingZoo environment."""
    return any(is_pettingzoo(own) and own is not env for own in vars(env).values())


def study_team(env: Any, reset: Callable[[], Any]) -> tuple[TeamFacts, TeamForm, type[Any]]:
    """Its facts, the form of its results, and the kind of shell that gives them."""
    with for_real(), _unrendered(env):
        if not is_pettingzoo(env):
            return *_study_joint(env, reset), JointShell
        in_turns = hasattr(env, "agent_iter")
        return *_study_pettingzoo(env, reset, in_turns), CycleShell if in_turns else ParallelShell


def _study_joint(env: Any, reset: Callable[[], Any]) -> tuple[TeamFacts, TeamForm]:
    first = reset()
    observations, info = first if has_info(first) else (first, None)
    state_space = _state_space(env)
    masks = (info or {}).get(MASK, [None] * env.n_agents)
    each = zip(env.action_space, observations, masks, strict=True)
    example = env.step(
        [_sample(_seeded(space), _mask(shown, {MASK: mask})) for space, shown, mask in each]
    )
    source, four_results = read_step(env), len(example) == 4
    limit = UNKNOWN_LIMIT if source.may_truncate and not four_results else None
    agents = tuple(
        Facts(
            observed,
            chosen,
            limit_in_force(limit),
            four_results,
            _mask(shown, {MASK: mask}) is not None,
            source.may_terminate,
        )
        for observed, chosen, shown, mask in zip(
            env.observation_space, env.action_space, observations, masks, strict=True
        )
    )
    form = TeamForm(range(len(agents)), info, example[-1], limit, state_space, example)
    return TeamFacts(agents, pays_alike=not np.ndim(example[1])), form


def _study_pettingzoo(
    env: Any, reset: Callable[[], Any], in_turns: bool
) -> tuple[TeamFacts, TeamForm]:
    seen, first = _Seen(), reset()
    if not (hasattr(env, "terminations") if in_turns else has_info(first)):
        raise UnfitError("it has the API of a PettingZoo before 1.23, which the check lacks")
    if in_turns:
        first = {name: env.observe(name) for name in env.agents}, env.infos
    names = list(env.agents)
    seen.observations, seen.first_info = copy.deepcopy(first)
    state_space = _state_space(env)
    is_simulation = any(base.__module__.startswith(_SIMULATIONS) for base in _own_classes(env))
    steps = min(_STEPS, max(_ACTIONS // max(len(names), 1), _FEWEST_STEPS)) if is_simulation else 1
    with suppress(Exception):  # The actions are not the trainer's.
        _rehearse(env, seen, in_turns, steps)
    limit = getattr(env, "max_cycles", None) or (
        UNKNOWN_LIMIT if may_truncate_agents(env) else None
    )
    agents = tuple(
        Facts(
            env.observation_space(name),
            env.action_space(name),
            limit,
            four_results=False,
            masks=_mask(seen.observations.get(name), seen.first_info.get(name)) is not None,
            may_terminate=seen.terminates or seen.episodes < _EPISODES,
        )
        for name in names
    )
    can_leave = not _hides_departures()
    form = TeamForm(names, seen.first_info, seen.info or seen.first_info, limit, state_space)
    return TeamFacts(agents, seen.leaves and can_leave, can_leave), form


def _rehearse(env: Any, seen: _Seen, in_turns: bool, steps: int) -> None:
    if steps > 1:
        env.reset(seed=0)
    spaces = {name: _seeded(env.action_space(name)) for name in env.agents}
    shown, infos = seen.observations, seen.first_info
    for _ in range(steps):
        if in_turns:
            terminations, infos = _cycle(env, spaces), env.infos
        else:
            masks = {name: _mask(shown.get(name), infos.get(name)) for name in env.agents}
            actions = {name: _sample(spaces[name], mask) for name, mask in masks.items()}
            shown, _, terminations, _, infos = env.step(actions)
        seen.info = seen.info or copy.deepcopy(infos)
        seen.terminates |= any(terminations.values())
        seen.leaves |= any(terminations.values()) and bool(env.agents)
        if seen.leaves:
            return
        if not env.agents and steps > 1:
            seen.episodes += 1
            shown, infos = env.reset() or ({}, {})


def _cycle(env: Any, spaces: Mapping[Any, Any]) -> dict[Any, bool]:
    """Give each agent a turn, and those that end their last. The result says who terminated."""
    terminations, turns = {}, len(env.agents)
    while env.agents:
        shown, _, terminated, truncated, info = env.last()
        name, has_ended = env.agent_selection, terminated or truncated
        if not has_ended and not turns:
            break
        terminations[name], turns = terminated, turns - (not has_ended)
        env.step(None if has_ended else _sample(spaces[name], _mask(shown, info)))
    return terminations


def _own_classes(env: Any) -> Iterator[type[Any]]:
    return (base for base in type(env).__mro__ if base.__module__ != "pettingzoo.utils.env")


def _hides_departures() -> bool:
    """Whether the call has come through a wrapper that goes on showing the agents that left."""
    for frame in stack():
        owner = frame.f_locals.get("self") if frame.f_code.co_name == "reset" else None
        if "blackdeath" in type(owner).__name__.lower().replace("_", ""):
            return True
    return False


def _mask(observation: Any, info: Any) -> Any:
    masks = (own.get(MASK) for own in (observation, info) if isinstance(own, Mapping))
    return next((mask for mask in masks if mask is not None), None)


def _seeded(space: Any) -> Any:
    """A copy, since the trainer may have seeded the original."""
    space = copy.deepcopy(space)
    space.seed(0)
    return space


def _sample(space: Any, mask: Any) -> Any:
    if space.shape == () and np.any(mask):
        return space.np_random.choice(np.flatnonzero(mask)) + getattr(space, "start", 0)
    return space.sample()


def _state_space(env: Any) -> Any:
    """That of `state()`, if it gives floats. Not every environment that has one declares it."""
    with suppress(Exception):
        state = np.asarray(env.state())
        declared = getattr(env, "state_space", None)
        if getattr(declared, "shape", None) == state.shape:
            return declared
        if state.dtype.kind == "f":
            return sys.modules["gymnasium"].spaces.Box(-np.inf, np.inf, state.shape, state.dtype)
    return None


@contextmanager
def _unrendered(env: Any) -> Iterator[None]:
    mode = vars(env).get("render_mode")
    vars(env).update({"render_mode": None} if mode == "human" else {})
    try:
        yield
    finally:
        vars(env).update({"render_mode": mode} if mode == "human" else {})
