"""Where a command may write a file that the user has named."""

from __future__ import annotations

from pathlib import Path

from simple_rl_envs.envs.errors import InvalidValueError

_HEAD_BYTES = 1024  # Every format of ours names itself within these.


def output_file(option: str, path: Path | None, *, kind: str, signature: bytes) -> Path | None:
    """The absolute path, so that it holds if a trainer changes the working directory.

    A file that is there may be replaced only if it is empty, or has `signature` near its start.
    `kind` is the name for such a file, as in "a page of this check".
    """
    if path is None:
        return None
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidValueError(f"{option} needs a file's path in an existing folder, got {path}.")
    if path.is_file() and path.stat().st_size and not has_signature(path, signature):
        raise InvalidValueError(
            f"{option} needs another path: it would overwrite {path}, which is not {kind}."
        )
    return path.absolute()


def has_signature(path: Path, signature: bytes) -> bool:
    """Whether a file has these bytes near its start."""
    with open(path, "rb") as file:
        return signature in file.read(_HEAD_BYTES)
