"""Linux's calls that `os` lacks."""

from __future__ import annotations

import ctypes
import os
from functools import cache


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and raise `OSError` if it fails."""
    # The variadic ones, such as `syscall` and `prctl`, read whole words.
    words = [ctypes.c_long(own) if isinstance(own, int) else own for own in arguments]
    result: int = getattr(library(), function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


@cache
def library() -> ctypes.CDLL:
    """The C library itself, for a loop in which `call` would be too slow."""
    return ctypes.CDLL(None, use_errno=True)
