"""At a time limit, is it the episode's last observation that is valued?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, go, mirrored, passage
from ..game.patterns import gamble, opening
from ..game.rules import Game
from ..probe import Probe


def reset(gamma: float) -> TabularMDP:
    """Rich and poor also come up within episodes, where a critic with memory must know them."""
    return TabularMDP(
        opening(*both("choice") * 2, "rich", "poor"),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=cut(0.5, "poor")),
        passage("rich", go(1.0, "idle")),
        passage("poor", go(-1.0, "idle")),
        *gamble(),
        starts=[*["opening"] * 4, *both("control"), "rich", "poor"],
    )


RESET = Probe(
    "Reset",
    fault="bootstrap-from-reset",
    expected="Prefer being cut off in a state worth 1 to getting 0.5 and being cut off in one "
    "worth -1.",
    game=Game(reset),
    version=1,
    needs=("Truncation",),
    presumes=("Truncation",),
)
