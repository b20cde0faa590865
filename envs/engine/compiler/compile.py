"""Compiles traced rules for Python numbers, NumPy or Numba."""

from __future__ import annotations

import linecache
import math
import struct
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...protocol.arrays import Array
from ...protocol.slots import TimeStep
from . import numba_cache
from .codegen import Writer
from .codegen_loop import LoopWriter, NumbaWriter
from .codegen_numpy import ArrayWriter
from .ir import LOG_LENGTH, Program
from .schedule import Schedule, schedule
from .tracer import FUNCTIONS

_WRITERS: dict[str, Callable[[Schedule], Writer]] = {
    "python": LoopWriter,
    "numpy": ArrayWriter,
    "numba": NumbaWriter,
}
_FLOAT32 = struct.Struct("f")


class Kernels(NamedTuple):
    """Functions that bind a task's compiled rules to some state."""

    bind_step: Callable[..., Callable[..., Any]]
    bind_restart: Callable[..., Callable[..., Any]]


def write_source(programs: Sequence[Program], target: str) -> str:
    """Write out the `step` and `restart` programs for `"python"`, `"numpy"` or `"numba"`."""
    return "\n".join(_WRITERS[target](schedule(program)).source() for program in programs)


@lru_cache(maxsize=256)
def load(source: str, target: str, cache: numba_cache.Use = "use") -> Kernels:
    """Run what `write_source` wrote. `cache` matters only to Numba."""
    name = numba_cache.module_name(source)
    module = ModuleType(name)
    vars(module).update(
        np=np,
        empty=np.empty,
        TimeStep=TimeStep,
        new_tuple=tuple.__new__,  # Twice as quick as TimeStep(...), which counts for one agent.
        through_float32=_through_float32,
        extend_log=_extend_log,
        mostly=_mostly,
        floor=math.floor,
        **{name: partial(_or_nan, function) for name, function in FUNCTIONS.items()},
    )
    filename = f"<{name}>"
    if target == "numba":
        try:
            filename = str(numba_cache.keep_on_disk(source))
        except OSError:
            if cache != "use":
                raise
            cache = "none"
        vars(module)["jit"] = partial(numba_cache.jit, cache=cache)
        sys.modules[name] = module  # Numba imports it by name when it reads its cache.
    # Lets tracebacks and debuggers show the lines.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), vars(module))
    return Kernels(module.bind_step, module.bind_restart)


def _or_nan(function: Callable[..., float], *numbers: float) -> float:
    try:
        return function(*numbers)
    except (ValueError, OverflowError):
        return math.nan  # As in NumPy. A guard raises if the result is used.


def _through_float32(number: float) -> float:
    rounded: float = _FLOAT32.unpack(_FLOAT32.pack(number))[0]
    return rounded


def _mostly(exceptional: Array, usual: float, compute: Callable[[Array], Array]) -> Array:
    result, rows = np.empty(len(exceptional)), exceptional.nonzero()[0]
    result.fill(usual)
    result[rows] = compute(rows)
    return result


def _extend_log(log: Array, entries: Array) -> None:
    written = int(log[LOG_LENGTH])
    start = written % LOG_LENGTH
    log[LOG_LENGTH] = written + len(entries)
    if start + len(entries) <= LOG_LENGTH:
        log[start : start + len(entries)] = entries
    else:
        places = np.arange(start, start + len(entries))[-LOG_LENGTH:]
        log[places % LOG_LENGTH] = entries[-LOG_LENGTH:]
