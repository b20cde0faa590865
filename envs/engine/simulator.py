"""The state of many copies of one task, and the compiled rules that advance it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..errors import InvalidValueError
from ..protocol.arrays import Array
from ..protocol.slots import Seeds, TimeStep
from ..task import Agent, Task
from .compiler.compile import load
from .compiler.ir import LOG_LENGTH, STORES, Cell
from .prng import EPISODE_STRIDE, copy_keys
from .tracing import trace, tunable_values

BACKENDS = ("auto", "numpy", "numba")

# Up to this many slots, a loop over Python numbers beats NumPy's cost per call.
FEW_SLOTS = 20

# `auto` turns to Numba only after so much work that importing and loading it, about a second, is
# the smaller part. Work is counted in slot-steps; a step's fixed cost is worth about 2,000 of them.
WORK_BEFORE_COMPILING = 400_000_000
WORK_BETWEEN_POLLS = 10_000_000
_FIXED_WORK = 2_000
_FEWEST_SLOTS_TO_COMPILE = 8

_NO_LIMIT = 2**62
# The state is a store for each kind of number, the logs of returns, and the settings.
_STATE_DTYPES = (np.float64, np.int64, np.bool_, np.float64, np.float64)
_STORE = {kind: place for place, kind in enumerate(STORES)}
_LOGS, _SETTINGS = 3, 4


class Simulator:
    """Independent copies of a task. Slot `copy * members + member` holds one agent.

    A copy that is over stays as it ended until the next `restart` or `step`.
    """

    def __init__(self, task: Task, copies: int, index: int, seed: int, backend: str) -> None:
        self.task = self._tuned = task
        self.copies = copies
        self.size = copies * task.members
        self.clock = 0
        self.limit = _NO_LIMIT
        self._index = index
        self._both_flags = self._painting = self._paint_checked = False
        self._target = "python" if self.size <= FEW_SLOTS else "numpy"
        self._poll_at = -1  # The step at which to see how far Numba has got.
        self._from_cache = False  # Whether `auto` has turned to Numba, and so must not compile.
        if backend == "numba":
            self._target = backend
        elif backend == "auto" and self.size >= _FEWEST_SLOTS_TO_COMPILE:
            self._poll_after(WORK_BEFORE_COMPILING)
        self._trace()
        shapes: list[tuple[int, ...]] = [
            *((sum(cell.kind is kind for cell in self._rules.cells), self.size) for kind in STORES),
            (len(task.teams), LOG_LENGTH + 1),
            (len(task.tunable),),
        ]
        self._state: list[Any] = [
            np.zeros(*pair) for pair in zip(shapes, _STATE_DTYPES, strict=True)
        ]
        if self._target == "python":
            self._state = [array.tolist() for array in self._state]
        self._bind()
        self.retune(task)
        self._write(self._rules.absent, slice(None), True)
        self._seed(seed, slice(None))

    @property
    def lock_step(self) -> bool:
        """Whether each copy is one agent that decides in every step."""
        return self._rules.lock_step

    @property
    def has_masks(self) -> bool:
        """Whether the task says which actions are allowed."""
        return self._rules.has_masks

    def set_limit(self, steps: int | None, *, both_flags: bool = False) -> None:
        """Interrupt episodes at this length. See `Lifecycle` for `both_flags`."""
        self.limit = _NO_LIMIT if steps is None else min(steps, _NO_LIMIT)
        if both_flags != self._both_flags:
            self._both_flags = both_flags
            self._trace()
            self._bind()

    def set_painting(self, painting: bool) -> None:
        """Whether `step` paints all observations. If not, its `obs` is just `[signals]`."""
        if painting != self._painting:
            self._painting = painting
            self._bind()

    def retune(self, task: Task) -> None:
        """Start later episodes with the tunable options of `task`."""
        settings = tunable_values(task)
        self._traced.refuse_frozen_options(task)
        self._state[_SETTINGS][:], self._tuned = settings, task

    def reset(
        self, seed: Seeds, presets: Mapping[str, Array], rows: Array | slice = slice(None)
    ) -> TimeStep:
        """Start new episodes in all slots, or only in `rows` of a game in lock step."""
        self._seed(seed, rows)
        absent = self._rules.absent
        if isinstance(rows, slice):
            self._row(absent)[:] = [True] * self.size if self._target == "python" else True
        else:
            waiting = self._read(absent).copy()
            waiting[rows] = False
            self._write(absent, slice(None), False)
            self._write(absent, rows, True)
        result = self.restart()
        if not self._paint_checked:
            self._traced.check_paint(result.obs[0][:2].copy())
            self._traced.refuse_frozen_options(self._tuned)
            self._paint_checked = True
        for name, column in presets.items():
            cell = self._rules.fields[name]
            assert isinstance(cell, Cell)
            self._write(cell, rows, column[rows])
        if presets:
            result = self.restart()  # Nothing is over, so this only observes.
        if not isinstance(rows, slice):
            self._write(absent, slice(None), waiting)
        return result

    def skip_episode(self, among: Array | slice) -> None:
        """Before a reset with options: pass over one episode, except where one has only just begun.

        Behind the protocol, an agent that has ended has already begun its next episode, which such
        a reset throws away. Skipping one on every path makes them all play the same episodes.
        """
        over = self._read(self._rules.absent).reshape(self.copies, -1).all(axis=1)
        used = over.repeat(self.task.members) | (self._read(self._rules.start_step) < self.clock)
        rows = np.arange(self.size)[among][used[among]]
        self._write(self._rules.key, rows, self._read(self._rules.key)[rows] + EPISODE_STRIDE)

    def restart(self) -> TimeStep:
        """Start the copies that are over. The result has bare signals, and no rewards or flags."""
        return self._restart(self.clock, 0, None, None)

    def step(self, continuous: Any, discrete: Any) -> TimeStep:
        """Advance. A copy that is over restarts instead."""
        if self.clock == self._poll_at:
            self._poll_numba()
        self.clock = clock = self.clock + 1
        return self._step(clock, clock - self.limit, continuous, discrete)

    def returns(self, team: int) -> list[float]:
        """The team's latest returns, oldest first."""
        log = np.asarray(self._state[_LOGS][team])
        written = int(log[LOG_LENGTH])
        places = np.arange(max(0, written - LOG_LENGTH), written) % LOG_LENGTH
        return [float(entry) for entry in log[places]]

    def group_ids(self) -> Array:
        """Each slot's group: one for each team of each copy, or 0 in a task without groups."""
        teams = self.task.teams
        if not self.task.grouped:
            return np.zeros(self.size, np.int32)
        groups = self.copies * len(teams)
        ids = np.arange(groups, dtype=np.int32) + (1 + self._index * groups)
        return ids.repeat(np.tile(teams, self.copies))

    def state(self) -> Array:
        """For each slot, the task's `revealed` fields and then whether the agent is live."""
        fields = [self._rules.fields[name] for name in self.task.revealed]
        cells = [cell for held in fields for cell in (held if isinstance(held, list) else [held])]
        columns = [*map(self._read, cells), ~self._read(self._rules.absent)]
        return np.stack(columns, axis=1).astype(np.float32).ravel()

    def agent(self, slot: int) -> Agent:
        """One agent's fields as plain numbers."""

        def read(cell: Cell) -> Any:
            return cell.kind(self._row(cell)[slot])

        member = slot % self.task.members
        return Agent(
            member=member,
            age=self.clock - read(self._rules.start_step) - self.task.delays[member],
            playing=not read(self._rules.absent),
            **{
                name: [*map(read, held)] if isinstance(held, list) else read(held)
                for name, held in self._rules.fields.items()
            },
        )

    def _seed(self, seed: Seeds, rows: Array | slice) -> None:
        if seed is None:
            return
        if isinstance(seed, Sequence):
            keys = self._read(self._rules.key).reshape(self.copies, -1)[:, 0].copy()
            for copy, own in enumerate(seed):
                if own is not None:
                    keys[copy] = copy_keys(own, 1, self._index)[0]
        else:
            keys = copy_keys(seed, self.copies, self._index)
        self._write(self._rules.key, rows, keys.repeat(self.task.members)[rows])

    def _row(self, cell: Cell) -> Any:
        return self._state[_STORE[cell.kind]][cell.row]

    def _read(self, cell: Cell) -> Array:
        return np.asarray(self._row(cell), np.int64 if cell.kind is int else cell.kind)

    def _write(self, cell: Cell, rows: Array | slice, new: Any) -> None:
        column = self._read(cell)
        column[rows] = new
        if self._target == "python":
            self._row(cell)[:] = column.tolist()

    def _trace(self) -> None:
        self._traced = trace(self.task, self._both_flags)
        self._rules = self._traced.rules
        self._paint_checked = False
        if self._from_cache:  # These programs may not be in it yet.
            self._target, self._from_cache, self._poll_at = "numpy", False, self.clock

    def _bind(self) -> None:
        # Once glibc has freed a block this large, it keeps that much heap between calls. Otherwise
        # it would return a large batch's temporaries to the system, and fault them in, every step.
        np.empty(min(8 * self.size, 2**21))
        source = self._rules.source(self._target)
        kernels = load(source, self._target, "require" if self._from_cache else "use")
        paint = self.task.paint if self._painting else _bare
        self._step = kernels.bind_step(paint, self.size, *self._state)
        self._restart = kernels.bind_restart(_bare, self.size, *self._state)
        if self._rules.errors:
            self._step = partial(self._guarded, self._step)
            self._restart = partial(self._guarded, self._restart)

    def _guarded(self, program: Callable[..., TimeStep], *arguments: Any) -> TimeStep:
        with np.errstate(all="ignore"):  # The guards tell which failed results are used.
            result = program(*arguments)
        codes = self._row(self._rules.error)
        if any(codes) if self._target == "python" else np.count_nonzero(codes):
            slot = int(np.flatnonzero(codes)[0])
            message = self._rules.errors[codes[slot] - 1]
            self._write(self._rules.error, slice(None), 0)
            raise InvalidValueError(
                f"The rules of {type(self.task).__name__} failed in copy "
                f"{slot // self.task.members}. {message}"
            )
        return result

    def _poll_after(self, work: int) -> None:
        self._poll_at = self.clock + work // (_FIXED_WORK + self.size) + 1

    def _poll_numba(self) -> None:
        from .compiler.numba_build import background_build  # Only a long run needs it.

        self._poll_at = -1
        if find_spec("numba") is None:
            return
        build = background_build(self._rules.source("numba"))
        build.advance()
        if build.loaded:
            self._target, self._from_cache = "numba", True
            self._state = [*map(np.asarray, self._state, _STATE_DTYPES)]
            self._bind()
        elif not build.abandoned:
            self._poll_after(WORK_BETWEEN_POLLS)

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("_traced", "_rules", "_step", "_restart")
        return {name: held for name, held in vars(self).items() if name not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._target != "python":  # Some transports, such as Ray's, deliver read-only arrays.
            self._state = [np.require(array, requirements=["C", "W"]) for array in self._state]
        self._trace()
        self._bind()


def _bare(signals: Array) -> list[Array]:
    return [signals]
