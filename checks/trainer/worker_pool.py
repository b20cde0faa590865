"""A pool of processes that do not outlive their purpose."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from threading import Thread


@contextmanager
def worker_pool(workers: int) -> Iterator[Executor]:
    """A pool whose workers end at once if the block raises, or this process is killed."""
    # Forking is unsafe once a library has started threads, and Windows cannot do it.
    context = get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, initializer=_follow_parent, initargs=(theirs,))
    with theirs, ours:
        try:
            yield pool
        except BaseException:
            ours.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _follow_parent(pipe: Connection) -> None:
    """Exit when the other end is closed, which the system does however the parent ends."""

    def wait_and_exit() -> None:
        try:
            pipe.recv()
        finally:
            os._exit(1)

    # Ctrl-C is for the parent to handle. A handler, unlike SIG_IGN, is not inherited by children.
    signal.signal(signal.SIGINT, lambda *_: None)
    Thread(target=wait_and_exit, daemon=True).start()
