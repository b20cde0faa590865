"""The losses of critics that learn a distribution of returns.

The target is a next distribution, scaled by a discount and shifted by rewards. For each sample,
those two are solved for. The target's mean is then explained like any other critic's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np

from ...recording import Array
from ...rule import Loss, Mixup
from .. import tolerances
from ..returns.values import ValueHead, log_softmax
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import FEWEST_SAMPLES, SAME_FIGURE, TIED
from .losses import Inverted, credited

#: From some samples, their next distributions, shifts and discounts: how far the gradient is off.
Misfit: TypeAlias = Callable[[Array, Array, Array, Array], Array]

_NEWTON_STEPS, _NUDGE = 12, 1e-5
_LONGEST_STEPS = np.array([[1e3], [0.5]])  # Of the shift, and of the discount.
# Where the search starts: within an episode, at a termination, and after several steps.
_DISCOUNTS = (0.95, 0.0, 0.7)
# A next distribution is tried on so many samples, before it is on all.
_TRIED = 32
# Two figures need no more of a sample's quantiles than this.
_QUANTILES = 16
# How many calls before a sample's own, and after it, may have given its next distribution.
_CALLS_AWAY = (-1, 1, -2, 2)


def project(support: Array, shares: Array, atoms: Array, keep_mass: bool = True) -> Array:
    """Split each atom's share between its two neighbours on the support (Bellemare et al. 2017).

    Without `keep_mass`, an atom that is clamped onto an end of the support goes to neither.
    """
    places = (atoms - support[0]) / (support[1] - support[0])
    inside = places.clip(0, len(support) - 1)
    shares = shares if keep_mass else shares * (places == inside)
    lower = np.minimum(inside.astype(int), len(support) - 2)
    flat, size = (lower + len(support) * np.arange(len(atoms))[:, None]).ravel(), shares.size
    upper = (shares * (inside - lower)).ravel()
    return (
        np.bincount(flat, shares.ravel() - upper, size) + np.bincount(flat + 1, upper, size)
    ).reshape(shares.shape)


def quantile_slopes(quantiles: Array, levels: Array, targets: Array) -> Array:
    """d/dq of mean_k |level - [y_k < q]| huber(y_k - q), for sorted y (Dabney et al. 2018)."""
    rows, count = np.arange(len(targets))[:, None], targets.shape[1]
    apart = 4 + 2 * max(
        np.abs(targets).max(), np.abs(quantiles).max()
    )  # One search serves all rows.
    flat, totals = (targets + apart * rows).ravel(), np.cumsum(np.pad(targets, ((0, 0), (1, 0))), 1)
    far_below, below, near = (
        np.searchsorted(flat, quantiles + gap + apart * rows) - count * rows for gap in (-1, 0, 1)
    )
    down = (
        far_below + (below - far_below) * quantiles - totals[rows, below] + totals[rows, far_below]
    )
    up = count - near + totals[rows, near] - totals[rows, below] - (near - below) * quantiles
    return ((1 - levels) * down - levels * up) / count


def categorical(
    run: Run, head: ValueHead, samples: Samples, heads: list[ValueHead]
) -> Inverted | None:
    """L = -w sum m log p, so L' = w (p - m) at the logits, and L'' gives w."""
    if not head.outputs.is_over_atoms:
        return None
    support, (action, alone) = head.outputs.head.support, credited(head, samples)
    each, ramp = (np.arange(len(samples)), action), np.arange(len(support))
    logits, first, second = (
        head.by_action(own)[each] for own in (samples.values, samples.first, samples.second)
    )
    shares = np.exp(log_softmax(logits))
    weight = second @ ramp / (shares @ ramp**2 - (shares @ ramp) ** 2)
    wanted = shares - first / np.where(weight != 0, weight, np.nan)[:, None]

    def misfit(keep_mass: bool, rows: Array, later: Array, shift: Array, discount: Array) -> Array:
        found = project(support, later, shift[:, None] + discount[:, None] * support, keep_mass)
        found /= np.maximum(found.sum(axis=1, keepdims=True), 1e-300)
        return np.cumsum(found - wanted[rows], axis=1)

    def mean(later: Array) -> Array:
        return later @ support

    tolerance = tolerances.relative(head.outputs.head.rounding)
    start, target, lossy = wanted @ support, np.full(len(samples), np.nan), 0
    # At a termination the target is two neighbouring atoms, or one at an end.
    bare = (
        np.abs(misfit(True, each[0], shares, np.nan_to_num(start), np.zeros(len(start)))).max(
            axis=1
        )
        <= tolerance
    )
    target[bare] = start[bare]
    solve = partial(_solve, head, samples, heads, mean, start, target, tolerance)
    solve(partial(misfit, True))
    if np.isnan(target).sum() >= FEWEST_SAMPLES:
        lossy = solve(partial(misfit, False))
    low = np.where(bare & (start < support[0] + tolerance * np.ptp(support)), -np.inf, target)
    high = np.where(bare & (start > support[-1] - tolerance * np.ptp(support)), np.inf, target)
    mixups = frozenset([Mixup.MASS_LOST] if lossy >= FEWEST_SAMPLES else [])
    low, high = _bounds(samples, alone, low, high)
    errors = np.full(len(samples), tolerance * max(1.0, np.ptp(support) / 4))
    return Inverted(
        Loss.CATEGORICAL, low, high, errors, shares @ support, action, weight, None, mixups
    )


