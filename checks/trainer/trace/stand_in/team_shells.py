"""Gives a game of several agents the form of PettingZoo's two APIs, or of Gymnasium's tuples."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .shell import Facts, Turn, joined, limit_in_force

MASK = "action_mask"


class TeamFacts(NamedTuple):
    """What a game is told of an environment of several agents.

    Attributes:
        leaves: Whether agents are known to leave before the others.
        can_leave: Whether its API lets them.
        pays_alike: Whether it gives one reward for all.
    """

    agents: tuple[Facts, ...]
    leaves: bool = False
    can_leave: bool = False
    pays_alike: bool = False


class Team(Protocol):
    """What is played in one copy of such an environment. Its lists have a place for each agent."""

    def reset(self) -> list[Turn]:
        """Begin an episode."""

    def step(self, actions: Sequence[Any], limit: float | None) -> list[Turn | None]:
        """Move all agents. Those that have left get `None`."""

    def add_view(self, space: Any) -> int:
        """Get ready to show the global state in this space, and return that view's number."""

    def show(self, view: int) -> Any:
        """The latest state."""


@dataclass
class TeamForm:
    """How such an environment gives its results.

    Attributes:
        names: Its agents.
        first_info, info: What `reset` and `step` give: in PettingZoo, a dict for each agent.
        limit: The time limit that it keeps by itself.
        example: In the joint form, the results of one real step.
    """

    names: Sequence[Any]
    first_info: Any
    info: Any
    limit: float | None
    state_space: Any = None
    example: tuple[Any, ...] = ()


class _TeamShell:
    def __init__(self, env: Any, game: Team, form: TeamForm) -> None:
        self._env, self._game, self._form = env, game, form
        self._state = None if form.state_space is None else game.add_view(form.state_space)

    def look_up(self, method: str, real: Callable[[], Any], *arguments: Any) -> Any:
        """Answer a method that only reads the environment."""
        is_shown = method == "state" and self._state is not None
        return self._game.show(self._state or 0) if is_shown else real()

    def _play(self, actions: Sequence[Any]) -> list[Turn | None]:
        return self._game.step(actions, limit_in_force(self._form.limit))


class ParallelShell(_TeamShell):
    """PettingZoo's Parallel API."""

    def reset(self, **options: Any) -> Any:
        turns = self._by_name(self._game.reset())
        self._env.agents = list(turns)
        return self._observations(turns), self._infos(self._form.first_info, turns)

    def step(self, actions: Mapping[Any, Any], real_step: Callable[[], Any]) -> Any:
        turns = self._step(actions)
        self._env.agents = [
            name for name, turn in turns.items() if not (turn.terminated or turn.truncated)
        ]
        return self._results(turns)

    def _step(self, actions: Mapping[Any, Any]) -> dict[Any, Turn]:
        for name in self._env.agents:
            if name not in actions:
                raise KeyError(f"There is no action for {name!r}, which is among env.agents.")
        return self._by_name(self._play([actions.get(name) for name in self._form.names]))

    def _results(self, turns: dict[Any, Turn]) -> tuple[dict[Any, Any], ...]:
        return (
            self._observations(turns),
            {name: turn.reward for name, turn in turns.items()},
            {name: turn.terminated for name, turn in turns.items()},
            {name: turn.truncated for name, turn in turns.items()},
            self._infos(self._form.info, turns),
        )

    def _by_name(self, turns: Sequence[Turn | None]) -> dict[Any, Turn]:
        return {name: turn for name, turn in zip(self._form.names, turns, strict=True) if turn}

    def _observations(self, turns: dict[Any, Turn]) -> dict[Any, Any]:
        return {name: _observation(turn) for name, turn in turns.items()}

    def _infos(self, real: Mapping[Any, Any], turns: dict[Any, Turn]) -> dict[Any, Any]:
        return {name: joined(real.get(name, {}), turn.info) for name, turn in turns.items()}


