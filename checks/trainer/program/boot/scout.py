"""Tries a termination in a fork, to learn whether the program's adapters raise at it.

Some do, since their environment has no terminal state. Knowing that beforehand spares the program
a second start. The fork runs only until the `step` methods that are under way have returned.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import warnings
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Any

from ...trace.frames import stack

_OURS = str(Path(__file__).parents[2]) + os.sep
_RAISED = 3  # The fork's exit code.
# An adapter raises these at results that it does not expect. Any other may be the fork's own fault.
_SURPRISES = (AssertionError, LookupError, ValueError, NotImplementedError)
# A fork lacks the other threads, and may wait for one of them for ever.
_LONGEST_SECONDS = 5


def adapters_raise() -> bool:
    """Whether they do if the caller goes on to show a termination. In the fork it says no.

    When in doubt it says no, and a crash is then mended by starting the program again.
    """
    steps = [own for own in takewhile(_is_within_a_step, stack()) if own.f_code.co_name == "step"]
    is_main = threading.current_thread() is threading.main_thread()
    if sys.platform != "linux" or not is_main or not steps:
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That there are threads.
            fork = os.fork()
        if fork:
            return os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]) == _RAISED
    except OSError:
        return False
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_LONGEST_SECONDS)
    _exit_after(steps[-1])
    return False


def _is_within_a_step(frame: FrameType) -> bool:
    return frame.f_code.co_name == "step" or frame.f_code.co_filename.startswith(_OURS)


def _exit_after(outermost: FrameType) -> None:
    is_raising = False

    def on_event(frame: FrameType, event: str, given: Any) -> Any:
        nonlocal is_raising
        if event == "return":
            os._exit(_RAISED if is_raising else 0)
        is_raising = event == "exception" and issubclass(given[0], _SURPRISES)
        return on_event

    sys.settrace(lambda *arguments: None)
    outermost.f_trace = on_event
