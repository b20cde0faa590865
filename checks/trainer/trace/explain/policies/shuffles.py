"""Tells whether a batch's weights are the advantages of other steps than its own."""

from __future__ import annotations

import numpy as np

from ...recording import Array
from ..returns.fit import BASELINE, Fit
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import NEARLY_ALL

# So many weights, all found among the advantages, are no accident.
_FEWEST, _MOST = 16, 64
# Pairs of so many advantages are tried as the smallest and the largest of a batch.
_EXTREMES = 600
# A weight is found if it is this near to an advantage, over the range of the weights.
_NEAR = 2e-5
# An entropy bonus of at most this coefficient may blur the weights.
_ENTROPY = 0.02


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
    near = _NEAR + 2 * _ENTROPY * np.abs(entropy[batch]).max() / np.ptp(weights[batch])
    if near * len(obs) > 0.25:  # Any number would be near one of them.
        return False
    low, high = (own.ravel() for own in np.meshgrid(advantages[:_EXTREMES], advantages[-_EXTREMES:]))
    low, span = low[high - low > advantages.std()], (high - low)[high - low > advantages.std()]
    for place in places:
        found = np.searchsorted(advantages, low + (place - near) * span).clip(max=len(obs) - 1)
        fits = np.abs(advantages[found] - low - place * span) <= near * span
        low, span = low[fits], span[fits]
    if not len(low):
        return False
    matched = obs[np.searchsorted(advantages, low[0] + (places - near) * span[0]).clip(max=len(obs) - 1)]
    return bool((matched == samples.obs[batch]).mean() < 1 - NEARLY_ALL / 2)
