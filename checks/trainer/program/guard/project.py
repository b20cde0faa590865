"""Finds the user's project, and lists it in a bounded time."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .workspace import is_system

#: Copying so many takes a few seconds. Beyond that a folder holds data or old runs, not code.
MOST_ENTRIES = 20_000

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


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment, or one of conda."""
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def walk(project: Path, without: Path) -> Iterator[Path]:
    """The project's entries and those that its links lead to, each once, by its real path.

    The working directory comes first, then shallow entries before deep ones, and the contents of
    hidden folders last. Environments are named, but not entered.
    """
    starts = [Path.cwd().resolve(), project]
    plain, hidden = deque(starts), deque[Path]()
    seen = {without}
    while plain or hidden:
        queue = plain or hidden
        path = queue.popleft()
        if path in seen or is_system(path):
            continue
        seen.add(path)
        yield path
        following = hidden if path.name.startswith(".") and path not in starts else queue
        with suppress(OSError):
            if path.is_symlink():
                following.append(Path(os.path.realpath(path)))
            elif path.is_dir() and (path in starts or not is_environment(path)):
                following.extend(path.iterdir())
