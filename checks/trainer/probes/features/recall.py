"""Does the policy remember what it saw earlier in the episode?"""

from __future__ import annotations

from itertools import pairwise

from ..game.mdp import State, TabularMDP, end, go, passage, question
from ..game.rules import Game
from ..probe import Probe
from ..symptoms import Chance

_CUES = 4
#: How many steps after its cue the prompt comes.
_DISTANCE = 6


def recall(gamma: float) -> TabularMDP:
    """Every prompt comes late.

    Trained on single steps, an LSTM can still learn to hold a cue for two or three. Given such easy
    episodes among the long ones, it learns those too.
    """
    states: list[State] = []
    for cue in range(_CUES):
        asked = f"recall of cue {cue}"
        way = [*(f"cue {cue}, gap {i}" for i in range(1, _DISTANCE)), asked]
        states += [
            passage(f"cue {cue}", go(0.0, way[0])),
            *(passage(gap, go(0.0, to), shows="blank") for gap, to in pairwise(way)),
            question(asked, cue, right=end(1.0), wrong=end(-1.0), shows="prompt"),
        ]
    return TabularMDP(*states, starts=[f"cue {cue}" for cue in range(_CUES)])


RECALL = Probe(
    "Recall",
    fault="memory-unused",
    expected="At the prompt, take the action that matches a cue from six steps before.",
    game=Game(recall),
    version=1,
    symptom=Chance(),
    steps=4096,
    feature="memory",
)
