"""Makes a trial from a `train` function: trains, and plays the policy that it returns."""

from __future__ import annotations

import time
import traceback

from .....wrappers.common.adapter import ENDED
from ...training_task import Trainer, TrainingTask, rules_of
from ..definitions import PROBES
from ..trial import Trial
from .environment import watching
from .policy_reader import read_policy
from .training_log import TrainingLog

# What the adapters say to a step after an end. The text survives a trip through other processes.
_REFUSALS_AFTER_END = (ENDED, "have ended and autoreset is off: call reset(")


def run_trial(train: Trainer, task: TrainingTask) -> Trial:
    """Train, and play the policy where it was made, so that it need not pickle."""
    began = time.perf_counter()
    log = TrainingLog(rules_of(task)) if PROBES[task.name].mimicked_by_warm_up else None
    try:
        with watching(log):
            policy = train(task)
        uniform = None if log is None else log.looks_uniform()
        answers, estimates = read_policy(policy, task)
    except BaseException as error:  # Scripts call `exit`, and asyncio cancels.
        if is_for_the_caller(error):
            raise
        return failed_trial(task, error, time.perf_counter() - began)
    seconds = time.perf_counter() - began
    return Trial(
        task.steps, task.seed, task.variant, seconds, answers, estimates, ended_uniform=uniform
    )


def failed_trial(task: TrainingTask, error: BaseException, seconds: float = 0.0) -> Trial:
    """The trial of a task whose training raised this."""
    stack = "".join(traceback.format_exception(error))
    return Trial(
        task.steps,
        task.seed,
        task.variant,
        seconds,
        traceback=stack,
        error=summary(error),
        stepped_after_end=any(refusal in stack for refusal in _REFUSALS_AFTER_END),
    )


def is_for_the_caller(error: BaseException) -> bool:
    """Ctrl-C, and the exceptions with which pytest skips a test or ends it at a timeout."""
    return isinstance(error, KeyboardInterrupt) or hasattr(error, "pytrace")


def summary(error: BaseException) -> str:
    """The exception's type and the start of its message; for a group, its first member's too."""
    lines = "".join(traceback.format_exception_only(error)).splitlines()
    line = next(line for line in lines if not line.startswith(" "))  # A SyntaxError shows its code.
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and members and isinstance(members[0], BaseException):
        return f"{line}, the first of which is {summary(members[0])}"
    return line
