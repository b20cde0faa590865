"""The game that a probed program plays: a probe's table, in the spaces of its environment."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from ....trace.recording import Array
from ....trace.stand_in.shell import Facts, Turn, for_real
from .actions import parts_of
from .observations import painter, room_in
from .session import Session, Spaces

# Random actions end an episode of CartPole, FrozenLake or LunarLander well within so many steps.
_STEPS_TO_TERMINATE = 300


class ProbeGame:
    """Each lane moves through the table by one number of the action. The others have no effect."""

    def __init__(self, session: Session, env: Any, facts: Facts) -> None:
        self._session, self._env, self._facts = session, env, facts
        self._log, self._dice = session.add_copy()
        self._parts = parts_of(facts.action_space)
        self._masks = facts.masks or hasattr(env, "action_mask")
        self._rows: list[int] = []
        self._steps_after_end: int | None = None
        self._views: list[Any] = []
        self.add_view(facts.observation_space)

    def reset(self) -> Turn:
        game = self._session.game
        self._rows = [self._dice.choice(game.starts) for _ in range(game.lanes)]
        self._steps_after_end = None
        return Turn(self.show(0), self._info())

    def step(self, action: Any, limit: float | None) -> Turn:
        log = self._log
        if log.spaces is None:
            log.spaces = self._describe(limit)
            if self._session.until == "first step":
                self._session.real_terminates = _is_seen_to_terminate(self._env)
        if self._steps_after_end is not None or len(self._parts) < len(self._rows):
            log.ignored_ends += self._steps_after_end == 0
            self._steps_after_end = (self._steps_after_end or 0) + 1
            reward, terminated, truncated = 0.0, True, False
            log.add_idle(len(self._rows))
        else:
            reward, terminated, truncated = self._move(action)
            self._steps_after_end = 0 if terminated or truncated else None
        self._session.after_step(log)
        return Turn(self.show(0), self._info(), reward, terminated, truncated)

    def action_masks(self) -> Array:
        """Every action is allowed."""
        return np.ones(sum(part.choices for part in self._parts), np.int8)

    def add_view(self, space: Any) -> int:
        """The last view is the outermost, and so the one that the program sees."""
        game, self._room = self._session.game, room_in(space)
        looks = np.random.default_rng(game.shuffle)
        self._views.append(painter(space, game.sights, game.lanes, game.elements, looks))
        return len(self._views) - 1

    def show(self, view: int) -> Any:
        return self._views[view]([self._session.game.shows[row] for row in self._rows])

    def _move(self, action: Any) -> tuple[float, bool, bool]:
        game, total = self._session.game, 0.0
        numbers = np.ravel(action.tolist() if hasattr(action, "tolist") else action).tolist()
        for lane, row in enumerate(self._rows):
            place = -lane  # The first number, and for a second lane the last.
            if math.isnan(numbers[place]):
                raise ValueError(f"The program took an action that is not a number: {action!r}")
            lean = self._parts[place].lean(numbers[place])
            self._log.add(game.questions[row], lean > 0)
            side = int(lean > 2 * self._dice.random() - 1 or lean >= 1)
            reward, rows, terminated, truncated = game.options[row][side]
            self._rows[lane], total = self._dice.choice(rows), total + reward
        return total / len(self._rows), terminated, truncated

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks()} if self._masks else {}

    def _describe(self, limit: float | None) -> Spaces:
        return Spaces(
            getattr(getattr(self._env, "spec", None), "id", type(self._env).__name__),
            *self._room,
            chances=[part.chance for part in self._parts],
            continuous=hasattr(self._facts.action_space, "low"),
            truncates=limit is not None,
            own_rewards=hasattr(self._env, "compute_reward"),
            four_results=self._facts.four_results,
        )


def _is_seen_to_terminate(real: Any) -> bool:
    """Only Gymnasium's own simulations are played to find out. Any other might drive a robot."""
    if not type(real).__module__.startswith("gymnasium.envs."):
        return False
    actions = copy.deepcopy(real.action_space)
    actions.seed(0)
    with for_real():
        real.reset(seed=0)
        return any(real.step(actions.sample())[2] for _ in range(_STEPS_TO_TERMINATE))
