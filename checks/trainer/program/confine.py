"""Lets a command write only to some folders: `confine.py FOLDER... -- COMMAND`.

It uses Linux's Landlock, which needs no privilege and passes to every descendant. Where that is
missing the command just runs.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NO_NEW_PRIVILEGES = 38
# Writing to a file, and removing or making each kind of entry. Later versions add moving between
# folders, and truncating.
_WRITES = 0b1_1111_1111_0010
_ADDED = {2: 1 << 13, 3: 1 << 14}


def landlock_version() -> int:
    """The kernel's version of Landlock, or 0."""
    if sys.platform != "linux":
        return 0
    return max(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1), 0)


def _confine(folders: list[str]) -> None:
    library, version = ctypes.CDLL(None, use_errno=True), landlock_version()
    rights = _WRITES | sum(right for since, right in _ADDED.items() if version >= since)

    def call(function: str, *arguments: object) -> int:
        result: int = getattr(library, function)(*arguments)
        if result < 0:
            raise OSError(ctypes.get_errno(), "Could not confine the program")
        return result

    rules = call("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for folder in filter(os.path.isdir, folders):
        rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
        call("syscall", _ADD_RULE, rules, 1, rule, 0)
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, rules, 0)


if __name__ == "__main__":
    split = sys.argv.index("--")
    _confine(sys.argv[1:split])
    os.execvp(sys.argv[split + 1], sys.argv[split + 1 :])
