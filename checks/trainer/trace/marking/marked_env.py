"""The environment that a traced trainer steps, in the API of Gymnasium or of any `gym`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from .journal import Array, Ending, Journal
from .observations import Observations

#: The time limit that the environment shows. It is long enough for a 5-step return.
LIMIT = 8
_LONG = 10**9


class Director(Protocol):
    """What a marked environment needs of its trace."""

    journal: Journal
    observations: Observations
    #: If set, episodes run to the real environment's time limit.
    long_episodes: bool

    def before_step(self) -> None:
        """Take note that the trainer has come back to the environment. It may end the run."""

    def shown_for(self, index: int) -> int:
        """The id of the observation to show, which is usually `index`."""


def make_marked_env(
    library: ModuleType,
    director: Director,
    observation_space: Any,
    action_space: Any,
    *,
    masks: bool = False,
    real: Any = None,
    four_results: bool = False,
) -> Any:
    """A marked environment inside a time limit, as `make` would return it.

    Args:
        library: `gymnasium` or `gym`.
        director: The trace.
        observation_space, action_space: Its spaces.
        masks: Whether to forbid a discrete action in some states.
        real: The environment that it stands in for, which answers for any other attribute.
        four_results: Whether `step` gives four results, and `reset` no info.
    """
    env_class, limit_class = _classes(library)
    env = env_class(director, observation_space, action_space, masks, real, four_results)
    return limit_class(env)


class _Marked:
    """Half of its episodes terminate, and the others run into the time limit around it."""

    render_mode = None

    def __init__(
        self,
        director: Director,
        observation_space: Any,
        action_space: Any,
        masks: bool,
        real: Any,
        four_results: bool,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.metadata = {**getattr(real, "metadata", {"render_modes": []})}
        self.render_mode = getattr(real, "render_mode", None)
        self._director, self._real, self._four_results = director, real, four_results
        self._make = director.observations.maker(observation_space)
        self._options = int(getattr(action_space, "n", 0)) if action_space.shape == () else 0
        self._masks = masks and self._options > 2
        self._copy, self._length, self._long = director.journal.add_copy(), 0, False

    def reset(self, *, seed: int | None = None, options: Any = None, **others: Any) -> Any:
        self._director.before_step()
        journal, self._long = self._director.journal, self._director.long_episodes
        lengths = [*range(2, LIMIT), *[LIMIT + 4] * (LIMIT - 2)]
        self._length = _LONG if self._long else lengths[journal.rng.integers(len(lengths))]
        observation, info = self._show(journal.reset(self._copy))
        return observation if self._four_results else (observation, info)

    def step(self, action: Any) -> Any:
        self._director.before_step()
        journal, numbers = self._director.journal, _numbers(action)
        old = journal.current[self._copy]
        if old < 0:
            raise RuntimeError("The environment was stepped before its first reset.")
        journal.masked_choice[old] = self._masks and numbers[0] == self._forbidden(old)
        new = journal.step(self._copy, numbers)
        if terminated := bool(journal.age[new] >= self._length):
            journal.end(self._copy, Ending.TERMINATED)
        observation, info = self._show(new)
        flags = (terminated,) if self._four_results else (terminated, False)
        return observation, float(journal.reward[old]), *flags, info

    def action_masks(self) -> Array:
        """1 for each allowed action."""
        index = self._director.journal.current[self._copy]
        return (np.arange(_options(self.action_space)) != self._forbidden(index)).astype(np.int8)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return [seed]

    def render(self, *arguments: Any, **options: Any) -> Array | None:
        return np.zeros((16, 16, 3), np.uint8) if self.render_mode == "rgb_array" else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._real is None:
            raise AttributeError(f"The marked environment has no attribute {name!r}")
        return getattr(self._real.unwrapped, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        spaces = self.observation_space, self.action_space
        twin = type(self)(self._director, *spaces, self._masks, self._real, self._four_results)
        vars(twin)["spec"] = vars(self).get("spec")
        return twin

    def _forbidden(self, index: int) -> int:
        return self._director.shown_for(index) // 3 % (self._options + 1) if self._masks else -1

    def _show(self, index: int) -> tuple[Any, dict[str, Any]]:
        info = {"action_mask": self.action_masks()} if self._masks else {}
        return self._make(self._director.shown_for(index)), info


class _Limit:
    """A `TimeLimit` that tells the journal. Without it, as on `env.unwrapped`, none truncate."""

    env: Any

    def __init__(self, env: Any) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._max_episode_steps, self._elapsed_steps = LIMIT, 0

    def reset(self, *, seed: int | None = None, options: Any = None, **others: Any) -> Any:
        self._elapsed_steps, first = 0, self.env.reset(seed=seed, options=options, **others)
        if self.env._long:
            self._max_episode_steps = self.env._real.spec.max_episode_steps
        return first

    def step(self, action: Any) -> Any:
        observation, reward, terminated, *_, info = self.env.step(action)
        self._elapsed_steps += 1
        if truncated := not terminated and self._elapsed_steps >= self._max_episode_steps:
            ending = Ending.TRUNCATED if self._elapsed_steps <= LIMIT else Ending.OWN_LIMIT
            self.env._director.journal.end(self.env._copy, ending)
        if not self.env._four_results:
            return observation, reward, terminated, truncated, info
        told = {"TimeLimit.truncated": True} if truncated else {}
        return observation, reward, terminated or truncated, info | told


@cache
def _classes(library: ModuleType) -> tuple[type[Any], type[Any]]:
    return (
        type("MarkedEnv", (_Marked, library.Env), {}),
        type("TimeLimit", (_Limit, library.Wrapper), {}),
    )


def _options(space: Any) -> int:
    """How many discrete options an action space has, in all its parts."""
    if parts := getattr(space, "spaces", None):
        return sum(map(_options, parts.values() if isinstance(parts, Mapping) else parts))
    return int(np.sum(getattr(space, "nvec" if space.shape else "n", 0)))


def _numbers(action: Any) -> Array:
    parts = list(action.values()) if isinstance(action, Mapping) else action
    if isinstance(parts, list | tuple):
        return np.concatenate([_numbers(part) for part in parts])
    return np.array(action.tolist() if hasattr(action, "tolist") else action, np.float32).ravel()
