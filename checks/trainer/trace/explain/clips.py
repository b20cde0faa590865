"""Brackets a clip from which samples lost their gradient, and how far each had moved."""

from __future__ import annotations

import numpy as np

from ..recording import Array
from ..rule import Clip, ClipForm, Interval
from .regression import group_means
from .tolerances import FEWEST_FITTED_STEPS, FEWEST_SAMPLES

#: No clip in use is tighter than this.
TIGHTEST_CLIP = 0.02
# A sample this near to a bound may fall on either side of it.
_EDGE = 1e-4
_TRIED_BOUNDS = 128


def ratio_clip(moved: Array, gains: Array, stopped: Array, updates: Array) -> tuple[Clip, Array]:
    """The clip of a probability ratio, and which samples it explains.

    `moved` is the ratio less 1, and `gains` whether the advantage is positive. The sound form is
    min(ratio A, clip(ratio) A) (Schulman et al. 2017), and a dual clip bounds it below where A < 0.
    """
    size, up, explained = np.abs(moved), moved > 0, np.ones(len(moved), bool)
    if stopped[gains].all() and not stopped.all() and gains.sum() >= FEWEST_SAMPLES:
        return Clip(ClipForm.GAINS, stopped=int(stopped.sum())), explained
    if stopped[~gains].all() and (size[~gains] < TIGHTEST_CLIP).any():
        return Clip(ClipForm.NONE), ~stopped  # Some sound methods learn from gains alone.
    bounds, shrinks = {}, False
    for side in ((True, True), (False, False), (True, False), (False, True)):
        own = (up == side[0]) & (gains == side[1])
        bounds[side], explained[own] = _threshold(size[own], stopped[own])
        may_shrink = side[0] == side[1] and not explained[own].all()
        if may_shrink and (bound := _shrinking(size[own], stopped[own], updates[own])):
            bounds[side], explained[own], shrinks = bound, True, True
    above, below, dual, returning = bounds.values()
    inward = stopped & (up != gains) & explained
    reach = float(size[~stopped & (up == gains)].max(initial=0))
    if dual and dual.low > 2 * (above.high if above else 0.25) - _EDGE and not returning:
        inward[:], dual = False, Interval(1 + dual.low, 1 + dual.high)
    else:
        dual = None
    form = ClipForm.OUTWARD if above or below else ClipForm.NONE
    if inward.sum() >= FEWEST_FITTED_STEPS:
        form = ClipForm.BOTH if above or below else ClipForm.INWARD
    else:
        explained &= ~inward
    if not explained.all() and _is_by_batch(size, up, stopped, updates):
        form, explained = ClipForm.BY_BATCH, np.ones(len(moved), bool)
    return Clip(form, above, below, dual, reach, int(stopped.sum()), shrinks), explained


def value_clip(
    output: Array, old: Array, target: Array, stopped: Array, updates: Array
) -> tuple[Clip, Array]:
    """The clip of a value about its earlier one, and which samples it explains.

    The usual form takes the larger of the clipped and the plain loss, and another only the first.
    """
    moved = np.abs(output - old)
    reach = float(np.nanmax(moved[~stopped], initial=0))
    if not stopped.any() or np.isnan(moved[stopped]).all():
        return Clip(ClipForm.NONE, reach=reach), ~stopped
    highest, best = np.nanmin(moved[stopped]), []
    for form in (ClipForm.OUTWARD, ClipForm.BOTH, ClipForm.INWARD):
        misses = {}
        for bound in np.union1d(
            np.linspace(0, highest, _TRIED_BOUNDS)[1:],
            [round(highest, 2) - 0.01, round(highest, 1)],
        ):
            gain = np.abs(old + (output - old).clip(-bound, bound) - target) - np.abs(
                output - target
            )
            side = {ClipForm.OUTWARD: gain > 0, ClipForm.INWARD: gain < 0}.get(form, True)
            unsure = (np.abs(moved - bound) < _EDGE) | ((moved > bound) & (np.abs(gain) < _EDGE))
            misses[float(bound)] = (((moved > bound) & side) != stopped) & ~unsure
        fewest = min(own.sum() for own in misses.values())
        fitting = [bound for bound, own in misses.items() if own.sum() == fewest]
        step = highest / _TRIED_BOUNDS
        best.append(
            (
                fewest,
                form,
                Interval(min(fitting) - step, min(max(fitting) + step, highest)),
                misses[fitting[0]],
            )
        )
    _, form, bound, missed = min(best, key=lambda found: found[0])
    if bound.high < 10 * _EDGE or (form is ClipForm.INWARD and stopped.sum() < FEWEST_FITTED_STEPS):
        return Clip(ClipForm.NONE, reach=reach), ~stopped
    # The clipped loss is the larger one under any bound below this.
    size = np.minimum(moved, 2 * (target - old) * np.sign(output - old) - moved)
    shrunk = _shrinking(size, stopped, updates) if missed.any() else None
    if shrunk:
        form, bound, missed = ClipForm.OUTWARD, shrunk, np.isnan(size) & stopped
    return Clip(form, bound, bound, None, reach, int(stopped.sum()), bool(shrunk)), ~missed


def _threshold(size: Array, stopped: Array) -> tuple[Interval | None, Array]:
    """The size beyond which all samples are stopped, and which samples agree with it."""
    if not stopped.any():
        return None, np.ones(len(size), bool)
    order = np.argsort(size)
    misses = np.append(0, np.cumsum(np.where(stopped[order], 1, -1)))
    cut, ordered = int(misses.argmin()), np.concatenate([[0], size[order], [np.inf]])
    if cut == len(size):
        return None, ~stopped
    bound = Interval(float(ordered[cut]), float(ordered[cut + 1]))
    return bound, np.where(stopped, size >= bound.low - _EDGE, size <= bound.high + _EDGE)


def _shrinking(size: Array, stopped: Array, updates: Array) -> Interval | None:
    """A threshold as it was first seen, if all samples agree with one that only ever falls."""
    ceilings = np.fmin.accumulate(np.where(stopped, size, np.inf))
    ceilings = ceilings[np.searchsorted(updates, updates, "right") - 1]
    if not ceilings[-1] >= TIGHTEST_CLIP or (size > ceilings + _EDGE)[~stopped].any():
        return None
    furthest = float(np.nanmax(size[~stopped], initial=0))
    return Interval(*sorted((furthest, float(ceilings[stopped][0]))))


def _is_by_batch(size: Array, up: Array, stopped: Array, updates: Array) -> bool:
    """Whether each batch is either clipped on both sides, or not at all."""
    clipped = group_means(stopped, updates) > 0
    agree = all(
        _threshold(size[own], stopped[own])[1].all() for own in (clipped & up, clipped & ~up)
    )
    passed_over = ~clipped & (size > size[stopped].min(initial=np.inf) + _EDGE)
    return agree and min(stopped.sum(), passed_over.sum()) >= FEWEST_FITTED_STEPS
