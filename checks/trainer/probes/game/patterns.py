"""Groups of states that several probes use."""

from __future__ import annotations

from .mdp import CONTROL, MDPAction, State, TabularMDP, both, end, go, mirrored, passage, question

#: Enough cues that an untrained network is unlikely to answer them all by luck.
CUES = 8


def cues(gamma: float, length: int = 3) -> TabularMDP:
    def names(step: int) -> list[str]:
        return [f"cue {cue}, step {step}" for cue in range(CUES)]

    def paying(reward: float, step: int) -> MDPAction:
        return go(reward, *names(step + 1)) if step < length else end(reward)

    questions = [
        question(
            name,
            cue,
            right=paying(0.5, step),
            wrong=paying(-0.5, step),
            shows=f"cue {cue}",
            label=f"cue {cue}",
        )
        for step in range(1, length + 1)
        for cue, name in enumerate(names(step))
    ]
    return TabularMDP(*questions, starts=names(1))


def one_cue(gamma: float) -> TabularMDP:
    return cues(gamma, length=1)


def lead_in(reward: float) -> list[State]:
    """A step before each choice: Gymnasium's checker refuses a truncation on the first step."""
    pairs = zip(both("lead-in"), both("choice"), strict=True)
    return [passage(name, go(reward, choice)) for name, choice in pairs]


def gamble() -> list[State]:
    """Questions that take several rounds of improvement: the gamble pays only once it is learned.

    Until its critic has had a few updates, any trainer can get a truncation wrong. This tells such
    a trainer from one that has had them.
    """
    return [
        *mirrored("control", right=go(0.0, *both("gamble")), wrong=go(0.25, "idle"), topic=CONTROL),
        *mirrored("gamble", right=end(1.0), wrong=end(-1.0), topic=CONTROL),
        passage("idle", end(0.0)),
    ]
