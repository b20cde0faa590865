"""Does the group's reward reach an agent that has left?

The giver really leaves, as in Sacrifice: only its partner is there when the group is paid.
"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, corridor, end, mirrored
from ..game.rules import Game, ProbeRules
from ..probe import Probe


def gift(gamma: float) -> TabularMDP:
    return TabularMDP(
        *mirrored("choice", right=end(-0.2, gift=1.0), wrong=end(0.0)),
        *corridor("partner", 3, 0.0),
        starts=both("choice"),
        partner="partner 1",
    )


class GiftRules(ProbeRules):
    """A critic that is given the state must see the gift, as the observations show it too."""

    revealed = ("places", "pot")


GIFT = Probe(
    "Gift",
    fault="group-reward-ignored",
    expected="Pay 0.2 on leaving, so that the group wins 1 two steps later.",
    game=Game(gift, agents=2),
    version=1,
    rules=GiftRules,
    needs=("Agents", "Delay"),
    voucher="Agents",
    feature="groups",
)
