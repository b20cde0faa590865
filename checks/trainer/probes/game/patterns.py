"""Groups of states that several probes use."""

from __future__ import annotations

from .mdp import (
    CONTROL,
    NOWHERE,
    MDPAction,
    State,
    TabularMDP,
    both,
    end,
    go,
    mirrored,
    passage,
    question,
)


def cues(gamma: float, count: int = 16, length: int = 3) -> TabularMDP:
    """A new cue at every step. An untrained network matches all 16 less than once in 12,000."""

    def names(step: int) -> list[str]:
        return [f"cue {cue}, step {step}" for cue in range(count)]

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


def short_cues(gamma: float) -> TabularMDP:
    return cues(gamma, length=2)


def few_cues(gamma: float) -> TabularMDP:
    return cues(gamma, count=8)


def opening(*names: str, reward: float = 0.0) -> State:
    """The state "opening": a step that leads to one of these, each of which may end an episode."""
    return passage("opening", go(reward, *names))


def gamble(showing: str = NOWHERE) -> list[State]:
    """Questions that take several rounds of improvement: the gamble pays only once it is learned.

    Until its critic has had a few updates, any trainer can get a truncation wrong. This tells such
    a trainer from one that has had them.
    """
    return [
        *mirrored("control", right=go(0.0, *both("gamble")), wrong=go(0.25, "idle"), topic=CONTROL),
        *mirrored("gamble", right=end(1.0, showing), wrong=end(-1.0, showing), topic=CONTROL),
        passage("idle", end(0.0, showing)),
    ]
