"""Counts a head's samples: those that a rule reproduces, their cadence, and those left out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...recording import BLANK, NEVER, Array, Ending
from ...rule import Cadence, Coverage, Interval, RowsRule
from ..regression import group_means
from ..run import Run
from ..tolerances import EXACT_SHARE, FEWEST_SAMPLES, FEWEST_STEPS, NEARLY_ALL
from .outputs import Samples

# A step that should have been drawn so often is missed by chance less than once in 10**8 times.
_DRAWS = 20


def without_padding(run: Run, samples: Samples) -> Samples:
    """Drop the rows with no gradient that a sound trainer masks out of its loss.

    Any other row with no gradient must be explained, as by a clip.
    """
    pulled, steps, obs = samples.pulled, run.steps, samples.obs
    keys = samples.update * len(steps.copy) + obs
    is_repeat = np.isin(keys, keys[pulled])
    # A place that is empty in every batch holds a next observation, or burns a memory in.
    is_spare = (group_means(pulled, samples.position) == 0) & (len(np.unique(samples.update)) > 2)
    at_an_edge = (steps.ending[obs] > Ending.TERMINATED) | run.is_rollout_end(obs, samples.time)
    of_its_round = run.round_of(samples.time) * len(steps.copy) + obs
    at_an_edge &= ~np.isin(of_its_round, of_its_round[pulled])  # Another epoch trains on it.
    is_step = run.is_step(obs, samples.time) & ~run.is_dummy[obs]
    return samples[pulled | (is_step & ~is_repeat & ~is_spare & ~at_an_edge)]


def coverage(
    run: Run,
    samples: Samples,
    explained: Array,
    *,
    residual: float = 0.0,
    freedom: int = 0,
    found: Array | None = None,
    due: Array | None = None,
    start_up: int = 0,
    telling: Array | bool = True,
) -> Coverage:
    """Sum up which samples are explained, by a rule with so many free figures.

    Those that are not `telling` would agree with many rules, and so do not make this one exact.
    """
    strays, proofs = np.flatnonzero(~explained), (explained & telling).sum()
    exact = proofs >= max(EXACT_SHARE * (proofs + len(strays)), FEWEST_SAMPLES + freedom)
    is_step = run.is_step(samples.obs, samples.time)
    placed, ending, example = strays[is_step[strays]], None, None
    if len(placed):
        obs = samples.obs[placed]
        endings = np.where(
            run.is_rollout_end(obs, samples.time[placed]), Ending.ROLLOUT_END, run.steps.ending[obs]
        )
        commonest = np.bincount(endings).argmax()
        ending = Ending(int(commonest)) if (endings == commonest).mean() >= NEARLY_ALL else None
        numbers = () if found is None or due is None else (found[placed[0]], due[placed[0]])
        example = run.sample(obs[0], *(numbers if exact else ()))
    unplaced = len(strays) - len(placed)
    return Coverage(
        len(samples), len(strays), residual, bool(exact), unplaced, ending, example, start_up
    )


def cadence(run: Run, samples: Samples) -> Cadence:
    """How often a head is trained, and on how much."""
    updates, sizes = np.unique(samples.update, return_counts=True)
    times = run.networks.updates.time
    rounds, counts = np.unique(run.round_of(times[updates]), return_counts=True)
    # The last round may be cut off, and a pause or a thinned round hides updates.
    all_rounds = run.round_of(times)
    whole = ~np.isin(rounds, all_rounds[~run.networks.updates.read])
    whole[-1:] = False
    gaps = np.diff(rounds, append=0)
    for start, _ in run.networks.paused:
        begun = int(np.searchsorted(rounds, run.round_of(start), "right"))
        whole &= rounds != rounds[max(begun - 1, 0)]
    per_step = float(counts[whole].sum() / gaps[whole].sum()) if whole.any() else None
    epochs = share = None
    own = samples[
        run.is_step(samples.obs, samples.time) & np.isin(run.round_of(samples.time), rounds[whole])
    ]
    if len(own) and not replays(run, samples):
        trained = np.unique(own.obs)
        copies = np.isin(run.steps.copy, run.steps.copy[trained])
        start = run.steps.stepped_at[trained].min()
        taken = copies & (run.steps.stepped_at >= start) & (run.steps.stepped_at < own.time.max())
        epochs, share = len(own) / len(trained), float((~run.is_dummy[trained]).sum() / taken.sum())
    spreads = _spread(sizes), _spread(counts[whole] / gaps[whole]) if whole.any() else None
    return Cadence(
        int(np.median(sizes)), len(updates), len(rounds), per_step, epochs, share, *spreads
    )


def _spread(values: Array) -> Interval:
    """All but the odd small one, such as a rollout's last batch."""
    return Interval(*map(float, np.quantile(values, [1 - NEARLY_ALL, 1])))


def replays(run: Run, samples: Samples) -> bool:
    """Whether steps are trained on again after later ones have been taken."""
    own = samples[samples.obs >= 0]
    pairs = np.unique(own.obs * NEVER + run.round_of(own.time))
    return len(pairs) * NEARLY_ALL > len(np.unique(own.obs))


def rows_in_the_loss(run: Run, heads: Sequence[Samples]) -> RowsRule:
    """Rows that are no step, and steps that are never a row."""
    steps = run.steps
    samples = max((own[own.pulled] for own in heads), key=len)
    blank = int((samples.obs == BLANK).sum())
    samples = samples[run.is_step(samples.obs, samples.time)]
    dummies = np.unique(samples.obs[run.is_dummy[samples.obs]])
    # To train a terminal state towards 0 is harmless. A truncated one is worth something.
    cut = dummies[steps.ending[run.previous[dummies]] != Ending.TERMINATED]
    draws = np.bincount(samples.obs, minlength=len(steps.copy))
    return RowsRule(
        blank,
        len(dummies) if len(cut) >= FEWEST_STEPS else 0,
        run.sample(cut[0]) if len(cut) else None,
        _last_dropped(run, draws, Ending.TERMINATED),
        bool(draws[steps.ending == Ending.TERMINATED].any()),
        tuple(map(run.sample, _holes(run, draws)[:8])) if replays(run, samples) else (),
        _last_dropped(run, draws, Ending.TRUNCATED) > 0,
    )


def _last_dropped(run: Run, draws: Array, ending: Ending) -> int:
    """How many steps before this ending are never drawn, where many should have been."""
    steps = run.steps
    last = np.flatnonzero(steps.ending == ending)
    others = (steps.stepped_at < NEVER) & ~np.isin(np.arange(len(draws)), last)
    last = last[last < np.flatnonzero(draws).max(initial=0)]
    dropped = 0
    while len(last) * (draws[others] > 0).mean() >= _DRAWS and not draws[last].any():
        last, dropped = run.previous[last[steps.age[last] > 0]], dropped + 1
    return dropped


def _holes(run: Run, draws: Array) -> Array:
    """Steps that are never drawn, between two that are drawn often."""
    steps = run.steps
    after = np.where(
        steps.final[steps.following], steps.following[steps.following], steps.following
    )
    around = np.minimum(draws[run.previous], draws[after])
    ends = (steps.stepped_at < NEVER) & (steps.ending != Ending.NONE)
    # A kind of step that is always left out is another matter.
    for ending in np.unique(steps.ending[ends]):
        if not draws[steps.ending == ending].any():
            around[steps.ending == ending] = 0
    return np.flatnonzero((draws == 0) & (steps.stepped_at < NEVER) & (around >= _DRAWS))
