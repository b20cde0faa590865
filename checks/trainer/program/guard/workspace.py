"""The temporary folder that takes all that one run of a program writes."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SHARED_MEMORY = Path("/dev/shm")
# These hold devices and the kernel's tables. Only `SHARED_MEMORY` in them can hold someone's work.
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")


class Workspace(NamedTuple):
    """The folder, by its resolved path."""

    root: Path

    @property
    def scratch(self) -> Path:
        """Where the program's processes report to the check. Both see the same files here."""
        return self.root / "scratch"

    def mirror(self, path: str | Path) -> str:
        """Where the copy of an absolute path belongs."""
        drive, rest = os.path.splitdrive(path)
        return os.path.join(self.root, "copy" + "".join(filter(str.isalnum, drive)) + rest)

    def remove(self) -> None:
        """Delete it, read-only folders included. No link is followed."""
        for parent, folders, files in os.walk(self.root):
            # Only Windows refuses to delete a read-only file.
            for name in folders + files if os.name == "nt" else folders:
                path = os.path.join(parent, name)
                if os.path.realpath(path) == path:
                    with suppress(OSError):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(self.root, ignore_errors=True)


def is_system(path: str | Path) -> bool:
    """Whether an absolute path is a device's, or the kernel's."""
    folder = f"{path}/"
    return folder.startswith(_SYSTEM_FOLDERS) and not folder.startswith(f"{SHARED_MEMORY}/")
