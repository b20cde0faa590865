"""Keeps from h5py the two things that it cannot take: a write that fails, and Ctrl-C."""

from __future__ import annotations

import io
import signal
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class FailSafeFile(io.FileIO):
    """A file whose writes seem to succeed. After a failed one, HDF5 crashes the process on closing.

    From the first failure on, what is written stays in memory, where HDF5 can read it back. Call
    `check` often, to raise that failure at a point from which HDF5 can close.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "r+")
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def check(self) -> None:
        """Raise the error of the first write that failed, if one has."""
        if self._error:
            raise OSError(self._error.errno, f"Writing the dataset failed: {self._error.strerror}")

    def write(self, data: Any) -> int:
        start, whole = self.tell(), bytes(data)
        written = 0
        try:
            while not self._error and written < len(whole):
                written += super().write(whole[written:])
        except OSError as error:
            self._error = error
        if self._error:
            self._unwritten.append((start, whole))
            self.seek(start + len(whole))
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error
            return size or 0

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        for place, data in self._unwritten:
            low, high = max(place, start), min(place + len(data), start + len(view))
            if low < high:
                view[low - start : high - start] = data[low - place : high - place]
                count = max(count, high - start)
        return count


class DeferredInterrupt:
    """Within `with`, Ctrl-C waits for the next `check`.

    h5py frees its objects in callbacks, and Python ignores a `KeyboardInterrupt` raised in those.
    """

    def __init__(self) -> None:
        self._pressed = self._immediate = False
        main = threading.current_thread() is threading.main_thread()
        self._active = main and signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def __enter__(self) -> DeferredInterrupt:
        if self._active:
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._active:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if exception[0] is None:
            self.check()

    def check(self) -> None:
        """Raise `KeyboardInterrupt` if Ctrl-C has been pressed."""
        if self._pressed:
            raise KeyboardInterrupt

    def interruptible(self, items: Iterable[T]) -> Iterator[T]:
        """The items. While one is being made, which may take long, Ctrl-C acts at once."""
        try:
            self._immediate = True
            self.check()
            for item in items:
                self._immediate = False
                yield item
                self._immediate = True
                self.check()
        finally:
            self._immediate = False

    def _note(self, number: int, frame: object) -> None:
        self._pressed = True
        if self._immediate:
            raise KeyboardInterrupt
