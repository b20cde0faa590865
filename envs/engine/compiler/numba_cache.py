"""Compiles loops with Numba, through a cache on disk that may be missing, damaged or read-only."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias

from ...errors import import_extra

#: `"use"` makes the best of the cache, `"rebuild"` replaces what it holds, `"require"` reads it
#: and never compiles, and `"none"` does without.
Use: TypeAlias = Literal["use", "rebuild", "require", "none"]


def import_numba() -> ModuleType:
    """Numba, or an error that says how to install it."""
    return import_extra("numba", "fast", 'backend="numba"')


def module_name(source: str) -> str:
    """A name that differs for any other source."""
    return f"simple_rl_envs_rules_{hashlib.sha256(source.encode()).hexdigest()[:24]}"


def keep_on_disk(source: str) -> Path:
    """Give Numba a file to keep its cache beside, or raise `OSError`.

    The file is named after a hash of its whole text, which calls no helper from elsewhere, so the
    cache cannot go stale. It is outside the package, which may be read-only.
    """
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    base = base or os.path.expanduser("~/.cache")
    if base.startswith("~"):
        raise FileNotFoundError("There is no home directory for the cache.")
    path = Path(base, "simple-rl-envs", f"{module_name(source)}.py")
    if not path.exists() or path.read_bytes() != source.encode():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_bytes(source.encode())
        draft.replace(path)
    return path


def jit(signature: str, *, cache: Use) -> Callable[..., Any]:
    """A decorator that compiles a loop for these types."""

    def decorate(function: Callable[..., Any]) -> Any:
        if import_numba().config.DISABLE_JIT and cache in ("use", "none"):
            return function
        if cache != "use":
            return _compiled(function, signature, cache)
        # A damaged file can raise anything while it is unpickled.
        for attempt in ("use", "rebuild"):
            with suppress(Exception):
                return _compiled(function, signature, attempt)
        return _compiled(function, signature, "none")

    return decorate


def _compiled(function: Callable[..., Any], signature: str, cache: Use) -> Any:
    numba = import_numba()
    if numba.config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    dispatcher = numba.njit(cache=cache != "none", error_model="numpy")(function)
    function.__globals__[f"{function.__name__}_dispatcher"] = dispatcher  # Keeps it alive.
    if cache == "rebuild":
        dispatcher.recompile()  # With nothing compiled yet, this only empties its cache.
    with _never_compiling(dispatcher) if cache == "require" else nullcontext():
        # The result takes just these types, so Numba need not work them out at every call.
        return dispatcher.compile(signature)


@contextmanager
def _never_compiling(dispatcher: Any) -> Iterator[None]:
    events = import_numba().core.event

    class Refusal(events.Listener):  # type: ignore[misc,name-defined]
        def on_start(self, event: Any) -> None:
            if event.data["dispatcher"] is dispatcher:
                raise RuntimeError("the compiled rules did not reach the cache")

        def on_end(self, event: Any) -> None:
            pass

    with events.install_listener("numba:compile", Refusal()):
        yield
