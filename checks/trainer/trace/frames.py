"""Finds the trainer's own code in the stack."""

from __future__ import annotations

import inspect
import os
import sysconfig
from collections.abc import Iterator
from types import FrameType

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_FRAMEWORKS = ("torch", "jax", "flax", "optax", "contextlib", "gym", "gymnasium")


def caller() -> str:
    """The trainer's innermost line, as "path:line". A library's counts only if it has none."""
    in_a_library = ""
    for frame in stack():
        path = frame.f_code.co_filename
        if path.startswith(_OURS) and frame.f_code.co_name == "_attempt":
            break  # All further out is whoever started the check.
        if not path.startswith((_OURS, "<frozen")) and not _is_a_framework(frame):
            if not path.startswith((*_LIBRARIES, "<")):
                return f"{path}:{frame.f_lineno}"
            in_a_library = in_a_library or f"{path}:{frame.f_lineno}"
    return in_a_library


def _is_a_framework(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _FRAMEWORKS


def stack() -> Iterator[FrameType]:
    """The running frames, the innermost first."""
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
