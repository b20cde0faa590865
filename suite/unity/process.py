"""A build of a Unity scene as a child process: finding it, starting it, and leaving none behind."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO

from simple_rl_envs.unity.errors import UnityError

_TAIL_BYTES, _TAIL_LINES = 4000, 20
# Its input ends when the trainer's process does, in whatever way. It then kills the player's group.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$0"'


def find_executable(file_name: str | os.PathLike[str]) -> Path:
    """The file to run, for a path as ML-Agents takes it: with or without its platform's suffix."""
    path = Path(file_name).absolute()
    candidates = [
        *(Path(f"{path}{suffix}") for suffix in ("", ".x86_64", ".x86", ".exe")),
        *sorted(path.glob("Contents/MacOS/*")),
        *sorted(Path(f"{path}.app").glob("Contents/MacOS/*")),
        *sorted(path.glob("*.exe")),
    ]
    for candidate in candidates:
        if candidate.is_file() and not candidate.name.startswith("UnityCrashHandler"):
            return candidate
    raise UnityError(
        f"There is no player at {path}, with or without .x86_64, .x86, .exe or .app. To wait for "
        "the Editor instead, give no file_name."
    )


def log_file_in(arguments: Sequence[str]) -> Path | None:
    """The file that a player's command line names as its log. Unity takes `-` for its output."""
    for flag, value in pairwise(arguments):
        if flag.lower() == "-logfile" and not value.startswith("-"):
            return Path(value).absolute()
    return None


class PlayerProcess:
    """A running player, with whatever processes it starts."""

    def __init__(self, executable: Path, arguments: Sequence[str]) -> None:
        self._log = log_file_in(arguments)
        self._log_before = self._log_time()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._watchdog: subprocess.Popen[bytes] | None = None
        try:
            # In a session of its own it does not get the terminal's Ctrl-C, and can quit in order.
            self._process = subprocess.Popen(
                [executable, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self._output.close()
            hint = " Allow it with chmod +x." if isinstance(error, PermissionError) else ""
            raise UnityError(f"Cannot run {executable}: {error.strerror}.{hint}") from error
        if sys.platform != "win32":
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def ending(self, seconds: float = 0) -> str | None:
        """How the player has ended, or `None` if it still runs after this time."""
        try:
            code = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        if code < 0:
            return f"The player was killed by signal {-code} ({signal.strsignal(-code)})."
        return f"The player exited with code {code}."

    def last_words(self) -> str:
        """The end of the player's log and of its output, worded for an error message."""
        text = ""
        if self._log and self._log_time() != self._log_before:  # Or it is an earlier run's.
            with contextlib.suppress(OSError), self._log.open("rb") as file:
                text = _tail(f"The player's log, {self._log},", file)
        return text or _tail("The player's output", self._output)

    def stop(self, seconds: float) -> None:
        """Give the player this long to quit by itself, and kill what is left of it."""
        try:
            self.ending(seconds)
        finally:
            if self._watchdog:
                self._watchdog.communicate(b"\n")
            self._process.kill()
            self._process.wait()
            self._output.close()

    def _log_time(self) -> int | None:
        return self._log.stat().st_mtime_ns if self._log and self._log.is_file() else None


def _tail(source: str, file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    lines = file.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]
    return "\n    ".join([f"\n{source} ends with:", *lines]) if lines else ""
