"""How a critic's batches are drawn from a buffer, and what its samples' weights are made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ...recording import Array
from ...rule import Dropping, Interval, Priority, ReplayRule
from ..regression import group_means, group_sizes, least_squares
from ..rows.coverage import replays
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import FEWEST_FITTED_STEPS, FEWEST_SAMPLES, NEARLY_ALL
from .critic import Critic

# A buffer is full if the older half of the steps is missing from so many of the latest draws.
_LATEST_DRAWS = 512
# It was emptied if the span of its steps shrinks to this share. A ring's span never shrinks.
_EMPTIED = 0.25
# A priority is an error plus a small constant, which may be any of these.
_FLOORS = (0.0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1)
# The logarithm of a weight is reproduced to this, in single precision.
_SAME_WEIGHT = 1e-3


def explain_replay(run: Run, critics: Sequence[Critic]) -> ReplayRule:
    """As the first of these critics shows it."""
    samples = critics[0].samples
    samples = samples[run.is_step(samples.obs, samples.time)]
    priority, exponent = _priority(run, critics) or (None, None)
    return ReplayRule(_updates_per_batch(samples), _dropping(run, samples), priority, exponent)


def _batches(samples: Samples) -> list[Array]:
    return np.split(samples.obs, np.flatnonzero(np.diff(samples.update)) + 1)


def _updates_per_batch(samples: Samples) -> int:
    """How many updates in a row have the very same steps, usually."""
    batches = _batches(samples)
    is_new = [not np.array_equal(*pair) for pair in pairwise(batches)]
    return int(np.median(np.bincount(np.cumsum([0, *is_new]))))


def _dropping(run: Run, samples: Samples) -> Dropping | None:
    """What the buffer lets go of, if it was seen to be full."""
    drawn, now = run.round_of(run.acted_at[samples.obs]), run.round_of(samples.time)
    if len(drawn) < 2 * _LATEST_DRAWS or not replays(run, samples):
        return None
    # Whatever is drawn later was still there.
    oldest = np.minimum.accumulate(drawn[::-1])[::-1][: 1 - _LATEST_DRAWS]
    span = now[: len(oldest)] - oldest
    span = span[np.searchsorted(samples.update, samples.update[: len(span)])]
    widest = np.maximum.accumulate(span)
    if ((span < _EMPTIED * widest) & (widest >= FEWEST_SAMPLES)).any():
        return Dropping.EVERYTHING
    return Dropping.OLDEST if oldest[-1] > (drawn.min() + now[len(span) - 1]) / 2 else None


def _priority(run: Run, critics: Sequence[Critic]) -> tuple[Priority, Interval] | None:
    """weight = c (|error| + floor) ** -(alpha beta), for the error at the step's previous draw.

    That is the importance weight of prioritised replay (Schaul et al. 2016).
    """
    samples, inverted = critics[0].samples, critics[0].inverted
    if inverted is None or not critics[0].rule.weighted:
        return None
    earlier = _previous_draws(run, samples)
    weights, found = np.log(np.abs(inverted.weight)), {}
    for priority, errors in _errors(critics):
        for floor in _FLOORS:
            sizes = np.append(np.log(np.abs(errors) + floor), np.nan)[earlier]
            if exponent := _exponent(weights, sizes, samples.update):
                found[priority] = exponent
    return next(iter(found.items())) if len(found) == 1 else None


def _previous_draws(run: Run, samples: Samples) -> Array:
    """For each sample, its step's in the latest earlier update, if that is known; or else -1."""
    keys = samples.obs * len(run.networks.updates.time) + samples.update
    order = np.argsort(keys, kind="stable")
    earlier = order[np.searchsorted(keys[order], keys) - 1]
    unread = np.cumsum(~run.networks.updates.read)[samples.update]
    is_known = (samples.obs[earlier] == samples.obs) & (samples.update[earlier] < samples.update)
    return np.where(is_known & (unread[earlier] == unread), earlier, -1)


def _errors(critics: Sequence[Critic]) -> Iterator[tuple[Priority, Array]]:
    """Each error that a priority may be made of."""
    first = critics[0].samples
    twins = [own.inverted for own in critics if np.array_equal(own.samples.obs, first.obs)]
    errors = np.array([own.output - own.target for own in twins if own])
    yield Priority.ERROR, errors[0]
    if len(errors) > 1:
        yield Priority.ERROR, errors[1]
        yield Priority.SMALLER_VALUE, errors.min(axis=0)
        yield Priority.MEAN_VALUE, errors.mean(axis=0)
        yield Priority.MEAN_ERROR, np.abs(errors).mean(axis=0)
        yield Priority.LARGER_ERROR, np.abs(errors).max(axis=0)


def _exponent(weights: Array, sizes: Array, updates: Array) -> Interval | None:
    """The slope of one logarithm by the other, if each update has one. It may be annealed."""
    known = np.isfinite(weights + sizes)
    known &= group_means(known, updates) * group_sizes(updates) >= FEWEST_FITTED_STEPS
    if known.sum() < 2 * FEWEST_SAMPLES:
        return None
    own = np.column_stack([sizes[known], np.ones(known.sum())])
    solved = least_squares(weights[known], own[:, :0], own[:, 1], own, updates[known])
    if (np.abs(solved.residual) < _SAME_WEIGHT).mean() < NEARLY_ALL:
        return None
    return Interval(*map(float, np.quantile(-solved.own[:, 0], [0.25, 0.75])))
