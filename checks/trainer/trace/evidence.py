"""What the hooks have read from a trainer, as plain arrays."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from .marking.journal import Array
from .marking.observations import Form


class Seen(Enum):
    """Things of note that the hooks count."""

    PLACED = "a row of a head whose observation was recognised"
    UNPLACED = "a row of a head whose observation was not"
    UNRECOGNISED = "a network was given something that is no observation in any known form"
    BACKWARD = "a loss was differentiated"
    SQUARE = "(N, 1) was broadcast against (N,)"
    SAMPLED = "an action lay away from the mean of its distribution"
    RATIO_ONE = "a probability ratio was 1"
    RATIO_OTHER_ACTION = "a ratio was not 1, and training scored another action than acting"
    RATIO_OTHER_MASK = "a ratio was not 1, and training allowed other actions than acting"
    RATIO_OTHER_RECORD = "a ratio was not 1, although training and acting agreed"
    RATIO_OTHER_POLICY = "a ratio was not 1, and the distribution had changed"
    PUSHED_BACK = "a ratio far from 1 was pushed back towards it"
    PUSHED_AWAY = "a ratio far from 1 was pushed further away"
    CLIPPED = "a ratio far from 1 had no gradient"
    ACTOR_CLIMBS = "an actor's loss raised the critic's value of its action"
    ACTOR_DESCENDS = "an actor's loss lowered it"
    CHOSEN_THERE = "an action was valued at the observation for which it was chosen"
    CHOSEN_EARLIER = "an action was valued at a later observation of its episode"
    BLANK_TRAINED = "a row of zeros was trained towards a target with no reward in it"
    CLEAN_STEP = "an optimizer stepped on fresh gradients"
    PILED_UP = "an optimizer stepped on gradients that it had used before"
    WIPED = "an optimizer stepped after the new gradients had been cleared"
    TARGET_MOVED = "a copy of a trained layer followed it"
    TARGET_SHARED = "a critic's head was its own target"
    TRAIN_MODE = "dropout or batch statistics were on"


class Reading(NamedTuple):
    """One loss's pull on some samples.

    Attributes:
        ids: The observation of each sample.
        values: For a critic, each sample's target. For a policy, the weight of its log-probability.
        actions: The action that was credited, or NaN if the head does not tell.
        now: How many steps had been taken by then.
        update: How many losses came before it.
    """

    ids: Array
    values: Array
    actions: Array
    now: int
    update: int


@dataclass(eq=False)
class Head:
    """An output of a network.

    Attributes:
        name: Such as "Linear(64, 1)".
        width: How many numbers it gives for an observation.
        readings: Of every loss that it could be read from.
        where: The line of the trainer that last called it.
        atoms: Whether it is a distribution over atoms, whose spacing is unknown.
        own_marks: What it adds to the marks while twins are told apart.
        reached: How many losses have depended on it.
        pulled: How many of those had a gradient there.
        judged: Of those, how many were an actor's.
        coupled: How many tied its samples to each other.
        pooled: Of those, in how many all samples had the same error.
        optimized: Whether an optimizer holds its weights.
    """

    name: str
    width: int
    readings: list[Reading] = field(default_factory=list)
    where: str = ""
    atoms: bool = False
    own_marks: Array | None = None
    reached: int = 0
    pulled: int = 0
    judged: int = 0
    coupled: int = 0
    pooled: int = 0
    optimized: bool = False


@dataclass
class Evidence:
    """All that was read.

    Attributes:
        heads: Every output that was given marks.
        policy: The readings of the policy's log-probabilities.
        updates: How many losses were differentiated.
        optimizer_steps: How many times an optimizer was stepped.
        rounds: How many times the trainer came back to the environment after updates.
        first_update: How many steps had been taken before the first loss.
        twins_apart: From which loss on every fourth episode has different marks on each head.
        descends: Whether losses are minimised by an optimizer, so that their sign is known.
        counts: How often each thing of note has happened.
        places: A line of the trainer at which it happened.
        examples: An observation to which it happened, with a number.
        forms: For each first layer, an observation for each time that their form changed.
        stranded: Parameters that get gradients but are in no optimizer.
        unstepped: Heads whose gradients are cleared again and again, and whose weights never move.
        copied: Of each layer that an optimizer holds and that has a copy in use.
        stale_copies: Layers of a target network that stay behind while others follow.
    """

    heads: list[Head] = field(default_factory=list)
    policy: Head = field(default_factory=lambda: Head("the policy", 1))
    updates: int = 0
    optimizer_steps: int = 0
    rounds: int = 0
    first_update: int | None = None
    twins_apart: int | None = None
    descends: bool = False
    counts: Counter[Seen] = field(default_factory=Counter)
    places: dict[Seen | Form, str] = field(default_factory=dict)
    examples: dict[Seen, tuple[int, float]] = field(default_factory=dict)
    forms: dict[Head, list[tuple[Form, int]]] = field(default_factory=dict)
    stranded: list[str] = field(default_factory=list)
    unstepped: list[Head] = field(default_factory=list)
    copied: set[Head] = field(default_factory=set)
    stale_copies: list[str] = field(default_factory=list)
