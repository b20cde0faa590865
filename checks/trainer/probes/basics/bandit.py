"""Does the trainer learn anything at all?"""

from __future__ import annotations

from ..game.mdp import TabularMDP, end, go, question
from ..game.rules import Game, Parts
from ..probe import Probe
from ..symptoms import Chance


def bandit(gamma: float) -> TabularMDP:
    """Three pulls, which all look the same."""
    arms = [
        (go(1.0, "pull 2"), go(0.0, "pull 2")),
        (go(1.0, "pull 3"), go(0.0, "pull 3")),
        (end(1.0), end(0.0)),
    ]
    pulls = [
        question(f"pull {number}", 0, right=right, wrong=wrong, shows="arms", label="pull")
        for number, (right, wrong) in enumerate(arms, start=1)
    ]
    return TabularMDP(*pulls, starts=["pull 1"])


BANDIT = Probe(
    "Bandit",
    fault="no-learning",
    expected="Pull the arm that pays 1, not the one that pays 0.",
    game=Game(bandit, parts=Parts.ANY),
    version=1,
    symptom=Chance(),
    needs=(),
    refuted_by=("Cue", "Parts", "Image", "Agents"),
    # A run yields one bit, so it takes several.
    runs=(2, 6, 4),
    runs_unvouched=14,
    mimicked_by_warm_up=True,
)
