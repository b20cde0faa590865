"""One trace from its first step to its result: when to hook in, what to show, and when to stop."""

from __future__ import annotations

import dataclasses
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from .diagnosis.endings import needs_real_limit
from .diagnosis.run import Acting, Exploration, Run
from .diagnosis.verdict import judge
from .evidence import Evidence, Seen
from .fitting.rule import FEWEST_SAMPLES
from .marking.journal import CAPACITY, Journal
from .marking.observations import Observations
from .result import Trace

if TYPE_CHECKING:
    from .hooks.watcher import Watcher

#: After so many CPU seconds of training, the trace makes do with what it has. It waits that long
#: only for the targets and the endings, and for other lines until the second figure.
PATIENCE, _HASTE = 45.0, 14.0

# Different steps trained on. Each later look waits for twice that.
_FIRST_LOOK = 2 * FEWEST_SAMPLES
_LOOKS = 4
_FEWEST_OPTIMIZER_STEPS, _FOR_TARGET_NETWORKS = 8, 32
_FRUITLESS_UPDATES = 400
_STEPS_WITHOUT_TORCH = 1000
# An epsilon of 0.01 on two actions goes unseen in so many repeats once in 2,000 runs.
_REPEATS, _CONTINUOUS_REPEATS = 1500, 64
_REPEATED = 8


