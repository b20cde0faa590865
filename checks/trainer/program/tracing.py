"""Traces a program, and says why if that could not be done."""

from __future__ import annotations

import dataclasses
import io
import re
from collections.abc import Sequence

from ..driver import Traced, trace_runs
from ..trace.recording import Options, Recording
from ..trace.session import Session
from ..trace.storage import load
from .hook import NOT_LOADED
from .placeholders import filled
from .process import Outcome, run_program

_STEPS = 65_536  # For `{steps}`. It outlasts the usual warm-ups, and the trace stops far sooner.


def trace_program(
    command: Sequence[str], *, seed: int, gamma: float | None, timeout: float
) -> tuple[Traced, str]:
    """The trace, and the error if the program crashed, hung or made no environment."""
    command, errors = filled(command, steps=_STEPS, gamma=gamma, seed=seed), []

    def run(options: Options, again: bool) -> Recording:
        options = dataclasses.replace(options, low_returns=again)
        outcome = run_program(command, {"trace": dataclasses.asdict(options)}, timeout)
        errors.append(failure(outcome, timeout))
        recordings = [load(io.BytesIO(stored)) for stored in outcome.recordings]
        recording = max(recordings, key=_substance, default=Session(print, options).recording())
        trouble = errors[-1].partition("\n")[0] if outcome.code or not recordings else ""
        return dataclasses.replace(recording, trouble=recording.trouble or trouble)

    traced = trace_runs(run, Options(seed, gamma))
    return traced, errors[0] if traced.trace.status == "not seen" else ""


def _substance(recording: Recording) -> tuple[int, int]:
    """Of several processes, the one that trains is read."""
    return len(recording.networks.updates.time) if recording.networks else 0, len(
        recording.steps.copy
    )


def failure(outcome: Outcome, timeout: float) -> str:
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
        cause = (
            "the program made no environment through make or make_vec of Gymnasium or gym. If it "
            "builds its own, write a train function instead"
        )
    else:
        return ""
    last_words = outcome.output.rstrip().splitlines()[-15:]
    return "\n".join([cause, *last_words, *outcome.guard_note.splitlines()])
