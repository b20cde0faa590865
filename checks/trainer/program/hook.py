"""Tells when a program's Python has not loaded `boot`, and so would train for real."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ....envs.errors import InvalidValueError
from .guard.processes import Process, can_list

#: Python loads the `sitecustomize` in it, if it is on `PYTHONPATH`.
HOOK_FOLDER = str(Path(__file__).parent / "boot")

#: For a program in which the hook was never loaded, when no more is known.
NOT_LOADED = (
    "the check's hook was not loaded into any Python. The command must start one that keeps "
    "PYTHONPATH, and has none of the options -I, -E and -S"
)

# Tools such as uv ask a bare Python a quick question. One that lasts longer is the program.
_HELPER_SECONDS = 2.0
# Where processes cannot be listed: the time for a launcher, such as conda, to reach Python.
_LAUNCHER_SECONDS = 15.0

_PYTHON = re.compile(r"(python|pypy)[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
# Letters that take no value, up to one that keeps `sitecustomize` on PYTHONPATH from loading.
_ISOLATING = re.compile(r"-[bBdiOPqRsuvx]*([IES])")


def require_hook_can_load(command: Sequence[str]) -> None:
    """Refuse a command that plainly shuts the hook out."""
    if reason := _isolation(command):
        raise InvalidValueError(f"The program cannot be checked: {reason}.")


class HookWatch:
    """Looks among a running program's processes for a Python without the hook."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._began = scratch, time.monotonic()
        self._first_seen: dict[int, float] = {}

    def obstacle(self, living: Sequence[Process]) -> str:
        """Why the program must be stopped, if it must."""
        now = time.monotonic()
        if not can_list():
            is_late = now - self._began > _LAUNCHER_SECONDS
            return NOT_LOADED if is_late and not any(self._scratch.glob("*.loaded")) else ""
        for process in living:
            if reason := self._reason(process):
                first_seen = self._first_seen.setdefault(process.pid, now)
                if now - first_seen > _HELPER_SECONDS:
                    return reason
        return ""

    def _reason(self, process: Process) -> str:
        # The keeper's own forks are bare Pythons too.
        is_ours = os.path.dirname(HOOK_FOLDER) in process.command
        is_loaded = (self._scratch / f"{process.own_pid}.loaded").exists()
        if is_ours or is_loaded or not _is_python(process.command):
            return ""
        paths = (own for own in process.environment if own.startswith("PYTHONPATH="))
        if HOOK_FOLDER in next(paths, ""):
            return _isolation(process.command)
        return (
            "the program starts Python with a PYTHONPATH of its own, which leaves out the check's "
            "hook. Add to the variable instead, as in PYTHONPATH=.:$PYTHONPATH"
        )


def _is_python(command: Sequence[str]) -> bool:
    return bool(_PYTHON.fullmatch(os.path.basename(command[0])))


def _isolation(command: Sequence[str]) -> str:
    words = iter(command[1:] if _is_python(command) else ())
    for word in words:
        if found := _ISOLATING.match(word):
            return f"Python's option -{found[1]} keeps the check's hook from loading. Leave it out"
        if word in ("-W", "-X"):
            next(words, None)
        elif not word.startswith("-") or word.startswith(("-c", "-m")):
            break
    return ""
