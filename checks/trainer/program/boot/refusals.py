"""Refuses Python's own writes and connections beyond a copy of the project, in plain words.

Landlock would only say "Permission denied", and without it nothing else says no. This listens to
audit events, so it changes no function's behavior, and it does not see what compiled code does.
"""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
import sys
import threading
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ..guard.large_files import fetch
from ..guard.ports import own_ports
from ..guard.workspace import SHARED_MEMORY, is_system
from .imports import after_import

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_INTERNET = (socket.AF_INET, socket.AF_INET6)
# Events that change a file, and the places of the paths among their arguments.
_CHANGES = {
    **dict.fromkeys(["os.chmod", "os.chown", "os.truncate", "os.utime", "shutil.rmtree"], (0,)),
    "os.link": (0, 1),
}
# The same for those that change an entry of a folder, and do not follow it if it is a link.
_ENTRY_CHANGES = {
    **dict.fromkeys(["os.mkdir", "os.remove", "os.rmdir"], (0,)),
    "os.rename": (0, 1),
    "os.symlink": (1,),
}


class Refusals:
    """Those of one process."""

    def __init__(self, workspace: Path, taken_ports: list[int]) -> None:
        self._workspace, self._ports = workspace, own_ports(taken_ports)
        self._state = threading.local()

    def install(self) -> None:
        """They last as long as the process."""
        sys.addaudithook(self._audit)
        after_import("torch", self._watch_torch_save)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._opening(arguments[0], arguments[2])
        elif event in _CHANGES:
            for place in _CHANGES[event]:
                self._require_own(_resolved(arguments[place]))
        elif event in _ENTRY_CHANGES:
            for place in _ENTRY_CHANGES[event]:
                self._require_own(_resolved(arguments[place], follow=False))
        elif event == "sqlite3.connect":
            self._opening_database(os.fsdecode(arguments[0]))
        elif event in ("socket.connect", "socket.sendto") and arguments[0].family in _INTERNET:
            host, port, *_ = arguments[1]
            if not (_is_local(host) and port in self._ports):
                raise _refused_connection(host, port)
        elif event == "socket.getaddrinfo" and not _is_local(arguments[0]):
            raise _refused_connection(*arguments[:2])

    def _opening(self, name: object, flags: int) -> None:
        if getattr(self._state, "fetching", False) or (path := _resolved(name)) is None:
            return
        if flags & _WRITING:
            self._require_own(path)
        reads = not flags & (os.O_WRONLY | os.O_TRUNC)
        if reads and path.is_relative_to(self._workspace) and os.path.isfile(path):
            self._state.fetching = True
            try:
                fetch(path)
            finally:
                self._state.fetching = False

    def _opening_database(self, name: str) -> None:
        mode = ["rw"]
        if name.startswith("file:"):
            uri = urlsplit(name)
            name, mode = unquote(uri.path), parse_qs(uri.query).get("mode", mode)
        if name not in ("", ":memory:") and mode != ["memory"]:
            self._opening(name, os.O_RDONLY if mode == ["ro"] else os.O_RDWR)

    def _require_own(self, path: Path | None) -> None:
        if path is None or path.is_relative_to(self._workspace) or is_system(path):
            return
        if path.parent == SHARED_MEMORY and not path.is_dir():  # As multiprocessing makes them.
            return
        reason = "The check refused a write outside its copy of the project"
        raise PermissionError(errno.EACCES, reason, str(path))

    def _watch_torch_save(self, torch: Any) -> None:
        """It writes in compiled code, and what it overwrites is somebody's checkpoint."""
        original = torch.save

        @wraps(original)
        def save(obj: Any, f: Any, *arguments: Any, **options: Any) -> Any:
            self._require_own(_resolved(f))
            return original(obj, f, *arguments, **options)

        torch.save = torch.serialization.save = save


def _resolved(name: object, *, follow: bool = True) -> Path | None:
    """The absolute path, or `None` for an open file and for the null device."""
    if not isinstance(name, str | bytes | os.PathLike) or name == os.devnull:
        return None
    path = Path(os.fsdecode(name))
    if follow:
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def _is_local(host: object) -> bool:
    name = os.fsdecode(host) if isinstance(host, str | bytes) else ""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def _refused_connection(host: object, port: object) -> OSError:
    return PermissionError(errno.EACCES, f"The check refused a connection to {host}:{port}")
