"""Are continuous actions mapped to the bounds of their space?"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from .....envs.rules import Action, Agent, Dice, Outcome, lookup
from .....envs.task import average, steps_played
from ..game.mdp import State, TabularMDP, end, go, question
from ..game.rules import Game, Number, ProbeRules
from ..probe import Probe
from ..symptoms import Aim, History, Reversed
from ..trial import Answer

#: The action bounds. They hold 0, where Gaussian policies start.
ACTION_BOUNDS = (-2.0, 6.0)
#: The target for each cue. The high one is out of reach of an action left within [-1, 1].
TARGETS = {"low cue": 0.0, "high cue": 2.5}
#: How far from a target an action may land.
TOLERANCE = 1.0

# An action that comes this much closer to its target with a larger budget is slow, not stuck.
_PROGRESS = 0.15


def targets(gamma: float) -> TabularMDP:
    """Two cues in turn. Option 1 stands for hitting the target, and option 0 for the worst miss."""
    second = [f"second {cue}" for cue in TARGETS]
    aims = []
    for cue, again in zip(TARGETS, second, strict=True):
        aims += [
            question(cue, 1, right=go(1.0, *second), wrong=go(-1.0, *second), topic=cue),
            question(again, 1, right=end(1.0), wrong=end(-1.0), topic=cue, shows=cue, label=cue),
        ]
    return TabularMDP(*aims, starts=list(TARGETS))


class BoundsRules(ProbeRules):
    """The continuous action is a point within the bounds, paid by its nearness to the target.

    As in every task the protocol's action lies within [-1, 1]; the adapters stretch it.
    """

    @cached_property
    def lanes(self) -> Sequence[int]:
        return [0]

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        targets = [TARGETS.get(state.label, 0.0) for state in self.table.states]
        miss = abs(self.stretched(action.continuous[0]) - lookup(targets, agent.rows[0]))
        return super().step(agent, action, dice)._replace(reward=1 - miss / self._half_worst_miss)

    def option_meant(self, state: State, number: float) -> int:
        return int(abs(self.stretched(number) - TARGETS[state.label]) <= TOLERANCE)

    def stretched(self, number: Number) -> Number:
        low, high = ACTION_BOUNDS
        return low + (number + 1) * ((high - low) / 2)

    def blind_return(self, max_steps: int | None) -> float:
        """The blind player aims at the first target, whatever the cue."""
        first = TARGETS[self.table.states[0].label]
        steps = steps_played(len(self.table.questions) // len(TARGETS), max_steps)
        return steps * average(
            1 - abs(first - target) / self._half_worst_miss for target in TARGETS.values()
        )

    @property
    def _half_worst_miss(self) -> float:
        return (
            max(abs(bound - target) for bound in ACTION_BOUNDS for target in TARGETS.values()) / 2
        )

    def _number(self, state: State, part: int, option: int) -> float:
        low, high = ACTION_BOUNDS
        return (TARGETS.get(state.label, 0.0) - low) / (high - low) * 2 - 1


class Stuck(Reversed):
    """The action misses its target, and comes no closer."""

    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        return super().is_shown(before, after) and _miss(before) - _miss(after) < _PROGRESS

    def describe(self, history: History) -> str:
        aims = history.series(lambda answers: f"{answers[0].mean_action:.2f}")
        return (
            f"aimed at {aims} {history.when}, where the target was {TARGETS[history.question]:g}."
        )

    def aim(self, state: State) -> Aim:
        return Aim(ACTION_BOUNDS, TARGETS[state.label], TOLERANCE)


def _miss(answers: list[Answer]) -> float:
    return average(abs((a.mean_action or 0.0) - TARGETS[a.question]) for a in answers)


BOUNDS = Probe(
    "Bounds",
    fault="action-scaling",
    expected="With action bounds of [-2, 6], come within 1 of the cued target, 0 or 2.5.",
    game=Game(targets, actions=("continuous", "hybrid")),
    version=1,
    rules=BoundsRules,
    symptom=Stuck(),
    steps=4096,
    adapter_options={"action_bounds": ACTION_BOUNDS},
)
