"""Traces a function or a program: runs it, and once more if it ended before it had shown enough."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from .trace.recording import Options, Recording, Stop
from .trace.result import Trace
from .verdict.judge import judge


class Traced(NamedTuple):
    """A verdict, and the recording that it is on."""

    trace: Trace
    recording: Recording


def trace_runs(run: Callable[[Options, bool], Recording], options: Options) -> Traced:
    """`run` records the trainer. Its second argument says whether it is the second try.

    A trainer may end early because its budget is spent, or because it takes the stand-in's
    returns for success.
    """
    recording = run(options, False)
    trace = judge(recording)
    ended_early = recording.stop is Stop.RETURNED and not recording.trouble
    has_networks = recording.networks is not None and recording.networks.is_in_use
    is_open = trace.status in ("not seen", "inconclusive") and not trace.strays
    if ended_early and has_networks and is_open:
        again = run(options, True)
        again = dataclasses.replace(again, seconds=round(again.seconds + recording.seconds, 2))
        if (second := judge(again)).status != "not seen":
            return Traced(second, again)
    return Traced(trace, recording)
