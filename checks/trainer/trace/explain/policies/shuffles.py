"""Tells whether a batch's weights are the advantages of other steps than its own."""

from __future__ import annotations

import numpy as np

from ...recording import Array
from ..returns.fit import BASELINE, Fit
from ..rows.outputs import Samples
from ..run import Run

# So many weights, all found among the advantages, are no accident.
_FEWEST, _MOST = 16, 64
# Pairs of so many advantages are tried as the smallest and the largest of a batch.
_EXTREMES = 600
# A weight is found if it is this near to an advantage, over the range of the weights.
_NEAR = 2e-5
# An entropy bonus of at most this coefficient may blur the weights.
_ENTROPY = 0.02
# Where this share of all numbers is near some advantage, a match would be no evidence.
_CROWDED = 0.1


def is_shuffled(run: Run, samples: Samples, weights: Array, entropy: Array, critic: Fit) -> bool:
    """Match the first batch, under any scale and offset, with the advantages of its rollout."""
    batch = np.flatnonzero((samples.update == samples.update[0]) & np.isfinite(weights))[:_MOST]
    theirs = critic.targets.samples
    rows = np.flatnonzero(run.round_of(theirs.time) == run.round_of(samples.time[0]))
    obs, once = np.unique(theirs.obs[rows], return_index=True)
    advantages = (critic.prediction - critic.sums[BASELINE])[rows[once]]
    if len(batch) < _FEWEST or len(obs) < len(batch) or not np.ptp(weights[batch]):
        return False
    order = np.argsort(advantages)
    obs, advantages = obs[order], advantages[order]
    places = (weights[batch] - weights[batch].min()) / np.ptp(weights[batch])
    blur = 2 * _ENTROPY * np.abs(entropy[batch]).max() / np.ptp(weights[batch])
    for near in (_NEAR, min(_NEAR + blur, _CROWDED / len(obs))):
        if (matched := _match(places, advantages, near)) is not None:
            return bool((obs[matched] == samples.obs[batch]).mean() < 0.5)
    return False


def _match(places: Array, advantages: Array, near: float) -> Array | None:
    """Which of the sorted advantages lie at these places between some two of them."""
    low, high = (
        own.ravel() for own in np.meshgrid(advantages[:_EXTREMES], advantages[-_EXTREMES:])
    )
    is_wide = high - low > 2 * advantages.std()
    low, span, last = low[is_wide], (high - low)[is_wide], len(advantages) - 1
    for place in places:
        found = np.searchsorted(advantages, low + (place - near) * span).clip(max=last)
        fits = np.abs(advantages[found] - low - place * span) <= near * span
        low, span = low[fits], span[fits]
    return (
        np.searchsorted(advantages, low[0] + (places - near) * span[0]).clip(max=last)
        if len(low)
        else None
    )
