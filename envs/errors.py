"""The package's errors. Each is a `SimpleRLError` and also the built-in that one would expect."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from types import ModuleType


class SimpleRLError(Exception):
    """The base of every error that this package raises on purpose."""


class InvalidValueError(SimpleRLError, ValueError):
    """An argument has the right type but a value that cannot be used."""


class InvalidTypeError(SimpleRLError, TypeError):
    """An argument has the wrong type, or is not an option at all."""


class UnknownNameError(SimpleRLError, KeyError):
    """No behavior, agent or id goes by the given name."""

    def __str__(self) -> str:
        # KeyError would print the message as a quoted key.
        return Exception.__str__(self)


class StateError(SimpleRLError, RuntimeError):
    """The call cannot be served now: before `reset`, after the end, or after `close`."""


class MissingExtraError(SimpleRLError, ImportError, RuntimeError):
    """An optional dependency is absent or too old."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'Install it with: pip install ".[{extra}]" in your clone of simple-rl-envs.'
        ) from error


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """Word the complaint about a name that is not among `known`, with the nearest match."""
    return f"Unknown {kind} {name!r}. {alternatives(name, known)}"


def alternatives(name: object, known: Iterable[object]) -> str:
    """Word what could have stood in place of `name`, the nearest match first."""
    import difflib  # Only errors need it, and it is slow to import.

    names = list(dict.fromkeys(map(str, known)))
    nearest = difflib.get_close_matches(str(name), names, n=1) if isinstance(name, str) else []
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return f"{hint}Expected one of: {listed or '(there are none)'}."
