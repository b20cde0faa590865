"""Gives a program files, processes, shared memory and a network of its own. See namespaces(7)."""

from __future__ import annotations

import os
import socket
import struct
from pathlib import Path

from .libc import call
from .overlay import enter_overlay
from .workspace import Workspace

_MOUNTS, _IPC, _USERS, _PROCESSES, _NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def prepare() -> bool:
    """Make this process's next child the first of a new tree. Returns whether it is privileged.

    An ordinary user gets the right to do so from a user namespace, and keeps their name in it.
    """
    try:
        call("unshare", _PROCESSES)
    except PermissionError:
        _enter_user_namespace()
        call("unshare", _PROCESSES)
        return False
    # The root of a rootless container is privileged only in a user namespace.
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]


def enter(workspace: Workspace, *, privileged: bool) -> None:
    """In that child, leave the real files and the real network."""
    call("unshare", _MOUNTS | _IPC | _NETWORK)
    with socket.socket() as any_socket:
        request = struct.pack("16sH22x", b"lo", _UP)
        call("ioctl", any_socket.fileno(), _SET_INTERFACE_FLAGS, request)
    enter_overlay(workspace, privileged=privileged)


def _enter_user_namespace() -> None:
    user, group, here = os.geteuid(), os.getegid(), os.stat(".")
    if (here.st_uid, here.st_gid) != (user, group):
        raise OSError("an overlay cannot change the files of another user or group")
    call("unshare", _USERS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
