"""Compiles traced rules for Python numbers, NumPy or Numba."""

from __future__ import annotations

import hashlib
import linecache
import os
import struct
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...errors import import_extra
from ...protocol.arrays import Array
from ...protocol.slots import TimeStep
from .codegen import Writer
from .codegen_loop import LoopWriter, NumbaWriter
from .codegen_numpy import ArrayWriter
from .ir import LOG_LENGTH, Program
from .schedule import Schedule, schedule

_WRITERS: dict[str, Callable[[Schedule], Writer]] = {
    "python": LoopWriter,
    "numpy": ArrayWriter,
    "numba": NumbaWriter,
}
_FLOAT32 = struct.Struct("f")


class Kernels(NamedTuple):
    """Functions that bind a task's compiled rules to some state, and the source of it all."""

    bind_step: Callable[..., Callable[..., Any]]
    bind_restart: Callable[..., Callable[..., Any]]
    source: str


def import_numba() -> ModuleType:
    """Numba, or an error that says how to install it."""
    return import_extra("numba", "fast", 'backend="numba"')


def compile_programs(programs: Sequence[Program], target: str) -> Kernels:
    """Compile the `step` and `restart` programs for `"python"`, `"numpy"` or `"numba"`."""
    source = "\n".join(_WRITERS[target](schedule(program)).source() for program in programs)
    return _load(source, target)


@lru_cache(maxsize=256)
def _load(source: str, target: str) -> Kernels:
    name = f"simple_rl_envs_rules_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
    module = ModuleType(name)
    vars(module).update(
        np=np,
        empty=np.empty,
        TimeStep=TimeStep,
        new_tuple=tuple.__new__,  # Twice as quick as TimeStep(...), which counts for one agent.
        through_float32=_through_float32,
        extend_log=_extend_log,
        mostly=_mostly,
    )
    path = None
    if target == "numba":
        path = _keep_on_disk(name, source)
        vars(module)["jit"] = partial(_jit, cache=path is not None)
        sys.modules[name] = module  # Numba imports it by name when it reads its cache.
    filename = str(path or f"<{name}>")
    # Lets tracebacks and debuggers show the lines.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), vars(module))
    return Kernels(module.bind_step, module.bind_restart, source)


def _jit(signature: str, *, cache: bool) -> Callable[..., Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        # The loops allocate nothing, so they can do without Numba's reference counting (`_nrt`).
        jit = import_numba().njit(signature, cache=cache, error_model="numpy", _nrt=False)
        compiled = jit(function)
        function.__globals__[f"{function.__name__}_dispatcher"] = compiled  # Keeps it alive.
        # The game always passes these types, so Numba need not work them out at every call.
        return compiled.get_overload(compiled.signatures[0])

    return decorate


def _keep_on_disk(name: str, source: str) -> Path | None:
    """Give Numba a file to keep its cache beside, or `None` where nothing can be written.

    The file is named after a hash of its whole text, which calls no helper from elsewhere, so the
    cache cannot go stale. It is outside the package, which may be read-only.
    """
    try:
        base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        path = Path(base or Path.home() / ".cache", "simple-rl-envs", f"{name}.py")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_text(source, encoding="utf-8")
            draft.replace(path)
    except (OSError, RuntimeError):  # RuntimeError: there is no home directory.
        return None
    return path if os.access(path.parent, os.W_OK) else None


def _through_float32(number: float) -> float:
    rounded: float = _FLOAT32.unpack(_FLOAT32.pack(number))[0]
    return rounded


def _mostly(exceptional: Array, usual: float, compute: Callable[[Array], Array]) -> Array:
    result, rows = np.empty(len(exceptional)), exceptional.nonzero()[0]
    result[:] = usual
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
