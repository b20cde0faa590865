"""The process between the check and the program, on POSIX: it guards, starts and ends the program.

Its standard input is a pipe from the check. That closes when the check wants the program ended,
and also when the check is killed, so nothing is left behind even then.
"""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from . import landlock, namespaces
from .libc import call
from .ports import own_ports
from .processes import Process, descendants
from .workspace import Workspace

#: As in a shell, a program that a signal ended has this exit code plus the signal's number.
SIGNALLED = 128

_COULD_NOT_START = 126
_ADOPT_ORPHANS = 36
# The program is looked after at the first interval while it runs, and the second while it dies.
_WAITING_SECONDS, _POLL_SECONDS = 0.05, 0.01
# These helpers free their program's shared memory once it is gone, and then end by themselves.
_CLEANERS = ("resource_tracker", "torch_shm_manager")
_CLEANING_SECONDS = 10.0


class Plan(NamedTuple):
    """What the keeper is to do.

    Attributes:
        command: With the path of its executable. If it is empty, the guard is only tried.
        mode: The value of a `Mode`.
        workspace: Its root.
        taken_ports, shared_memory: What Landlock refuses, and whether it leaves `/dev/shm` open.
    """

    command: list[str]
    mode: str
    workspace: str
    taken_ports: list[int]
    shared_memory: bool

    def keeper_command(self) -> list[str]:
        """It loads this folder alone, which is quick, and takes nothing from the environment."""
        load = "import sys; sys.path.append(sys.argv[1]); import guard.keeper; guard.keeper.main()"
        folder = str(Path(__file__).parents[1])
        check = str(os.getpid())
        return [sys.executable, "-I", "-S", "-B", "-c", load, folder, check, json.dumps(self)]


def main() -> NoReturn:
    """Carry out the plan on the command line, and exit with the program's code."""
    check, plan = int(sys.argv[2]), Plan(*json.loads(sys.argv[3]))
    privileged = False
    if plan.mode == "namespaces":
        privileged = namespaces.prepare()
    elif sys.platform == "linux":
        call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    child = os.fork()
    if child == 0:
        _start(plan, privileged)
    code = _wait(child)
    _end_all(child)
    if os.getppid() != check:
        Workspace(Path(plan.workspace)).remove()
    os._exit(code)


def _start(plan: Plan, privileged: bool) -> NoReturn:
    """Become the program. If any part of the guard fails, the program is not started."""
    workspace = Workspace(Path(plan.workspace))
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        if plan.mode == "namespaces":
            namespaces.enter(workspace, privileged=privileged)
            # The first process of a tree is deaf to most signals, so the program is the second.
            if program := os.fork():
                os._exit(_reap_until(program))
        elif plan.mode == "landlock":
            ports = own_ports(plan.taken_ports)
            landlock.restrict(workspace.root, ports, shared_memory=plan.shared_memory)
        if not plan.command:
            os._exit(0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execv(plan.command[0], plan.command)
    except BaseException as error:
        print(f"simple-rl check could not start the program: {error}", file=sys.stderr, flush=True)
    os._exit(_COULD_NOT_START)


def _reap_until(program: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == program:
            return _exit_code(status)


def _wait(child: int) -> int:
    """Its exit code, unless the pipe from the check closes first."""
    while not select.select([sys.stdin], [], [], _WAITING_SECONDS)[0]:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return _exit_code(status)
    return SIGNALLED + signal.SIGKILL


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else SIGNALLED - code


def _end_all(child: int) -> None:
    patience = time.monotonic() + _CLEANING_SECONDS
    while (living := descendants(os.getpid())) and time.monotonic() < patience:
        _kill([process for process in living if not _is_cleaner(process)])
        time.sleep(_POLL_SECONDS)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    _kill(living)
    with suppress(OSError):  # Where processes cannot be listed, this is all that can be done.
        os.killpg(child, signal.SIGKILL)


def _is_cleaner(process: Process) -> bool:
    return any(name in word for word in process.command for name in _CLEANERS)


def _kill(processes: list[Process]) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process.pid, signal.SIGKILL)
