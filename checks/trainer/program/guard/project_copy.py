"""Makes a throwaway copy of the project, in which no link leads to a real file."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from .large_files import write_note
from .project import Listing, is_environment, is_git_store
from .workspace import Workspace

# The smallest files are copied up to this total, which takes a fraction of a second.
_MOST_BYTES = 64 << 20
# Loaded past Python's `open`, so a note would never be replaced.
_LIBRARY = re.compile(r"\.(so|pyd|dll|dylib)(\.\d+)*$")


def copy_project(project: Path, workspace: Workspace) -> str:
    """Fill the workspace's mirror. Returns what the copy lacks, in words, if it lacks anything."""
    listing = Listing(project, without=workspace.root)
    files = {}
    for path, status in listing.entries.items():
        copy = workspace.mirror(path)
        os.makedirs(copy if stat.S_ISDIR(status.st_mode) else os.path.dirname(copy), exist_ok=True)
        if stat.S_ISREG(status.st_mode):
            files[path] = status
        elif stat.S_ISLNK(status.st_mode):
            _copy_link(path, workspace)
        elif is_environment(path):
            _copy_environment(Path(path), Path(copy))
        elif is_git_store(path):
            _borrow_history(path, Path(copy))
    large = _copy_files(files, workspace)
    if not listing.is_whole:
        return f"all but {len(listing.entries):,} of its files"
    if large:
        return f"large files, such as {large[-1]}, until Python's open() reads them"
    return ""


def _copy_files(files: dict[str, os.stat_result], workspace: Workspace) -> list[str]:
    """Returns those that got a note instead, the largest last."""
    total, large = 0, []
    for path, status in sorted(files.items(), key=lambda item: item[1].st_size):
        copy = workspace.mirror(path)
        total += status.st_size
        with suppress(PermissionError, FileNotFoundError):  # The program could not read it either.
            if total <= _MOST_BYTES or _LIBRARY.search(path):
                shutil.copyfile(path, copy)
            else:
                write_note(path, copy)
                large.append(path)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            os.chmod(copy, stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IWUSR)
    return large


def _copy_link(link: str, workspace: Workspace) -> None:
    target = os.path.realpath(link)
    with suppress(OSError):  # Windows lets few users make links.
        if not Path(target).is_char_device():
            target = workspace.mirror(target)
        os.symlink(target, workspace.mirror(link), os.path.isdir(link))


def _borrow_history(real: str, copy: Path) -> None:
    """Git reads objects from an alternate store, and writes new ones to its own."""
    (copy / "info").mkdir()
    (copy / "info" / "alternates").write_bytes(os.fsencode(real) + b"\n")


def _copy_environment(real: Path, copy: Path) -> None:
    """Its packages stay where they are. Its commands become scripts that start the real ones."""
    if not (real / "bin").is_dir():
        return
    (copy / "bin").mkdir(exist_ok=True)
    for path in filter(Path.is_file, (real / "bin").iterdir()):
        script = copy / "bin" / path.name
        if path.name.lower().startswith("activate"):
            shutil.copyfile(path, script)
        else:
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n'))
            script.chmod(stat.S_IRWXU)
    if (real / "pyvenv.cfg").exists():
        shutil.copyfile(real / "pyvenv.cfg", copy / "pyvenv.cfg")
