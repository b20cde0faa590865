"""Does the critic learn? It is asked only when another probe leaves that in doubt."""

from __future__ import annotations

from collections.abc import Sequence

from .....envs.task import average
from ..game.mdp import TabularMDP, cut, end, go, passage, question
from ..game.patterns import opening
from ..game.rules import Game
from ..probe import Probe
from ..symptoms import History, Symptom, mean_share
from ..trial import Answer, Trial

_STATES = 4
_VALUES = "values"
# An untrained critic gets about two answers in five wrong, and a trained one none.
_ERRATIC_SHARE = 0.8


def critic(gamma: float) -> TabularMDP:
    """Both options are cut off in states of the same worth, and the right one pays a little more.

    So a trainer that does not bootstrap there is right too. Only one that bootstraps from arbitrary
    values goes wrong. The states form rings, so that such values cannot favour every right option.
    """
    choices, states = [], []
    for kind, worth in (("rich", 0.5), ("poor", -0.5)):
        ring = [f"{kind} {i + 1}" for i in range(_STATES)]
        for i, name in enumerate(ring):
            right, wrong = cut(0.1, name), cut(0.0, ring[i - 1])
            choices.append(question(f"choice of {name}", i, right=right, wrong=wrong))
            states.append(passage(name, go(worth, "idle")))
    return TabularMDP(
        opening(*(choice.name for choice in choices)),
        *choices,
        *states,
        passage("idle", end(0.0)),
        starts=[*["opening"] * len(choices), *(state.name for state in states)],
    )


class Erratic(Symptom):
    """The actions follow values that have nothing to do with the rewards, or `value` gives such."""

    def answers_in(self, trial: Trial) -> Sequence[Answer]:
        """A `value` is also asked to put each rich state above the poor ones, on any scale."""
        rich = [estimate for estimate in trial.estimates if estimate.state.startswith("rich")]
        poor = [estimate for estimate in trial.estimates if estimate.state.startswith("poor")]
        ranks = [
            Answer(high.state, _VALUES, "", 1, average(high.value > low.value for low in poor))
            for high in rich
        ]
        return [*trial.answers, *ranks]

    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        # A sampling policy that is unsure everywhere is slow, not erratic.
        return all(
            mean_share(answers) <= _ERRATIC_SHARE and any(a.share <= 0.5 for a in answers)
            for answers in (before, after)
        )

    def describe(self, history: History) -> str:
        often = f"{history.right} of the time {history.when}"
        if history.answers[-1][0].topic == _VALUES:
            return f"valued a state that is worth 0.5 above one that is worth -0.5 only {often}."
        return f"took the larger reward only {often}, as if states of the same worth differed."


CRITIC = Probe(
    "Critic",
    fault="critic-untrained",
    expected="Take 0.1 rather than 0, when both are cut off in states of the same worth.",
    game=Game(critic),
    symptom=Erratic(),
    needs=("Delay", "Terminal"),
    refuted_by=("Truncation",),
    routine=False,
)
