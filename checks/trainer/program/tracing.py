"""Traces a program, and says why if that could not be done."""

from __future__ import annotations

import dataclasses
import io
import re
from collections.abc import Sequence

import numpy as np

from ..driver import Traced, trace_runs
from ..trace.recording import Ending, Options, Recording
from ..trace.session import Session
from ..trace.storage import load
from .hook import NOT_LOADED
from .placeholders import filled
from .process import Outcome, run_program

_STEPS = 65_536  # For `{steps}`. It outlasts the usual warm-ups, and the trace stops far sooner.
_APART = (
    "one process trains, and others step the environments. The trace follows such workers only if "
    "multiprocessing starts them, they have no network, and they answer on a pipe or a queue"
)
_NO_INFO = (
    "The check stands in for the environment, so its info and its attributes may lack what the "
    "real steps would have set."
)


def trace_program(
    command: Sequence[str],
    *,
    seed: int,
    gamma: float | None,
    timeout: float,
    env: str | None = None,
    departures: bool = False,
) -> tuple[Traced, str]:
    """The trace, and the error if the program crashed, hung or made no environment."""
    command, errors = filled(command, steps=_STEPS, gamma=gamma, seed=seed), []

    def run(options: Options, again: bool) -> Recording:
        options = dataclasses.replace(options, low_returns=again)
        given = {"trace": dataclasses.asdict(options), "env": env}
        outcome = run_program(command, given | {"one_journal": True}, timeout)
        if outcome.reports["apart"]:
            outcome = run_program(command, given, timeout)
        recordings = [load(io.BytesIO(stored)) for stored in outcome.recordings]
        recording = max(recordings, key=_substance, default=Session(print, options).recording())
        if outcome.code and _was_shown_the_impossible(recording):
            return run(dataclasses.replace(options, early_ends=False), again)
        errors.append(failure(outcome, timeout, env))
        trouble = errors[-1].partition("\n")[0] if outcome.code or not recordings else ""
        is_apart = outcome.reports["trains"] and outcome.reports["plays"]
        if is_apart and not trouble and not _substance(recording)[0]:
            trouble = _APART
        return dataclasses.replace(recording, trouble=recording.trouble or trouble)

    traced = trace_runs(run, Options(seed, gamma, departures=departures))
    return traced, errors[0] if traced.trace.status == "not seen" else ""


def _was_shown_the_impossible(recording: Recording) -> bool:
    """Whether an episode ended early, which none of the real environment does."""
    ended = np.isin(recording.steps.ending, [Ending.TERMINATED, Ending.TRUNCATED]).any()
    return recording.options.early_ends and bool(ended) and not recording.environment.may_terminate


def _substance(recording: Recording) -> tuple[int, int]:
    """Of several processes, the one that trains is read."""
    return len(recording.networks.updates.time) if recording.networks else 0, len(
        recording.steps.copy
    )


def failure(outcome: Outcome, timeout: float, env: str | None = None) -> str:
    """What went wrong with a program's run, in a line, and then its own last words."""
    made = bool(outcome.reports["made"])
    if outcome.stopped_for:
        cause = outcome.stopped_for
    elif not outcome.reports["loaded"] and not outcome.code and not outcome.timed_out:
        cause = NOT_LOADED
    elif outcome.timed_out and outcome.code is None:
        frames = re.findall(r'File "(.*)", line (\d+)', outcome.stack)
        where = "".join(f" at {path}:{line}" for path, line in frames[:1])
        what = "had not shown enough" if made else "had made no environment"
        cause = f"the program {what} after {timeout:g} s, and was stopped{where}; raise --timeout"
    elif outcome.code:
        errors = re.findall(r"^[\w.]*(?:Error|Exception|Exit)\w*\b.*", outcome.output, re.MULTILINE)
        last = errors or outcome.output.strip().splitlines() or ["it printed nothing"]
        how = f"exit code {outcome.code}" if outcome.code > 0 else f"signal {-outcome.code}"
        cause = f"the program ended with {how}: {last[-1]}"
    elif not made:
        cause = _none_found(outcome, env)
    else:
        return ""
    last_words = outcome.output.rstrip().splitlines()[-15:]
    lacks_something = made and re.search("KeyError|AttributeError", cause)
    notes = [*outcome.guard_note.splitlines(), *[_NO_INFO] * bool(lacks_something)]
    return "\n".join([cause, *last_words, *notes])


def _none_found(outcome: Outcome, env: str | None) -> str:
    candidates = sorted({name for names in outcome.reports["trains"] for name in names} - {env})
    advice = "If it has a class of its own with reset and step, name that with --env MODULE:CLASS"
    if env is not None:
        advice = f"It reset no {env}, which --env names"
    if candidates:
        advice += f"; it may be {' or '.join(candidates)}"
    advice = next(iter(outcome.reports["unfit"]), advice)
    if outcome.code is None:
        return (
            f"the program worked for a while, and made no environment that the check can find. "
            f"{advice}. If it makes one only later, raise --timeout"
        )
    return f"the program made no environment that the check can find. {advice}"
