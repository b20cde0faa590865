"""What a fault is, and what the trace says when it finds one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from typing import NamedTuple, TypeAlias

from ..baseline.learner import Learner
from ..probes.definitions import PROBES
from ..probes.probe import Probe
from ..trace.result import Sample
from ..trace.rule import UpdateRule

#: The one fault that needs no probe of its own: any environment sees it happen.
STEP_AFTER_END = "step-after-end"
#: No fault, but `allow` takes it: it accepts a trace that is inconclusive.
UNEXPLAINED = "unexplained"


class Topic(Enum):
    """The lines of the trace's table, in their order."""

    AGENTS = "agents"
    DEPARTURES = "agents that leave"
    WITHIN = "within an episode"
    NEXT_VALUE = "next value"
    TERMINATION = "at a termination"
    TRUNCATION = "at a truncation"
    ROLLOUT_END = "at a rollout's end"
    AUTORESET = "autoreset step"
    ROWS = "rows in the loss"
    CRITIC_LOSS = "critic's loss"
    ACTION = "credited action"
    ADVANTAGE = "advantage"
    RATIO = "probability ratio"
    CLIP = "clip"
    ACTOR = "actor"
    ENTROPY = "entropy"
    TWINS = "twin critics"
    TARGET_NETWORK = "target network"
    GRADIENTS = "gradients"
    INPUTS = "network inputs"
    RETURNED = "returned policy"
    AFTER_END = "after an end"
    MASKS = "masked actions"
    EXPLORATION = "exploration"
    ACTING = "acting"


class Wrong(NamedTuple):
    """What a trainer does and what it should, with a step and a line of its code that show it."""

    topic: Topic
    found: str
    due: str
    sample: Sample | None = None
    where: str = ""


Predicate: TypeAlias = Callable[[UpdateRule], Iterator[Wrong]]


class Fault(NamedTuple):
    """A kind of bug.

    Attributes:
        id: Its name in reports and options.
        summary: What the trainer does.
        cause: Where in its code to look.
        in_a_function: What else to look for in a `train` function.
        learner: The built-in learner, broken in this way, if a probe can show the fault.
        find: How the trace finds it, if it can.
    """

    id: str
    summary: str
    cause: str
    in_a_function: str = ""
    learner: type[Learner] | None = None
    find: Predicate | None = None

    @property
    def probe(self) -> Probe | None:
        """The probe that is made for it."""
        return next((probe for probe in PROBES.values() if probe.fault == self.id), None)


#: Every fault, by id.
FAULTS: dict[str, Fault] = {}


def fault(
    name: str,
    summary: str,
    cause: str,
    *,
    in_a_function: str = "",
    learner: type[Learner] | None = None,
) -> Callable[[Predicate], Predicate]:
    """File a fault. The function that this decorates is how the trace finds it."""
    FAULTS[name] = Fault(name, summary, cause, in_a_function, learner)

    def found_by(find: Predicate) -> Predicate:
        FAULTS[name] = FAULTS[name]._replace(find=find)
        return find

    return found_by
