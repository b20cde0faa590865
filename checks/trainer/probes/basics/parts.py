"""Does every part of the action learn?"""

from __future__ import annotations

from ..game.patterns import one_cue
from ..game.rules import Game, Parts
from ..probe import Probe
from ..symptoms import Chance

PARTS = Probe(
    "Parts",
    fault="action-part-untrained",
    expected="Match each part of the action to a cue of its own.",
    game=Game(one_cue, actions=("continuous", "hybrid", "discrete"), parts=Parts.EVERY),
    symptom=Chance(),
    steps=4096,
)