def quantile(
    run: Run, head: ValueHead, samples: Samples, heads: list[ValueHead]
) -> Inverted | None:
    """The quantile Huber loss, with the levels at the middles of equal bins."""
    if head.atoms == 1 or head.outputs.is_over_atoms:
        return None
    action, alone = credited(head, samples)
    each, count = (np.arange(len(samples)), action), head.atoms
    own, first, second = (
        head.by_action(x)[each] for x in (samples.values, samples.first, samples.second)
    )
    chosen = np.unique(np.linspace(0, count - 1, _QUANTILES).astype(int))
    sizes = np.linalg.norm(first[:, chosen], axis=1)
    direction, weight = (
        first[:, chosen] / np.maximum(sizes, 1e-300)[:, None],
        np.zeros(len(samples)),
    )

    def misfit(rows: Array, later: Array, shift: Array, discount: Array) -> Array:
        targets = np.sort(shift[:, None] + discount[:, None] * later, axis=1)
        slopes = quantile_slopes(own[rows][:, chosen], (chosen + 0.5) / count, targets)
        length = np.maximum(np.linalg.norm(slopes, axis=1), 1e-300)
        weight[rows] = sizes[rows] / length
        return slopes - direction[rows] * length[:, None]

    tolerance = tolerances.relative(head.outputs.head.rounding)
    start = own.mean(axis=1) - (first.sum(axis=1) / np.maximum(second.sum(axis=1), 1e-300)).clip(
        -2, 2
    )
    target = np.full(len(samples), np.nan)
    _solve(
        head,
        samples,
        heads,
        lambda atoms: atoms.mean(axis=1),
        start,
        target,
        tolerance / TIED,
        misfit,
    )
    low, high = _bounds(samples, alone, target, target)
    # Where every error is beyond the Huber loss's delta, only its sign is known.
    far = np.abs(second).sum(axis=1) == 0
    low = np.where(
        far & (first.sum(axis=1) != 0), np.where(first.sum(1) < 0, own.max(1), -np.inf), low
    )
    high = np.where(
        far & (first.sum(axis=1) != 0), np.where(first.sum(1) > 0, own.min(1), np.inf), high
    )
    errors = TIED * tolerance * (1 + np.abs(np.nan_to_num(target)))
    return Inverted(Loss.QUANTILE, low, high, errors, own.mean(axis=1), action, weight)


def _bounds(samples: Samples, alone: Array, low: Array, high: Array) -> tuple[Array, Array]:
    low, high = np.where(alone, low, np.nan), np.where(alone, high, np.nan)
    return np.where(samples.pulled, low, -np.inf), np.where(samples.pulled, high, np.inf)


