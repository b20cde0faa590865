"""Side channels: the messages that travel beside the steps, each under its channel's UUID."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.unity.messages import malformed

PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
STATISTICS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")

CONSTANT, SAMPLER = 0, 1  # What a message on the channel of parameters holds.
_TIME_SCALE = 2  # The setting that a message on the engine's channel changes.
_MOST_RECENT, _SUM = 1, 2  # How a statistic is aggregated. Any other way is a mean here.
_HEADER = struct.Struct("<16si")
_CHANNEL_MEMBERS = ("channel_id", "message_queue", "on_message_received")


def join_messages(messages: Iterable[tuple[UUID, bytes]]) -> bytes:
    """The `side_channel` field that carries these bodies."""
    return b"".join(_HEADER.pack(channel.bytes_le, len(body)) + body for channel, body in messages)


def split_messages(data: bytes) -> Iterator[tuple[UUID, IncomingMessage]]:
    """The messages in a `side_channel` field."""
    reader = IncomingMessage(data)
    while reader.offset < len(data):
        channel, length = _HEADER.unpack(reader.take(_HEADER.size))
        yield UUID(bytes_le=channel), IncomingMessage(reader.take(length))


class IncomingMessage:
    """Reads a message's values in order, with the methods of ML-Agents' class of this name.

    As there, a read at the very end gives the default, so that a message can gain fields.
    """

    def __init__(self, buffer: bytes) -> None:
        self.buffer, self.offset = buffer, 0

    def take(self, length: int) -> bytes:
        """The next bytes."""
        if not 0 <= length <= (left := len(self.buffer) - self.offset):
            raise malformed(f"a side channel needs {length} more bytes, and has {left}")
        self.offset += length
        return self.buffer[self.offset - length : self.offset]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        """The next values, by `struct`'s format characters. They must be there."""
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def read_bool(self, default_value: bool = False) -> bool:
        return default_value if self._at_end() else self.unpack("?")[0]

    def read_int32(self, default_value: int = 0) -> int:
        return default_value if self._at_end() else self.unpack("i")[0]

    def read_float32(self, default_value: float = 0.0) -> float:
        return default_value if self._at_end() else self.unpack("f")[0]

    def read_float32_list(self, default_value: list[float] | None = None) -> list[float]:
        if self._at_end():
            return default_value or []
        return [value for (value,) in struct.iter_unpack("<f", self.take(4 * self.read_int32()))]

    def read_string(self, default_value: str = "") -> str:
        if self._at_end():
            return default_value
        return self.take(self.read_int32()).decode("ascii", "replace")

    def get_raw_bytes(self) -> bytearray:
        return bytearray(self.buffer)

    def _at_end(self) -> bool:
        return self.offset == len(self.buffer)


class TrainerChannels:
    """The trainer's end of the three built-in channels, and of the user's channel objects."""

    def __init__(self, channels: Iterable[Any]) -> None:
        self._channels: dict[UUID, Any] = {}
        for channel in channels:
            if missing := [name for name in _CHANNEL_MEMBERS if not hasattr(channel, name)]:
                raise InvalidTypeError(
                    "side_channels must hold objects like ML-Agents' SideChannel, but "
                    f"{type(channel).__name__} has no {missing[0]}."
                )
            if not isinstance(key := channel.channel_id, UUID):
                raise InvalidTypeError(f"A side channel's channel_id must be a UUID, got {key!r}.")
            if key in self._channels:
                raise InvalidValueError(f"Two side channels have the id {key}.")
            self._channels[key] = channel
        self._settings: dict[tuple[UUID, str], bytes] = {}  # Only the latest of each is sent.
        self._statistics: dict[str, tuple[float, int]] = {}  # A sum, and what to divide it by.

    def set_parameter(self, name: str, value: float) -> None:
        """Queue an environment parameter."""
        body = struct.pack(f"<i{len(name)}sif", len(name), name.encode("ascii"), CONSTANT, value)
        self._settings[PARAMETERS, name] = body

    def set_time_scale(self, scale: float) -> None:
        """Queue the engine's time scale."""
        self._settings[ENGINE, "time scale"] = struct.pack("<if", _TIME_SCALE, scale)

    def take_statistics(self) -> dict[str, float]:
        """What has been reported since the last call."""
        taken, self._statistics = self._statistics, {}
        return {name: total / count for name, (total, count) in taken.items()}

    def outgoing(self) -> bytes:
        """Empty the queues into a `side_channel` field."""
        messages = []
        for key, channel in self._channels.items():
            messages += [(key, bytes(body)) for body in channel.message_queue]
            channel.message_queue = []
        messages += [(key, body) for (key, _), body in self._settings.items()]
        self._settings.clear()
        return join_messages(messages)

    def receive(self, data: bytes) -> None:
        """Deliver a `side_channel` field. A message for a channel that nobody has is dropped."""
        for key, message in split_messages(data):
            if key == STATISTICS:
                self._aggregate(IncomingMessage(message.buffer))
            if key in self._channels:
                self._channels[key].on_message_received(message)

    def _aggregate(self, message: IncomingMessage) -> None:
        name, (value, method) = message.read_string(), message.unpack("fi")
        total, count = (0.0, 0) if method == _MOST_RECENT else self._statistics.get(name, (0.0, 0))
        self._statistics[name] = (total + value, 1 if method == _SUM else count + 1)
