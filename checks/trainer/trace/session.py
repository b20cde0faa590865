"""One run of a trainer on the stand-in: when to record, what to show, and when to stop."""

from __future__ import annotations

import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from .explain.learners import explain
from .explain.policies.acting import GREEDY_STEPS
from .frames import caller
from .recording import Environment, Options, Recording, Stop
from .schedule import LONGEST_PERIOD_IN_STEPS, LONGEST_PERIOD_IN_UPDATES, Need, needs
from .stand_in.journal import Journal
from .stand_in.observations import Observations
from .stand_in.wrappers import Wrappers

if TYPE_CHECKING:
    from .pytorch.recorder import Recorder

#: A recording holds at most so many observations, and about so many bytes of outputs.
MOST_OBSERVATIONS, MOST_BYTES = 600_000, 300 * 2**20
_OLDEST_TORCH = (2, 2)

# Work is counted in updates, and so many steps count as one.
_STEPS_AN_UPDATE = 64
# The first look comes after so much work, rows and steps. Tiny batches get there by work alone.
_FIRST_WORK, _FIRST_ROWS, _FIRST_STEPS, _TINY_WORK = 32, 768, 160, 384
# Each later look waits for twice the work. A need is waited for until the look of this number.
_LAST_LOOK = {
    Need.SECOND_LOOK: 1,
    Need.DETAIL: 2,
    Need.LARGER_STEPS: 3,
    Need.EVIDENCE: 7,
    Need.REAL_LIMIT: 7,
}
# Each look that needs larger steps multiplies the learning rates by the first, up to the second.
_ENLARGEMENT, _LARGEST_ENLARGEMENT = 20, 100
# A trainer that has called no network is waited for this long. Without PyTorch, far less.
_STEPS_WITHOUT_NETWORKS, _STEPS_WITHOUT_TORCH = 20_000, 1000
# Weights that change so often with no loss are being evolved. A glance comes every so many steps.
_EVOLVED, _GLANCE = 6, 256
# Without networks, so many observations are shown again and again, to see whether actions vary.
_REPEATED = 8
# One pause waits for a copy's first change, and one for its second.
_MOST_PAUSES = 2
_MOST_OVERRUNS = 1000


