"""Does the target go on past a time limit?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, end, mirrored, passage
from ..game.patterns import gamble, lead_in
from ..game.rules import Game
from ..probe import Probe


def truncation(gamma: float) -> TabularMDP:
    return TabularMDP(
        *lead_in(0.0),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=end(0.25)),
        passage("rich", end(1.0)),
        *gamble(),
        starts=[*both("lead-in"), *both("control"), "rich", "rich"],
    )


TRUNCATION = Probe(
    "Truncation",
    fault="truncation-as-terminal",
    expected="Prefer being cut off in a state that is worth 1 to ending with 0.25.",
    game=Game(truncation),
    needs=("Delay", "Terminal"),
)
