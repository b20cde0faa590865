"""The descendants of a process, as Linux's /proc shows them. Elsewhere there seem to be none."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    """A living process.

    Attributes:
        pid: Its number, as we see it.
        own_pid: The number that it sees, which differs in a namespace.
        command, environment: What it was started with.
        seconds: The CPU time that it has used.
    """

    pid: int
    own_pid: int
    command: list[str]
    environment: list[str]
    seconds: float


def can_list() -> bool:
    """Whether this system shows its processes."""
    return os.path.exists("/proc/self/status")


def descendants(ancestor: int) -> list[Process]:
    """Parents come before their children."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc") if can_list() else ()):
        with suppress(OSError, ValueError):
            _, parent, *_ = _status(int(name))
            children[int(parent)].append(int(name))
    found, waiting = [], children.pop(ancestor, [])
    while waiting:
        pid = waiting.pop(0)
        waiting += children.pop(pid, [])
        with suppress(OSError, ValueError):
            found.append(_read(pid))
    return found


def _read(pid: int) -> Process:
    folder = Path("/proc", str(pid))
    lines = (folder / "status").read_bytes().splitlines()
    own_pid = next((int(line.split()[-1]) for line in lines if line.startswith(b"NSpid")), pid)
    user, system = map(int, _status(pid)[11:13])
    seconds = (user + system) / os.sysconf("SC_CLK_TCK")
    return Process(pid, own_pid, _words(folder / "cmdline"), _words(folder / "environ"), seconds)


def _status(pid: int) -> list[bytes]:
    """The fields of its `stat` that follow its name."""
    return Path("/proc", str(pid), "stat").read_bytes().rpartition(b")")[2].split()


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split("\0")
    except PermissionError:
        return [""]
