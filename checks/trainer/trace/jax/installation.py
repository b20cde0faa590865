"""Puts the hooks into JAX and its libraries, and takes every one out again.

They are shared by all traces, and do nothing in a thread that has no recorder.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax._src import pjit

from . import threads
from .hooks import HOOKS
from .interpreter import OURS, Interpreter, as_arrays
from .recorder import Recorder

# Every compiled call from outside of a `jit` goes through this, unless JAX has cached a shortcut
# for it. It is the one private name that is relied on.
_DISPATCH = "_pjit_call_impl_python"

_shared = ExitStack()
_hooked: set[tuple[str, str]] = set()
_lock = threading.Lock()


@contextmanager
def installed(recorder: Recorder, end: Callable[[], None]) -> Iterator[None]:
    """Record this thread. `end` ends its trace."""
    thread = threading.get_ident()
    with _lock:
        if not hasattr(pjit, _DISPATCH):
            recorder.give_up(f"JAX {jax.__version__} is not read")
        elif not threads.interpreters:
            # What was traced before has no notes, and what is traced now must not stay.
            jax.clear_caches()
            _shared.callback(jax.clear_caches)
            _shared.callback(_hooked.clear)
            _replace(pjit, _DISPATCH, _dispatch(getattr(pjit, _DISPATCH)))
            as_arrays(0)  # This shows what else it returns.
        threads.interpreters[thread] = Interpreter(recorder, end)
    try:
        hook_new_libraries()
        yield
    finally:
        with _lock:
            del threads.interpreters[thread]
            if not threads.interpreters:
                _shared.close()


def hook_new_libraries() -> None:
    """A trainer may import some of them only after it has made its environment."""
    for module, path, wrapper in HOOKS:
        if (module, path) not in _hooked and module in sys.modules:
            with _lock:
                _hooked.add((module, path))
                _hook(sys.modules[module], path, wrapper)


def _hook(module: Any, path: str, wrapper: Callable[..., Any]) -> None:
    class_name, _, name = path.rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    if (original := getattr(owner, name, None)) is None:
        return
    replacement = wraps(original)(wrapper(original))
    if class_name:
        _replace(owner, name, replacement)
        return
    for holder in list(sys.modules.values()):  # It may have been imported by name.
        if type(holder) is type(sys) and vars(holder).get(name) is original:
            _replace(holder, name, replacement)


def _replace(owner: Any, name: str, replacement: Any) -> None:
    if name in vars(owner):
        _shared.callback(setattr, owner, name, vars(owner)[name])
    else:
        _shared.callback(delattr, owner, name)
    setattr(owner, name, replacement)


def _dispatch(original: Callable[..., Any]) -> Callable[..., Any]:
    """It returns the results, an executable for the shortcut, and more, by the version of JAX."""
    others: list[Any] = []

    def dispatch(*arguments: Any, **params: Any) -> Any:
        interpreter = threads.interpreter()
        if interpreter is None or params["name"] == OURS:
            returned = original(*arguments, **params)
            others[:] = others or returned[2:]
            return returned
        results = interpreter.call(params["jaxpr"], params["name"], arguments)
        if results is not None:
            return results, None, *others
        returned = original(*arguments, **params)
        # Only floats carry tags. A program that takes none, such as one on keys, may be cached.
        kinds = (getattr(own, "dtype", float) for own in params["jaxpr"].in_avals)
        takes_floats = any(jnp.issubdtype(kind, jnp.floating) for kind in kinds)
        return (returned[0], None, *others) if takes_floats else returned

    return dispatch
