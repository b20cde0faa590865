"""Is a reward credited to the action before it?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, end, go, mirrored, passage
from ..game.rules import Game
from ..probe import Probe


def delay(gamma: float) -> TabularMDP:
    return TabularMDP(
        *mirrored("choice", right=go(0.0, "rich"), wrong=go(0.25, "empty")),
        passage("rich", end(1.0)),
        passage("empty", end(0.0)),
        starts=both("choice"),
    )


DELAY = Probe(
    "Delay",
    fault="no-delayed-credit",
    expected="Prefer 1 a step later to 0.25 now.",
    game=Game(delay),
)
