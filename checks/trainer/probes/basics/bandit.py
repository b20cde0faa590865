"""Does the trainer learn anything at all?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, end, question
from ..game.rules import Game, Parts
from ..probe import Probe
from ..symptoms import Chance


def bandit(gamma: float) -> TabularMDP:
    return TabularMDP(question("start", 0, right=end(1.0), wrong=end(0.0)), starts=["start"])


BANDIT = Probe(
    "Bandit",
    fault="no-learning",
    expected="Pull the arm that pays 1, not the one that pays 0.",
    game=Game(bandit, parts=Parts.ANY),
    symptom=Chance(),
    needs=(),
    # A run yields one bit, so it takes several, and a single pair can still be luck.
    runs=(2, 6, 4),
    vouchers=("Cue",),
)
