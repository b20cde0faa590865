"""Does the policy remember what it saw earlier in the episode?"""

from __future__ import annotations

from itertools import pairwise

from ..game.mdp import (
    State,
    TabularMDP,
    end,
    go,
    passage,
    question,
)
from ..game.rules import Game
from ..probe import Probe
from ..symptoms import Chance

_CUES = 4
#: How many steps after its cue a prompt may come, for each topic.
_DISTANCES = {"recent": (1, 3), "distant": (6,)}


def recall(gamma: float) -> TabularMDP:
    """A recurrent state that no gradient reaches still holds a cue for a few steps, but not six."""
    states: list[State] = []
    for cue in range(_CUES):
        onward = []
        for topic, distances in _DISTANCES.items():
            asked = f"recall of {topic} cue {cue}"
            way = [asked, *(f"{topic} cue {cue}, gap {i}" for i in range(1, max(distances)))]
            states += [passage(gap, go(0.0, to), shows="blank") for to, gap in pairwise(way)]
            states.append(
                question(asked, cue, right=end(1.0), wrong=end(-1.0), topic=topic, shows="prompt")
            )
            onward += [way[distance - 1] for distance in distances]
        states.append(passage(f"cue {cue}", go(0.0, *onward)))
    return TabularMDP(*states, starts=[f"cue {cue}" for cue in range(_CUES)])


RECALL = Probe(
    "Recall",
    fault="memory-unused",
    expected="At the prompt, take the action that matches a cue from up to six steps before.",
    game=Game(recall),
    version=1,
    symptom=Chance(),
    steps=4096,
    feature="memory",
)
