"""Explains the entropy term of a reparameterised actor, whose Gaussian is squashed by `tanh`.

With u = loc + scale noise, the slopes of log pi by loc and by scale are

    (2 tanh u, 2 tanh(u) noise) from the squashing's Jacobian, and (0, -1 / scale) from the density.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind
from ...rule import Drift, Interval
from .. import tolerances
from ..regression import least_squares, robust
from ..rows.outputs import Outputs, Samples
from ..run import Run
from ..tolerances import SAME_FIGURE, SQUASH_EPSILON, TIED
from .squashing import Gaussian, gaussian, squashing

# An epsilon acts linearly only where it is at most this share of the Jacobian.
_LINEAR = 0.01


class Entropy(NamedTuple):
    """Which samples the term explains, and the fields of an `ActorRule` that have these names."""

    explained: Array
    residual: float = 0.0
    alpha: Drift | None = None
    correction: float | None = None
    epsilon: Interval | None = None


def explain_entropy(
    run: Run, actions: Outputs, given: Array, samples: Samples, total: Array
) -> Entropy:
    """`given` is each sample's row of the actions, and `total` the loss's slope by its value."""
    squashed, normal = squashing(run, actions), gaussian(run, actions)
    if squashed is None or normal is None:
        return Entropy(np.zeros(len(samples), bool))
    drawn, scale = squashed.drawn[given], normal.scale[given]
    noise, unit = (drawn - normal.loc[given]) / scale, np.abs(total)[:, None].clip(1e-300)
    found = _by_parameters(run, normal, given, samples.update) / unit
    through = _summed_over_critics(run.samples(actions), actions.head.input[given], samples.update)
    through = through * squashed.scale * squashed.slope[given] / unit
    rest = found - np.hstack([through, through * noise])
    jacobian = np.hstack([2 * np.tanh(drawn), 2 * np.tanh(drawn) * noise])
    columns = np.column_stack([jacobian.ravel(), np.hstack([0 * scale, -1 / scale]).ravel()])
    updates, shared = np.repeat(samples.update, rest.shape[1]), columns[:, :0]

    rough = robust(rest.ravel(), shared, np.ones(rest.size), columns, updates, rounds=2)
    weight = np.abs(rough.own).max(axis=1).reshape(rest.shape)
    size = np.abs(found if (total < 0).all() else rest)
    # The density's slope by the mean is two terms of noise / scale that cancel.
    cancelled = np.tile((1 + noise**2 + np.abs(drawn * noise) / scale / TIED) / scale, 2)
    operands = size + (weight + np.abs(np.tile(through, 2))) * cancelled
    rounding = tolerances.relative(samples.outputs.head.rounding) * operands + 1e-12
    relative_doubt = np.tile(squashed.doubt[given], 2)
    doubt = relative_doubt * np.abs(jacobian)
    tolerance = rounding + weight * doubt

    solved = robust(rest.ravel(), shared, tolerance.ravel(), columns, updates)
    errors = np.abs(solved.residual).reshape(rest.shape)
    fits = np.asarray((errors <= tolerance).all(axis=1))
    worst = errors[fits & (doubt.max(axis=1) < SAME_FIGURE)].max(initial=0)
    on_jacobian, alpha = solved.own[:: rest.shape[1]].T
    entropy = Entropy(
        fits, float(worst / (np.nanstd(size) + 1e-300)), Drift(float(alpha[0]), float(alpha[-1]))
    )
    if max(np.median(np.abs(alpha)), np.median(np.abs(on_jacobian))) <= SAME_FIGURE / 10:
        return entropy
    correction = np.median(on_jacobian / np.where(np.abs(alpha) > 1e-6, alpha, 1e-6))
    by_epsilon = -on_jacobian[:, None] * jacobian * relative_doubt / SQUASH_EPSILON
    weights = (fits[:, None] & (relative_doubt < _LINEAR)) / rounding
    epsilon = _epsilon(rest, by_epsilon, weights, columns, updates)
    return entropy._replace(correction=float(correction), epsilon=epsilon)


def _epsilon(
    rest: Array, by_epsilon: Array, weights: Array, columns: Array, updates: Array
) -> Interval | None:
    """log(slope + epsilon) has a derivative that falls short by the share epsilon / slope."""
    wanted, shared, weights = (np.nan_to_num(own).ravel() for own in (rest, by_epsilon, weights))
    solved = least_squares(wanted, shared[:, None], weights, np.nan_to_num(columns), updates)
    found, error = solved.shared[0], solved.errors[0]
    return Interval.around(found, error + _LINEAR * abs(found)) if error < SQUASH_EPSILON else None


def _by_parameters(run: Run, normal: Gaussian, given: Array, updates: Array) -> Array:
    """The loss's slopes by the means, and then by the deviations."""
    each = [_gradient_at(run.samples(head), rows[given], updates) for head, rows in normal.heads]
    by_loc, by_scale = np.split(np.hstack(each), 2, axis=1)
    is_logarithm = normal.heads[0][0].kind is not Kind.GAUSSIAN
    return np.hstack([by_loc, by_scale / normal.scale[given] if is_logarithm else by_scale])


def _gradient_at(samples: Samples, rows: Array, updates: Array) -> Array:
    """The gradient at these rows in these updates, or NaN."""
    size = len(samples.outputs.obs)
    keys, wanted = samples.update * size + samples.row, updates * size + rows
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    found = np.vstack([samples.first, np.full(samples.first.shape[1], np.nan)])
    return found[np.where(np.append(keys, -1)[places] == wanted, places, -1)]


def _summed_over_critics(samples: Samples, inputs: Array, updates: Array) -> Array:
    """The gradient at an action, of which each critic was given a view of its own."""
    own = samples.outputs.head.input[samples.row]
    size = max(own.max(initial=0), inputs.max()) + 1
    keys, inverse = np.unique(
        np.append(samples.update * size + own, updates * size + inputs), return_inverse=True
    )
    totals = np.zeros((len(keys), samples.first.shape[1]))
    np.add.at(totals, inverse[: len(own)], samples.first)
    return totals[inverse[len(own) :]]
