"""Are later rewards discounted enough?"""

from __future__ import annotations

import math

from ..game.mdp import TabularMDP, both, corridor, go, mirrored
from ..game.rules import Game
from ..probe import Probe

_LONGEST_WAIT = 12


def discount(gamma: float) -> TabularMDP:
    # Long enough to halve the reward, if a critic can carry a value that far within the budget.
    wait = min(math.floor(math.log(0.5, gamma)), _LONGEST_WAIT)
    later = gamma**wait
    now = round(later + 0.45 * (1.0 - later), 3)
    return TabularMDP(
        *mirrored("choice", right=go(now, "idle 1"), wrong=go(0.0, "wait 1")),
        *corridor("idle", wait, 0.0),
        *corridor("wait", wait, 1.0),
        starts=both("choice"),
    )


DISCOUNT = Probe(
    "Discount",
    fault="no-discounting",
    expected="Prefer a smaller reward now to 1 so much later that it is worth less.",
    game=Game(discount),
    steps=4096,
)
