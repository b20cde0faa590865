"""Runs a program under the guard, and leaves no process and no file of it behind."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from .guard import modes
from .guard.keeper import SIGNALLED
from .guard.processes import descendants
from .hook import HookWatch
from .launch import Launch, prepare

#: What a process can report: that it has the hook; has made an environment, or met one that is
#: unfit; trains with no game of ours; plays in a journal of its own, or asks that each process
#: should; may count steps up to its time limit; what it chose in a probe; and that the run is over.
KINDS = ("loaded", "made", "unfit", "trains", "plays", "apart", "counts", "answers", "done")
_GRACE = 5.0  # For a program whose time is up to come to its next step, where it is stopped.
_LONGEST_EXPLANATION = 600.0  # A process that was killed while explaining seems busy for ever.
_POLL_SECONDS = 0.05
_INSPECTION_SECONDS = 0.25  # Listing all processes is too dear for every poll.
_STACK_SECONDS = 0.3  # For a signal handler to write a few lines.
_OUTPUT_BYTES = 6000  # Enough for the end of a traceback.
# The program is stopped once it has used this share of the disk space that was free.
_DISK_SHARE = 0.5
# A process that has computed for the longer of these, with no environment yet, is taken to train.
_START_UP_SECONDS, _START_UP_SHARE = 20.0, 0.1


class Outcome(NamedTuple):
    """How a program's run went.

    Attributes:
        reports: What its processes wrote back, by kind.
        code: Its exit code, or `None` if it was stopped.
        timed_out: Whether that was because its time had run out.
        output: The end of what it printed.
        stack: Where it was, if it hung.
        stopped_for: Why the guard stopped it, if it did.
        guard_note: What the guard may have had to do with a crash.
        recordings: What each traced process recorded.
    """

    reports: dict[str, list[Any]]
    code: int | None
    timed_out: bool
    output: str
    stack: str
    stopped_for: str = ""
    guard_note: str = ""
    recordings: Sequence[bytes] = ()


def run_program(command: Sequence[str], options: Mapping[str, Any], timeout: float) -> Outcome:
    """Run until one of its processes says that it is done, or it ends, or its time is up.

    It gets the best guard that there is. If that is none, the caller must have asked the user.
    """
    with _signals_as_interrupt():
        mode = modes.best_mode()
        with modes.new_workspace() as workspace:
            scratch, deadline, tail = workspace.scratch, time.time() + timeout, bytearray()
            given = {**options, "deadline": deadline, "timeout": timeout}
            launch = prepare(command, given, mode, workspace)
            with _started(launch, tail) as process:
                stopped_for = _watch(process, scratch, deadline, timeout)
                code = None if "done" in _reported(scratch) else _exit_code(process)
                timed_out = time.time() > deadline
            reports = {kind: _read(scratch, kind) for kind in KINDS}
            stack = "".join(path.read_text(errors="replace") for path in scratch.glob("*.stack"))
            recordings = [path.read_bytes() for path in scratch.glob("*.recording")]
    output = tail.decode(errors="replace")
    note = modes.refusal_in(output, mode) or _not_copied(launch)
    return Outcome(reports, code, timed_out, output, stack, stopped_for, note, recordings)


def _watch(process: subprocess.Popen[bytes], scratch: Path, deadline: float, timeout: float) -> str:
    """Wait for the end of the run. Returns the reason if the guard has to cut it short."""
    hook, free = HookWatch(scratch), shutil.disk_usage(scratch).free
    inspected = was_busy = time.time()
    while process.poll() is None and "done" not in (kinds := _reported(scratch)):
        made = "made" in kinds
        if "busy" in kinds:
            was_busy = min(time.time(), deadline + _LONGEST_EXPLANATION)
        if time.time() > (max(deadline, was_busy) + _GRACE if made else deadline):
            _ask_for_stacks(process.pid, scratch)
            break
        used = free - shutil.disk_usage(scratch).free
        if used > _DISK_SHARE * free:
            return (
                f"the program wrote {used >> 20:,} MiB, half of what was free, and was stopped. "
                "Set TMPDIR to a folder on a larger disk"
            )
        if not made and time.time() > inspected + _INSPECTION_SECONDS:
            inspected, living = time.time(), descendants(process.pid)
            if obstacle := hook.obstacle(living):
                return obstacle
            busiest = max((own.seconds for own in living), default=0)
            patience = max(_START_UP_SECONDS, _START_UP_SHARE * timeout)
            if min(busiest, time.time() - deadline + timeout) > patience:
                break
        time.sleep(_POLL_SECONDS)
    return ""


def _exit_code(process: subprocess.Popen[bytes]) -> int | None:
    """It is negative for a signal."""
    code = process.poll()
    if os.name == "posix" and code is not None and code - SIGNALLED in signal.valid_signals():
        return SIGNALLED - code
    return code


def _reported(scratch: Path) -> set[str]:
    """The kinds of all files that the program's processes have written."""
    return {name.rpartition(".")[2] for name in os.listdir(scratch)}


def _read(scratch: Path, kind: str) -> list[Any]:
    return [json.loads(path.read_bytes()) for path in scratch.glob(f"*.{kind}")]


def _not_copied(launch: Launch) -> str:
    lack = launch.not_copied
    return lack and f"The program ran in a copy of the project, which lacks {lack}."


@contextmanager
def _signals_as_interrupt() -> Iterator[None]:
    """So that the program is ended and its files are removed, as after Ctrl-C."""
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGTERM", "SIGHUP") if is_main else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    fatal = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _started(launch: Launch, tail: bytearray) -> Iterator[subprocess.Popen[bytes]]:
    """The keeper, or on Windows the program. The end of its output collects in `tail`."""
    process = subprocess.Popen(
        launch.command,
        bufsize=0,
        stdin=subprocess.PIPE if os.name == "posix" else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=launch.directory,
        env=launch.environment,
        start_new_session=True,
    )
    reader = threading.Thread(target=_keep_tail, args=(process.stdout, tail), daemon=True)
    try:
        reader.start()
        yield process
    finally:
        if process.stdin is not None:
            process.stdin.close()
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        process.wait()
        reader.join(_GRACE)  # Outside Linux, a daemon may have escaped with the pipe.


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(1 << 16):
            tail.extend(chunk)
            del tail[:-_OUTPUT_BYTES]


def _ask_for_stacks(keeper: int, scratch: Path) -> None:
    for process in descendants(keeper):
        if (scratch / f"{process.own_pid}.stack").exists():
            with suppress(OSError):
                os.kill(process.pid, signal.SIGUSR2)
    time.sleep(_STACK_SECONDS)
