"""Does the policy remember what it saw earlier in the episode?"""

from __future__ import annotations

from ..game.mdp import State, TabularMDP, end, go, passage, question
from ..game.rules import Game
from ..probe import Probe
from ..symptoms import Chance


def recall(gamma: float) -> TabularMDP:
    states: list[State] = []
    for cue in range(4):
        asked, near, far = f"recall of cue {cue}", f"cue {cue}, gap 1", f"cue {cue}, gap 2"
        states += [
            passage(f"cue {cue}", go(0.0, asked, near, far)),
            passage(far, go(0.0, near), shows="blank"),
            passage(near, go(0.0, asked), shows="blank"),
            question(asked, cue, right=end(1.0), wrong=end(-1.0), shows="prompt"),
        ]
    return TabularMDP(*states, starts=[f"cue {cue}" for cue in range(4)])


RECALL = Probe(
    "Recall",
    fault="memory-unused",
    expected="At the prompt, take the action that matches a cue from one to three steps before.",
    game=Game(recall),
    symptom=Chance(),
    steps=4096,
    feature="memory",
)
