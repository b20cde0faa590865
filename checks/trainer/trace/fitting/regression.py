"""A linear fit that a few stray samples cannot bend, with an error for each coefficient."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..marking.journal import Array

#: Float32 leaves this much noise in a target of deviation 1. No fit is believed to be closer.
ROUNDING = 5e-5
_SURE = 6.0  # Standard errors. A run tests about a hundred coefficients.
_OWN_TERMS = 7  # How many terms concern one kind of ending alone.
_PRIOR = 10.0  # A coefficient that no sample tells about gets this error.


class Estimate(NamedTuple):
    """A coefficient and its standard error."""

    value: float = 0.0
    error: float = math.inf

    def above(self, bound: float) -> bool:
        """Whether it is certainly greater."""
        return bool(self.value - _SURE * self.error > bound)

    def below(self, bound: float) -> bool:
        """Whether it is certainly less."""
        return bool(self.value + _SURE * self.error < bound)

    def near(self, value: float, tolerance: float) -> bool:
        """Whether it lies within the tolerance, error included."""
        return bool(abs(self.value - value) + 3 * self.error < tolerance)

    def over(self, divisor: float) -> Estimate:
        """In other units."""
        return Estimate(self.value / divisor, self.error / abs(divisor))


def solve(design: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted least squares: the coefficients and their errors. Weights are 1 / deviation."""
    stacked = np.vstack([design * weights[:, None], np.eye(design.shape[1]) / _PRIOR])
    sides = np.r_[values * weights, np.zeros(design.shape[1])]
    triangle = np.asarray(np.linalg.qr(np.c_[stacked, sides], "r"))
    inverse = np.linalg.inv(triangle[:-1, :-1])
    return inverse @ triangle[:-1, -1], np.linalg.norm(inverse, axis=1)


def deviations(residuals: Array, groups: Array) -> Array:
    """For each sample, the typical size of the residuals in its group.

    A group's own terms can fit a few of its samples whatever they are, so those are set aside. A
    group that has no more than that says nothing, and gets the deviation of the values themselves.
    """
    result = np.ones(len(residuals))
    for group in np.unique(groups):
        sizes = np.sort(np.abs(residuals[groups == group]))
        if len(sizes) > _OWN_TERMS + 2:
            result[groups == group] = 1.4826 * np.median(sizes[_OWN_TERMS:])
    return np.maximum(result, ROUNDING)


def robust_weights(residuals: Array, deviation: Array) -> Array:
    """1 / deviation, and less for samples that lie far out."""
    return 1 / deviation / (1 + (residuals / (4 * deviation)) ** 2)


def solve_by_batch(
    design: Array, values: Array, weights: Array, batches: Array
) -> tuple[Array, Array, Array]:
    """As `solve`, if each batch has a shift and a scale of its own, as normalised advantages have.

    The first column's coefficient is held fixed, and the others are found where no batch's shift
    and scale can stand in for them. Also returns the values with all batches on one scale.
    """
    _, batch = np.unique(batches, return_inverse=True)

    def along(direction: Array, columns: Array) -> Array:
        """For each sample, the slope of the columns against `direction` within its batch."""
        products = np.zeros((batch.max() + 1, columns.shape[1]))
        np.add.at(products, batch, columns * (direction * weights**2)[:, None])
        return (products / (np.bincount(batch, (direction * weights) ** 2)[:, None] + 1e-30))[batch]

    ones = np.ones(len(values))
    own = values - along(ones, values[:, None])[:, 0]
    centred = design - along(ones, design)
    rest = centred - along(own, centred) * own[:, None]
    others, errors = solve(-rest[:, 1:], rest[:, 0], weights)
    solution, errors = np.r_[1.0, others], np.r_[0.0, errors]
    fitted = (design @ solution)[:, None]
    scales = along(own, fitted)[:, 0]
    unit = np.median(scales) or 1.0
    # No batch is scaled by a negative number, so one that seems to be stays unexplained.
    common = own * np.abs(scales / unit) + along(ones, fitted)[:, 0] / unit
    return solution / unit, errors / abs(unit), common


def slope(column: Array, values: Array) -> Estimate:
    """The slope of the values against one column."""
    centred = column - column.mean()
    spread = centred @ centred
    if len(column) < 8 or not spread:
        return Estimate()
    value = centred @ values / spread
    return Estimate(value, float(np.std(values - value * centred, ddof=2) / spread**0.5))


def explained(columns: Array, by: Array) -> float | None:
    """The greatest share of a column's variance that is a function of `by`, whichever function.

    It is `None` if every column is nearly constant, so that there is nothing to explain.
    """
    typical = np.median(np.abs(columns - columns.mean(axis=0)), axis=0)
    columns = columns[:, typical > 0.1 * columns.std(axis=0)]
    if not columns.size:
        return None
    options, group = np.unique(by, return_inverse=True)
    if len(options) > 32:
        group = np.searchsorted(np.quantile(by, np.arange(1, 8) / 8), by)
    means = [np.bincount(group, own) / np.maximum(np.bincount(group), 1) for own in columns.T]
    left = (columns - np.array(means).T[group]).var(axis=0) / columns.var(axis=0)
    return float(1 - left.min() * (len(group) - 1) / (len(group) - group.max() - 1))
