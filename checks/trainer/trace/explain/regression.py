"""Weighted least squares, in which each update may have a few coefficients of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..recording import Array
from .tolerances import STANDARD_ERRORS

# The least curvature of a fit in any direction, so that one which the data leave open stays at 0.
_SMALLEST = 1e-13
# Noise is never taken to be less than this share of the tolerance.
_LEAST_NOISE = 0.01
# Trimming keeps the rows within so many median errors, which is 2.7 deviations of Gaussian noise.
_KEPT_MEDIANS = 4


class Solution(NamedTuple):
    """A fit.

    Attributes:
        shared, errors: The coefficients of the shared columns, and how far each may be off.
        own: Those of the other columns, for each row.
        residual: The target less the fit, for every row, also those of weight 0.
    """

    shared: Array
    errors: Array
    own: Array
    residual: Array


def least_squares(
    target: Array,
    shared: Array,
    weights: Array,
    own: Array | None = None,
    groups: Array | None = None,
) -> Solution:
    """Fit `target` by the columns of `shared`, and within each group by those of `own`.

    A row's weight is 1 over its tolerance, or 0 to leave it out. Groups are consecutive.
    """
    norms = np.sqrt(weights**2 @ shared**2)
    present = norms > 0
    columns = np.column_stack([target, shared[:, present] / norms[present]])
    on_own, group = np.zeros((1, 0, columns.shape[1])), np.zeros(len(target), int)
    if own is not None and groups is not None and own.shape[1]:
        on_own, group = _within_groups(columns, own, groups, weights)
        for index, column in enumerate(own.T):
            columns = columns - column[:, None] * on_own[group, index]
    weighted = columns * weights[:, None]
    wanted, design = weighted[:, 0], weighted[:, 1:]
    sizes, directions = np.linalg.eigh(design.T @ design)
    inverse = directions / np.maximum(sizes, _SMALLEST) @ directions.T
    found = inverse @ (wanted @ design)
    found += inverse @ ((wanted - design @ found) @ design)  # It wins back the digits of squaring.
    noise = np.linalg.norm(wanted - design @ found) / np.sqrt(np.count_nonzero(weights) or 1)
    coefficients, errors = np.zeros(shared.shape[1]), np.full(shared.shape[1], np.inf)
    coefficients[present] = found / norms[present]
    spread = np.sqrt(np.diag(inverse)) / norms[present]
    errors[present] = STANDARD_ERRORS * max(float(noise), _LEAST_NOISE) * spread
    mixture = np.append(1.0, -found)
    return Solution(coefficients, errors, (on_own @ mixture)[group], columns @ mixture)


def trimmed(misfit: Array, usable: Array, *, harshly: bool = False) -> Array:
    """The rows to fit next, given each one's error over its tolerance.

    Keeping only the better half withstands more strays, but may lose a whole small class of rows.
    """
    medians = 1 if harshly else _KEPT_MEDIANS
    return usable & (misfit <= max(1.0, medians * float(np.median(misfit[usable]))))


def robust(
    target: Array,
    shared: Array,
    tolerance: Array,
    own: Array | None = None,
    groups: Array | None = None,
    rounds: int = 6,
) -> Solution:
    """A fit to the majority of the rows, which a minority of strays does not bend."""
    usable = kept = np.isfinite(target + shared.sum(axis=1) + tolerance)
    if own is not None:
        usable = kept = usable & np.isfinite(own).all(axis=1)
        own = np.nan_to_num(own)
    target, shared = np.nan_to_num(target), np.nan_to_num(shared)
    for _ in range(rounds):
        solution = least_squares(target, shared, np.where(kept, 1 / tolerance, 0), own, groups)
        earlier = kept
        kept = trimmed(np.abs(solution.residual) / tolerance, usable) if usable.any() else kept
        if (kept == earlier).all():
            break
    return solution._replace(residual=np.where(usable, solution.residual, np.inf))


def group_means(values: Array, groups: Array, weights: Array | None = None) -> Array:
    """For each row, the mean of its group."""
    _, inverse = np.unique(groups, return_inverse=True)
    weights = np.ones(len(values)) if weights is None else weights
    totals = np.bincount(inverse, np.where(weights > 0, values * weights, 0))
    return (totals / np.maximum(np.bincount(inverse, weights), 1e-300))[inverse]


def group_sums(values: Array, groups: Array) -> Array:
    """For each row, the sum of its group."""
    _, inverse = np.unique(groups, return_inverse=True)
    return np.bincount(inverse, values)[inverse]


def group_sizes(groups: Array) -> Array:
    """For each row, the size of its group."""
    _, inverse, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return counts[inverse]


def _within_groups(
    columns: Array, own: Array, groups: Array, weights: Array
) -> tuple[Array, Array]:
    """Each group's coefficients of every column on the columns of `own`, and each row's group."""
    is_first = np.append(True, groups[1:] != groups[:-1])
    starts, count = np.flatnonzero(is_first), own.shape[1]
    both = np.hstack([own, columns]) * (weights**2)[:, None]
    products = np.stack([np.add.reduceat(both * each[:, None], starts) for each in own.T], axis=1)
    gram, moments = products[:, :, :count], products[:, :, count:]
    norms = np.sqrt(np.maximum(np.einsum("gkk->gk", gram), 1e-300))[:, :, None]
    gram = gram / norms / norms.transpose(0, 2, 1) + _SMALLEST * np.eye(count)
    return np.linalg.solve(gram, moments / norms) / norms, np.cumsum(is_first) - 1
