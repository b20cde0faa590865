"""Does the action depend on the observation?"""

from __future__ import annotations

from ..game.patterns import cues
from ..game.rules import Game, Parts
from ..probe import Probe
from ..symptoms import Chance

CUE = Probe(
    "Cue",
    fault="observation-ignored",
    expected="Take the action that matches the cue, which is new at every step.",
    game=Game(cues, parts=Parts.ANY),
    version=1,
    symptom=Chance(),
    needs=("Bandit", "Leak"),
    voucher=None,
    refuted_by=("Parts", "Image", "Agents"),
)
