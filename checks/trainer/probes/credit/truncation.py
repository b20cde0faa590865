"""Does the target go on past a time limit?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, end, go, passage, question
from ..game.patterns import gamble, opening
from ..game.rules import Game
from ..probe import Probe


def truncation(gamma: float) -> TabularMDP:
    """Each choice has a rich state of its own, so that no untrained critic favours all by luck."""
    choices, rich = ([f"{name} {i}" for i in range(1, 5)] for name in ("choice", "rich"))
    return TabularMDP(
        opening(*choices),
        *(question(choices[i], i, right=cut(0.0, rich[i]), wrong=end(0.25)) for i in range(4)),
        *(passage(name, go(1.0, "idle")) for name in rich),
        *gamble(),
        starts=[*["opening"] * 4, *both("control"), *rich],
    )


TRUNCATION = Probe(
    "Truncation",
    fault="truncation-as-terminal",
    expected="Prefer being cut off in a state that is worth 1 to ending with 0.25.",
    game=Game(truncation),
    version=1,
    needs=("Delay", "Terminal"),
    rivals=("Critic",),
)
