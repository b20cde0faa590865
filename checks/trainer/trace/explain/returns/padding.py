"""Returns over a batch of whole episodes, which are padded to the length of the longest."""

from __future__ import annotations

import numpy as np

from ...recording import Array
from ..rows.outputs import Samples
from ..run import Run
from .paths import Paths, Shape
from .values import Source


def value_after_padding(
    run: Run, samples: Samples, paths: Paths, source: Source, shape: Shape, decay: float
) -> Array:
    """For each node, the value in the batch's last column, as if its episode had ended there.

    It is discounted for the padding in between, and is 0 beyond the horizon of the node's sample.
    """
    steps, head, batches = run.steps, source.heads[0], run.samples(samples.outputs)
    batches = batches[batches.pulled & (batches.obs >= 0)]
    lengths = np.zeros(len(run.networks.updates.time), int)
    np.maximum.at(lengths, batches.update, steps.age[batches.obs] + 1)
    length = lengths[samples.update[paths.sample]]
    padding = (length - steps.age[paths.step] - 1).clip(0)
    own, following = (
        head.find(paths.query(samples, obs), source.timing)
        for obs in (paths.step, steps.following[paths.step])
    )
    # However a call lays its episodes out, the rows of each are evenly spaced.
    last = following + padding * (following - own)
    is_known = (own >= 0) & (following > own) & (last < len(head.outputs.obs))
    value = head.table[np.where(is_known, last, -1), 0] * decay**padding
    is_reached = length - steps.age[samples.obs[paths.sample]] <= (shape.horizon or np.inf)
    return np.where(is_reached, value, 0.0)