def _solve(
    head: ValueHead,
    samples: Samples,
    heads: list[ValueHead],
    mean: Callable[[Array], Array],
    start: Array,
    target: Array,
    tolerance: float,
    misfit: Misfit,
) -> int:
    """Fill in the targets that some next distribution reproduces, and count them."""
    before, usual = np.isnan(target).sum(), list[float]()
    for later in _next_distributions(head, samples, heads):
        for attempt, discount in enumerate(chain(_DISCOUNTS, usual)):
            # Where a search in both figures has met a kink, one with the others' discount may not.
            free = np.array([True, attempt < len(_DISCOUNTS)])
            is_open = np.isnan(target) & np.isfinite(start) & samples.pulled
            if not is_open.any():
                return int(before - np.isnan(target).sum())
            rows = np.flatnonzero(is_open & np.isfinite(later[:, 0]))
            tried = rows[:: len(rows) // _TRIED + 1]
            for chosen in (tried, np.setdiff1d(rows, tried)):
                means = mean(later[chosen])
                first = np.array([start[chosen] - discount * means, np.full(len(chosen), discount)])
                shifts, discounts = _newton(misfit, chosen, later[chosen], first, free, tolerance)
                target[chosen] = shifts + discounts * means
                if np.isnan(shifts).all():
                    break
                discount = float(np.nanmedian(discounts))
                usual[:] = usual or [discount]
    return int(before - np.isnan(target).sum())


def _newton(
    misfit: Misfit, rows: Array, later: Array, first: Array, free: Array, tolerance: float
) -> Array:
    """Each sample's shift and discount, from a first guess, or NaN where none reproduce it."""
    found, errors, active = first.copy(), np.full(len(rows), np.inf), np.arange(len(rows))
    for _ in range(_NEWTON_STEPS if len(rows) else 0):
        error = misfit(rows[active], later[active], *found[:, active])
        sizes = np.abs(error).max(axis=1)
        # Those that are exact are done, and so are those that have stopped getting closer.
        goes_on = (sizes > tolerance / TIED**2) & (np.abs(sizes / errors[active] - 1) > SAME_FIGURE)
        errors[active], active, error = sizes, active[goes_on], error[goes_on]
        if not len(active):
            break
        nudged = (found[:, active] + _NUDGE * np.eye(2)[:, [axis]] for axis in (0, 1))
        slopes = (
            np.stack([misfit(rows[active], later[active], *own) - error for own in nudged], 1)
            * free[:, None]
            / _NUDGE
        )
        gram = slopes @ slopes.transpose(0, 2, 1)
        gram += np.eye(2) * (1e-12 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-30)
        step = np.linalg.solve(gram, slopes @ error[:, :, None])[:, :, 0].T
        found[:, active] -= step / np.maximum(1, np.abs(step / _LONGEST_STEPS).max(axis=0))
    return np.where(errors <= tolerance, found, np.nan)


def _next_distributions(
    head: ValueHead, samples: Samples, heads: list[ValueHead]
) -> Iterator[Array]:
    """What calls of the same update gave at each sample's place, for each action that one chose."""
    own, paired = head.outputs, []
    times = own.head.time[samples.row]
    for away in _CALLS_AWAY:
        for other in (each for each in heads if each.outputs.width == own.width):
            outputs = other.outputs
            starts = np.unique(outputs.start)
            call = np.searchsorted(
                outputs.head.time[starts], times, "right" if away > 0 else "left"
            )
            first = starts[(call + away - (away > 0)).clip(0, len(starts) - 1)]
            time = outputs.head.time[first]
            fits = (outputs.size[first] == own.size[samples.row]) & (time != times)
            fits &= (time > samples.since) & (time < samples.time)
            if fits.any():
                paired.append((other, np.where(fits, first + samples.position, -1)))
    paired.sort(key=lambda pair: pair[0] is head)
    choices = [other.table[rows].argmax(axis=1) for other, rows in paired]
    choices += [np.full(len(samples), action) for action in range(head.actions)]
    for actions in choices:
        for other, rows in paired:
            later = other.by_action(other.outputs.values)[rows, actions]
            yield np.exp(log_softmax(later)) if own.is_over_atoms else later
