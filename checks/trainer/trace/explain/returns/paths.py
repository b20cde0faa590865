"""The steps whose rewards a sample's return sums, as a graph where each has one successor."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...recording import Array, Ending
from ...rule import Order
from ..rows.outputs import Samples
from ..run import Run
from .values import Query, Source, Timing


class Shape(NamedTuple):
    """Where a sum goes, and where it stops.

    Attributes:
        horizon: The most steps that it takes, or `None`.
        runs_on: The endings that do not stop it.
        with_the_team: Whether it goes on with the team where the agent leaves.
    """

    horizon: int | None
    runs_on: frozenset[Ending] = frozenset()
    order: Order = Order.NEXT
    with_the_team: bool = False


@dataclass(frozen=True)
class Paths:
    """A row for each node.

    Attributes:
        ending: What follows its step, as far as this sum knows.
        successor: The next node, or -1.
        sample: A sample that passes through it.
        roots: The first node of each sample.
        before, after: For each sample, between which times its values are looked for.
    """

    step: Array
    ending: Array
    successor: Array
    sample: Array
    roots: Array
    before: Array
    after: Array

    def query(self, samples: Samples, obs: Array) -> Query:
        """Ask about an observation for each node."""
        own = self.sample
        return Query(
            obs, self.before[own], self.after[own], samples.position[own], samples.obs[own]
        )

    def sums(self, terms: Array, decay: float) -> Array:
        """For each node: its own row of terms, plus `decay` times its successor's sum."""
        totals, weight = terms.copy(), decay
        for nodes, ahead in self._jumps:
            totals[nodes] += weight * totals[ahead]
            weight = min(weight**2, 1e30)
        return totals

    def slopes(self, sums: Array, decay: float) -> Array:
        """The derivative of those sums by the decay."""
        later = sums[self.successor]
        later[self.successor < 0] = 0
        return self.sums(later, decay)

    @cached_property
    def _jumps(self) -> list[tuple[Array, Array]]:
        """The nodes that have one 1, 2, 4, ... steps ahead of them, and those."""
        jumps, reach = [], self.successor.copy()
        while len(live := np.flatnonzero(reach >= 0)):
            jumps.append((live, reach[live]))
            reach[live] = reach[reach[live]]
        return jumps


def paths(run: Run, samples: Samples, shape: Shape, source: Source | None) -> Paths:
    """Follow each sample's step. Samples that see the same values share the nodes of a long sum."""
    if shape.with_the_team:
        samples = dataclasses.replace(samples, obs=run.roster.lead(samples.obs))
    before, after = _window(run, samples, source)
    dummies = bool(run.is_dummy[samples.obs].any())
    if shape.horizon is not None:
        return _bounded(run, samples, shape, dummies, before, after)
    contexts = np.column_stack([before, after, run.round_of(samples.time)])
    _, firsts, context = np.unique(contexts, axis=0, return_index=True, return_inverse=True)
    size = len(run.steps.copy)
    root_keys = context.ravel() * size + samples.obs
    keys = frontier = np.unique(root_keys)
    seen = set(keys.tolist())
    while len(frontier):
        _, later = _next(
            run, frontier % size, samples.time[firsts[frontier // size]], shape, dummies
        )
        new = set((frontier // size * size + later)[later >= 0].tolist()) - seen
        seen |= new
        frontier = np.array(list(new), int)
    keys = np.array(sorted(seen), int)
    step, sample = keys % size, firsts[keys // size]
    ending, later = _next(run, step, samples.time[sample], shape, dummies)
    successor = np.where(later >= 0, np.searchsorted(keys, keys - step + later), -1)
    return Paths(step, ending, successor, sample, np.searchsorted(keys, root_keys), before, after)


def _bounded(
    run: Run, samples: Samples, shape: Shape, dummies: bool, before: Array, after: Array
) -> Paths:
    step, sample, columns, count = samples.obs, np.arange(len(samples)), [], 0
    for depth in range(shape.horizon or 0):
        ending, later = _next(run, step, samples.time[sample], shape, dummies)
        if depth + 1 == shape.horizon:
            goes_on = np.isin(ending, [Ending.NONE, Ending.ROLLOUT_END, *shape.runs_on])
            ending, later = np.where(goes_on, Ending.HORIZON, ending), np.full(len(step), -1)
        count += len(step)
        columns.append(
            (step, ending, np.where(later >= 0, count + np.cumsum(later >= 0) - 1, -1), sample)
        )
        step, sample = later[later >= 0], sample[later >= 0]
    step, ending, successor, sample = map(np.concatenate, zip(*columns, strict=True))
    return Paths(step, ending, successor, sample, np.arange(len(samples)), before, after)


def _next(run: Run, step: Array, time: Array, shape: Shape, dummies: bool) -> tuple[Array, Array]:
    """What follows each step at that time, and the step that the sum goes on to, or -1."""
    steps = run.steps
    ending, later = steps.ending[step], steps.following[step]
    not_yet = (ending == Ending.RESET) & (run.acted_at[later] > time) & ~run.at_own_limit[step]
    ending = np.where(not_yet, Ending.NONE, ending)
    if not dummies:
        later = np.where(steps.final[later] & run.is_dummy[later], steps.following[later], later)
    goes_on = np.isin(ending, [Ending.NONE, *shape.runs_on])
    is_taken = run.is_step(later, time)
    ending = np.where(
        goes_on & ~is_taken & (ending != Ending.TERMINATED), Ending.ROLLOUT_END, ending
    )
    if shape.order in (Order.PREVIOUS, Order.FLATTENED):
        later = (run.previous if shape.order is Order.PREVIOUS else run.next_in_order)[step]
        rounds = np.searchsorted(run.networks.updates.time, run.acted_at[[step, later]])
        is_taken = run.is_step(later, time) & (rounds[0] == rounds[1])
    return ending, np.where(goes_on & is_taken, later, -1)


def _window(run: Run, samples: Samples, source: Source | None) -> tuple[Array, Array]:
    never = np.zeros(len(samples), int)
    if source is None:
        return never, never
    if source.timing is Timing.FRESH:
        return samples.time, samples.since
    if source.timing is Timing.STORED:
        heads = (own.outputs.head for own in source.heads)
        times = np.unique(np.concatenate([[0], *(head.time[~head.tracked] for head in heads)]))
        return times[np.searchsorted(times, samples.time) - 1].astype(int) + 1, never
    # From the last update before the step to the first of this head's that may use it. That is not
    # the next one, if an episode is valued only once it has ended.
    updates, acted = np.append(0, run.networks.updates.time), run.acted_at[samples.obs]
    own = np.unique(samples.time)
    first_of_round = own[np.searchsorted(run.round_of(own), run.round_of(samples.time))]
    return first_of_round, updates[np.searchsorted(updates, acted) - 1]