class Session:
    """Directs the stand-in environments of one trainer.

    Args:
        on_done: Called when the evidence is in. It should end the trainer's run.
        options: How to trace.

    Attributes:
        deadline: The time of day at which to stop in any case, with no verdict.
        last_step: If set, the trainer is only let run, and stopped after so many steps.
        tried: The times at which a returned policy was given observations, and their ids.
    """

    def __init__(self, on_done: Callable[[], None], options: Options) -> None:
        self.options, self._on_done, self._hooks = options, on_done, ExitStack()
        self.journal = Journal(options.seed, options.low_returns)
        self.observations = Observations(self.journal.rng)
        self.wrappers = Wrappers(self.journal, self.observations, self._hooks)
        self.recorder: Recorder | None = None
        self.long_episodes, self.deadline = False, float("inf")
        self.last_step: int | None = None
        self.stop: Stop | None = None
        self.trouble = ""
        self.tried: list[tuple[int, int]] = []
        self._thread, self._began = threading.get_ident(), 0.0
        self._environments: list[Environment] = []
        self._repeat_from: int | None = None
        self._fingerprints: set[bytes] = set()
        self._first_update: int | None = None  # As a count of steps.
        self._looks, self._next_look, self._idle_work = 0, float(_FIRST_WORK), 0.0
        self._paused_at, self._pauses = 0.0, 0
        self._copies_then, self._loop = b"", ""

    def add_copy(self, environment: Environment) -> int:
        """Take note of a new stand-in, and return its number."""
        self._environments.append(environment)
        if self.recorder is not None:
            self.recorder.add_environment(environment)
        return self.journal.add_copy()

    def shown_for(self, index: int) -> int:
        """The id of the observation to show."""
        if self._repeat_from is None or self.stop:
            return index
        return self._repeat_from - 1 - index % _REPEATED

    def before_step(self) -> None:
        """Called whenever the trainer steps or resets a stand-in."""
        self._began = self._began or time.process_time()
        if self.stop or threading.get_ident() != self._thread:
            return
        if self.journal.steps == 1:
            self._loop = caller()
        if (
            self.recorder is None
            and not self.trouble
            and hasattr(sys.modules.get("torch"), "compile")
        ):
            self._start_recorder()
        with self._unrecorded():
            self._decide(at_a_step=True)

    def recording(self) -> Recording:
        """All that was seen so far."""
        steps, recorder = self.journal.table(), self.recorder
        busiest = Counter(steps.copy[:-1].tolist()).most_common(1)
        nothing = Environment(np.zeros(0), np.zeros(0), (), False, False, True)
        with self._unrecorded():
            networks = recorder.recorded() if recorder else None
        return Recording(
            self.options,
            self._environments[busiest[0][0]] if busiest else nothing,
            steps,
            self.observations.tables(len(self.journal.entries)),
            networks,
            self.stop or Stop.RETURNED,
            self.trouble or (recorder.trouble if recorder else ""),
            round(time.process_time() - self._began, 2) if self._began else 0.0,
            np.array(self.tried, int).reshape(-1, 2),
            self._loop,
        )

    def close(self) -> None:
        """Take the hooks out."""
        self._hooks.close()

    def _start_recorder(self) -> None:
        version = tuple(map(int, re.findall(r"\d+", sys.modules["torch"].__version__)[:2]))
        if version < _OLDEST_TORCH:
            self.trouble = "the trace needs PyTorch {}.{} or later".format(*_OLDEST_TORCH)
            return
        from .pytorch.installation import installed
        from .pytorch.recorder import Recorder

        self.recorder = Recorder(self.journal, self.observations)
        self.recorder.reads = self.last_step is None
        for environment in self._environments:
            self.recorder.add_environment(environment)
        self._hooks.enter_context(installed(self.recorder, lambda: self._decide(at_a_step=False)))

    def _unrecorded(self) -> AbstractContextManager[Any]:
        if self.recorder is None:
            return nullcontext()
        from .pytorch.installation import unrecorded

        return unrecorded()

    def _decide(self, at_a_step: bool) -> None:
        journal, recorder = self.journal, self.recorder
        if self.stop:
            return
        if time.time() > self.deadline:
            self.stop = Stop.TIMEOUT
        elif len(journal.entries) >= MOST_OBSERVATIONS or (
            recorder and recorder.tape.size > MOST_BYTES
        ):
            self.stop = Stop.FULL
        elif self.last_step is not None:
            self.stop = Stop.ENOUGH if journal.steps > self.last_step else None
        elif journal.overruns > _MOST_OVERRUNS:
            self.stop = Stop.ENOUGH
        elif recorder and recorder.updates:
            self._repeat_from = None
            self.stop = Stop.ENOUGH if self._has_enough(recorder) else None
        elif at_a_step and self._will_never_update():
            self.stop = Stop.ENOUGH
        if self.stop:
            self._on_done()

    def _has_enough(self, recorder: Recorder) -> bool:
        steps = self.journal.steps
        self._first_update = steps if self._first_update is None else self._first_update
        since = steps - self._first_update
        work = recorder.updates + since / _STEPS_AN_UPDATE
        if recorder.paused:
            overdue = (
                recorder.updates >= LONGEST_PERIOD_IN_UPDATES
                or since >= LONGEST_PERIOD_IN_STEPS + _GLANCE
            )
            if overdue or recorder.weights.fingerprint(idle=True) != self._copies_then:
                recorder.pause(False)
                self._idle_work += work - self._paused_at
                self._next_look = work - self._idle_work + _FIRST_WORK / 2
            return False
        has_rows = recorder.rows >= _FIRST_ROWS and steps >= _FIRST_STEPS
        if work - self._idle_work < self._next_look or not (has_rows or work >= _TINY_WORK):
            return False
        missing = {need for rule in explain(self.recording()) for need in needs(rule)}
        self._looks, self._next_look = self._looks + 1, 2 * (work - self._idle_work)
        missing = {need for need in missing if self._looks <= _LAST_LOOK.get(need, self._looks)}
        self.long_episodes |= Need.REAL_LIMIT in missing
        if Need.COPY in missing and self._pauses < _MOST_PAUSES:
            recorder.pause(True)
            self._looks, self._pauses = self._looks - 1, self._pauses + 1
            self._paused_at, self._copies_then = work, recorder.weights.fingerprint(idle=True)
            return False
        if Need.LARGER_STEPS in missing:
            recorder.enlargement = min(recorder.enlargement * _ENLARGEMENT, _LARGEST_ENLARGEMENT)
        return not missing - {Need.COPY}

    def _will_never_update(self) -> bool:
        """Whether the trainer learns without PyTorch's gradients, and has shown how it acts."""
        steps, recorder = self.journal.steps, self.recorder
        if steps % _GLANCE:
            return False
        if recorder and recorder.tape.layers:
            self._fingerprints.add(recorder.weights.fingerprint())
            return len(self._fingerprints) > _EVOLVED
        if self._repeat_from is not None:
            acting = explain(self.recording())[0].acting
            return acting.explores is not None or acting.steps > 2 * GREEDY_STEPS
        if steps >= _STEPS_WITHOUT_TORCH and not self._may_yet_use_torch():
            self._repeat_from = len(self.journal.entries)
            return not self.observations.marked
        return False

    def _may_yet_use_torch(self) -> bool:
        """A warm-up may come before any network is called. JAX trainers import PyTorch too."""
        if self.recorder is None:
            return False
        if self.journal.steps < _STEPS_WITHOUT_NETWORKS and "jax" not in sys.modules:
            return True
        return self.recorder.weights.has_optimizer
