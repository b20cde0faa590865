"""In a copy of the project a large file is a short note, until Python opens it to read."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

_HEADING = b"simple-rl check has not copied this large file yet: "


def write_note(real: str, copy: str) -> None:
    """Put a note in place of the copy. It names the real file, so that it survives a renaming."""
    with open(copy, "wb") as file:
        file.write(_HEADING + os.fsencode(real) + b"\0")


def fetch(copy: Path) -> None:
    """If the file is a note, make it the real contents and whatever was appended since."""
    with open(copy, "rb") as file:
        if file.read(len(_HEADING)) != _HEADING:
            return
        real, _, appended = file.read().partition(b"\0")
    # Another process may be reading, and must find either the note or the whole file.
    whole = copy.with_name(f".fetching-{os.getpid()}")
    shutil.copyfile(os.fsdecode(real), whole)
    with open(whole, "ab") as file:
        file.write(appended)
    shutil.copystat(copy, whole)
    os.replace(whole, copy)
