"""Is a reward credited to the action before it?"""

from __future__ import annotations

from ..game.mdp import State, TabularMDP, end, go, passage, question
from ..game.rules import Game
from ..probe import Probe


def delay(gamma: float) -> TabularMDP:
    """Each choice leads to states of its own, so that no untrained critic favours all by luck."""
    states: list[State] = []
    for i in range(1, 5):
        states += [
            question(f"choice {i}", i, right=go(0.0, f"rich {i}"), wrong=go(0.25, f"empty {i}")),
            passage(f"rich {i}", end(1.0)),
            passage(f"empty {i}", end(0.0)),
        ]
    return TabularMDP(*states, starts=[f"choice {i}" for i in range(1, 5)])


DELAY = Probe(
    "Delay",
    fault="no-delayed-credit",
    expected="Prefer 1 a step later to 0.25 now.",
    game=Game(delay),
    version=1,
    refuted_by=("Gift",),
)
