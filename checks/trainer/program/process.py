"""Starts a program under the check's guards, and leaves no process and no file of it behind."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ....envs.errors import InvalidValueError
from . import confine
from .boot.child import SYSTEM_FOLDERS, VARIABLE

_SWITCHES = {
    # Experiment trackers and hubs.
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "NEPTUNE_MODE": "debug",
    "COMET_START_ONLINE": "0",
    "COMET_DISABLE_AUTO_LOGGING": "1",
    "CLEARML_OFFLINE_MODE": "1",
    "HF_HUB_OFFLINE": "1",
    # Windows that would wait for a click.
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    # Compiled networks would hide their layers.
    "TORCHDYNAMO_DISABLE": "1",
    "PYTORCH_JIT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "OMP_NUM_THREADS": "1",
}
_GRACE = 5.0  # For a program that is asked to stop, to judge what it has seen.


class Outcome(NamedTuple):
    """How a program's run went.

    Attributes:
        reports: What its processes wrote back, by kind.
        code: Its exit code, or `None` if it was stopped.
        timed_out: Whether that was because its time had run out.
        output: The end of what it printed.
        stack: Where it was, if it hung.
    """

    reports: dict[str, list[Any]]
    code: int | None
    timed_out: bool
    output: str
    stack: str
    recordings: Sequence[bytes] = ()


def run_program(command: Sequence[str], options: Mapping[str, Any], timeout: float) -> Outcome:
    """Run until one of its processes says that it is done, or it ends, or its time is up."""
    if shutil.which(command[0]) is None:
        hint = " Put python before it." if command[0].endswith(".py") else ""
        raise InvalidValueError(f"There is no program {command[0]!r} to run.{hint}")
    with (
        _sigterm_as_interrupt(),
        tempfile.TemporaryDirectory(prefix="simple-rl-", ignore_cleanup_errors=True) as name,
    ):
        scratch, deadline = Path(name).resolve(), time.time() + timeout
        given = {**options, "scratch": str(scratch), "parent": os.getpid(), "deadline": deadline}
        with _started(command, given, scratch) as process:
            while process.poll() is None and not any(scratch.glob("*.done")):
                if time.time() > deadline + _GRACE * any(scratch.glob("*.made")):
                    _ask_for_stacks(scratch)
                    break
                time.sleep(0.02)
            code = None if any(scratch.glob("*.done")) else process.poll()
        reports: dict[str, list[Any]] = {"made": [], "answers": [], "done": []}
        for kind, found in reports.items():
            found += [json.loads(path.read_bytes()) for path in scratch.glob(f"*.{kind}")]
        stack = "".join(path.read_text(errors="replace") for path in scratch.glob("*.stack"))
        with open(scratch / "output", "rb") as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 6000))
            printed = output.read().decode(errors="replace")
        return Outcome(reports, code, time.time() > deadline, printed, stack, [path.read_bytes() for path in scratch.glob("*.recording")])


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """So that the program is ended and its files are removed, as after Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _started(
    command: Sequence[str], options: Mapping[str, Any], scratch: Path
) -> Iterator[subprocess.Popen[bytes]]:
    (scratch / "tmp").mkdir()
    paths = [str(Path(__file__).parent / "boot"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        **os.environ,
        **_SWITCHES,
        **dict.fromkeys(["TMPDIR", "TEMP", "TMP", "NUMBA_CACHE_DIR"], str(scratch / "tmp")),
        "MLFLOW_TRACKING_URI": (scratch / "mlflow").as_uri(),
        "PYTHONPATH": os.pathsep.join(paths),
        VARIABLE: json.dumps(options),
    }
    if confine.landlock_version():
        folders = [str(scratch), *SYSTEM_FOLDERS]
        command = [sys.executable, "-I", "-S", confine.__file__, *folders, "--", *command]
    with open(scratch / "output", "wb") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        _end_all(process, str(scratch))


def _ask_for_stacks(scratch: Path) -> None:
    if hasattr(signal, "SIGUSR2"):
        for pid in {int(path.stem) for path in scratch.glob("*.stack")} & _descendants(
            str(scratch)
        ):
            with suppress(OSError):
                os.kill(pid, signal.SIGUSR2)
        time.sleep(0.3)


def _end_all(process: subprocess.Popen[bytes], token: str) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        for pid in _descendants(token):  # Some leave the group, as daemons do.
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
    process.wait()


def _descendants(token: str) -> set[int]:
    """The processes that have this check's variable, where the system tells."""
    found = set()
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(token) in (path / "environ").read_bytes():
                found.add(int(path.name))
    return found
