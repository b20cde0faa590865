"""The games that a traced trainer plays: unique observations, known rewards, and both endings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..recording import Array, Ending
from .episodes import LIMIT, Episodes
from .player import Director, Player, branches
from .shell import Facts, Form, Shell, Turn, take_over, take_over_time_limit
from .team_shells import TeamFacts

# Where agents may leave early, each but the first does so at this share of its steps.
_LEAVING = 0.08


class _Marked:
    """What the game of one agent and that of several share."""

    def __init__(
        self, director: Director, facts: Facts, players: list[Player], is_for_a_program: bool
    ) -> None:
        self.players, self._director, self._is_for_a_program = players, director, is_for_a_program
        terminates = director.options.early_ends or facts.may_terminate or not facts.limit
        self._episodes = Episodes(director, facts.may_terminate, terminates)
        self._playing = players
        self._views: list[Callable[[int], Any]] = []
        self._calls = 0

    @property
    def latest(self) -> list[tuple[int, int]]:
        """For each that has just played: its step, or -1, and the observation that it led to."""
        return [(player.step, player.index) for player in self._playing]

    def show(self, view: int) -> Any:
        return self._views[view](self.players[0].shows)

    def _begin(self) -> list[Turn]:
        self._arrive()
        self._episodes.begin()
        self._playing = self.players
        return [player.reset() for player in self.players]

    def _before_acting(self, limit: float | None) -> None:
        if self._is_for_a_program and self._episodes.takes_back(limit):
            for player in self._playing:
                player.go_on()
        self._arrive()

    def _arrive(self) -> None:
        self._calls += 1
        if not self._director.stop:
            self._director.wrappers.look(self._calls)
        self._director.before_step()


class MarkedGame(_Marked):
    """The game of one agent."""

    def __init__(self, director: Director, facts: Facts, *, is_for_a_program: bool) -> None:
        self._player = Player(director, facts, is_for_a_program)
        super().__init__(director, facts, [self._player], is_for_a_program)

    def reset(self) -> Turn:
        return self._begin()[0]

    def step(self, action: Any, limit: float | None) -> Turn:
        self._before_acting(limit)
        self._player.act(action)
        return self._player.answer(self._episodes.after(self._player.age, limit))

    def action_masks(self) -> Array:
        return self._player.action_masks()

    def add_view(self, space: Any) -> int:
        self._views.append(self._director.observations.maker(space))
        return len(self._views) - 1


class MarkedTeam(_Marked):
    """The game of several agents. Each is a copy in the journal, and the first never leaves early.

    Its one kind of view is the global state, which shows the id of the first agent's observation.
    """

    def __init__(self, director: Director, team: TeamFacts, *, is_for_a_program: bool) -> None:
        known = {
            "agents": len(team.agents),
            "masks": is_for_a_program and any(own.masks for own in team.agents),
            "pays_apart": not is_for_a_program,
        }
        players = [Player(director, own, is_for_a_program, **known) for own in team.agents]
        super().__init__(director, team.agents[0], players, is_for_a_program)
        director.journal.add_team([player.copy for player in players])
        self._pays_alike = team.pays_alike
        self._may_leave = team.leaves or (team.can_leave and director.options.departures)
        self._gone: set[Player] = set()

    def reset(self) -> list[Turn]:
        self._gone = set()
        return self._begin()

    def step(self, actions: Sequence[Any], limit: float | None) -> list[Turn | None]:
        """There is a place for every agent. One that has left gets `None`."""
        self._playing = [player for player in self.players if player not in self._gone]
        self._before_acting(limit)
        journal, first = self._director.journal, self.players[0]
        for player, action in zip(self.players, actions, strict=True):
            if player not in self._gone:
                player.act(action)
        for player in self._playing if self._pays_alike else ():
            entry = journal.entries[player.step]
            entry.paid = entry.reward = journal.entries[first.step].paid
        ending = self._episodes.after(first.age, limit)
        if self._may_leave and not ending:
            self._gone |= {own for own in self._playing[1:] if journal.rng.random() < _LEAVING}
        turns = {
            player: player.answer(Ending.TERMINATED if player in self._gone else ending)
            for player in self._playing
        }
        return [turns.get(player) for player in self.players]

    def add_view(self, space: Any) -> int:
        self._views.append(self._director.observations.maker(space, joint=True))
        return len(self._views) - 1


def make_marked_env(
    library: ModuleType,
    director: Director,
    observation_space: Any,
    action_space: Any,
    *,
    masks: bool = False,
) -> Any:
    """A marked environment inside a time limit, for a `train` function.

    Args:
        library: `gymnasium`.
        director: The trace.
        observation_space, action_space: Its spaces.
        masks: Whether to forbid a discrete action in some states.
    """
    facts = Facts(observation_space, action_space, LIMIT, False, masks)
    members = {
        "__module__": __name__,
        "observation_space": observation_space,
        "action_space": action_space,
        "action_masks": lambda env: np.ones(sum(branches(action_space)), np.int8),
    }
    # Classes of its own, since the library's are not to be changed in the user's process.
    marked = type("MarkedEnv", (library.Env,), members)
    limit = type("TimeLimit", (library.wrappers.TimeLimit,), {"__module__": __name__})
    take_over(marked, lambda *_: Shell(MarkedGame(director, facts, is_for_a_program=False), Form()))
    take_over_time_limit(limit, library.Wrapper, lambda real: real)
    return limit(marked(), LIMIT)
