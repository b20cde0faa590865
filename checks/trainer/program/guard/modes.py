"""The ways to guard a program, which of them this machine allows, and how each shows in errors."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from pathlib import Path

from . import landlock
from .keeper import Plan
from .workspace import Workspace

#: What the user has to agree to in `Mode.UNGUARDED`.
UNCOVERED = (
    "This system has no kernel guard (Linux's namespaces or Landlock). The program will run in a "
    "throwaway copy of the project, and Python's own writes and connections beyond it are refused. "
    "But compiled code and other programs, such as h5py or rm, can still change any file that they "
    "are given by its absolute path, and can reach the network."
)


class Mode(Enum):
    """The strongest comes first. In all but that one, the program runs in a copy of the project."""

    NAMESPACES = "namespaces"
    LANDLOCK = "landlock"
    UNGUARDED = "unguarded"


_NO_NETWORK = "Network is unreachable|Connection refused|name resolution|Name or service not known"
_NOT_OVERLAID = "Read-only file system|Value too large for defined data type"
_DENIED = "Permission denied|Operation not permitted|unable to open database|readonly database"
# The kernel's words for a refusal, and what they mean in each mode.
_REFUSALS = {
    Mode.NAMESPACES: {
        _NO_NETWORK: "The check refuses every connection beyond the program's own processes.",
        _NOT_OVERLAID: "The check refused that write, as it cannot keep it from the real file.",
        "Invalid cross-device link": (
            "The check refused that: it cannot rename a folder that was there before, nor from "
            "one top-level folder to another. shutil.move can."
        ),
    },
    Mode.LANDLOCK: {
        _DENIED: (
            "The check refused that: a program may write only by paths relative to its project, "
            "home or temporary folder, and connect only to its own processes."
        ),
    },
    Mode.UNGUARDED: {},
}


def best_mode() -> Mode:
    """The strongest that works in the working directory."""
    return next(filter(is_available, Mode))


def is_available(mode: Mode) -> bool:
    """Whether it works in the working directory."""
    if mode is Mode.NAMESPACES:
        return sys.platform == "linux" and _namespaces_work_in(os.getcwd())
    return mode is Mode.UNGUARDED or landlock.version() > 0


def refusal_in(output: str, mode: Mode) -> str:
    """The last line of a program's output that looks like the guard's doing, and what it means."""
    for line in reversed(output.splitlines()):
        for words, meaning in _REFUSALS[mode].items():
            if re.search(words, line):
                return f"{line.strip()}\n{meaning}"
    return ""


@contextmanager
def new_workspace() -> Iterator[Workspace]:
    """One that is removed afterwards."""
    workspace = Workspace(Path(tempfile.mkdtemp(prefix="simple-rl-")).resolve())
    try:
        workspace.scratch.mkdir()
        yield workspace
    finally:
        workspace.remove()


@cache
def _namespaces_work_in(folder: str) -> bool:
    """Kernels, containers and file systems each have their ways to say no, so only trying tells."""
    with new_workspace() as workspace:
        plan = Plan([], Mode.NAMESPACES.value, str(workspace.root), [], False)
        with subprocess.Popen(
            plan.keeper_command(),
            cwd=folder,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as keeper:
            return keeper.wait() == 0
