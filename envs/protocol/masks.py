"""Action masks in their two forms.

The protocol has one bool array per branch, where True means forbidden. Inside the package a mask
is `allowed`: one bool array with the branches side by side, where True means allowed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import InvalidValueError
from .arrays import Array, spans


def split_branches(options: Array, branches: Sequence[int]) -> list[Array]:
    """Cut the last axis, which holds a value for every option, into one view per branch."""
    return [options[..., span] for span in spans(branches)]


def illegal_choices(discrete: Array, allowed: Array, branches: Sequence[int]) -> Array:
    """For each row of `discrete`, whether any of its choices is masked."""
    offsets = np.array([span.start for span in spans(branches)])
    return np.logical_or.reduce(~np.take_along_axis(allowed, discrete + offsets, axis=1), axis=1)


def refuse_illegal(discrete: Array, allowed: Array, branches: Sequence[int]) -> None:
    """Raise for the first row that chose a masked option."""
    for row in np.flatnonzero(illegal_choices(discrete, allowed, branches)):
        options = [np.flatnonzero(part).tolist() for part in split_branches(allowed[row], branches)]
        raise InvalidValueError(
            f"The action {discrete[row].tolist()} is masked and strict_masks is on. "
            f"The allowed options, branch by branch, are {options}."
        )
