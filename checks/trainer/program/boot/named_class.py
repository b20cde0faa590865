"""Finds the class that `--env MODULE:CLASS` names, without importing anything."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def when_defined(name: str, found: Callable[[type[Any]], None]) -> None:
    """Call `found` with the class, as soon as its `class` statement has run.

    A hook on imports would miss a class in the program's main script.
    """
    module, _, class_name = name.rpartition(":")
    original = builtins.__build_class__

    def build_class(body: Any, own_name: str, /, *bases: Any, **options: Any) -> Any:
        kind = original(body, own_name, *bases, **options)
        if own_name == class_name and _is_in(module, body.__globals__):
            found(kind)
        return kind

    builtins.__build_class__ = build_class


def candidates() -> list[str]:
    """The classes of the project that look like environments, as `--env` would name them."""
    found = []
    for module in list(sys.modules.values()):
        namespace = getattr(module, "__dict__", {})
        path = namespace.get("__file__") or ""
        if path.startswith(os.getcwd()) and not path.startswith(sys.prefix):
            name = Path(path).stem if module.__name__ == "__main__" else module.__name__
            found += [
                f"{name}:{kind.__name__}"
                for kind in list(namespace.values())
                if issubclass(type(kind), type)
                and kind.__module__ == module.__name__
                and all(hasattr(kind, method) for method in ("reset", "step"))
            ]
    return found


def _is_in(module: str, namespace: dict[str, Any]) -> bool:
    """The module may be given as a file, or as a package that holds the class's module."""
    wanted = _dotted(module)
    own_name = namespace.get("__name__", "").replace("__mp_main__", "__main__")
    return wanted in _dotted(own_name) or wanted in _dotted(namespace.get("__file__") or "")


def _dotted(path: str) -> str:
    """With a dot at each end, so that only whole names match."""
    return "." + os.path.normpath(path).removesuffix(".py").replace(os.sep, ".").strip(".") + "."
