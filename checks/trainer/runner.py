"""`check_trainer`: runs the training that an investigation asks for, here or on an executor."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

from tqdm import tqdm

from ...envs import validation
from ...envs.errors import InvalidTypeError
from .function_trace import trace_function
from .intent.comparison import Expected, read_intent
from .probes.investigation import review
from .probes.playing.run_trial import failed_trial, run_trial, summary
from .probes.trial import Trial
from .reports.agreement import reconciled
from .reports.report import Report
from .settings import Settings
from .trace.recording import Recording
from .trace.result import Trace
from .training_task import Trainer, TrainingTask

# On Windows, Ctrl-C does not interrupt a wait that has no timeout.
_WAKE_SECONDS = 0.5


@validation.checks_option_names
def check_trainer(
    train: Trainer,
    *,
    actions: str = Settings.actions,
    features: Collection[str] = Settings.features,
    gamma: float = Settings.gamma,
    budget: float = Settings.budget,
    seed: int = Settings.seed,
    allow: Collection[str] = Settings.allow,
    multi_agent: bool = Settings.multi_agent,
    algorithm: str | None = None,
    expect: Expected | None = None,
    baseline: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    probes: Collection[str] | None = None,
    methods: Collection[str] | None = None,
    progress: bool = False,
) -> Report:
    """Name a trainer's bugs: from its update rule, and from what it learns on tiny probes.

    An exception in `train` or its policy becomes that probe's error. Ctrl-C returns a report of
    what had finished, marked `interrupted`.

    Args:
        train: Takes a `TrainingTask`, trains a new model on it, and returns
            `policy(observation) -> action`. If the policy has `reset()`, that is called before each
            episode; if it has a parameter `action_mask`, it is given the mask; and if it has
            `value(observation)`, its values are held against the exact ones.
        actions: `"discrete"`, `"continuous"` or `"hybrid"`.
        features: What else the trainer supports: any of `"memory"`, `"masks"`, `"images"`,
            `"groups"`, and `"branches"` for several discrete actions at once.
        gamma: The discount that tasks ask for, from 0.8 to 0.99.
        budget: Scales every task's `steps`.
        seed: Decides the tasks' seeds, and which actions are right.
        allow: Faults that do not fail the check. They are still reported.
        multi_agent: For a trainer that speaks only PettingZoo. Every task is then a Parallel
            environment. It has three agents in the probe Agents and in the trace.
        algorithm: The method that the trainer is meant to be, such as `"ppo"` or `"td3"`.
        expect: Figures that its rule is meant to have, such as `{"clip": 0.2}`.
        baseline: A file with its rule as it was, from `simple-rl check --update-baseline`. A
            departure from any of these three is the fault `unexpected-rule`.
        executor: Where to train; by default here, one task after another. It is left open. A pool
            of processes must be able to pickle `train`, but not the policy.
        probes: Run only these, and whatever it takes to trust a pass or explain a failure.
        methods: Any of `"trace"`, which reads a PyTorch trainer's update rule, and `"learn"`, the
            probes. The default is both, or only the second if `probes` is given.
        progress: Show a progress bar on standard error.
    """
    settings = Settings(actions, features, gamma, budget, seed, allow, multi_agent)
    traced, names = settings.plan(methods, probes)
    intent = read_intent(algorithm, expect, baseline, traced=traced)
    runner = Runner(train, settings, executor)
    return runner.check(names, traced, validation.flag("progress", progress)).held_to(intent)


class Runner:
    """Checks one trainer. It keeps its trials, so that no task is trained twice."""

    def __init__(self, train: Trainer, settings: Settings, executor: Executor | None = None):
        if not callable(train):
            raise InvalidTypeError(f"train must be a function that takes a task, got {train!r}.")
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise InvalidTypeError(
                f"executor must be a concurrent.futures.Executor or None, got {executor!r}."
            )
        self._train, self._settings, self._executor = train, settings, executor
        self._trials: dict[TrainingTask, Trial] = {}
        self._running: dict[TrainingTask, Future[Trial]] = {}

    def check(self, names: Sequence[str], traced: bool = False, progress: bool = False) -> Report:
        """Trace if asked to, and train until the named probes are judged or the user interrupts."""
        trace, recording = None, None
        try:
            trace, recording = self._trace() if traced else (None, None)
            with tqdm(unit="run", leave=False, disable=not progress) as bar:
                while pending := review(self._settings, names, self._trials).pending:
                    bar.total = len(self._trials) + len(pending)
                    bar.set_description(f"{pending[0].name}, {pending[0].steps:,} steps")
                    self._advance(pending)
                    bar.update(len(self._trials) - bar.n)
        except KeyboardInterrupt:
            self._collect_after_interrupt()
        finally:
            while self._running:
                self._running.popitem()[1].cancel()
        results, unfinished = review(self._settings, names, self._trials)
        interrupted = bool(unfinished) or (traced and trace is None)
        judged = tuple(reconciled(result, trace) for result in results)
        return Report(self._settings, judged, interrupted, trace=trace, recording=recording)

    def _trace(self) -> tuple[Trace, Recording | None]:
        if self._executor is None:
            return trace_function(self._train, self._settings)
        future = None
        try:
            future = self._executor.submit(trace_function, self._train, self._settings)
            while not future.done():
                wait([future], _WAKE_SECONDS)
            return future.result()
        except Exception as error:
            return Trace("not seen", f"the executor raised {summary(error)}"), None
        finally:
            if future is not None:
                future.cancel()

    def _advance(self, pending: Sequence[TrainingTask]) -> None:
        """Start the pending tasks, and finish at least one."""
        if self._executor is None:
            self._trials[pending[0]] = run_trial(self._train, pending[0])
            return
        for task in pending:
            if task not in self._running:
                try:
                    self._running[task] = self._executor.submit(run_trial, self._train, task)
                except Exception as error:  # A pool that has lost a worker takes no more work.
                    self._trials[task] = failed_trial(task, error)
                    return
        # A future that was cancelled from outside is done, but may never wake `wait`.
        while not any(future.done() for future in self._running.values()):
            wait(self._running.values(), _WAKE_SECONDS, FIRST_COMPLETED)
        for task in [task for task, future in self._running.items() if future.done()]:
            try:
                self._trials[task] = self._running.pop(task).result()
            except Exception as error:
                self._trials[task] = failed_trial(task, error)

    def _collect_after_interrupt(self) -> None:
        """Keep what has finished. Ctrl-C reaches workers too, which is no error of the trainer."""
        for task, future in self._running.items():
            if future.done() and not future.cancelled() and future.exception() is None:
                self._trials[task] = future.result()
