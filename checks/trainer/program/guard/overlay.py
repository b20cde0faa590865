"""Builds a view of all files in which every change goes to the workspace. See overlayfs's manual.

Each folder of the view is an overlay, a folder of the workspace, or mounted read-only, so nothing
in it leads to a real file that can be changed.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
import struct
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from .libc import call
from .project import Listing, project_folder
from .workspace import SHARED_MEMORY, Workspace

_BIND, _MOVE, _RECURSIVE, _PRIVATE = 1 << 12, 1 << 13, 1 << 14, 1 << 18
_NO_SUID_DEVICES_OR_EXEC = 0b1110
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1

# An overlay copies a whole file before the first byte is appended. So logs that would take more
# than a moment to copy start empty.
_LOG_SUFFIXES = (".log", ".out", ".err")
_LONG_LOG = 16 << 20
# A file beside a mount point has to be copied, or else is read-only. This much covers code.
_SMALL_FILE = 1 << 20


def enter_overlay(workspace: Workspace, *, privileged: bool) -> None:
    """Make the view this process's root. It must have mount and process namespaces of its own."""
    here = Path.cwd()
    _mount(None, Path("/"), flags=_RECURSIVE | _PRIVATE)
    view = _View(workspace, privileged)
    view.build()
    os.chdir(view.root)
    _mount(view.root, Path("/"), flags=_MOVE)
    os.chroot(".")
    os.chdir(here)
    if os.statvfs(here).f_flag & os.ST_RDONLY:
        raise OSError(f"{here} cannot be overlaid")


class _View:
    def __init__(self, workspace: Workspace, privileged: bool) -> None:
        self.root = workspace.root / "view"
        self._workspace = workspace
        self._layers = (workspace.root / "layers" / str(number) for number in count())
        # Only a privileged overlay can rename a folder that was there before.
        self._options = "volatile," + ("redirect_dir=on" if privileged else "userxattr")
        self._mount_points = set(_mount_points())
        self._long_logs = list(_long_logs(workspace))
        places = (os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir())
        self._places = [Path(place).resolve() for place in places if os.path.isdir(place)]

    def build(self) -> None:
        self.root.mkdir()
        _mount(self.root, self.root, flags=_BIND)
        self._cover(Path("/"))
        scratch = self._inside(self._workspace.scratch)
        scratch.mkdir(parents=True, exist_ok=True)
        _mount(self._workspace.scratch, scratch, flags=_BIND)

    def _inside(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def _cover(self, path: Path) -> None:
        """Show a real file or folder, with all mounts below it, at its place in the view."""
        below = self._mounts_below(path)
        if path == Path("/proc"):
            _mount("proc", self._inside(path), "proc", _NO_SUID_DEVICES_OR_EXEC)
        elif path in (Path("/sys"), Path("/dev")):
            self._show_read_only(path)  # Devices, and so GPUs, can still be written to.
            if SHARED_MEMORY.parent == path and SHARED_MEMORY.is_dir():
                self._cover(SHARED_MEMORY.resolve())
        elif path.is_dir() and self._overlay(path):
            for point in below:
                self._cover(point)
        elif below:
            self._rebuild(path)
        else:
            self._show_read_only(path)

    def _mounts_below(self, folder: Path) -> list[Path]:
        """Those with no other between them and the folder."""
        below = {point for point in self._mount_points if folder in point.parents}
        return sorted(point for point in below if below.isdisjoint(point.parents))

    def _overlay(self, folder: Path) -> bool:
        """Whether it worked. Without privilege it does not, if there are mounts below."""
        layer = next(self._layers)
        layer.mkdir(parents=True)
        if folder == SHARED_MEMORY:
            _mount("tmpfs", layer, "tmpfs")
        upper, work = layer / "upper", layer / "work"
        work.mkdir()
        self._prepare(upper, folder)
        # By descriptor, since the options have no safe spelling for a path with a comma or colon.
        descriptors = [os.open(path, os.O_PATH) for path in (folder, upper, work)]
        paths = (f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
        options = "lowerdir={},upperdir={},workdir={},".format(*paths) + self._options
        try:
            _mount("overlay", self._inside(folder), "overlay", options=options)
        except OSError:
            return False
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        return True

    def _prepare(self, upper: Path, folder: Path) -> None:
        """Make the way to the usual places, as an overlay cannot copy another user's folders."""
        logs = [log for log in self._long_logs if log.is_relative_to(folder)]
        for place in (folder, *self._places, *(log.parent for log in logs)):
            for step in (*reversed(place.parents), place):
                if step.is_relative_to(folder):
                    _make_like(step, upper / step.relative_to(folder))
        for log in logs:
            (upper / log.relative_to(folder)).touch()

    def _rebuild(self, folder: Path) -> None:
        """Cover a folder entry by entry."""
        known = (*self._mount_points, *self._places)
        names = {path.relative_to(folder).parts[0] for path in known if folder in path.parents}
        with suppress(PermissionError):  # Some may be passed through, but not listed.
            names.update(os.listdir(folder))
        for path in (folder / name for name in sorted(names)):
            copy = self._inside(path)
            if os.path.islink(path):
                copy.symlink_to(os.readlink(path))
            elif os.path.isdir(path):
                _make_like(path, copy)
                self._cover(path)
            elif os.path.isfile(path):
                copy.touch()
                if path.stat().st_size <= _SMALL_FILE and os.access(path, os.R_OK):
                    shutil.copy2(path, copy)
                elif path not in self._long_logs:
                    self._show_read_only(path)

    def _show_read_only(self, path: Path) -> None:
        target = self._inside(path)
        _mount(path, target, flags=_BIND | _RECURSIVE)
        change = struct.pack("QQQQ", _READ_ONLY, 0, 0, 0)
        name = os.fsencode(target)
        call("syscall", _MOUNT_SETATTR, _AT_CWD, name, _AT_RECURSIVE, change, len(change))


def _mount(
    source: Path | str | None, target: Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    name = None if source is None else os.fsencode(source)
    call("mount", name, os.fsencode(target), kind.encode(), flags, options.encode())


def _make_like(real: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    folder.chmod(stat.S_IMODE(real.stat().st_mode) | stat.S_IRWXU)


def _mount_points() -> Iterator[Path]:
    """Those that this user can reach."""
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        escaped = line.split(b" ")[4]
        name = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        if os.path.exists(name):
            yield Path(os.fsdecode(name))


def _long_logs(workspace: Workspace) -> Iterator[Path]:
    for path, status in Listing(project_folder(), without=workspace.root).entries.items():
        if path.endswith(_LOG_SUFFIXES) and status.st_size > _LONG_LOG and not _is_program(status):
            yield Path(path)


def _is_program(status: os.stat_result) -> bool:
    """As `a.out` is."""
    return bool(status.st_mode & stat.S_IXUSR)
