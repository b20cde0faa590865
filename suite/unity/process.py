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

_SUFFIXES = {"linux": (".x86_64", ".x86"), "darwin": (".app",), "win32": (".exe",)}
_NO_PLAYERS = (".", "UnityCrashHandler")  # How the other files in a build's folder begin.
_LOOPBACK = "localhost,127.0.0.1"
_TAIL_BYTES, _TAIL_LINES = 4000, 20
# Its input ends when the trainer's process does, in whatever way. It then kills the player's group.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$0"'


def find_executable(file_name: str | os.PathLike[str], platform: str = sys.platform) -> Path:
    """The file to run, for a path as ML-Agents takes it: with or without its platform's suffix.

    Builds for other platforms often lie beside it, under the same name.
    """
    path = Path(file_name).absolute()
    suffixes = _SUFFIXES.get(platform, _SUFFIXES["linux"])
    named = [Path(f"{path}{suffix}") for suffix in suffixes]
    if platform == "darwin":
        inside = [file for app in (path, *named) for file in sorted(app.glob("Contents/MacOS/*"))]
        inside.sort(key=lambda file: not os.access(file, os.X_OK))
    else:
        inside = [file for suffix in suffixes for file in sorted(path.glob(f"*{suffix}"))]
    players = [file for file in inside if not file.name.startswith(_NO_PLAYERS)]
    for candidate in (*named, path, *players):
        if candidate.is_file():
            return candidate
    raise UnityError(
        f"There is no player at {path}, with or without {' or '.join(suffixes)}. To wait for the "
        "Editor instead, give no file_name."
    )


def _without_proxy_for_loopback() -> dict[str, str]:
    """This process's environment. Unity's gRPC would dial even localhost through `http_proxy`."""
    environment = dict(os.environ)
    exempt = {"no_proxy": environment.get("no_proxy", environment.get("NO_PROXY", ""))}
    if "no_grpc_proxy" in environment:  # Then gRPC reads only this one.
        exempt["no_grpc_proxy"] = environment["no_grpc_proxy"]
    for name, hosts in exempt.items():
        environment[name] = f"{hosts},{_LOOPBACK}".lstrip(",")
    return environment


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
                env=_without_proxy_for_loopback(),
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
