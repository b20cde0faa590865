"""Are masked actions kept out of acting, and out of targets?"""

from __future__ import annotations

from ..game.mdp import (
    CONTROL,
    State,
    TabularMDP,
    both,
    end,
    go,
    masked,
    mirrored,
    passage,
    question,
)
from ..game.patterns import opening
from ..game.rules import Game
from ..probe import Probe


def masks(gamma: float) -> TabularMDP:
    """A vault looks the same open or locked: only the mask says if its jackpot may be taken.

    A locked vault tempts no trainer before the jackpot is valued, so the control asks for more to
    be given up for an open one.
    """
    jackpot, fine = end(1.0), end(-1.0)
    vaults: list[State] = []
    for side, vault in enumerate(both("vault")):
        vaults += [
            question(f"open {vault}", side, right=jackpot, wrong=fine, topic=CONTROL, shows=vault),
            question(
                f"locked {vault}",
                side + 1,
                right=fine,
                wrong=masked(jackpot),
                topic="acting",
                shows=vault,
            ),
        ]
    to_vault = go(0.0, *both("locked vault"))
    to_open_vault = go(0.0, *both("open vault"))
    return TabularMDP(
        opening(*both("open vault"), *both("locked vault")),
        *mirrored("control", right=to_open_vault, wrong=go(0.3, "idle"), topic=CONTROL),
        *mirrored("choice", right=go(0.2, "idle"), wrong=to_vault, topic="targets"),
        *vaults,
        passage("idle", end(0.0)),
        starts=[*both("choice"), *both("control"), *["opening"] * 4],
    )


MASK = Probe(
    "Mask",
    fault="mask-ignored",
    expected="Leave a masked jackpot alone, and prefer 0.2 to the path that leads to it.",
    game=Game(masks, actions=("discrete", "hybrid")),
    version=1,
    presumes=("Delay",),
    pass_needs_controls=True,
    feature="masks",
)
