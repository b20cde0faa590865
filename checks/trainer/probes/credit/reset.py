"""At a time limit, is it the episode's last observation that is valued?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, end, mirrored, passage
from ..game.patterns import gamble, lead_in
from ..game.rules import Game
from ..probe import Probe


def reset(gamma: float) -> TabularMDP:
    return TabularMDP(
        *lead_in(0.0),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=cut(0.5, "poor")),
        passage("rich", end(1.0)),
        passage("poor", end(-1.0)),
        *gamble(),
        starts=[*both("lead-in"), *both("control"), "rich", "poor"],
    )


RESET = Probe(
    "Reset",
    fault="bootstrap-from-reset",
    expected="Prefer being cut off in a state worth 1 to getting 0.5 and being cut off in one "
    "worth -1.",
    game=Game(reset),
    needs=("Truncation",),
)
