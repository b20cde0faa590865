"""Is the dummy step between two episodes left out?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, end, mirrored, passage
from ..game.patterns import gamble, lead_in
from ..game.rules import Game
from ..probe import Probe


def autoreset(gamma: float) -> TabularMDP:
    """Every episode ends showing the trap, so dummy steps make it look like a way to a new start.

    The way in is a truncation, since only there must an on-policy trainer trust its critic.
    """
    return TabularMDP(
        *lead_in(0.5),
        *mirrored("choice", right=end(1.0, "trap"), wrong=cut(0.7, "trap")),
        passage("trap", end(-1.0, "trap")),
        *gamble(),
        starts=[*both("lead-in") * 3, *both("control"), "trap"],
    )


AUTORESET = Probe(
    "Autoreset",
    fault="autoreset-step-stored",
    expected="Prefer ending with 1 to getting 0.7 and being cut off in a trap that is worth -1.",
    game=Game(autoreset),
    needs=("Reset",),
)
