"""Does the target stop at a terminal state?"""

from __future__ import annotations

from ..game.mdp import CONTROL, TabularMDP, both, corridor, end, go, mirrored, passage
from ..game.patterns import opening
from ..game.rules import Game
from ..probe import Probe


def terminal(gamma: float) -> TabularMDP:
    """A trainer that ignores ends bootstraps from the last observation, or from the next start.

    The first falls for a rich state that is only shown. The second hurries to end an episode,
    because the next one is likely to begin in that state. Neither happens before the rich state is
    valued, so the control asks for more to be given up for it.
    """
    return TabularMDP(
        opening(*both("choice"), *both("detour")),
        *mirrored("choice", right=end(0.2, "empty"), wrong=end(0.0, "rich"), topic="last state"),
        *mirrored("detour", right=go(0.2, "idle 1"), wrong=end(0.0), topic="next episode"),
        *mirrored("control", right=go(0.0, "rich"), wrong=go(0.5, "empty"), topic=CONTROL),
        *corridor("idle", 4, 0.0),
        passage("rich", go(1.0, "empty")),
        passage("empty", end(0.0)),
        starts=[*["opening"] * 4, *both("control"), *["rich"] * 3],
    )


TERMINAL = Probe(
    "Terminal",
    fault="bootstrap-past-terminal",
    expected="Take 0.2 rather than 0, whatever is shown after the end and however soon it comes.",
    game=Game(terminal),
    version=1,
    presumes=("Delay",),
    pass_needs_controls=True,
    rivals=("Horizon",),
)
