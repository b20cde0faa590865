"""Has the kernel refuse writes, connections and signals. See landlock(7).

Landlock needs no privilege, and passes to every descendant.
"""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

from .libc import call, library
from .workspace import SHARED_MEMORY

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_RULE, _PORT_RULE = 1, 2
_NO_NEW_PRIVILEGES = 38

_WRITE_FILE, _REMOVE_FILE, _MAKE_FILE = 1 << 1, 1 << 5, 1 << 8
_REMOVE_OR_MAKE_ANYTHING = 0b1_1111_1111_0000
_MOVE, _TRUNCATE = 1 << 13, 1 << 14
_CONNECT_TCP = 1 << 1
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def version() -> int:
    """The kernel's version of Landlock, or 0."""
    if sys.platform != "linux":
        return 0
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(folder: Path, ports: Iterable[int], *, shared_memory: bool) -> None:
    """From now on, write only to `folder` and to devices, and connect only to `ports`."""
    writes = _WRITE_FILE | _REMOVE_OR_MAKE_ANYTHING | _since(2, _MOVE) | _since(3, _TRUNCATE)
    connecting = _since(4, _CONNECT_TCP)
    handled = struct.pack("QQQ", writes, connecting, _since(6, _ABSTRACT_SOCKETS_AND_SIGNALS))
    rules = call("syscall", _CREATE_RULESET, handled, len(handled), 0)

    overwriting = writes & (_WRITE_FILE | _TRUNCATE)
    _allow(rules, folder, writes)
    _allow(rules, Path("/proc"), overwriting)  # CUDA names its threads there.
    for device in Path("/dev").iterdir():
        if device != SHARED_MEMORY and not device.is_symlink() and not device.is_block_device():
            _allow(rules, device, overwriting)
    if shared_memory and SHARED_MEMORY.is_dir():
        _allow(rules, SHARED_MEMORY, overwriting | _MAKE_FILE | _REMOVE_FILE)
    if connecting:
        syscall = library().syscall
        for port in ports:  # A rule that fails leaves its port closed.
            syscall(_ADD_RULE, rules, _PORT_RULE, struct.pack("QQ", connecting, port), 0)

    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, rules, 0)


def _since(first_version: int, rights: int) -> int:
    return rights if version() >= first_version else 0


def _allow(rules: int, path: Path, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    call("syscall", _ADD_RULE, rules, _PATH_RULE, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