class Session:
    """Directs the marked environments of one trainer.

    It goes through two phases. In the first, observations are unique and updates are read. In the
    second a few observations come again and again, to see whether actions vary.

    Args:
        on_done: Called when the evidence is in. It should end the trainer's run.
        seed: Decides the rewards and marks.
        gamma: The discount that the trainer was told to use, if it was.
        masks: Whether the trainer claims to respect action masks.
        shares_process: Whether other trainers may have run in this process.
    """

    def __init__(
        self,
        on_done: Callable[[], None],
        *,
        seed: int = 0,
        gamma: float | None = None,
        masks: bool = False,
        shares_process: bool = False,
    ) -> None:
        self.journal, self.evidence = Journal(seed), Evidence()
        self.observations = Observations(self.journal)
        self.watcher: Watcher | None = None
        self.long_episodes = self.done = self.old_api = self.has_real_limit = False
        #: The time of day at which to stop in any case.
        self.deadline = float("inf")
        self.acting: Acting | None = None
        self._on_done, self._gamma, self._masks = on_done, gamma, masks
        self._hooks = ExitStack()
        self._thread = threading.get_ident()
        self._action_sizes: set[int] = set()
        self._action_widths: set[int] = set()  # Of the continuous parts.
        self._began = self._first_update_at = self._updates = self._looks = self._distinct = 0.0
        self._wanted, self._look_by = _FIRST_LOOK, _HASTE
        self._trained = np.zeros(CAPACITY + 1, bool)
        self._counted: dict[Any, int] = {}
        self._repeat_from: int | None = None
        self._repeat_round = 0
        self._exploration = Exploration()
        self._run: Run | None = None
        self._earlier_optimizers = set(map(id, _optimizers() if shares_process else ()))

    def add_action_space(self, space: Any) -> None:
        """Learn the sizes of a marked environment's actions."""
        parts = getattr(space, "spaces", None)
        for part in parts.values() if hasattr(parts, "values") else parts or ():  # type: ignore[union-attr]
            self.add_action_space(part)
        if hasattr(space, "low"):
            self._action_widths.add(space.low.size)
        sizes = np.ravel(getattr(space, "nvec", getattr(space, "n", [])))
        self._action_sizes.update(sizes.tolist(), [int(sizes.prod())])

    def shown_for(self, index: int) -> int:
        """The id of the observation to show."""
        repeating = self._repeat_from is not None and index >= self._repeat_from and not self.done
        return self._repeat_from - 1 - index % _REPEATED if repeating else index  # type: ignore[operator]

    def before_step(self) -> None:
        """Called whenever the trainer steps or resets a marked environment."""
        journal, evidence = self.journal, self.evidence
        if not journal.steps:
            self._began = time.process_time()
        if (
            self.watcher is None
            and "torch" in sys.modules
            and threading.get_ident() == self._thread
        ):
            self._hook_in()
        if journal.full or time.time() > self.deadline:
            self._finish()
        elif self.done:
            return
        elif self._repeat_from is not None:
            self._count_round()
            self._look_at_actions()
        elif self._count_round():
            if self._has_enough():
                self._begin_repeating()
        elif (
            not evidence.updates and journal.steps == _STEPS_WITHOUT_TORCH and not self.uses_torch()
        ):
            self._begin_repeating()
        elif journal.steps % 256 == 255 and self._will_never_update():
            self._finish()

    def uses_torch(self) -> bool:
        """Whether the trainer has made an optimizer or called a network."""
        called = self.watcher is not None and bool(self.watcher.networks.layers)
        return called or any(id(each) not in self._earlier_optimizers for each in _optimizers())

    def close(self) -> None:
        """Take the hooks out."""
        self._hooks.close()

    def result(self) -> Trace:
        """The verdict on all that was seen."""
        run = self._run or self._new_run()
        run.exploration, run.acting = self._exploration, self.acting
        if run.exploration.varied is None and self._seen_to_vary():
            run.exploration = Exploration(True)
        trace = judge(run).trace
        if not self.observations.unique and self.journal.count and trace.reason:
            reason = "the observation space has no Box of floats, and no image, to put marks in"
            trace = dataclasses.replace(trace, reason=reason)
        seconds = time.process_time() - self._began if self._began else 0.0
        return dataclasses.replace(trace, seconds=round(seconds, 2))

    def _hook_in(self) -> None:
        if not hasattr(sys.modules["torch"], "compile"):  # Still being imported, or before 2.0.
            return
        from .hooks.installation import watching
        from .hooks.watcher import Watcher

        self.watcher = Watcher(self.journal, self.observations, self.evidence)
        self.watcher.action_sizes = self._action_sizes
        self.watcher.choices.action_widths = self._action_widths
        self.watcher.networks.marking = not self.done
        self._hooks.enter_context(watching(self.watcher, self._after_optimizer_step))

    def _count_round(self) -> bool:
        """Whether there have been updates since the trainer was last here."""
        evidence = self.evidence
        if evidence.updates == self._updates:
            return False
        self._updates, evidence.rounds = evidence.updates, evidence.rounds + 1
        critics = [head for head in evidence.heads if head.readings and head.optimized]
        if evidence.twins_apart is None and len(critics) > 1 and not evidence.policy.readings:
            evidence.twins_apart = evidence.updates
        return True

    def _after_optimizer_step(self) -> None:
        """An on-policy trainer's later epochs say nothing new."""
        evidence, before = self.evidence, self._distinct
        if self.done or self._repeat_from is not None:
            return
        both = evidence.policy.readings and any(head.readings for head in evidence.heads)
        if both and self._count_trained() == before and self._seen_to_vary() and self._has_enough():
            self._finish()

    def _count_trained(self) -> int:
        for head in (*self.evidence.heads, self.evidence.policy):
            for reading in head.readings[self._counted.get(head, 0) :]:
                self._trained[reading.ids] = True
            self._counted[head] = len(head.readings)
        self._distinct = int(self._trained[: self.journal.count].sum())
        return self._distinct

    def _has_enough(self) -> bool:
        evidence, distinct = self.evidence, self._count_trained()
        self._first_update_at = self._first_update_at or time.process_time()
        # A warm-up comes once, but every rollout takes as long as the first.
        since = self._began if evidence.policy.readings else self._first_update_at
        elapsed = time.process_time() - since
        if time.process_time() - self._first_update_at > PATIENCE:
            return True
        if distinct < _FIRST_LOOK / 8:
            return evidence.updates >= _FRUITLESS_UPDATES and evidence.rounds >= 3
        fewest = _FOR_TARGET_NETWORKS if evidence.copied else _FEWEST_OPTIMIZER_STEPS
        if (distinct < self._wanted and elapsed < self._look_by) or evidence.updates < fewest:
            return False
        run = self._new_run()
        verdict, self._look_by = judge(run), max(_HASTE, 1.3 * elapsed)
        waits = verdict.incomplete if elapsed < _HASTE else verdict.undecided
        if distinct >= self._wanted:
            self._looks, self._wanted = self._looks + 1, distinct + min(distinct, 4 * _FIRST_LOOK)
        if needs_real_limit(run) and self.has_real_limit:
            self.long_episodes, self._looks = True, 0
        if (waits or self._awaits_rounds(run)) and self._looks < _LOOKS:
            return False
        self._run = run
        return True

    def _will_never_update(self) -> bool:
        """Whether the loop has lost track of its episodes, or learns without gradients."""
        if (self.journal.stray > 0).sum() > _STEPS_WITHOUT_TORCH:
            return True
        if self.watcher is None or self.evidence.updates:
            return False
        from .hooks.installation import unwatched

        with unwatched():
            return self.watcher.parameters.keep_changing()

    def _awaits_rounds(self, run: Run) -> bool:
        """Some faults are named only if they last: a critic may be trained after the policy."""
        forms = {changes[-1][0] for changes in self.evidence.forms.values() if changes}
        has_baseline = run.policy is not None and abs(run.policy.own_weight.value) > 1e-6
        return self.evidence.rounds < 3 and (len(forms) > 1 or (has_baseline and not run.critics))

    def _new_run(self) -> Run:
        if self.watcher is not None:
            from .hooks.installation import unwatched

            with unwatched():
                self.watcher.parameters.conclude()
        return Run(self.journal, self.evidence, self._gamma, self._masks, self.old_api)

    def _seen_to_vary(self) -> bool:
        """Marks are the same for every action, so under them a greedy choice never changes."""
        journal, evidence = self.journal, self.evidence
        if self._action_widths:
            return evidence.counts[Seen.SAMPLED] > 0
        since = 2 * len(journal.current) if evidence.policy.readings else evidence.first_update
        taken = journal.taken()
        later = taken[
            journal.order[taken] > (np.inf if since is None else since + len(journal.current) * 3)
        ]
        return (
            bool(evidence.counts[Seen.PLACED])
            and len(later) > 0
            and bool(np.ptp(journal.action[later], axis=0).any())
        )

    def _begin_repeating(self) -> None:
        self._run = self._run or self._new_run()
        if self._seen_to_vary() or not self.observations.unique:
            self._finish()
            return
        self._repeat_from, self._repeat_round = self.journal.count, self.evidence.rounds
        if self.watcher is not None:
            self.watcher.networks.marking = False  # Noisy weights explore through the real outputs.

    def _look_at_actions(self) -> None:
        journal = self.journal
        if journal.steps % 16 or self._repeat_from is None:
            return
        taken = journal.taken()
        taken = taken[taken >= self._repeat_from]
        _, first, same = np.unique(
            journal.copy[taken] * _REPEATED + taken % _REPEATED, True, return_inverse=True
        )
        repeats = len(taken) - len(first)
        quick = self._action_widths and self.evidence.updates
        needed = _CONTINUOUS_REPEATS if quick else _REPEATS
        # Noise in the weights may be drawn only once for each rollout.
        lasted = self.evidence.rounds >= self._repeat_round + 2 or not self.evidence.updates
        if (np.abs(journal.action[taken] - journal.action[taken[first]][same]) > 1e-4).any():
            self._exploration = Exploration(True, repeats)
        elif repeats >= needed and lasted:
            self._exploration = Exploration(False, repeats)
        elif repeats < 8 * _REPEATS:
            return
        self._finish()

    def _finish(self) -> None:
        self._run, self.done = self._run or self._new_run(), True
        self._on_done()


def _optimizers() -> list[Any]:
    if not hasattr(sys.modules.get("torch"), "compile"):
        return []
    from .hooks.parameters import optimizers

    return list(optimizers())
