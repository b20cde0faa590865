"""The environment that a traced trainer steps, as the pure functions of gymnax.

A state only names a marked environment on the host, which the interpreter steps.
"""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..recording import Array
from ..stand_in.marked_env import make_marked_env
from ..stand_in.player import Director
from . import threads
from .programs.notes import on_host

_FLAG, _NUMBER = jax.ShapeDtypeStruct((), bool), jax.ShapeDtypeStruct((), np.int32)
_REWARD = jax.ShapeDtypeStruct((), np.float32)


class State(NamedTuple):
    """Of one copy.

    Attributes:
        time, taken: Its steps in this episode, and in all.
    """

    copy: Any
    time: Any
    taken: Any
    observation: Any
    action_mask: Any


class _Step(NamedTuple):
    """What a step gives. After an end, the state is the next episode's."""

    state: State
    reward: Any
    terminated: Any
    truncated: Any
    final_observation: Any
    final_action_mask: Any


class MarkedPureEnv:
    """Has the spaces and the results of a real environment, which answers for any other attribute.

    Attributes:
        truncates: Whether it tells a time limit from a termination. Before 1.1, gymnax does not,
            and then all the episodes here terminate.
    """

    def __init__(
        self,
        gymnasium: ModuleType,
        director: Director,
        real: Any,
        params: Any,
        *,
        masks: bool = False,
    ) -> None:
        self._library, self._director, self._real, self._masks = gymnasium, director, real, masks
        actions = real.action_space(params)

        def one_step(key: Any) -> Any:
            return real.step(key, real.reset(key, params)[1], actions.sample(key), params)

        observation, _, _, *flags, self._info = jax.eval_shape(one_step, jax.random.PRNGKey(0))
        self._has_both_flags = len(flags) == 2
        self.truncates = self._has_both_flags or "truncated" in self._info
        observations = _converted(gymnasium.spaces, real.observation_space(params), observation)
        self._spaces = observations, _converted(gymnasium.spaces, actions, None)
        self._copies: list[tuple[Any, int]] = []  # Each with the steps that it has taken.
        mask = jax.ShapeDtypeStruct(self._new_copy().unwrapped.action_masks().shape, bool)
        self._state = State(_NUMBER, _NUMBER, _NUMBER, observation, mask)
        self._step = _Step(self._state, _REWARD, _FLAG, _FLAG, observation, mask)

    def reset(self, key: Any, params: Any = None) -> tuple[Any, State]:
        state = _on_host(self._begin, self._state, jax.random.key_data(key))
        return state.observation, state

    def step(self, key: Any, state: State, action: Any, params: Any = None) -> tuple[Any, ...]:
        step = _on_host(self._advance, self._step, state.copy, state.time, state.taken, action)
        known = step._asdict() | {
            "discount": ~step.terminated,
            "action_mask": step.state.action_mask,
        }
        info = {
            name: jax.tree.map(_like, own, known[name])
            if name in known
            else jax.tree.map(jnp.zeros_like, own)
            for name, own in self._info.items()
        }
        flags = step.terminated, step.truncated
        ends = flags if self._has_both_flags else [step.terminated | step.truncated]
        return step.state.observation, step.state, step.reward, *ends, info

    def get_obs(self, state: State, params: Any = None, key: Any = None) -> Any:
        return state.observation

    def action_mask(self, state: State) -> Any:
        return state.action_mask

    def __getattr__(self, name: str) -> Any:
        if name in ("step_env", "reset_env"):
            threads.refuse(f"an environment that is used through {name} is not read")
        if name.startswith("_"):
            raise AttributeError(f"The marked environment has no attribute {name!r}")
        return getattr(self._real, name)

    def _new_copy(self) -> Any:
        env = make_marked_env(self._library, self._director, *self._spaces, masks=self._masks)
        return env if self.truncates else env.unwrapped

    def _begin(self, key: Array) -> State:
        env = self._new_copy()
        self._copies.append((env, 0))
        return State(len(self._copies) - 1, 0, 0, env.reset()[0], env.unwrapped.action_masks())

    def _advance(self, copy: Array, time: Array, taken: Array, action: Any) -> _Step:
        env, latest = self._copies[copy]
        if taken != latest:
            threads.refuse("one state of the environment is stepped twice, which is not read")
        self._copies[copy] = env, latest + 1
        final, reward, terminated, truncated, _ = env.step(action)
        mask, ended = env.unwrapped.action_masks(), terminated or truncated
        shown = env.reset()[0] if ended else final
        state = State(
            copy, 0 if ended else time + 1, latest + 1, shown, env.unwrapped.action_masks()
        )
        return _Step(state, reward, terminated, truncated, final, mask)


@dataclass(frozen=True)
class _Flat:
    """A function of pytrees, as one of their leaves."""

    function: Any
    structure: Any

    def __call__(self, *leaves: Array) -> list[Any]:
        return jax.tree.leaves(self.function(*self.structure.unflatten(leaves)))


def _on_host(function: Any, like: Any, *arguments: Any) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    results = on_host(_Flat(function, structure), jax.tree.leaves(like), *map(jnp.asarray, leaves))
    return jax.tree.structure(like).unflatten(results)


def _like(real: Any, own: Any) -> Any:
    return own.astype(real.dtype).reshape(real.shape)


def _converted(spaces: Any, space: Any, example: Any) -> Any:
    """A space of gymnax as one of Gymnasium. An observation's shape may belie its space's."""
    if hasattr(space, "n"):
        return (
            spaces.MultiDiscrete(np.asarray(space.n))
            if np.ndim(space.n)
            else spaces.Discrete(int(space.n))
        )
    if hasattr(space, "low"):
        like = space if example is None else example
        shape = tuple(map(int, np.atleast_1d(like.shape)))
        bounds = (np.resize(np.asarray(own, like.dtype), shape) for own in (space.low, space.high))
        return spaces.Box(*bounds, shape, np.dtype(like.dtype))
    parts = space.spaces
    keys = parts if isinstance(parts, dict) else range(len(parts))
    own = {key: _converted(spaces, parts[key], example and example[key]) for key in keys}
    return spaces.Dict(own) if isinstance(parts, dict) else spaces.Tuple(list(own.values()))
