"""Finds the user's project, and lists it in a bounded time."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .workspace import is_system

# Copying so many takes a second or two. Beyond that a project holds data or old runs, not code.
_MOST_ENTRIES = 10_000
# A hidden folder is some tool's, and what a program may read of it, such as git's HEAD, is shallow.
_MOST_HIDDEN_ENTRIES = 500

_PROJECT_MARKS = (".git", "pyproject.toml")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def project_folder() -> Path:
    """The nearest repository or package around the working directory, or else that directory."""
    here, home = Path.cwd().resolve(), Path(os.path.expanduser("~")).resolve()
    for folder in (here, *here.parents):
        if home.is_relative_to(folder):  # A repository of dotfiles is no project.
            break
        if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS):
            return folder
    return here


def is_environment(folder: str) -> bool:
    """Whether it is a virtual environment, or one of conda."""
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)


def is_git_store(folder: str) -> bool:
    """Whether it holds a repository's history."""
    return folder.endswith(os.path.join(os.sep, ".git", "objects"))


class Listing:
    """The entries of a project, and of what its links lead to, each once and by its real path.

    Its top-level folders take turns, shallow entries first, so that a folder of a million old
    files cannot crowd out the code. Environments and git's history are not entered.

    Attributes:
        entries: The status of each, without following a link. A folder precedes its contents.
        is_whole: Whether that is all, apart from the depths of hidden folders.
    """

    def __init__(self, project: Path, without: Path) -> None:
        self.entries: dict[str, os.stat_result] = {}
        self._without = str(without)
        branches: deque[Iterator[None]] = deque()
        for top in map(str, (Path.cwd().resolve(), project)):
            self.entries[top] = os.lstat(top)
            for path in _contents(top):
                is_hidden = os.path.basename(path).startswith(".")
                most = _MOST_HIDDEN_ENTRIES if is_hidden else None
                branches.append(islice(self._add_branch(path), most))
        while branches and len(self.entries) < _MOST_ENTRIES:
            branch = branches.popleft()
            with suppress(StopIteration):
                next(branch)
                branches.append(branch)
        self.is_whole = not branches

    def _add_branch(self, top: str) -> Iterator[None]:
        """Pauses after each entry."""
        waiting = deque([top])
        while waiting:
            path = waiting.popleft()
            if path in self.entries or path == self._without or is_system(path):
                continue
            with suppress(OSError):
                status = self.entries[path] = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    waiting.append(os.path.realpath(path))
                elif stat.S_ISDIR(status.st_mode) and not _stays_in_place(path):
                    waiting.extend(_contents(path))
            yield


def _stays_in_place(folder: str) -> bool:
    return is_environment(folder) or is_git_store(folder)


def _contents(folder: str) -> list[str]:
    """Python's files come first, in case not all are reached."""
    names = sorted(os.listdir(folder), key=lambda name: not name.endswith(".py"))
    prefix = os.path.join(folder, "")
    return [prefix + name for name in names]
