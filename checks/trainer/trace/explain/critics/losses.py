"""The forms of a critic's loss. Each turns the derivatives at a head back into its targets.

To add a form, write a function like `regression`, and list it in `critic.LOSSES`.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...recording import Array
from ...rule import Loss, Mixup
from .. import tolerances
from ..regression import group_means
from ..returns.values import ValueHead
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import NEARLY_ALL, SAME_FIGURE


@dataclass(frozen=True)
class Inverted:
    """What a loss's derivatives say of each sample.

    Attributes:
        low, high: The bounds on its target. They are equal where the target is known, infinite
            where there is no gradient, and NaN where the derivatives do not have this form.
        output: Its own value.
        action: The discrete action that it is about.
        weight: The loss's curvature, or 0 where it has none.
    """

    loss: Loss
    low: Array
    high: Array
    tolerance: Array
    output: Array
    action: Array
    weight: Array
    huber_delta: float | None = None
    mixups: frozenset[Mixup] = field(default_factory=frozenset)

    @property
    def target(self) -> Array:
        return np.where(self.low == self.high, self.low, np.nan)


def credited(head: ValueHead, samples: Samples) -> tuple[Array, Array]:
    """The action that each sample pulls at, and whether it leaves the others alone."""
    slopes, curvatures = (
        np.abs(head.by_action(own)).sum(axis=2) for own in (samples.first, samples.second)
    )
    # A loss over all actions may give those that were not taken their own value as a target.
    sizes = np.where(slopes.any(axis=1, keepdims=True), slopes, curvatures)
    rounding = tolerances.relative(head.outputs.head.rounding)
    return sizes.argmax(axis=1), sizes.sum(axis=1) <= sizes.max(axis=1) * (1 + rounding)


def regression(
    run: Run, head: ValueHead, samples: Samples, heads: list[ValueHead]
) -> Inverted | None:
    """L = w (V - y)^2 / 2, so y = V - L' / L'', whatever the sample's weight w.

    Beyond its delta a Huber loss is linear: L'' = 0, and the sign of L' bounds y.
    """
    if head.atoms != 1:
        return None
    action, alone = credited(head, samples)
    each = np.arange(len(samples)), action
    output, slope, weight = samples.values[each], samples.first[each], samples.second[each]
    curved = np.abs(weight) > 1e-6 * np.abs(weight).max(initial=0)
    if not curved.any():
        return None
    error = slope / np.where(curved, weight, np.inf)
    low = np.where(curved, output - error, -np.inf)
    high = np.where(curved, output - error, np.inf)
    linear, delta, sign = ~curved & (slope != 0), None, np.sign(np.median(weight[curved]))
    if linear.any():
        usual = group_means(weight, samples.update, curved)
        deltas = np.abs(slope / np.where(usual != 0, usual, np.nan))
        delta = float(np.abs(error).max())
        if (
            np.allclose(weight[curved], usual[curved], rtol=SAME_FIGURE)
            and np.isfinite(deltas[linear]).any()
        ):
            delta = float(np.nanmedian(deltas[linear]))
            alone = alone & ~(linear & (np.abs(deltas / delta - 1) > SAME_FIGURE))
        high = np.where(linear & (sign * slope > 0), output - delta, high)
        low = np.where(linear & (sign * slope < 0), output + delta, low)
    rounding = head.outputs.head.rounding
    tolerance = tolerances.relative(0) * (1 + np.abs(output)) + tolerances.relative(
        rounding
    ) * np.abs(error)
    is_negated = (weight[curved] < 0).mean() >= NEARLY_ALL
    return Inverted(
        Loss.HUBER if linear.any() else Loss.SQUARED,
        np.where(alone, low, np.nan),
        np.where(alone, high, np.nan),
        tolerance + rounding * np.abs(output),
        output,
        action,
        np.where(curved, weight, 0),
        delta,
        frozenset([Mixup.NEGATED] if is_negated else []),
    )
