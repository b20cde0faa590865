"""Is the dummy step between two episodes left out?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, cut, end, go, mirrored, passage
from ..game.patterns import gamble, opening
from ..game.rules import Game
from ..probe import Probe


def autoreset(gamma: float) -> TabularMDP:
    """Every episode ends showing the trap, so dummy steps make it look like a way to a new start.

    The way in is a truncation, since only there must an on-policy trainer trust its critic. It pays
    more at once, so only a critic that has learned the trap's worth keeps a trainer out of it.
    The trap also comes up within episodes, so that a critic with memory knows it there too.
    """
    return TabularMDP(
        opening(*both("choice") * 2, "trap", reward=0.75),
        *mirrored("choice", right=end(0.8, "trap"), wrong=cut(1.0, "trap")),
        passage("trap", go(-1.0, "idle")),
        *gamble(showing="trap"),
        starts=[*["opening"] * 5, *both("control"), "trap"],
    )


AUTORESET = Probe(
    "Autoreset",
    fault="autoreset-step-stored",
    expected="Prefer ending with 0.8 to getting 1 and being cut off in a trap that is worth -1.",
    game=Game(autoreset),
    version=1,
    needs=("Reset",),
    presumes=("Truncation",),
)
