"""What the environment can tell by itself, whatever the trainer is written in."""

from __future__ import annotations

import numpy as np

from ..marking.journal import Ending
from .run import Run
from .topic import NotSeen, Wrong, topic


@topic("after an end")
def after_end(run: Run) -> str | NotSeen:
    return "reset" if run.journal.final.sum() >= 10 else NotSeen("too few episodes ended")


@after_end.fault("step-after-end")
def step_after_end(run: Run) -> Wrong | None:
    journal, taken = run.journal, run.journal.taken()
    strays = taken[journal.final[taken]]
    if len(strays) < 3:
        return None
    kinds = {Ending.TERMINATED: "a termination", Ending.TRUNCATED: "a truncation"}
    ignored = [name for kind, name in kinds.items() if (journal.stray[strays] == kind).any()]
    return Wrong(f"it steps on after {' or '.join(ignored)}", "reset", run.step(strays[0]))


@topic("exploration")
def exploration(run: Run) -> str | NotSeen:
    if run.exploration.varied:
        return "actions vary for one observation"
    return NotSeen("training ended before an observation had been shown often enough")


@exploration.fault("no-exploration")
def no_exploration(run: Run) -> Wrong | None:
    if run.exploration.varied is not False:
        return None
    found = f"the same action each time, in {run.exploration.repeats:,} repeated observations"
    return Wrong(found, "noise, or sampling", run.step(run.journal.taken()[-1]))


@topic("masked actions")
def masks(run: Run) -> str | None:
    return "never taken" if run.masks and run.journal.steps >= 100 else None


@masks.fault("mask-ignored")
def masked_action_taken(run: Run) -> Wrong | None:
    # A warm-up may draw from the whole action space, so only what follows it counts.
    journal, since = run.journal, run.evidence.first_update or 0
    chosen = np.flatnonzero(journal.masked_choice & (journal.order >= since * (not run.policy)))
    if not run.masks or not run.rules or len(chosen) < 10:
        return None
    return Wrong(f"taken {len(chosen):,} times", "never taken", run.step(chosen[0]))
