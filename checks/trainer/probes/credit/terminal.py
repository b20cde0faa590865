"""Does the target stop at a terminal state?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, both, corridor, end, go, mirrored, passage
from ..game.rules import Game
from ..probe import Probe


def terminal(gamma: float) -> TabularMDP:
    """A trainer that ignores ends bootstraps from the last observation, or from the next start.

    The first falls for a rich state that is only shown. The second hurries to end an episode,
    because the next one is likely to begin in that state.
    """
    return TabularMDP(
        *mirrored("choice", right=end(0.4, "empty"), wrong=end(0.0, "rich"), topic="last state"),
        *mirrored("detour", right=go(0.4, "idle 1"), wrong=end(0.0), topic="next episode"),
        *corridor("idle", 4, 0.0),
        passage("rich", end(1.0)),
        passage("empty", end(0.0)),
        starts=[*both("choice"), *both("detour"), "empty", *["rich"] * 4],
    )


TERMINAL = Probe(
    "Terminal",
    fault="bootstrap-past-terminal",
    expected="Take 0.4 rather than 0, whatever is shown after the end and however soon it comes.",
    game=Game(terminal),
)
