"""Do later rewards count for as much as gamma says?"""

from __future__ import annotations

from ..game.mdp import CONTROL, TabularMDP, both, corridor, go, mirrored
from ..game.rules import Game
from ..probe import Probe

_WAIT = 3


def horizon(gamma: float) -> TabularMDP:
    """The control offers nothing for not waiting, so it holds at any discount.

    It tells a trainer that discounts too much from one whose values have not yet come that far.
    """
    wait, now = go(0.0, "wait 1"), round(0.5 * gamma**_WAIT, 3)
    return TabularMDP(
        *mirrored("choice", right=wait, wrong=go(now, "idle 1")),
        *mirrored("control", right=wait, wrong=go(0.0, "idle 1"), topic=CONTROL),
        *corridor("idle", _WAIT, 0.0),
        *corridor("wait", _WAIT, 1.0),
        starts=[*both("choice"), *both("control")],
    )


HORIZON = Probe(
    "Horizon",
    fault="over-discounting",
    expected="Prefer 1 three steps later to a reward now that is half of its worth.",
    game=Game(horizon),
    needs=("Delay", "Terminal"),
    presumes=("Delay",),
    rivals=("Critic",),
    # A value travels three times as far here as in Delay.
    slow_from=1,
)
