"""Lets the worker processes that a program starts play the game of the process that trains.

That process keeps the one journal. A worker's shell sends it each call, and it answers whenever it
waits for one of its own pipes or queues. So everything is recorded in the trainer's thread, as if
the copies were stepped there.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from itertools import count
from typing import Any

_LINE = "_simple_rl_line"


class Lines:
    """A pipe to each process that this one starts.

    Args:
        answer: Takes a worker's number and its request. What it returns, unless `None`, is sent.
    """

    def __init__(self, answer: Callable[[int, Any], Any]) -> None:
        self._answer, self._numbers = answer, count()
        self._lines: dict[Any, int] = {}
        self._owner = 0, 0  # The process and the thread that started them.
        self._is_answering = False

    def install(self, connection: Any) -> None:
        """Change `multiprocessing.connection`, and how a process starts."""
        self._pipe, self._real_wait = connection.Pipe, connection.wait
        connection.wait = self._wait
        for name in ("recv", "recv_bytes"):
            self._answer_before(connection._ConnectionBase, name)
        process = sys.modules["multiprocessing.process"].BaseProcess
        start = process.start
        process.start = wraps(start)(lambda own: self._start(start, own))

    def _start(self, start: Callable[[Any], None], process: Any) -> None:
        if self._owner[0] != os.getpid():
            self._lines, self._owner = {}, (os.getpid(), threading.get_ident())
        # Without PyTorch, it is not this process that the trace would read.
        if "torch" not in sys.modules or not self._is_owner():
            start(process)
            return
        self._wait([], 0)  # This closes the lines to those that have ended.
        ours, theirs = self._pipe()
        setattr(process, _LINE, theirs)
        with theirs:
            start(process)
        delattr(process, _LINE)
        self._lines[ours] = next(self._numbers)

    def _is_owner(self) -> bool:
        return self._owner == (os.getpid(), threading.get_ident())

    def _is_on_duty(self) -> bool:
        return bool(self._lines) and self._is_owner() and not self._is_answering

    def _answer_before(self, kind: type[Any], name: str) -> None:
        original = getattr(kind, name)

        @wraps(original)
        def receive(pipe: Any, *arguments: Any, **options: Any) -> Any:
            if self._is_on_duty() and not pipe.closed:
                self._wait([pipe])
            return original(pipe, *arguments, **options)

        setattr(kind, name, receive)

    def _wait(self, object_list: Iterable[Any], timeout: float | None = None) -> list[Any]:
        """`multiprocessing.connection.wait`, which answers workers in the meantime."""
        awaited = list(object_list)
        deadline = None if timeout is None else time.monotonic() + timeout
        while self._is_on_duty():
            ready = self._real_wait([*awaited, *self._lines], timeout)
            for line in [line for line in self._lines if line in ready]:
                ready.remove(line)
                self._serve(line)
            timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
            if ready or timeout == 0:
                return list(ready)
        return list(self._real_wait(awaited, timeout))

    def _serve(self, line: Any) -> None:
        self._is_answering = True
        try:
            try:
                request = line.recv()
            except (EOFError, OSError):
                del self._lines[line]
                line.close()
                return
            if (reply := self._answer(self._lines[line], request)) is not None:
                with suppress(OSError):  # The program has ended that worker.
                    line.send(reply)
        finally:
            self._is_answering = False


def line_to_trainer() -> Any:
    """In a worker, its end of the pipe. Otherwise `None`."""
    module = sys.modules.get("multiprocessing.process")
    return module and getattr(module.current_process(), _LINE, None)
