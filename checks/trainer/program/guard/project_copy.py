"""Makes a throwaway copy of the project, in which no link leads to a real file."""

from __future__ import annotations

import os
import shlex
import shutil
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .large_files import write_note
from .project import MOST_ENTRIES, is_environment, walk
from .workspace import Workspace

# The smallest files are copied up to this total, which takes a fraction of a second.
_MOST_BYTES = 64 << 20
# Loaded past Python's `open`, so a note would never be replaced.
_LIBRARIES = {".so", ".pyd", ".dll", ".dylib"}


def copy_project(project: Path, workspace: Workspace) -> list[Path]:
    """Fill the workspace's mirror. Returns what was not copied in full, the largest first."""
    entries = walk(project, without=workspace.root)
    files: dict[Path, os.stat_result] = {}
    for path in islice(entries, MOST_ENTRIES):
        copy = workspace.mirror(path)
        with suppress(PermissionError, FileNotFoundError):  # The program could not read it either.
            status = path.lstat()
            copy.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(status.st_mode):
                _copy_link(path, workspace)
            elif stat.S_ISREG(status.st_mode):
                files[path] = status
            elif stat.S_ISDIR(status.st_mode):
                copy.mkdir(exist_ok=True)
                if is_environment(path):
                    _copy_environment(path, copy)
    unlisted = [path.parent for path in islice(entries, 1)]
    return unlisted + _copy_files(files, workspace)


def _copy_files(files: dict[Path, os.stat_result], workspace: Workspace) -> list[Path]:
    total, noted = 0, []
    for path, status in sorted(files.items(), key=lambda item: item[1].st_size):
        copy = workspace.mirror(path)
        total += status.st_size
        with suppress(PermissionError, FileNotFoundError):
            if total <= _MOST_BYTES or _LIBRARIES.intersection(path.suffixes):
                shutil.copyfile(path, copy)
            else:
                write_note(path, copy)
                noted.append(path)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IWUSR)
    return noted[::-1]


def _copy_link(link: Path, workspace: Workspace) -> None:
    target = Path(os.path.realpath(link))
    if not target.is_char_device():
        target = workspace.mirror(target)
    with suppress(OSError):  # Windows lets few users make links.
        workspace.mirror(link).symlink_to(target, link.is_dir())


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
