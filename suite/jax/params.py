"""The options that may change from call to call, as a pytree."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

from simple_rl_envs.envs import validation
from simple_rl_envs.envs.engine.simulator import Simulator
from simple_rl_envs.envs.errors import InvalidValueError, StateError
from simple_rl_envs.envs.task import LARGEST_OPTION, Task, with_options

LIMIT = "max_steps_in_episode"


class Params:
    """`max_steps_in_episode` and the task's tunable options, as attributes.

    A new limit holds at once, and a new option from the next episode on.
    """

    def __init__(self, task: Task, bits: int, values: Mapping[str, Any]) -> None:
        vars(self).update(values, _task=task, _bits=bits)

    @classmethod
    def of(cls, task: Task, bits: int, max_steps: int | None) -> Params:
        """The task's own options."""
        values = {name: _fitted(task, name, bits) for name in task.tunable}
        return cls(task, bits, {LIMIT: _limit(max_steps, bits), **values})

    def replace(self, **changes: Any) -> Params:
        """A copy with these values, which may be arrays or traced. Known ones are checked."""
        values = self._values()
        validation.refuse_unknown_options(changes, values)
        for name, new in changes.items():
            if isinstance(new, jax.core.Tracer):
                self._require_tunable(name)
                values[name] = new
            else:
                checked = [self._checked(name, one) for one in np.ravel(new).tolist()]
                values[name] = np.reshape(checked, np.shape(new)) if np.ndim(new) else checked[0]
        return Params(self._task, self._bits, values)

    def tree_flatten(self) -> tuple[list[Any], tuple[Task, int]]:
        return list(self._values().values()), (self._task, self._bits)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[Task, int], leaves: Iterable[Any]) -> Params:
        task, bits = fixed
        return cls(task, bits, dict(zip((LIMIT, *task.tunable), leaves, strict=True)))

    def _checked(self, name: str, new: Any) -> float:
        if name == LIMIT:
            return _limit(validation.optional_integer(name, new, minimum=1), self._bits)
        task = with_options(self._task, {name: new})
        _refuse_frozen_options(self._task, task)
        return _fitted(task, name, self._bits)

    def _require_tunable(self, name: str) -> None:
        """A traced value cannot be checked, so try the rules on values near the present one."""
        if name != LIMIT:
            old, near = getattr(self._task, name), []
            for new in (old + 1, old - 1) if self._task.is_whole(name) else (old * 1.1, old * 0.9):
                with suppress(ValueError):
                    near.append(with_options(self._task, {name: new}))
            for task in near[:1]:
                _refuse_frozen_options(self._task, task)

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (LIMIT, *self._task.tunable)}

    def _restored(self, stored: Mapping[str, Any]) -> Params:
        return Params(self._task, self._bits, {name: stored[name] for name in self._values()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The params have no {name!r}: only tunable options are among them.")

    def __setattr__(self, name: str, new: Any) -> None:
        raise StateError(f"Params cannot change: use params.replace({name}=...).")

    def __repr__(self) -> str:
        return f"Params({', '.join(f'{name}={x!r}' for name, x in self._values().items())})"


def _refuse_frozen_options(old: Task, new: Task) -> None:
    simulator = Simulator(old, 1, 0, 0, "numpy")
    simulator.reset(None, {})
    simulator.retune(new)


def _limit(max_steps: int | None, bits: int) -> int:
    largest = 2 ** (bits - 1) - 1
    return largest if max_steps is None else min(max_steps, largest)


def _fitted(task: Task, name: str, bits: int) -> float:
    """The option as a number of this many bits."""
    given, whole = getattr(task, name), task.is_whole(name)
    if bits == 64:
        return int(given) if whole else float(given)
    if whole and given == LARGEST_OPTION:  # It stands for no limit.
        return _limit(None, bits)
    fitted = int(given) if whole else task.float32_options().get(name, float(given))
    if abs(fitted) > (_limit(None, bits) if whole else float(np.finfo(np.float32).max)):
        raise InvalidValueError(f"{name} does not fit into JAX's 32 bits, got {given}.")
    return fitted


jax.tree_util.register_pytree_node_class(Params)

if find_spec("flax"):  # Trainers save checkpoints with it, and it knows only registered classes.
    importlib.import_module("flax.serialization").register_serialization_state(
        Params, Params._values, Params._restored
    )
