"""Makes a trial from a run of a program: hands it the probe's table, and reads its preferences."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..probes.basics.bandit import BANDIT
from ..probes.definitions import PROBES
from ..probes.game.mdp import Ending, MDPAction, State, TabularMDP
from ..probes.trial import Answer, Trial
from ..settings import Settings
from ..training_task import TrainingTask
from .boot.probe.session import DECISIVE, Count, Game, Spaces, Until
from .placeholders import filled, takes
from .process import Outcome, run_program
from .selection import lanes_of
from .tracing import failure

#: The longest warm-up that is waited for. A run is stopped after twice its steps and so many more.
WARM_UP = 32_768

# Even a program with no warm-up takes about so many steps to show what it has learned.
_NO_WARM_UP = 1024
# The probes that vouch for others use no more elements of a short vector than this. Then a model
# that is too simple to tell states apart, such as a linear one, fails there first.
_VOUCHER_ELEMENTS = 4
# The part of its steps that makes a whole run. Up to a third go to a vector's autoreset steps.
_ENOUGH = 0.6
# The share of a question in which neither action was preferred stays clear of every threshold.
_UNDECIDED = (0.3, 0.7)
# A process with less than this share of the busiest one's steps may be there for evaluation.
_PEER = 0.5


class ProgramError(Exception):
    """The program cannot be probed any further. The first line says why."""


class OutOfTimeError(Exception):
    """The time for all probes is up, and the program was still training."""


class Survey(NamedTuple):
    """What a program shows by its first step.

    Attributes:
        spaces: Those of the environment that it steps.
        real_terminates: Whether that environment is known to reach terminal states.
    """

    spaces: Spaces
    real_terminates: bool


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


class Program:
    """A command, the discount to fill in, and the seconds from now that all its runs may take.

    `env` names its environment's class, as `MODULE:CLASS`.
    """

    def __init__(
        self, command: Sequence[str], gamma: float | None, timeout: float, env: str | None = None
    ) -> None:
        self.command, self.gamma, self.timeout, self._env = command, gamma, timeout, env
        #: The steps that it takes before it learns. Every run gets so many more.
        self.warm_up = 0
        self._deadline = time.monotonic() + timeout

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def survey(self, seed: int) -> Survey:
        """Run it up to its first step."""
        outcome, seen = self._start_bandit(seed, 0, "first step")
        if not seen["steps"]:
            raise ProgramError(self._failure(outcome))
        return Survey(Spaces(*seen["spaces"]), seen["real_terminates"])

    def measure_warm_up(self, seed: int) -> None:
        """Run it until it has learned Bandit. If it never does, the probes will say so.

        An untrained network prefers one arm too, so each arm pays in one run.
        """
        longest = 0
        for variant in (0, 1):
            _, seen = self._start_bandit(seed, variant, "first lesson")
            if not seen.get("learned"):
                return
            longest = max(longest, seen["steps"])
        self.warm_up = longest if longest > _NO_WARM_UP else 0

    def run(self, task: TrainingTask, table: TabularMDP, elements: int | None = None) -> Run:
        """Train once. A crash is the trial's error."""
        began, lanes = time.perf_counter(), lanes_of(PROBES[task.name])
        questions = _questions(table)
        outcome, seen = self._start(task, _game(task, table, elements), "trained")
        facts = (seen["steps"], task.seed, task.variant, time.perf_counter() - began)
        trained = seen["steps"] >= _ENOUGH * (task.steps + self.warm_up)
        # What goes wrong once training is over, as in saving a video, takes nothing from it.
        if not seen["steps"] or (outcome.code and not trained):
            error = self._failure(outcome)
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
        cut_short = "" if trained else self._why_short(trial.steps, task.steps + self.warm_up)
        return Run(trial, spaces, cut_short, spaces.four_results or bool(outcome.reports["counts"]))

    def _start_bandit(
        self, seed: int, variant: int, until: Until
    ) -> tuple[Outcome, dict[str, Any]]:
        task = TrainingTask(BANDIT.name, "discrete", Settings.gamma, WARM_UP, seed, variant)
        return self._start(task, _game(task, BANDIT.game.table(task.gamma), None), until)

    def _start(
        self, task: TrainingTask, game: Game, until: Until
    ) -> tuple[Outcome, dict[str, Any]]:
        """The outcome, and what its processes saw."""
        options = {
            "game": game,
            "seed": task.seed,
            "steps": task.steps,
            "cap": 2 * task.steps + WARM_UP if until == "trained" else WARM_UP,
            "told": takes(self.command, "steps"),
            "until": until,
        }
        steps = task.steps + self.warm_up
        command = filled(self.command, steps=steps, gamma=self.gamma, seed=task.seed)
        outcome = run_program(command, {"probe": options, "env": self._env}, self.seconds_left)
        # Only the first run had all the time, so only there does running out of it show a hang.
        if outcome.timed_out and until != "first step":
            raise OutOfTimeError
        if outcome.stopped_for:
            raise ProgramError(self._failure(outcome))
        return outcome, _together(outcome.reports["answers"])

    def _failure(self, outcome: Outcome) -> str:
        return (
            failure(outcome, self.timeout, self._env) or "the program never stepped its environment"
        )

    def _why_short(self, steps: int, due: int) -> str:
        after = f"after {steps:,} of {due:,} steps"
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


def _together(processes: list[dict[str, Any]]) -> dict[str, Any]:
    """What the busiest process saw, with the steps and the counts of its peers added."""
    busiest = max(processes, key=lambda own: own["steps"], default={"steps": 0})
    if not busiest["steps"]:
        return busiest
    peers = [
        own
        for own in processes
        if own["spaces"] == busiest["spaces"] and own["steps"] >= _PEER * busiest["steps"]
    ]
    counts = np.array([own["counts"] for own in peers])
    counts[0, ..., :2] = counts[..., :2].sum(axis=0)
    return busiest | {
        "steps": sum(own["steps"] for own in peers),
        "learned": any(own["learned"] for own in peers),
        "ignores_ends": any(own["ignores_ends"] for own in peers),
        "counts": [
            [(int(visits), int(ones), chance) for visits, ones, chance in lane]
            for lane in counts[0].tolist()
        ],
    }


def _questions(table: TabularMDP) -> list[State]:
    return list({state.label: state for state in table.questions}.values())


def _game(task: TrainingTask, table: TabularMDP, elements: int | None) -> Game:
    def plain(option: MDPAction) -> tuple[float, list[int], bool, bool]:
        ends = option.ending is Ending.TERMINATED, option.ending is Ending.TRUNCATED
        return option.reward, [table.rows[name] for name in option.to], *ends

    numbers = {state.label: number for number, state in enumerate(_questions(table))}
    order = -1 if task.variant % 2 else 1
    return Game(
        options=[[plain(option) for option in state.options[::order]] for state in table.states],
        shows=[table.sights.index(state.shows) for state in table.states],
        questions=[numbers.get(state.label, -1) for state in table.states],
        starts=[table.rows[name] for name in table.starts],
        lanes=lanes_of(PROBES[task.name]),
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
