"""Does every part of the action learn?"""

from __future__ import annotations

from ..game.patterns import short_cues
from ..game.rules import Game, Parts
from ..probe import Probe
from ..symptoms import Chance

PARTS = Probe(
    "Parts",
    fault="action-part-untrained",
    expected="Match each part of the action to a cue of its own.",
    game=Game(short_cues, actions=("continuous", "hybrid", "discrete"), parts=Parts.EVERY),
    version=1,
    voucher=None,
    symptom=Chance(),
    steps=4096,
)
