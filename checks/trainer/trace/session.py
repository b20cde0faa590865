"""One run of a trainer on the stand-in: when to record, what to show, and when to stop."""

from __future__ import annotations

import dataclasses
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .explain.learners import explain
from .explain.policies.acting import GREEDY_STEPS
from .frames import caller
from .recording import Environment, Options, Recording, Stop
from .rule import UpdateRule
from .schedule import LONGEST_PERIOD_IN_STEPS, LONGEST_PERIOD_IN_UPDATES, Need, needs
from .stand_in.journal import Journal
from .stand_in.observations import Observations
from .stand_in.wrappers import Wrappers
from .versions import version_of

if TYPE_CHECKING:
    from .jax.marked_env import MarkedPureEnv
    from .jax.recorder import Recorder as JaxRecorder
    from .pytorch.recorder import Recorder as TorchRecorder

    Recorder: TypeAlias = TorchRecorder | JaxRecorder

#: A recording holds at most so many observations, and about so many bytes of outputs.
MOST_OBSERVATIONS, MOST_BYTES = 600_000, 300 * 2**20
_OLDEST_TORCH, _OLDEST_JAX = (2, 2), (0, 5)

# Work is counted in updates, and so many steps count as one.
_STEPS_AN_UPDATE = 64
# The first look comes after so much work, rows and steps. Tiny batches get there by work alone.
_FIRST_WORK, _FIRST_ROWS, _FIRST_STEPS, _TINY_WORK = 32, 768, 160, 384
# After a pause, the next look comes after so much more.
_FURTHER_WORK = 16
# Each other look waits for twice the work. A need is waited for until the look of this number.
_LAST_LOOK = {
    Need.SECOND_LOOK: 1,
    Need.DETAIL: 2,
    Need.LARGER_STEPS: 3,
    Need.EVIDENCE: 7,
    Need.EPISODES: 7,
    Need.REAL_LIMIT: 7,
}
# Each look that needs larger steps multiplies the learning rates by the first, up to the second.
_ENLARGEMENT, _LARGEST_ENLARGEMENT = 20, 100
# A trainer that has called no network is waited for this long. With no recorder, far less.
_STEPS_WITHOUT_NETWORKS, _STEPS_UNRECORDED = 20_000, 1000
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
        explaining: Entered while the trainer is kept waiting for an explanation.
        raises_at_termination: Asked once, just before one that the real environment lacks.
        last_step: If set, the trainer is only let run, and stopped after so many steps.
        tried: The times at which a returned policy was given observations, and their ids.
    """

    def __init__(self, on_done: Callable[[], None], options: Options) -> None:
        self.options, self._on_done, self._hooks = options, on_done, ExitStack()
        self.journal = Journal(options.seed, options.low_returns)
        self.observations = Observations(self.journal.rng)
        self.wrappers = Wrappers(self.journal, self.observations, self._hooks)
        self._torch: TorchRecorder | None = None
        self._jax: JaxRecorder | None = None
        self._pure_env: MarkedPureEnv | None = None
        self.long_episodes, self.deadline = not options.early_ends, float("inf")
        self.raises_at_termination: Callable[[], bool] = lambda: False
        self._bears_terminations: bool | None = None
        self.explaining: Callable[[], AbstractContextManager[Any]] = nullcontext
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
        self._paused_at, self._pauses, self._modules = 0.0, 0, 0
        self._missing: set[Need] = set()  # At the latest look.
        self._copies_then, self._loop, self._too_old = b"", "", ""

    @property
    def recorder(self) -> Recorder | None:
        """That of the framework which trains. A trainer in either may import the other."""
        jax, torch = self._jax, self._torch
        is_jax = jax and (jax.updates or jax.trouble) and not (torch and torch.updates)
        return jax if is_jax else torch or jax

    def make_pure_env(
        self, gymnasium: ModuleType, real: Any, params: Any, *, masks: bool = False
    ) -> Any:
        """A stand-in for an environment in the convention of gymnax."""
        self._start_jax()
        if self._jax is None:
            raise RuntimeError(self._too_old or "the trace reads only the thread that began it")
        from .jax.marked_env import MarkedPureEnv

        self._pure_env = MarkedPureEnv(gymnasium, self, real, params, masks=masks)
        return self._pure_env

    def prepare(self) -> None:
        """Called when an environment is built. JAX must be hooked before an optimizer is."""
        self._start_jax()

    def add_copy(self, environment: Environment) -> int:
        """Take note of a new stand-in, and return its number."""
        self._start_jax()
        self._environments.append(environment)
        for recorder in self._recorders:
            recorder.add_environment(environment)
        return self.journal.add_copy()

    def shown_for(self, index: int) -> int:
        """The id of the observation to show."""
        if self._repeat_from is None or self.stop:
            return index
        return self._repeat_from - 1 - index % _REPEATED

    def bears_terminations(self) -> bool:
        """Whether the trainer can be shown one now, though its real environment has none."""
        if self._bears_terminations is None:
            asking = os.getpid()
            self._bears_terminations = not self.raises_at_termination()
            if os.getpid() != asking:  # A fork that tries it out must not end the trace.
                self.stop = Stop.RETURNED
        return self._bears_terminations

    def before_step(self) -> None:
        """Called whenever the trainer steps or resets a stand-in."""
        self._began = self._began or time.process_time()
        if self.stop or threading.get_ident() != self._thread:
            return
        if self.journal.steps == 1:
            self._loop = caller()
        if self._modules != len(sys.modules):  # A framework may be imported at any time.
            self._start_torch()
            self._start_jax()
            self._modules = len(sys.modules)
        with self._unrecorded():
            self._pause_between_episodes(False)
            self._decide(at_a_step=True)

    def after_episode(self) -> None:
        """Called when a stand-in has ended one."""
        if not self.stop and threading.get_ident() == self._thread:
            self._pause_between_episodes(True)

    def recording(self) -> Recording:
        """All that was seen so far."""
        steps, recorder = self.journal.table(), self.recorder
        busiest = Counter(steps.copy[:-1].tolist()).most_common(1)
        nothing = Environment(np.zeros(0), np.zeros(0), (), False, False, True)
        environment = self._environments[busiest[0][0]] if busiest else nothing
        if self._pure_env:
            environment = dataclasses.replace(
                environment, pure=True, truncates=self._pure_env.truncates
            )
        with self._unrecorded():
            networks = recorder.recorded() if recorder else None
        too_old = "" if recorder and recorder.updates else self._too_old
        return Recording(
            self.options,
            environment,
            steps,
            self.observations.tables(len(self.journal.entries)),
            networks,
            self.stop or Stop.RETURNED,
            self.trouble or (recorder.trouble if recorder else "") or too_old,
            round(time.process_time() - self._began, 2) if self._began else 0.0,
            np.array(self.tried, int).reshape(-1, 2),
            self._loop,
            teams=self.journal.teams(),
        )

    def close(self) -> None:
        """Take the hooks out."""
        self._hooks.close()

    @property
    def _recorders(self) -> list[Recorder]:
        return [own for own in (self._torch, self._jax) if own is not None]

    def _start_torch(self) -> None:
        if self._torch or not self._can_read("torch", "PyTorch", "compile", _OLDEST_TORCH):
            return
        from .pytorch.installation import installed
        from .pytorch.recorder import Recorder

        self._torch = Recorder(self.journal, self.observations)
        self._equip(self._torch)
        self._hooks.enter_context(installed(self._torch, lambda: self._decide(at_a_step=False)))

    def _start_jax(self) -> None:
        if not self._can_read("jax", "JAX", "value_and_grad", _OLDEST_JAX):
            return
        from .jax.installation import hook_new_libraries, installed
        from .jax.recorder import Recorder

        if self._jax is None:
            self._jax = Recorder(
                self.journal, self.observations, lambda: self._decide(at_a_step=False)
            )
            self._equip(self._jax)
            self._hooks.enter_context(installed(self._jax, self._end))
        hook_new_libraries()

    def _can_read(self, module: str, name: str, attribute: str, oldest: tuple[int, int]) -> bool:
        """Whether the trainer has imported a framework, so far that it has this attribute."""
        framework = sys.modules.get(module)
        if self.stop or threading.get_ident() != self._thread or not hasattr(framework, attribute):
            return False
        if version_of(module) < oldest:
            self._too_old = "the trace needs {} {}.{} or later".format(name, *oldest)
        return version_of(module) >= oldest

    def _equip(self, recorder: Recorder) -> None:
        recorder.reads = self.last_step is None
        for environment in self._environments:
            recorder.add_environment(environment)

    def _end(self) -> None:
        self.stop = Stop.ENOUGH
        self._on_done()

    def _unrecorded(self) -> AbstractContextManager[Any]:
        if self._torch is None:
            return nullcontext()
        from .pytorch.installation import unrecorded

        return unrecorded()

    def _pause_between_episodes(self, paused: bool) -> None:
        if self._missing == {Need.EPISODES} and self.recorder:
            self.recorder.pause(paused)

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
        work = recorder.updates + since / _STEPS_AN_UPDATE - self._idle_work
        if recorder.paused:
            if Need.COPY in self._missing and self._is_copy_settled(recorder, since):
                recorder.pause(False)
                self._idle_work += work - self._paused_at
            return False
        has_rows = recorder.rows >= _FIRST_ROWS and steps >= _FIRST_STEPS
        has_waited = has_rows or work + self._idle_work >= _TINY_WORK
        return work >= self._next_look and has_waited and self._look(recorder, work)

    def _is_copy_settled(self, recorder: Recorder, steps: int) -> bool:
        """Whether it has changed, or never will, so many steps after the first update."""
        return (
            recorder.updates >= LONGEST_PERIOD_IN_UPDATES
            or steps >= LONGEST_PERIOD_IN_STEPS + _GLANCE
            or recorder.weights.fingerprint(idle=True) != self._copies_then
        )

    def _look(self, recorder: Recorder, work: float) -> bool:
        """Explain what there is, and arrange for what is missing. It says whether nothing is."""
        if self._missing == {Need.COPY} and self._pauses == _MOST_PAUSES:
            return True
        missing = {need for rule in self._rules() for need in needs(rule)}
        self._looks, self._next_look = self._looks + 1, 2 * work
        missing = {need for need in missing if self._looks <= _LAST_LOOK.get(need, self._looks)}
        self._missing = missing
        self.long_episodes |= Need.REAL_LIMIT in missing
        if Need.COPY in missing and self._pauses < _MOST_PAUSES:
            recorder.pause(True)
            self._looks, self._pauses = self._looks - 1, self._pauses + 1
            self._paused_at, self._copies_then = work, recorder.weights.fingerprint(idle=True)
            self._next_look = work + _FURTHER_WORK
            return False
        if Need.LARGER_STEPS in missing:
            recorder.enlargement = min(recorder.enlargement * _ENLARGEMENT, _LARGEST_ENLARGEMENT)
        return not missing - {Need.COPY}

    def _rules(self) -> list[UpdateRule]:
        with self.explaining():
            return explain(self.recording())

    def _will_never_update(self) -> bool:
        """Whether the trainer learns without gradients that we read, and has shown how it acts."""
        steps = self.journal.steps
        if steps % _GLANCE:
            return False
        if fingerprint := b"".join(own.weights.fingerprint() for own in self._recorders):
            self._fingerprints.add(fingerprint)
            return len(self._fingerprints) > _EVOLVED
        if self._repeat_from is not None:
            acting = self._rules()[0].acting
            return acting.explores is not None or acting.steps > 2 * GREEDY_STEPS
        if steps >= _STEPS_UNRECORDED and not self._may_yet_train():
            self._repeat_from = len(self.journal.entries)
            return not self.observations.marked
        return False

    def _may_yet_train(self) -> bool:
        """A warm-up may come before any network is called. JAX trainers import PyTorch too."""
        if self._jax and not self._jax.failure and "flax" in sys.modules:
            # An optimizer of Optax cannot be searched for.
            return self._jax.has_layers or self.journal.steps < _STEPS_WITHOUT_NETWORKS
        if self._torch is None:
            return False
        if self.journal.steps < _STEPS_WITHOUT_NETWORKS and "jax" not in sys.modules:
            return True
        return self._torch.weights.has_optimizer
