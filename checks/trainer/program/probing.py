"""Runs a program on the probes that an investigation asks for, and names what its runs prove."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Collection, Iterator

from ....envs.errors import InvalidValueError
from ..faults import STEP_AFTER_END
from ..probes import evidence
from ..probes.basics.bandit import BANDIT
from ..probes.credit.terminal import TERMINAL
from ..probes.credit.truncation import TRUNCATION
from ..probes.game.mdp import TabularMDP
from ..probes.game.rules import GAMMA_RANGE
from ..probes.investigation import BUDGETS, PAST_WARM_UP, RAISE_BUDGET, UNFINISHED, Progress, review
from ..probes.probe import Probe
from ..probes.symptoms import Chance, listed
from ..probes.trial import Trial
from ..reports.report import Report
from ..reports.results import ProbeResult
from ..settings import Settings
from ..training_task import TrainingTask
from .placeholders import takes
from .runs import (
    WARM_UP,
    OutOfTimeError,
    Program,
    ProgramError,
    Run,
    Survey,
    elements_for,
    is_decided,
)
from .selection import holds_at, select, truncates

#: The default budget. A program keeps the hyperparameters that suit its real environment, and
#: what it has learned shows only in the steps that follow.
BUDGET = 4.0


def probe_program(
    program: Program, survey: Survey, settings: Settings, chosen: Collection[str] | None
) -> Report:
    """The report of the chosen probes, or of all that the program's environment can carry.

    A line on standard error tells of each run.
    """
    return _Prober(program, settings, survey, chosen).check()


class _Prober:
    def __init__(
        self, program: Program, settings: Settings, survey: Survey, chosen: Collection[str] | None
    ) -> None:
        spaces = survey.spaces
        self._program, self._spaces, self._real_terminates = program, spaces, survey.real_terminates
        branches = ["branches"] * (len(spaces.chances) > 1 and not spaces.continuous)
        self._settings = dataclasses.replace(
            settings,
            actions="continuous" if spaces.continuous else "discrete",
            features=[*settings.features, *branches],
        )
        self._probes, reasons = select(self._settings, spaces)
        # These can still be played as another's rival, but prove no fault.
        self._doubts = {} if program.gamma == settings.gamma else self._unknown_gamma()
        reasons = self._doubts | reasons
        wanted = self._settings.routine if chosen is None else self._settings.select(chosen)
        self._names = [name for name in wanted if name not in reasons]
        self._skipped = {name: reasons[name] for name in wanted if name in reasons}
        if chosen is not None and self._skipped:
            name, reason = next(iter(self._skipped.items()))
            raise InvalidValueError(f"The probe {name} cannot test this program: {reason}.")
        self._runs: dict[TrainingTask, Run] = {}
        #: For a probe with many cues, runs in which they all look like one of two.
        self._simplified: dict[str, list[Trial]] = {}

    def check(self) -> Report:
        error, interrupted, unfinished = "", False, UNFINISHED
        try:
            self._train()
        except KeyboardInterrupt:
            interrupted = True
        except OutOfTimeError:
            unfinished = f"The probes' {self._program.timeout:g} s were up. Raise --timeout."
        except ProgramError as stop:
            error = str(stop)
        results = [
            dataclasses.replace(result, evidence=unfinished)
            if result.evidence == UNFINISHED
            else self._earned(result)
            for result in self._review().results
        ]
        if error:
            results = [result for result in results if result.evidence != UNFINISHED]
        for result in results:  # A rival may have been played after all.
            self._skipped.pop(result.name, None)
        return Report(
            self._settings,
            tuple(results),
            interrupted=interrupted,
            error=error,
            skipped=tuple(self._skipped),
            notes=tuple(self._notes()),
        )

    def _review(self) -> Progress:
        trials = {task: run.trial for task, run in self._runs.items()}
        return review(self._settings, self._names, trials, self._probes)

    def _train(self) -> None:
        if self._names:
            self._tell("measuring the warm-up")
            self._program.measure_warm_up(self._settings.seed)
        while pending := self._review().pending:
            task = pending[0]
            self._runs[task] = self._run(task, self._probes[task.name].game.table(task.gamma))
        for result in self._review().results:
            probe = self._probes[result.name]
            if result.fault == probe.fault and probe.voucher is None:
                task = max(self._tasks(probe), key=lambda task: task.steps)
                table = _with_two_cues(probe.game.table(task.gamma))
                pair = task, dataclasses.replace(task, variant=task.variant ^ 1)
                self._simplified[probe.name] = [self._run(own, table).trial for own in pair]

    def _tell(self, doing: str) -> None:
        left = self._program.seconds_left
        print(f"Probing, {left:.0f} s left: {doing}", file=sys.stderr, flush=True)

    def _run(self, task: TrainingTask, table: TabularMDP) -> Run:
        self._tell(f"{task.name}, {task.steps + self._program.warm_up:,} steps")
        try:
            run = self._program.run(task, table, elements_for(task, self._spaces))
        except ProgramError as stop:
            raise ProgramError(f"in the probe {task.name}, {stop}") from None
        if run.spaces is not None and run.spaces[1:] != self._spaces[1:]:
            raise ProgramError(
                f"the program first steps {self._spaces.name}, and then trains in an environment "
                f"of another kind, {run.spaces.name}"
            )
        return run

    def _tasks(self, probe: Probe) -> list[TrainingTask]:
        return [task for task in self._runs if task.name == probe.name]

    def _unknown_gamma(self) -> dict[str, str]:
        reason = "the program's gamma is not known; pass it {gamma}, or state it with --gamma"
        if self._program.gamma is not None:
            reason = "that takes a gamma from {} to {}".format(*GAMMA_RANGE)
        probes, gamma = self._probes.values(), self._program.gamma
        return {probe.name: reason for probe in probes if not holds_at(probe, gamma)}

    def _earned(self, result: ProbeResult) -> ProbeResult:
        """The result, with its fault withdrawn if a healthy program could have shown the same."""
        seen = result.evidence.replace(RAISE_BUDGET, "Raise the budget.")  # It returns no policy.
        result = dataclasses.replace(result, evidence=seen)
        probe = self._probes[result.name]
        if result.fault is None:
            doubt = self._shortfall(result) if result.status == "inconclusive" else ""
        elif result.fault == STEP_AFTER_END:
            doubt = self._sound_reason(probe, result.fault)
        else:
            doubt = self._doubt(probe) or self._sound_reason(probe, result.fault)
        if not doubt:
            return result
        seen = f"{seen} {doubt}"
        return dataclasses.replace(result, status="inconclusive", fault=None, evidence=seen)

    def _shortfall(self, result: ProbeResult) -> str:
        last = max(self._tasks(self._probes[result.name]), key=lambda t: t.steps, default=None)
        return "" if last is None else self._runs[last].cut_short

    def _sound_reason(self, probe: Probe, fault: str) -> str:
        """Why a sound program might act just so. The environment cannot tell the two apart."""
        if fault in self._settings.allow:
            return ""
        reason = ""
        if fault == TRUNCATION.fault:
            reason = "has no critic to bootstrap from, as REINFORCE has none"
        elif fault == STEP_AFTER_END and truncates(probe.game.table(self._settings.gamma)):
            reason = "counts steps up to a time limit of its own"
        elif fault in (STEP_AFTER_END, TERMINAL.fault) and not self._real_terminates:
            reason = f"relies on {self._spaces.name} never to terminate"
        elif fault == BANDIT.fault and not self._learned_the_opposite(probe):
            reason = "computes a reward of its own from the observation"
        if not reason:
            return ""
        return f"That is {fault}, unless the program {reason}. If so, add --allow {fault}."

    def _learned_the_opposite(self, probe: Probe) -> bool:
        """Then the probe's rewards did reach it."""
        tasks = self._tasks(probe)
        longest = max(task.steps for task in tasks)
        trials = [self._runs[task].trial for task in tasks if task.steps == longest]
        return evidence.always_wrong(probe, [trials])

    def _doubt(self, probe: Probe) -> str:
        """What keeps these runs from proving the probe's fault, if anything does."""
        if probe.name in self._doubts:
            return f"That proves nothing, since {self._doubts[probe.name]}."
        runs = {task: self._runs[task] for task in self._tasks(probe)}
        last = runs[max(runs, key=lambda task: task.steps)]
        # A run that was cut short still counts if it was as long as a function's longest.
        if last.cut_short and last.trial.steps < probe.steps * BUDGETS[-1]:
            return last.cut_short
        if probe.mimicked_by_warm_up:
            longer = (run for task, run in self._runs.items() if task.steps == PAST_WARM_UP[-1])
            if short := next((run.cut_short for run in longer if run.cut_short), ""):
                return short
        if last.counts_steps and truncates(probe.game.table(self._settings.gamma)):
            return (
                "But this program may tell a time limit by counting steps, as code for the old "
                "gym does, and the probe cuts episodes off early."
            )
        if probe.voucher is None:
            return self._doubt_from_two_cues(probe)
        subjects = evidence.answers_by_subject(probe, [last.trial]).values()
        wrong = (answers for answers in subjects if not probe.symptom.is_absent(answers))
        if isinstance(probe.symptom, Chance) or any(all(map(is_decided, own)) for own in wrong):
            return ""
        return "But in some states it preferred neither action. Raise the budget."

    def _doubt_from_two_cues(self, probe: Probe) -> str:
        trials = self._simplified.get(probe.name)
        if trials is None or any(trial.traceback for trial in trials):
            return "The last runs, with only two cues, did not finish."
        if evidence.acts_rightly(probe, trials):
            return (
                "Yet it did learn two cues. It may explore too much to be read, or its model may "
                f"be too simple to tell many states apart in the spaces of {self._spaces.name}."
            )
        return ""

    def _notes(self) -> Iterator[str]:
        if self._runs:
            yield (
                f"The probes took the spaces of {self._spaces.name}. The policy is the action that "
                "the program preferred in the last third of a run, so exploration is left out."
            )
        if self._runs and not takes(self._program.command, "steps"):
            yield (
                "The command has no {steps}, so each run went on until its actions were decisive, "
                f"or for twice the probe's steps and {WARM_UP:,} more."
            )
        if self._program.warm_up:
            yield (
                f"The program took {self._program.warm_up:,} steps to learn anything, so each "
                "run got that many more."
            )
        for reason in dict.fromkeys(self._skipped.values()):
            names = listed(name for name, own in self._skipped.items() if own == reason)
            yield f"{names} did not run: {reason}."


def _with_two_cues(table: TabularMDP) -> TabularMDP:
    """The table in which all questions with the same answer look the same."""
    states = (
        state._replace(shows=f"cue {state.right}", label=f"cue {state.right}")
        for state in table.questions
    )
    return TabularMDP(*states, starts=table.starts)
