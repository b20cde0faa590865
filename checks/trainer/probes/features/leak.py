"""Does the policy forget an episode when the next one begins?"""

from __future__ import annotations

from collections.abc import Iterable

from ..game.mdp import CONTROL, ECHO, TabularMDP, both, end, go, passage, question
from ..game.rules import Game
from ..probe import Probe
from ..symptoms import History, Symptom, mean_share
from ..trial import Answer

# Without a leak an echo is right half of the time, give or take 0.06.
_NO_ECHO, _CLEAR_ECHO = 0.2, 0.3


def leak(gamma: float, rounds: int = 3) -> TabularMDP:
    """Prompts and cues take turns, and each prompt asks for the cue before it.

    An episode opens with a prompt and ends on a cue. To a policy that is never reset, the opening
    is one more prompt, and it answers as it has learned to.
    """
    onward = go(0.0, *both("round 1 cue"))
    states = [question("opening", 0, right=onward, wrong=onward, topic=ECHO, shows="prompt")]
    for side, cue in enumerate(both("cue")):
        for number in range(1, rounds + 1):
            prompt, later = f"prompt {number} {'AB'[side]}", both(f"round {number + 1} cue")
            right, wrong = go(0.5, *later), go(-0.5, *later)
            asked = {"topic": CONTROL, "shows": "prompt", "label": f"recall of {cue}"}
            states += [
                passage(f"round {number} {cue}", go(0.0, prompt), shows=cue),
                question(prompt, side, right=right, wrong=wrong, **asked),
            ]
        last, asked = f"round {rounds + 1} {cue}", {"topic": CONTROL, "label": f"last {cue}"}
        states.append(question(last, side, right=end(0.5), wrong=end(-0.5), shows=cue, **asked))
    return TabularMDP(*states, starts=["opening"])


class Echo(Symptom):
    """The answer follows the previous episode."""

    mimicked_by_slowness = False

    def controls_among(self, answers: Iterable[Answer]) -> list[Answer]:
        """Only the prompts take memory."""
        return [a for a in super().controls_among(answers) if a.question.startswith("recall")]

    def is_absent(self, answers: list[Answer]) -> bool:
        return _echo(answers) < _NO_ECHO

    def is_shown(self, before: list[Answer], after: list[Answer]) -> bool:
        return min(_echo(before), _echo(after)) >= _CLEAR_ECHO

    def describe(self, history: History) -> str:
        repeated = f"repeated the previous episode's cue {history.right} of the time"
        return f"{repeated} {history.when}. Chance is 50%."


def _echo(answers: list[Answer]) -> float:
    """Always contradicting the previous episode takes as much memory as always repeating it."""
    return abs(mean_share(answers) - 0.5)


LEAK = Probe(
    "Leak",
    fault="memory-leak",
    expected="Answer an episode's opening prompt without regard to the previous episode's cue.",
    game=Game(leak),
    symptom=Echo(),
    needs=("Bandit",),
    pass_needs_controls=True,
    # A policy that has not learned to remember has nothing to leak.
    rivals=("Cue", "Recall"),
    feature="memory",
)
