"""Compiles rules with Numba in another process, while the run goes on without.

Compiling takes from a second to minutes. In a thread it would hold the interpreter's lock for much
of that time, and a crash would end the run. So a child process fills the cache on disk, and this
one only reads from it.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Generator, Iterator
from functools import lru_cache
from pathlib import Path

from .compile import load
from .numba_cache import Use, import_numba, keep_on_disk

_CHILD = f"""
import sys
sys.path[:] = sys.argv[3:]
from pathlib import Path
from {load.__module__} import load
load(Path(sys.argv[1]).read_bytes().decode(), "numba", sys.argv[2])
"""


class BackgroundBuild:
    """The way from source to loaded kernels, in stages that each take well under a second.

    Attributes:
        loaded: Whether `load(source, "numba", "require")` has its result ready.
        abandoned: Whether it has failed for good, which one warning has then said.
    """

    def __init__(self, source: str) -> None:
        self.loaded = self.abandoned = False
        self._stages = self._build(source)
        self._lock = threading.Lock()

    def advance(self) -> None:
        """Do the next stage, unless it has to wait for the child."""
        try:
            with self._lock:
                next(self._stages, None)
        except Exception as error:  # Whatever it is, the run can do without Numba.
            self.abandoned = True
            warnings.warn(
                f"Numba cannot be used ({error}), so this run stays on NumPy, with the same "
                'results. Pass backend="numpy" to skip the attempt.',
                RuntimeWarning,
                stacklevel=2,
            )

    def _build(self, source: str) -> Iterator[None]:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise RuntimeError("there is no Python interpreter to compile in")
        path = keep_on_disk(source)
        # A damaged cache may crash the first child. The second does not read it.
        if (yield from _run_child(path, "use")) and (
            why := (yield from _run_child(path, "rebuild"))
        ):
            raise RuntimeError(why)
        import_numba()
        yield
        load(source, "numba", "require")
        self.loaded = True


def background_build(source: str) -> BackgroundBuild:
    """The build of this source, which all simulators of this process share."""
    return _shared_build(source, os.getpid())  # After a fork, the child is not ours to wait for.


@lru_cache(maxsize=256)
def _shared_build(source: str, process: int) -> BackgroundBuild:
    return BackgroundBuild(source)


def _run_child(path: Path, cache: Use) -> Generator[None, None, str | None]:
    """Yield until the child has ended, and return why it failed, if it did."""
    command = [sys.executable, "-c", _CHILD, str(path), cache, *map(str, sys.path)]
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

        def stop() -> None:
            child.kill()
            child.wait()

        atexit.register(stop)
        try:
            while child.poll() is None:
                yield
        finally:
            stop()
            atexit.unregister(stop)
        if not child.returncode:
            return None
        output.seek(0)
        lines = output.read().decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"the compiler ended with code {child.returncode}"
