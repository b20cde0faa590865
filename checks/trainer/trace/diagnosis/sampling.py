"""Which rows reach the loss at all: none that is no step, and an episode's last steps too."""

from __future__ import annotations

from ..evidence import Seen
from ..fitting.rule import FEWEST_SAMPLES
from ..marking.journal import Ending
from .run import Run
from .topic import Wrong, topic

_ENOUGH = 32


@topic("rows in the loss")
def rows(run: Run) -> None:
    """It has a line only if it is wrong: a buffer may go wrong long after the trace."""


@rows.fault("empty-rows-trained")
def empty_rows(run: Run) -> Wrong | None:
    count = run.evidence.counts[Seen.BLANK_TRAINED]
    if count < _ENOUGH:
        return None
    found = f"{count:,} had no observation and no reward"
    return Wrong(found, "stored steps only", None, run.evidence.places[Seen.BLANK_TRAINED])


@rows.fault("last-step-dropped")
def last_step_dropped(run: Run) -> Wrong | None:
    for rule in () if run.shifted else run.critics:
        samples = run.samples[rule.head].distinct(average=False)
        ending = samples.ending == Ending.TERMINATED
        # About one in four of these is a last step.
        if ending.sum() >= FEWEST_SAMPLES / 2 and (lost := samples.distance[ending].min()):
            found = f"never the last {f'{lost} steps' if lost > 1 else 'step'} before a termination"
            return Wrong(found, "every step", None, rule.head.where)
    return None
