"""Exact comparisons that show whose numbers a sample has, where no return explains it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...recording import NEVER, Array, Ending
from ...result import Sample
from ...rule import Mixup
from .. import tolerances
from ..regression import group_means, group_sums, robust
from ..returns.fit import BASELINE, Fit, Term, fit
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import (
    EXACT_SHARE,
    FEWEST_FITTED_STEPS,
    FEWEST_SAMPLES,
    NEARLY_ALL,
    SAME_FIGURE,
    SYSTEMATIC,
    TIED,
)
from .losses import Inverted

# A target that is a bare reward is read back to about this.
_BARE = 3e-7


def is_pooled(run: Run, samples: Samples, values: Array, tolerance: Array) -> bool:
    """Whether the samples of each batch share one value, which is not always the same."""
    # To weight every step of one episode by its whole return is sound.
    starts = group_sums(run.steps.age[samples.obs] == 0, samples.update)
    known = np.isfinite(values)
    own = known & (group_sums(known, samples.update) > 1) & (starts > 1)
    if own.sum() < FEWEST_SAMPLES:
        return False
    means = group_means(values[own], samples.update[own])
    alike = (np.abs(values[own] - means) <= tolerance[own]).mean() >= NEARLY_ALL
    return bool(alike and np.ptp(means) > TIED * np.median(tolerance[own]))


def of_targets(
    run: Run, samples: Samples, inverted: Inverted
) -> Iterator[tuple[Mixup, Sample | None]]:
    """What is wrong with targets that no return reproduces."""
    target, tolerance = inverted.target, inverted.tolerance
    if is_pooled(run, samples, target, tolerance) or is_pooled(
        run, samples, target - inverted.output, tolerance
    ):
        yield Mixup.POOLED, None
    elif (
        len(samples) >= FEWEST_SAMPLES
        and (np.abs(target - inverted.output) <= tolerance).mean() >= NEARLY_ALL
    ):
        yield Mixup.OWN_OUTPUT, None
    elif not run.skips_frames:  # Else a sound trainer's step spans several of ours.
        yield from _strangers(run, samples, inverted)


def other_action(
    run: Run, obs: Array, actions: Array, sent: Array
) -> Iterator[tuple[Mixup, Sample]]:
    """Steps whose credited action is not the one that was sent."""
    differs = np.unique(obs[(actions != sent) & ~run.is_dummy[obs]])
    if len(differs) >= max(FEWEST_FITTED_STEPS, SYSTEMATIC * len(np.unique(obs))):
        row = np.flatnonzero((obs == differs[0]) & (actions != sent))[0]
        yield Mixup.OTHER_ACTION, run.sample(differs[0], actions[row], sent[row])


def flows_into_next_values(samples: Samples) -> bool:
    """Whether an update has two calls, and one's gradient is a fixed multiple of the other's."""
    ordinal, slopes = samples.ordinal, samples.first.sum(axis=1)
    twice = 2 * group_means(ordinal, samples.update) == 1
    one, other = slopes[twice & (ordinal == 0)], slopes[twice & (ordinal == 1)]
    both = (one != 0) & (other != 0) if len(one) == len(other) else np.zeros(0, bool)
    if both.sum() < FEWEST_SAMPLES:
        return False
    ratios = one[both] / other[both]
    is_fixed = np.abs(ratios / np.median(ratios) - 1) <= tolerances.relative(
        samples.outputs.head.rounding
    )
    return bool(np.median(ratios) < 0 and is_fixed.mean() >= EXACT_SHARE)


def descends_the_advantage(run: Run, samples: Samples, advantage: Fit) -> bool:
    """Whether the gradient is that of the squared advantage, through every value in it."""
    _, once = np.unique(advantage.targets.samples.obs, return_index=True)
    if len(once) < FEWEST_SAMPLES or samples.outputs.width != 1:
        return False
    own = fit(run, advantage.targets[np.sort(once)], advantage.form, decay=advantage.decay)
    target_rounds, rounds = run.round_of(own.targets.samples.time), run.round_of(samples.time)
    rounding = TIED**2 * tolerances.relative(samples.outputs.head.rounding)
    agree: list[bool] = []
    for number in np.intersect1d(target_rounds, rounds):
        first = samples[samples.update == samples.update[rounds == number][0]]
        errors = np.nan_to_num(own.prediction) * (target_rounds == number)
        due = _slopes_of_squares(run, own, errors)[first.obs]
        found = np.bincount(first.obs % len(run.steps.copy), first.first[:, 0])[first.obs]
        scale = np.median(found[due != 0] / due[due != 0]) if due.any() else 0.0
        agree.extend(np.abs(found - scale * due) <= rounding * np.std(found))
        if len(agree) >= FEWEST_SAMPLES:
            return bool(np.mean(agree) >= NEARLY_ALL)
    return False


def gets_the_policys_loss(samples: Samples, advantage: Fit, log_probs: Array) -> bool:
    """Whether the gradient is that of the squared advantage, plus the log-probability.

    The loss -log pi (G - V) gives that, if V is not detached. The arguments after the first are of
    the policy's samples.
    """
    theirs, size = advantage.targets.samples, len(samples.outputs.obs) + samples.obs.max()
    keys = (own.update * size + own.obs for own in (samples, theirs))
    _, own, other = np.intersect1d(*keys, return_indices=True)
    curved = samples.second[own, 0] != 0
    samples, other = samples[own[curved]], other[curved]
    if len(samples) < FEWEST_SAMPLES or samples.outputs.width != 1:
        return False
    errors = samples.first[:, 0] / samples.second[:, 0]
    tolerance = TIED * tolerances.relative(samples.outputs.head.rounding) * (1 + np.abs(errors))
    columns = np.column_stack([advantage.whole[other], log_probs[other]])
    solved = robust(errors, columns, tolerance, np.ones((len(samples), 1)), samples.update)
    is_exact = (np.abs(solved.residual) <= tolerance).mean() >= NEARLY_ALL
    return bool(is_exact and abs(solved.shared[1]) > max(solved.errors[1], SAME_FIGURE))


def _slopes_of_squares(run: Run, advantage: Fit, errors: Array) -> Array:
    """The gradient of the sum of the squared `errors` by each observation's value, up to scale."""
    paths, size = advantage.paths, len(run.steps.copy)
    flow, total = np.bincount(paths.roots, errors, len(paths.step)), np.zeros(len(paths.step))
    while flow.any():
        total, live = total + flow, paths.successor >= 0
        flow = np.bincount(paths.successor[live], advantage.decay * flow[live], len(flow))
    slopes = np.bincount(advantage.targets.samples.obs, advantage.weights[BASELINE] * errors, size)
    following = run.steps.following[paths.step]
    places = {
        Term.OWN: paths.step,
        Term.NEXT: following,
        Term.START: run.steps.following[following],
    }
    for (term, ending), weight in advantage.weights.items():
        if term in places and ending is not None:
            shares = weight * total * (paths.ending == ending)
            slopes += np.bincount(places[term] % size, shares, size)
    return slopes


