"""Makes a trial from a run of a program: hands it the probe's table, and reads its preferences."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..probes.definitions import PROBES
from ..probes.game.mdp import Ending, MDPAction, State, TabularMDP
from ..probes.trial import Answer, Trial
from ..training_task import TrainingTask
from .boot.probe.session import DECISIVE, Count, Game, Spaces
from .placeholders import filled, takes
from .process import run_program
from .selection import lanes_of
from .tracing import failure

#: A run is stopped after twice its steps and so many more, which leaves room for a warm-up.
WARM_UP = 32_768

# The probes that vouch for others use no more elements of a short vector than this. Then a model
# that is too simple to tell states apart, such as a linear one, fails there first.
_VOUCHER_ELEMENTS = 4
# The part of its steps that makes a whole run. Up to a third go to a vector's autoreset steps.
_ENOUGH = 0.6
# The share of a question in which neither action was preferred stays clear of every threshold.
_UNDECIDED = (0.3, 0.7)


class ProgramError(Exception):
    """The program cannot be probed any further. The first line says why."""


class Run(NamedTuple):
    """A trial, and what else decides how much it proves.

    Attributes:
        cut_short: How it came to take fewer steps than its task has, if it did.
        counts_steps: Whether the program may tell a time limit by counting an episode's steps.
    """

    trial: Trial
    spaces: Spaces | None
    cut_short: str = ""
    counts_steps: bool = False


class Program(NamedTuple):
    """A command, the discount to fill in, and the seconds that each run may take."""

    command: Sequence[str]
    gamma: float | None
    timeout: float

    def spaces(self, seed: int) -> Spaces:
        """Those of the first environment that the program steps."""
        probe = next(iter(PROBES.values()))
        task = TrainingTask(probe.name, "discrete", 0.9, WARM_UP, seed, 0)
        run = self.run(task, probe.game.table(task.gamma), cap=1)
        if run.spaces is None:
            raise ProgramError(run.trial.traceback)
        return run.spaces

    def run(
        self, task: TrainingTask, table: TabularMDP, elements: int | None = None, cap: int = 0
    ) -> Run:
        """Train once. A crash is the trial's error. A hang would recur, and is raised."""
        began, lanes = time.perf_counter(), lanes_of(PROBES[task.name])
        questions = list({state.label: state for state in table.questions}.values())
        options = {
            "game": _game(task, table, questions, lanes, elements),
            "seed": task.seed,
            "steps": task.steps,
            "cap": cap or 2 * task.steps + WARM_UP,
            "told": takes(self.command, "steps"),
        }
        command = filled(self.command, steps=task.steps, gamma=self.gamma, seed=task.seed)
        outcome = run_program(command, {"probe": options}, self.timeout)
        processes = outcome.reports["answers"] or [{"steps": 0}]
        seen: dict[str, Any] = max(processes, key=lambda own: own["steps"])
        facts = (seen["steps"], task.seed, task.variant, time.perf_counter() - began)
        if outcome.timed_out and outcome.code is None and not outcome.reports["done"]:
            raise ProgramError(failure(outcome, self.timeout))
        trained = seen["steps"] >= _ENOUGH * task.steps
        # What goes wrong once training is over, as in saving a video, takes nothing from it.
        if not seen["steps"] or (outcome.code and not trained):
            error = failure(outcome, self.timeout) or "the program never stepped its environment"
            return Run(Trial(*facts, traceback=error, error=error.splitlines()[0]), None)
        spaces = Spaces(*seen["spaces"])
        if seen["ignores_ends"]:
            error = "step() was called after the end of an episode."
            return Run(Trial(*facts, traceback=error, error=error, stepped_after_end=True), spaces)
        answers = tuple(
            _answer(state, _actor(lane, spaces) * (lanes > 1), Count(*count), task.variant)
            for lane, counts in enumerate(seen["counts"])
            for state, count in zip(questions, counts, strict=True)
        )
        # Continuous actions can be even about the middle without being uniform.
        undecided = None if spaces.continuous else True
        uniform = False if any(map(is_decided, answers)) else undecided
        trial = Trial(*facts, answers, ended_uniform=uniform)
        cut_short = "" if trained else self._why_short(outcome.timed_out, trial.steps, task.steps)
        return Run(trial, spaces, cut_short, spaces.four_results or seen["limit_was_read"])

    def _why_short(self, timed_out: bool, steps: int, due: int) -> str:
        after = f"after {steps:,} of {due:,} steps"
        if timed_out:
            return (
                f"A run was stopped {after}, when its {self.timeout:g} s were up. Raise --timeout."
            )
        if takes(self.command, "steps"):
            return f"The program ended {after}. {{steps}} must set its environment steps."
        return f"The program ended {after}. Let it train for longer, or pass it {{steps}}."


def elements_for(task: TrainingTask, spaces: Spaces) -> int | None:
    """How many elements of a vector the task's states may use, if not all."""
    most = max(len(probe.game.table(task.gamma).sights) for probe in PROBES.values())
    is_short = spaces.is_vector and spaces.room < most
    return _VOUCHER_ELEMENTS if is_short and PROBES[task.name].voucher is None else None


def is_decided(answer: Answer) -> bool:
    """Whether the program preferred one of the two actions."""
    return answer.share in (0.0, 1.0)


def _game(
    task: TrainingTask, table: TabularMDP, questions: list[State], lanes: int, elements: int | None
) -> Game:
    def plain(option: MDPAction) -> tuple[float, list[int], bool, bool]:
        ends = option.ending is Ending.TERMINATED, option.ending is Ending.TRUNCATED
        return option.reward, [table.rows[name] for name in option.to], *ends

    numbers = {state.label: number for number, state in enumerate(questions)}
    order = -1 if task.variant % 2 else 1
    return Game(
        options=[[plain(option) for option in state.options[::order]] for state in table.states],
        shows=[table.sights.index(state.shows) for state in table.states],
        questions=[numbers.get(state.label, -1) for state in table.states],
        starts=[table.rows[name] for name in table.starts],
        lanes=lanes,
        elements=elements,
        shuffle=task.variant // 2,
    )


def _answer(state: State, actor: str, count: Count, variant: int) -> Answer:
    """The answer of the greedy policy. Exploration thins its lead, but leaves it one."""
    if abs(count.score) >= DECISIVE:
        share = float(count.score > 0)
    else:
        excess = count.ones / count.visits - count.chance if count.visits else 0.0
        share = min(max(0.5 + excess, _UNDECIDED[0]), _UNDECIDED[1])
    right_side = ((state.right or 0) + variant) % 2
    return Answer(state.label, state.topic, actor, count.visits, share if right_side else 1 - share)


def _actor(lane: int, spaces: Spaces) -> str:
    kind = "continuous action" if spaces.continuous else "discrete branch"
    return f"{kind} {-lane % len(spaces.chances)}"
