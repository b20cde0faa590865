"""Are later rewards discounted enough?"""

from __future__ import annotations

import math

from ..game.mdp import CONTROL, TabularMDP, both, corridor, go, mirrored
from ..game.rules import Game
from ..probe import Probe

_LONGEST_WAIT = 12


def discount(gamma: float) -> TabularMDP:
    """Until the late reward has travelled back to the choice, any trainer takes the early one.

    So in the control it is right to wait, and for four steps more.
    """
    # Long enough to halve the reward, if a critic can carry a value that far within the budget.
    wait = min(math.floor(math.log(0.5, gamma)), _LONGEST_WAIT)
    later = gamma**wait
    now, too_little = round(later + 0.45 * (1.0 - later), 3), round(0.6 * later * gamma**4, 3)
    return TabularMDP(
        *mirrored("choice", right=go(now, "idle 1"), wrong=go(0.0, "wait 5")),
        *mirrored(
            "control", right=go(0.0, "wait 1"), wrong=go(too_little, "idle 1"), topic=CONTROL
        ),
        *corridor("idle", wait, 0.0),
        *corridor("wait", wait + 4, 1.0),
        starts=[*both("choice"), *both("control")],
    )


DISCOUNT = Probe(
    "Discount",
    fault="no-discounting",
    expected="Prefer a smaller reward now to 1 so much later that it is worth less.",
    game=Game(discount),
    version=1,
    needs=("Horizon",),
    pass_needs_controls=True,
    rivals=("Critic",),
    steps=4096,
)
