"""The start and the steps of a task's episode, as pure functions of a state."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from simple_rl_envs.envs import validation
from simple_rl_envs.envs.engine.compiler.ir import Cell, Program
from simple_rl_envs.envs.engine.prng import EPISODE_STRIDE, mix
from simple_rl_envs.envs.engine.tracing import trace
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.envs.task import Task
from simple_rl_envs.jax.actions import Actions
from simple_rl_envs.jax.arithmetic import Arithmetic, Number, hash_bits
from simple_rl_envs.jax.interpreter import Run
from simple_rl_envs.jax.params import Params


class State(NamedTuple):
    """One copy of a game.

    Attributes:
        time: The steps of this episode so far.
        episode: How many episodes have started since `reset`, this one included.
        error: Not 0 once a rule has failed or an action was invalid. `check` tells which.
        cells: The agents' fields and the engine's own, which `agent` reads.
    """

    time: jax.Array
    episode: jax.Array
    error: jax.Array
    cells: dict[str, Number]

    def replace(self, **changes: Any) -> State:
        """A copy with these fields, as the states of gymnax and JaxMARL give one."""
        validation.refuse_unknown_options(changes, self._fields)
        return self._replace(**changes)


class Episode:
    """A task's programs, in the width of numbers that JAX has at the moment."""

    def __init__(self, task: Task, both_flags: bool) -> None:
        self.task = task
        self.bits = 8 * jax.dtypes.canonicalize_dtype(float).itemsize
        self._arithmetic = Arithmetic(self.bits)
        self._rules = rules = trace(task, both_flags).rules
        self._programs = rules.episode_programs(self.bits)
        self._errors = [*self._programs.errors, "An action was not finite, or not an option."]
        self._shape = (task.members,) if task.members > 1 else ()

        # Time starts at 0 and dice follow from the caller's key, so neither needs a cell here.
        needed = {cell for held in rules.fields.values() for cell in _listed(held)}
        needed |= {s.value.detail for s in self._programs.advance.statements if s.op == "load"}
        needed -= {rules.key, rules.start_step, rules.error}
        needed -= {rules.absent} if task.members == 1 else set()
        self._kept = [cell for cell in rules.cells if cell in needed]
        changing = {cell for cell, _ in self._programs.advance.stores() if cell.kind is float}
        self._with_residual = changing if self.bits == 32 else set()

    def start(
        self, key: jax.Array, params: Params, before: State | None = None
    ) -> tuple[State, Run]:
        """The first episode, or the one that follows `before`."""
        if not isinstance(params, Params):
            raise InvalidTypeError(f"params must be those that make() returned, got {params!r}.")
        zero = jnp.zeros((), np.int32)
        episode, error = (zero, zero) if before is None else (before.episode, before.error)
        inputs = {x.detail: getattr(params, name) for name, x in self._rules.settings.items()}
        blank = State(zero, episode, error, {})
        run = self._run(self._programs.start, blank, inputs, key)
        return self._after(run, blank._replace(episode=episode + 1)), run

    def advance(
        self, key: jax.Array, state: State, actions: Actions, params: Params
    ) -> tuple[State, Run]:
        """One step, without a restart."""
        error = jnp.where(jnp.all(actions.valid), 0, len(self._errors))
        state = state._replace(time=state.time + 1, error=_first(state.error, error))
        inputs = {"cutoff": state.time - params.max_steps_in_episode, **actions._asdict()}
        run = self._run(self._programs.advance, state, inputs, key)
        return self._after(run, state), run

    def observe(self, state: State) -> Run:
        """What the agents see in this state."""
        return self._run(self._programs.observe, state, {})

    def agent(self, state: State) -> dict[str, Any]:
        """The agents' fields by name. A list becomes the last axis."""
        return {
            name: jnp.stack([state.cells[cell.name].array for cell in held], axis=-1)
            if isinstance(held, list)
            else state.cells[held.name].array
            for name, held in self._rules.fields.items()
            if held
        }

    def check(self, state: State) -> None:
        """Raise the error, if any, that has turned the rewards of a state or a batch to NaN."""
        for code in np.ravel(state.error).tolist():
            if code:
                raise InvalidValueError(
                    f"{type(self.task).__name__} failed. {self._errors[code - 1]}"
                )

    def _run(
        self, program: Program, state: State, inputs: dict[str, Any], key: jax.Array | None = None
    ) -> Run:
        cells = {cell: state.cells[cell.name] for cell in self._kept if cell.name in state.cells}
        if key is not None:
            dice = _dice_key(key) + state.episode.astype(np.uint32) * np.uint32(EPISODE_STRIDE)
            cells[self._rules.key] = Number(dice.astype(self._arithmetic.dtypes[int]))
        return Run(program, self._arithmetic, cells, {"clock": state.time, **inputs})

    def _after(self, run: Run, state: State) -> State:
        cells = {}
        for cell in self._kept:
            array, residual = run.cells[cell]
            array = jnp.broadcast_to(array, self._shape)
            if cell in self._with_residual:
                residual = jnp.full_like(array, 0 if residual is None else residual)
            cells[cell.name] = Number(array, residual if cell in self._with_residual else None)
        if failed := run.cells.get(self._rules.error):
            state = state._replace(error=_first(state.error, failed.array.max()))
        return state._replace(cells=cells)


def _dice_key(key: jax.Array) -> jax.Array:
    """For `jax.random.key(seed)`, the key that `copy_keys` gives this seed."""
    words = jax.random.key_data(key)
    if words.ndim != 1:
        raise InvalidValueError(f"Pass one key, got a batch of {words.shape[:-1]}: use jax.vmap.")
    high = words[0]
    for word in words[1:-1]:
        high = hash_bits(high) ^ word
    return hash_bits(hash_bits(words[-1]) ^ high ^ np.uint32(mix(1)))


def _first(earlier: jax.Array, later: jax.Array) -> jax.Array:
    return jnp.where(earlier != 0, earlier, later.astype(np.int32))


def _listed(held: Cell | list[Cell]) -> list[Cell]:
    return held if isinstance(held, list) else [held]
