"""The two ends of a marked game that a worker plays in the journal of the process that trains."""

from __future__ import annotations

import importlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ...trace.recording import Array
from ...trace.stand_in.marked_env import MarkedGame, MarkedTeam
from ...trace.stand_in.player import Director
from ...trace.stand_in.shell import Facts
from ...trace.stand_in.team_shells import TeamFacts
from ...trace.stand_in.wrappers import Follower

# A trainer that has not answered for so long does not wait for its workers on a pipe or a queue.
_PATIENCE_SECONDS = 20.0


class Request(NamedTuple):
    """A call of a marked game's method, or else "new" or "note"."""

    method: str
    copy: int
    arguments: tuple[Any, ...]


def marked_game(director: Director, facts: Facts | TeamFacts) -> MarkedGame | MarkedTeam:
    """The game for a program's environment."""
    if isinstance(facts, TeamFacts):
        return MarkedTeam(director, facts, is_for_a_program=True)
    return MarkedGame(director, facts, is_for_a_program=True)


class WorkerGames:
    """The games of all workers, in the process that trains."""

    def __init__(self, director: Director) -> None:
        self._director = director
        self._games: dict[int, MarkedGame | MarkedTeam] = {}

    def answer(self, worker: int, request: Request) -> Any:
        """The call's result and the game's `latest`. A note needs no answer."""
        if request.method == "note":
            self._director.wrappers.note(*request.arguments)
            return None
        if request.method == "new":
            game = marked_game(self._director, *request.arguments)
            copies = [player.copy for player in game.players]
            self._games[copies[0]] = game
            self._director.journal.workers |= dict.fromkeys(copies, worker)
            return copies[0], game.latest
        game = self._games[request.copy]
        return getattr(game, request.method)(*request.arguments), game.latest


class TrainerLine(Follower):
    """The process that trains, as a worker sees it. It is told what the worker's wrappers do.

    Args:
        line: The pipe to it.
        give_up: Called if it does not answer. It must end the process.
    """

    def __init__(self, line: Any, give_up: Callable[[], None]) -> None:
        super().__init__()
        self._line, self._give_up = line, give_up
        self._dumps = pickle.dumps
        with suppress(ImportError):  # It comes with Gymnasium, and a space may hold a lambda.
            self._dumps = importlib.import_module("cloudpickle").dumps

    def ask(self, request: Request) -> Any:
        has_spaces = request.method in ("new", "add_view")
        self._line.send_bytes((self._dumps if has_spaces else pickle.dumps)(request))
        if not self._line.poll(_PATIENCE_SECONDS):
            self._give_up()
        return self._line.recv()

    def note(self, result: Any, issued: list[tuple[int, int]]) -> None:
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            self._line.send(Request("note", -1, (result, issued)))

    def is_environment(self, owner: Any) -> bool:
        """There is no agent in a worker, so an adapter of any class can be followed."""
        is_ours = type(owner).__module__.partition(".")[0] == __name__.partition(".")[0]
        return not is_ours and hasattr(owner, "reset") and hasattr(owner, "step")


class RemoteGame:
    """A worker's end of one game."""

    def __init__(self, trainer: TrainerLine, facts: Facts | TeamFacts) -> None:
        self._trainer, self._calls = trainer, 0
        self._copy, _ = trainer.ask(Request("new", -1, (facts,)))

    def reset(self) -> Any:
        return self._play("reset")

    def step(self, action: Any, limit: float | None) -> Any:
        return self._play("step", action.tolist() if hasattr(action, "tolist") else action, limit)

    def action_masks(self) -> Array:
        return self._ask("action_masks")[0]

    def add_view(self, space: Any) -> int:
        return self._ask("add_view", space)[0]

    def show(self, view: int) -> Any:
        return self._ask("show", view)[0]

    def _play(self, method: str, *arguments: Any) -> Any:
        self._calls += 1
        self._trainer.look(self._calls)
        turn, latest = self._ask(method, *arguments)
        for step, observation in latest:
            self._trainer.issued(step, observation)
        return turn

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._trainer.ask(Request(method, self._copy, arguments))
