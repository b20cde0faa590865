"""Joins each sample that was read to the steps which followed it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from ..evidence import Reading
from ..marking.journal import Array, Ending, Journal
from ..marking.marked_env import LIMIT

#: A sample is followed for so many steps. One that is further from any ending is left out.
DEPTH = LIMIT + 4


@dataclass(frozen=True)
class Samples:
    """Samples of one head, a row each.

    Attributes:
        ids, values, actions, update: As they were read.
        path: The states from the sample's own to the last before its ending, and then -1.
        distance: How many steps lie between the sample and that last one.
        ending: What follows the last one.
        last, after: That state, and the observation that it led to.
    """

    ids: Array
    values: Array
    actions: Array
    update: Array
    path: Array
    distance: Array
    ending: Array
    last: Array
    after: Array

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array) -> Samples:
        return Samples(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))

    def at(self, ending: Ending) -> Array:
        """Which samples are themselves the last step before such an ending."""
        return (self.ending == ending) & (self.distance == 0)

    def distinct(self, *, average: bool) -> Samples:
        """Each step once: with its first value, or with the mean of all times that it was read."""
        keys = (self.ids * DEPTH + self.distance) * len(Ending) + self.ending
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        means = np.bincount(group, self.values) / np.bincount(group)
        return dataclasses.replace(self[first], values=means) if average else self[first]


def collect(readings: list[Reading], journal: Journal) -> Samples:
    """The samples that are real steps of orderly episodes."""
    ids = np.concatenate([np.zeros(0, int), *(reading.ids for reading in readings)])
    values = np.concatenate([np.zeros(0), *(reading.values for reading in readings)])
    actions = np.concatenate([np.zeros(0), *(reading.actions for reading in readings)])
    sizes = [len(reading.ids) for reading in readings]
    now = np.repeat([reading.now for reading in readings], sizes)
    update = np.repeat(np.array([reading.update for reading in readings], int), sizes)

    path = np.full((len(ids), DEPTH), -1)
    ending, last = np.zeros(len(ids), int), ids.copy()
    going = (journal.order[ids] < now) & ~journal.final[ids]
    for depth in range(DEPTH):
        path[going, depth] = last[going]
        untaken = journal.order[journal.following[last]] >= now
        ending[going] = np.where(untaken, Ending.ROLLOUT_END, Ending.NONE)[going]
        # A reset that follows an update is only how that trainer ends its rollouts.
        own = journal.ending[last]
        latest = journal.order[last] >= now - len(journal.current)
        with_rollout = (own == Ending.OWN_LIMIT) & latest & (journal.age[last] < DEPTH)
        ending = np.where(going & (own != Ending.NONE) & ~with_rollout, own, ending)
        going &= ending == Ending.NONE
        last = np.where(going, journal.following[last], last)
    after, distance = journal.following[last], (path >= 0).sum(axis=1) - 1
    samples = Samples(ids, values, actions, update, path, distance, ending, last, after)
    return samples[(ending != Ending.NONE) & (journal.stray[after] == 0)]
