"""The known numbers that a target may be made of."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ..marking.journal import Array, Ending, Journal
from .samples import DEPTH, Samples

#: A quantity, and where it is taken: so many steps after the sample, or at its ending.
Term: TypeAlias = "tuple[str, int | Ending]"

REWARD, VALUE, ENTROPY, CONSTANT = "reward", "value", "entropy", "constant"
#: At an ending: the reward and the value of the last step, the value and the entropy of the
#: observation that it led to, and the first value and reward of the next episode.
LAST_REWARD, LAST_VALUE = "last reward", "last value"
NEXT_VALUE, NEXT_ENTROPY = "next value", "next entropy"
START_VALUE, START_REWARD = "start value", "start reward"
_OFFSET = "offset"
_EARLIER_EPISODE = "earlier episode"


def terms(samples: Samples, journal: Journal, rewards: Array, carry: Array) -> dict[Term, Array]:
    """A column for each term.

    What happens at an ending reaches a sample as faintly as the reward of that last step does, in
    n-step and lambda returns alike. That factor, by distance, is `carry`. With it, one coefficient
    stands for an ending at any distance.
    """
    ids, mark = samples.ids, journal.mark
    columns: dict[Term, Array] = {}
    for depth, states in enumerate(samples.path.T):
        columns[REWARD, depth], columns[VALUE, depth] = rewards[states], mark[states]
        columns[CONSTANT, depth] = samples.distance == depth
        if depth:
            columns[ENTROPY, depth] = journal.entropy_mark[states]
    before, age = journal.previous[ids], journal.age[ids]
    columns[REWARD, -1], columns[VALUE, -1] = rewards[before] * (age > 0), mark[before] * (age > 0)
    columns[REWARD, -2] = rewards[journal.previous[before]] * (age > 1)
    columns[_EARLIER_EPISODE, -1] = rewards[before] * (age == 0)

    start = journal.following[samples.after]
    at_ending = {
        NEXT_VALUE: mark[samples.after],
        NEXT_ENTROPY: journal.entropy_mark[samples.after],
        _OFFSET: np.ones(len(ids)),
        LAST_VALUE: mark[samples.last],
        LAST_REWARD: rewards[samples.last],
        START_VALUE: mark[start],
        START_REWARD: rewards[start],
    }
    for ending in (Ending.TERMINATED, Ending.TRUNCATED, Ending.ROLLOUT_END):
        reach = carry[samples.distance] * (samples.ending == ending)
        for name, column in at_ending.items():
            columns[name, ending] = reach * column
    # These would repeat other columns, or do not exist.
    for name in (LAST_REWARD, START_VALUE, START_REWARD):
        del columns[name, Ending.ROLLOUT_END]
    del columns[_OFFSET, Ending.TERMINATED]
    if samples.at(Ending.ROLLOUT_END).mean() > 0.5:
        del columns[LAST_VALUE, Ending.ROLLOUT_END]
    assert len(carry) == DEPTH
    return {term: column for term, column in columns.items() if column.any()}
