"""Injects a bug by rewriting a line of a real function, for the length of a `with` block."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import CodeType
from typing import Any, NamedTuple


class Edit(NamedTuple):
    """Text that occurs once in a function's source, what replaces it, and any names it uses."""

    function: Callable[..., Any]
    old: str
    new: str
    names: Mapping[str, Any] = {}


@contextmanager
def applied(edit: Edit) -> Iterator[None]:
    """Swap the function's code, so that every caller and subclass gets the bug."""
    function = inspect.unwrap(edit.function)
    original, source = function.__code__, textwrap.dedent(inspect.getsource(function))
    if source.count(edit.old) != 1:
        raise LookupError(f"{function.__qualname__} does not hold {edit.old!r} exactly once.")
    module = compile(source.replace(edit.old, edit.new), f"<edited {function.__name__}>", "exec")
    (function.__code__,) = (
        code
        for code in module.co_consts
        if isinstance(code, CodeType) and code.co_name == original.co_name
    )
    try:
        function.__globals__.update(edit.names)
        yield
    finally:
        function.__code__ = original
