"""The environment that a traced trainer steps, in the API of Gymnasium or of any `gym`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from ..recording import Array, Ending, Environment, Stop
from .journal import Journal
from .observations import Observations
from .wrappers import Wrappers

#: The time limit that the environment shows. It is long enough for a 5-step return.
LIMIT = 8
# Where episodes run to the real time limit, one in so many does. The others terminate early.
_LONG_EVERY = 8
_ENDLESS = 10**9


class Director(Protocol):
    """What a stand-in needs of its trace."""

    journal: Journal
    observations: Observations
    wrappers: Wrappers
    #: If set, episodes are truncated only at the real environment's time limit.
    long_episodes: bool
    #: Why the recording has ended, once it has.
    stop: Stop | None

    def add_copy(self, environment: Environment) -> int:
        """Take note of a new stand-in, and return its number."""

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
        self._real_limit = getattr(getattr(real, "spec", None), "max_episode_steps", None)
        spaces = [space for space, _ in _leaves(action_space, None)]
        boxes = [space for space in spaces if hasattr(space, "low")]
        low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        self._branches = tuple(size for space in spaces for size in _branches(space))
        self._masks = masks and action_space.shape == () and self._branches[0] > 2
        limited, marked = bool(self._real_limit), director.observations.marked
        self._copy = director.add_copy(
            Environment(low, high, self._branches, four_results, limited, marked)
        )
        self._episodes, self._length, self._last_step = 0, 0, -1
        self._calls = 0

    def reset(self, *, seed: int | None = None, options: Any = None, **others: Any) -> Any:
        self._arrive()
        journal = self._director.journal
        self._episodes += 1
        self._length = int(journal.rng.integers(2, LIMIT))
        if self._director.long_episodes:
            self._length = self._length if self._episodes % _LONG_EVERY else _ENDLESS
        elif journal.rng.random() < 0.5:
            self._length = (
                LIMIT + 4
            )  # Without the time limit, as on `env.unwrapped`, it ends there.
        new = journal.reset(self._copy, self._last_step)
        self._last_step = -1
        observation, info = self._show(new)
        return observation if self._four_results else (observation, info)

    def step(self, action: Any) -> Any:
        self._arrive()
        journal = self._director.journal
        old = self._last_step = journal.current[self._copy]
        if old < 0:
            raise RuntimeError("The environment was stepped before its first reset.")
        new = journal.step(self._copy, *_parts(self.action_space, action))
        if terminated := journal.entries[new].age >= self._length:
            journal.end(self._copy, old, Ending.TERMINATED)
        observation, info = self._show(new)
        flags = (terminated,) if self._four_results else (terminated, False)
        return observation, journal.entries[old].paid, *flags, info

    def action_masks(self) -> Array:
        """1 for each allowed action."""
        journal = self._director.journal
        current = journal.current[self._copy]
        forbidden = journal.entries[current].forbidden if current >= 0 else -1
        return (np.arange(sum(self._branches)) != forbidden).astype(np.int8)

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

    def _arrive(self) -> None:
        self._calls += 1
        # Ever more seldom, since wrappers are rarely added late.
        if self._calls.bit_count() == 1 and not self._director.stop:
            self._director.wrappers.find()
        self._director.before_step()

    def _show(self, index: int) -> tuple[Any, dict[str, Any]]:
        entry = self._director.journal.entries[index]
        entry.shows = self._director.shown_for(index)
        self._director.wrappers.issued(self._last_step, index)
        if not self._masks:
            return self._make(entry.shows), {}
        choice = entry.shows // 3 % (self._branches[0] + 1)
        entry.forbidden = choice if choice < self._branches[0] else -1
        return self._make(entry.shows), {"action_mask": self.action_masks()}


class _Limit:
    """A `TimeLimit` that tells the journal. Without it, as on `env.unwrapped`, none truncate."""

    env: Any

    def __init__(self, env: Any) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._max_episode_steps, self._elapsed_steps = LIMIT, 0
        self._ending, self._was_cut_short = Ending.TRUNCATED, False

    def reset(self, *, seed: int | None = None, options: Any = None, **others: Any) -> Any:
        first = self.env.reset(seed=seed, options=options, **others)
        self._elapsed_steps, self._was_cut_short = 0, False
        if self.env._director.long_episodes and self.env._real_limit:
            self._take_the_real_limit()
        return first

    def step(self, action: Any) -> Any:
        env, journal = self.env, self.env._director.journal
        if self._was_cut_short and env._real_limit:
            # The loop may count to a limit of its own, and so be sound on the real environment.
            journal.go_on(env._copy, env._last_step)
            env._director.long_episodes, env._length = True, _ENDLESS
            self._take_the_real_limit()
        observation, reward, terminated, *_, info = env.step(action)
        self._elapsed_steps += 1
        if truncated := not terminated and self._elapsed_steps >= self._max_episode_steps:
            journal.end(env._copy, env._last_step, self._ending)
        self._was_cut_short = truncated and self._ending is Ending.TRUNCATED
        if not env._four_results:
            return observation, reward, terminated, truncated, info
        told = {"TimeLimit.truncated": True} if truncated else {}
        return observation, reward, terminated or truncated, info | told

    def _take_the_real_limit(self) -> None:
        self._max_episode_steps, self._ending = self.env._real_limit, Ending.REAL_LIMIT


@cache
def _classes(library: ModuleType) -> tuple[type[Any], type[Any]]:
    return (
        type("MarkedEnv", (_Marked, library.Env), {"__module__": __name__}),
        type("TimeLimit", (_Limit, library.Wrapper), {"__module__": __name__}),
    )


def _leaves(space: Any, action: Any) -> Iterator[tuple[Any, Any]]:
    """Each simple space in an action space, with its part of the action if there is one."""
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield space, action
        return
    for key in parts if isinstance(parts, Mapping) else range(len(parts)):
        yield from _leaves(parts[key], None if action is None else action[key])


def _branches(space: Any) -> list[int]:
    if hasattr(space, "low"):
        return []
    if hasattr(space, "nvec"):
        return np.ravel(space.nvec).tolist()
    return [2] * int(np.prod(space.shape)) if space.shape else [int(space.n)]


def _parts(space: Any, action: Any) -> tuple[tuple[float, ...], tuple[int, ...]]:
    continuous: list[float] = []
    discrete: list[int] = []
    for leaf, part in _leaves(space, action):
        numbers = np.ravel(part.tolist() if hasattr(part, "tolist") else part)
        if hasattr(leaf, "low"):
            continuous += numbers.tolist()
        else:
            discrete += (numbers - np.ravel(getattr(leaf, "start", 0))).astype(int).tolist()
    return tuple(continuous), tuple(discrete)
