"""A trainer's conversation with one player, from the launch to the end of its process."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simple_rl_envs.unity.errors import UnityError, UnityTimeoutError
from simple_rl_envs.unity.listener import Listener
from simple_rl_envs.unity.messages import CLOSE, OK, malformed, parse
from simple_rl_envs.unity.process import PlayerProcess

_POLL_SECONDS = 0.1  # How soon the death of a player's process is noticed.
_QUIT_SECONDS = 5.0  # How long a player that was told to quit has, before it is killed.


class PlayerConnection:
    """Exchanges messages with a player, and names the cause when none comes.

    Attributes:
        log_path: Where the player says that its log is.
    """

    def __init__(self, host: str, port: int, timeout: float) -> None:
        self._listener = Listener(host, port)
        self.port, self.log_path = self._listener.port, ""
        self._timeout, self._owner = timeout, os.getpid()
        self._process: PlayerProcess | None = None
        self._connected = False
        self._holding_call = False

    def launch(self, executable: Path, arguments: Sequence[str]) -> None:
        """Start the player that is to connect."""
        self._process = PlayerProcess(executable, arguments)

    def exchange(self, message: Any) -> Any:
        """Reply to the player's last message, and return the output in its next."""
        self._holding_call = False
        self._listener.reply(message)
        return self.receive()

    def receive(self) -> Any:
        """The output in the player's next message."""
        data = self._wait()
        self._connected = self._holding_call = True
        message = parse(data)
        if message.header.status == CLOSE:
            raise UnityError(f"The player has stopped. {message.header.message}".rstrip())
        if message.header.status != OK:
            raise malformed(f"its status is {message.header.status}")
        return message.output

    def last_words(self) -> str:
        """What an error message can add about the player's log."""
        words = self._process.last_words() if self._process else ""
        return words + (f"\nThe player's log is {self.log_path}." if self.log_path else "")

    def close(self) -> None:
        """Free the port and end the player's process."""
        if os.getpid() != self._owner:  # A forked child is exiting, and they are not its own.
            return
        try:
            self._listener.close()
        finally:
            if self._process:
                self._process.stop(_QUIT_SECONDS if self._holding_call else 0)

    def _wait(self) -> bytes:
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            try:
                data = self._listener.receive(_POLL_SECONDS)
            except UnityError:
                self._require_alive(1.0)  # How it died says more than that it hung up.
                raise
            if data is not None:
                return data
            self._require_alive(0)
        raise UnityTimeoutError(self._silence())

    def _require_alive(self, seconds: float) -> None:
        if self._process and (ending := self._process.ending(seconds)):
            raise UnityError(ending)

    def _silence(self) -> str:
        limit = f"within timeout_wait, {self._timeout:g} s"
        if self._connected:
            return (
                f"The player did not answer {limit}. It is paused, stuck or dead, or none of its "
                "agents has asked for a decision."
            )
        if self._process:
            return (
                f"The player did not connect to port {self.port} {limit}. Its scene needs an agent "
                "whose Behavior Type is Default, and without a display it needs no_graphics=True."
            )
        return (
            f"No player connected to port {self.port} {limit}. Press Play in the Unity Editor "
            "while this waits, or give the file_name of a build."
        )