class CycleShell(ParallelShell):
    """PettingZoo's AEC API. The agents act in turn, and the game moves after the last."""

    def reset(self, **options: Any) -> None:
        turns, env = self._by_name(self._game.reset()), self._env
        self._actions: dict[Any, Any] = {}
        self._shown, env.rewards, env.terminations, env.truncations, _ = self._results(turns)
        env.agents, env.infos = list(turns), self._infos(self._form.first_info, turns)
        env._cumulative_rewards = dict(env.rewards)
        self._select()

    def step(self, action: Any, real_step: Callable[[], Any]) -> None:
        env, name = self._env, self._env.agent_selection
        env.rewards = dict.fromkeys(env.agents, 0.0)
        if self._has_ended(name):
            env.agents = [other for other in env.agents if other != name]
            for own in ("rewards", "_cumulative_rewards", "terminations", "truncations", "infos"):
                setattr(env, own, {other: getattr(env, own)[other] for other in env.agents})
        else:
            self._actions[name], env._cumulative_rewards[name] = action, 0.0
        if self._actions and len(self._actions) == len(env.agents):
            results = self._results(self._step(self._actions))
            shown, env.rewards, env.terminations, env.truncations, env.infos = results
            self._shown, self._actions = self._shown | shown, {}
            env._cumulative_rewards = dict(env.rewards)
        self._select()

    def look_up(self, method: str, real: Callable[[], Any], *arguments: Any) -> Any:
        return self._shown[arguments[0]] if method == "observe" else super().look_up(method, real)

    def _has_ended(self, name: Any) -> bool:
        return bool(self._env.terminations[name] or self._env.truncations[name])

    def _select(self) -> None:
        """Those who have ended take their last turn first."""
        waiting = [name for name in self._env.agents if name not in self._actions]
        if waiting:
            self._env.agent_selection = next(filter(self._has_ended, waiting), waiting[0])


class JointShell(_TeamShell):
    """Gymnasium's API, with tuples for all agents. No agent leaves early."""

    def reset(self, **options: Any) -> Any:
        self._turns = self._game.reset()
        observations = tuple(map(_observation, self._turns))
        if self._form.first_info is None:
            return observations
        return observations, self._info(self._form.first_info)

    def step(self, actions: Any, real_step: Callable[[], Any]) -> Any:
        self._turns = turns = list(filter(None, self._play(list(actions))))
        _, reward, *flags, info = self._form.example
        terminated, truncated = turns[0].terminated, turns[0].truncated
        ends = [terminated, truncated] if len(flags) == 2 else [terminated or truncated]
        told = {"TimeLimit.truncated": True} if truncated and len(flags) == 1 else {}
        return (
            tuple(map(_observation, turns)),
            _like(reward, [turn.reward for turn in turns]),
            *(_like(flag, [end] * len(turns)) for flag, end in zip(flags, ends, strict=True)),
            self._info(info, **told),
        )

    def look_up(self, method: str, real: Callable[[], Any], *arguments: Any) -> Any:
        if method == "action_masks" and all(MASK in turn.info for turn in self._turns):
            return np.array([turn.info[MASK] for turn in self._turns])
        return super().look_up(method, real)

    def _info(self, real: Any, **told: bool) -> Any:
        own: dict[str, list[Any]] = {"rewards": [turn.reward for turn in self._turns]}
        if all(MASK in turn.info for turn in self._turns):
            own[MASK] = [turn.info[MASK] for turn in self._turns]
        keys = own.keys() & real.keys() if isinstance(real, dict) else ()
        return joined(real, {key: _like(real[key], own[key]) for key in keys} | told)


def _observation(turn: Turn) -> Any:
    """With the game's mask, if the real environment has its own there."""
    shown = turn.observation
    if not (MASK in turn.info and isinstance(shown, dict) and MASK in shown):
        return shown
    return shown | {MASK: turn.info[MASK].astype(shown[MASK].dtype)}


def _like(real: Any, values: list[Any]) -> Any:
    """A value for each agent, or one for all, as the real environment gives it."""
    if isinstance(real, list | tuple):
        return type(real)(values)
    if np.ndim(real):
        return np.reshape(values, real.shape)
    return values[0]
