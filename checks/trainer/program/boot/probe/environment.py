"""The environment that a probed program steps, in the API of Gymnasium or of any `gym`."""

from __future__ import annotations

import copy
import math
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from ....trace.recording import Array
from .actions import parts_of
from .observations import painter, room_in
from .session import Session, Spaces

# Random actions end an episode of CartPole, FrozenLake or LunarLander well within so many steps.
_STEPS_TO_TERMINATE = 300


def make_probe_env(library: ModuleType, session: Session, real: Any, four_results: bool) -> Any:
    """The session's game in the spaces of `real`, inside a time limit as `make` would return it."""
    env_class, limit_class = _classes(library)
    return limit_class(env_class(session, real, four_results))


class _Probe:
    """Each lane moves through the table by one number of the action. The others have no effect."""

    render_mode = None

    def __init__(self, session: Session, real: Any, four_results: bool) -> None:
        self.observation_space, self.action_space = real.observation_space, real.action_space
        self.metadata, self.render_mode = dict(real.metadata), getattr(real, "render_mode", None)
        self._session, self._real, self._four_results = session, real, four_results
        self._limit = real.spec and real.spec.max_episode_steps
        self._log, self._dice = session.add_copy()
        self._parts, game = parts_of(self.action_space), session.game
        looks = np.random.default_rng(game.shuffle)
        self._paint = painter(self.observation_space, game.sights, game.lanes, game.elements, looks)
        self._masks = any(hasattr(real.unwrapped, name) for name in ("action_mask", "action_masks"))
        self._rows: list[int] = []
        self._steps_after_end: int | None = None

    def reset(self, *, seed: int | None = None, options: Any = None, **others: Any) -> Any:
        game = self._session.game
        self._rows = [self._dice.choice(game.starts) for _ in range(game.lanes)]
        self._steps_after_end = None
        return self._observe() if self._four_results else (self._observe(), self._info())

    def step(self, action: Any, limited: bool = False) -> Any:
        if not self._rows:
            raise RuntimeError("The environment was stepped before its first reset.")
        log = self._log
        if log.spaces is None:
            log.spaces = self._describe(limited)
            if self._session.until == "first step":
                self._session.real_terminates = _is_seen_to_terminate(self._real.unwrapped)
        if self._steps_after_end is not None or len(self._parts) < len(self._rows):
            log.ignored_ends += self._steps_after_end == 0
            self._steps_after_end = (self._steps_after_end or 0) + 1
            reward, terminated, truncated = 0.0, True, False
            log.add_idle(len(self._rows))
        else:
            reward, terminated, truncated = self._move(action)
            self._steps_after_end = 0 if terminated or truncated else None
        self._session.after_step(log)
        if not self._four_results:
            return self._observe(), reward, terminated, truncated, self._info()
        told = {"TimeLimit.truncated": True} if truncated else {}
        return self._observe(), reward, terminated or truncated, self._info() | told

    def action_masks(self) -> Array:
        """Every action is allowed."""
        return np.ones(sum(part.choices for part in self._parts), np.int8)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return [seed]

    def render(self, *arguments: Any, **options: Any) -> Array | None:
        return np.zeros((16, 16, 3), np.uint8) if self.render_mode == "rgb_array" else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"A probe's environment has no attribute {name!r}")
        return getattr(self._real.unwrapped, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = type(self)(self._session, self._real, self._four_results)
        vars(twin).update(spec=vars(self).get("spec"), _rows=list(self._rows))
        return twin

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

    def _observe(self) -> Any:
        return self._paint([self._session.game.shows[row] for row in self._rows])

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks()} if self._masks else {}

    def _describe(self, limited: bool) -> Spaces:
        return Spaces(
            self._real.unwrapped.spec.id,
            *room_in(self.observation_space),
            chances=[part.chance for part in self._parts],
            continuous=hasattr(self.action_space, "low"),
            truncates=bool(limited and self._limit),
            own_rewards=hasattr(self._real.unwrapped, "compute_reward"),
            four_results=self._four_results,
        )


class _Limit:
    """Stands where a `TimeLimit` would, to see whether the program has one and counts up to it."""

    env: Any
    _is_made = False

    @property
    def _max_episode_steps(self) -> int | None:
        self.env._session.limit_was_read |= self._is_made
        self._is_made = True  # The first look is that of the stand-in for `make`.
        return self.env._limit

    def step(self, action: Any) -> Any:
        return self.env.step(action, limited=True)


def _is_seen_to_terminate(real: Any) -> bool:
    """Only Gymnasium's own simulations are played to find out. Any other might drive a robot."""
    if not type(real).__module__.startswith("gymnasium.envs."):
        return False
    actions = copy.deepcopy(real.action_space)
    actions.seed(0)
    real.reset(seed=0)
    return any(real.step(actions.sample())[2] for _ in range(_STEPS_TO_TERMINATE))


@cache
def _classes(library: ModuleType) -> tuple[type[Any], type[Any]]:
    env_class = type("ProbeEnv", (_Probe, library.Env), {})
    return env_class, type("TimeLimit", (_Limit, library.Wrapper), {})
