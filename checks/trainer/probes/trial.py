"""What one run of training showed."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    """How a policy answered one question.

    Attributes:
        question: Its label in the probe's table.
        topic: Questions that one bug gets wrong together share a topic.
        actor: The agent, or the part of the action, that answered. Empty if there is only one.
        visits: How often the question came up.
        share: The fraction of those times in which the answer was right.
        mean_action: The mean of a continuous answer, else `None`.
    """

    question: str
    topic: str
    actor: str
    visits: int
    share: float
    mean_action: float | None = None


@dataclass(frozen=True)
class Estimate:
    """A policy's `value` of a state, beside the exact values of the worst and the best policy."""

    state: str
    value: float
    worst: float
    best: float


@dataclass(frozen=True)
class Trial:
    """One run of training, and how its policy played.

    Attributes:
        steps, seed, variant: Those of the `TrainingTask`.
        seconds: The time that training and playing took.
        traceback: What went wrong, if anything was raised. There are then no answers.
        error: That exception's type and message, in a line.
        stepped_after_end: Whether it was raised because training stepped on after an episode's end.
        ended_uniform: Whether the last actions of training were uniformly random, as in a warm-up.
            `None` if they were not seen.
    """

    steps: int
    seed: int
    variant: int
    seconds: float = 0.0
    answers: tuple[Answer, ...] = ()
    estimates: tuple[Estimate, ...] = ()
    traceback: str = ""
    error: str = ""
    stepped_after_end: bool = False
    ended_uniform: bool | None = None
