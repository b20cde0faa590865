"""Which thread is traced by whom. The hooks are the whole process's, and act only in those."""

from __future__ import annotations

import threading
from typing import Any, NoReturn

#: The interpreter of each traced thread.
interpreters: dict[int, Any] = {}


def interpreter() -> Any:
    """This thread's, or `None`."""
    return interpreters.get(threading.get_ident())


def recorder() -> Any:
    """This thread's recorder, unless it has none, or that has given up."""
    own = interpreter()
    return own.recorder if own and not own.recorder.failure else None


def give_up(reason: str) -> None:
    """Read no more of this thread's networks. The trainer goes on."""
    if own := recorder():
        own.give_up(reason)


def refuse(reason: str) -> NoReturn:
    """End the trace, since its stand-in cannot go on."""
    give_up(reason)
    if own := interpreter():
        own.end()
    raise RuntimeError(f"The marked environment cannot run here: {reason}.")