def _strangers(run: Run, samples: Samples, inverted: Inverted) -> Iterator[tuple[Mixup, Sample]]:
    """At a termination the target is a bare reward, which can be looked up wherever it is from."""
    steps, target = run.steps, inverted.target
    taken = np.flatnonzero(steps.stepped_at < NEVER)
    ordered = taken[np.argsort(steps.reward[taken])]
    window = _BARE if inverted.tolerance.min() < 1e-4 else 10 * _BARE
    places = np.searchsorted(steps.reward[ordered], np.nan_to_num(target) - window)
    source, obs = ordered[np.minimum(places, len(ordered) - 1)], samples.obs
    found = (np.abs(steps.reward[source] - target) < window) & (obs >= 0)
    found &= run.roster.lead(source) != run.roster.lead(obs)  # A team may share a reward.
    found &= np.abs(steps.reward[obs] - target) >= window  # Its own reward may be as near.
    ends = steps.ending != Ending.NONE
    # Rewards that are scaled down lie closer together.
    by_chance = len(samples) * len(taken) * 2 * window / np.clip(np.ptp(steps.reward), window, 1)
    whole, reward_only = found & ends[source] & ~ends[obs], found & ends[obs] & ~ends[source]
    rows = whole if whole.sum() > reward_only.sum() else reward_only
    if len(np.unique(source[rows])) < FEWEST_FITTED_STEPS or rows.sum() < 2 * by_chance:
        return
    across = (steps.copy[source[rows]] != steps.copy[obs[rows]]).mean() > 0.5
    mixup = Mixup.OTHER_COPY if across else Mixup.OTHER_REWARD
    if rows is whole:
        theirs = steps.discrete[source[rows], :1].ravel()
        has_action = inverted.action.any() and len(theirs) == rows.sum()
        moves_along = (
            (inverted.action[rows] == theirs).mean() >= NEARLY_ALL if has_action else not across
        )
        mixup = Mixup.OTHER_OBSERVATION if moves_along else mixup
    if (run.roster.agent[source[rows]] != run.roster.agent[obs[rows]]).mean() > 0.5:
        mixup = Mixup.OTHER_AGENT
    yield mixup, run.sample(obs[rows][0])
