"""Explains a policy that is trained by weighting the log-probabilities of its actions.

    -dL/dparameters = [not clipped] ratio A score + entropy_coef dH - kl_coef dKL

The advantage A is sought among the samples whose ratio is near 1, since no clip stops those. It
then tells which of the others were stopped, and is fitted again to all that were not.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind, Use
from ...rule import Clip, ClipForm, Interval, Mismatch, Mixup, Normalisation, PolicyRule, Scaling
from .. import tolerances
from ..clips import TIGHTEST_CLIP, ratio_clip
from ..critics.mixups import is_pooled
from ..regression import group_means, group_sizes, group_sums, least_squares, robust, trimmed
from ..returns.fit import CONSTANT, Fit, Targets
from ..returns.reading import Reading, read_return
from ..returns.search import HOPELESS, find_return, refit
from ..returns.values import Source
from ..rows.coverage import cadence, coverage, without_padding
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import FEWEST_SAMPLES, NEARLY_ALL, SAME_FIGURE, TIED
from .distributions import Gaussian, Part
from .ratios import Ratio, in_another_state, mismatches, ratios
from .shuffles import is_shuffled

# A weight this far below its batch's usual size may be that of a stopped sample.
_FAINT = 0.03
# From so many samples on, an update may have a scale and an offset of its own.
_LARGE_UPDATE = 16
# Those two figures would leave too little of an update with at most so many.
_TINY_UPDATE = 3
_SAME_RATIO = 1e-5
# The loss is fitted in so many passes, and what is astray after the second number starts anew.
_PASSES, _RESTART = 6, 4
_DOUBTED = 1000.0


class Policy(NamedTuple):
    """A policy's rule, with what the explanation of other heads needs of it."""

    rule: PolicyRule
    parts: Sequence[Part]
    fit: Fit | None = None


class _Gradient(NamedTuple):
    """Minus the loss's gradient times the batch's size, and the directions that it may have."""

    samples: Samples
    pull: Array
    score: Array
    entropies: list[Array]
    tolerance: Array

    def along_score(self, direction: Array) -> Array:
        return (direction * self.score).sum(axis=1) / ((self.score**2).sum(axis=1) + 1e-300)


class _Loss(NamedTuple):
    """The terms of the loss, for each sample.

    Attributes:
        weight: On the score, before the ratio and the clip.
        rest: The part of the pull that is no advantage's.
    """

    weight: Array
    stopped: Array
    rest: Array
    explained: Array
    residual: float
    entropy: Interval
    kl: Interval | None


class _Attempt(NamedTuple):
    fit: Fit
    reading: Reading
    ratio: Ratio
    loss: _Loss
    clip: Clip | None
    explained: Array
    telling: Array


def explain_policy(
    run: Run, parts: Sequence[Part], sources: Sequence[Source], critic: Fit | None
) -> Policy:
    """Find the rule that reproduces the gradients of these parts, which share their samples."""
    first = parts[0].samples
    joint = dataclasses.replace(
        first, first=np.nan_to_num(np.hstack([part.gradient for part in parts]))
    )
    joint = dataclasses.replace(joint, second=0 * joint.first, direct=np.arange(len(joint)))
    samples = without_padding(run, joint)
    parts = [part[samples.direct] for part in parts]
    layers = [layer for part in parts for layer in part.samples.outputs.layers]
    name, where = (
        ", ".join(dict.fromkeys(part.samples.outputs.name for part in parts)),
        run.where(layers, Use.BROADCAST, Use.WEIGHTED),
    )
    rule = PolicyRule(
        name,
        coverage(run, samples, np.zeros(len(samples), bool)),
        cadence(run, samples),
        where=where,
        ratio_where=run.where(layers, Use.COMPARED),
    )
    known = run.is_step(samples.obs, samples.time)
    known &= np.isfinite(np.hstack([part.action for part in parts])).all(axis=1)
    if known.sum() < FEWEST_SAMPLES:
        return Policy(rule, parts)
    if len(parts) < len(run.environment.branches) + bool(len(run.environment.low)):
        left_out = {Mixup.PART_LEFT_OUT: None} if _has_untrained_part(run) else {}
        return Policy(dataclasses.replace(rule, mixups=left_out), parts)
    sizes = group_sizes(samples.update)[known]
    parts = [part[known] for part in parts]
    gradient, found = _gradient(run, parts, sizes), dict(mismatches(run, parts))
    mixups = {kind: own for kind, own in found.items() if isinstance(kind, Mixup)}
    mixups |= {Mixup.PART_LEFT_OUT: None} if _leaves_a_part_out(parts) else {}
    differences = {kind: own for kind, own in found.items() if isinstance(kind, Mismatch)}
    rule = dataclasses.replace(rule, mismatches=differences, mixups=mixups)
    candidates = ratios(run, parts)
    if not candidates or _is_pooled(run, gradient, candidates[0]):
        return Policy(
            dataclasses.replace(rule, mixups=mixups | ({Mixup.POOLED: None} if candidates else {})),
            parts,
        )
    best = _best_attempt(
        run, parts, _by_rollout(run, gradient, sizes), candidates, sources, critic, sizes
    )
    explained, telling = np.zeros((2, len(samples)), bool)
    if best is not None:
        telling[known] = best.telling
        explained[known] = best.explained & _bare_agrees(parts[0], best, sizes)
        if not differences:  # They are too few to name a fault, and must not pass either.
            explained[known] &= ~in_another_state(run, parts)
        residual, freedom = best.loss.residual, best.fit.freedom
        covered = coverage(
            run, samples, explained, residual=residual, freedom=freedom, telling=telling
        )
        rule = dataclasses.replace(rule, coverage=covered)
    if best is None or not rule.coverage.exact:
        weights = np.where(
            _near_one(gradient, candidates[0]),
            gradient.along_score(gradient.pull) / candidates[0].value,
            np.nan,
        )
        if critic and is_shuffled(
            run, gradient.samples, weights, gradient.along_score(gradient.entropies[0]), critic
        ):
            rule = dataclasses.replace(rule, mixups=mixups | {Mixup.OTHER_ADVANTAGE: None})
        return Policy(rule, parts)
    normalisation, coefficient = _normalisation(run, best, gradient.samples.update)
    clip = best.clip and dataclasses.replace(best.clip, where=run.where(layers, Use.BOUNDED))
    rule = dataclasses.replace(
        rule,
        returns=best.reading.rule,
        normalisation=normalisation,
        coefficient=coefficient,
        entropy=_bare_entropy(parts[0], best, sizes) or best.loss.entropy,
        kl=best.loss.kl,
        clip=clip,
    )
    return Policy(rule, parts, best.fit)


def _gradient(run: Run, parts: Sequence[Part], sizes: Array) -> _Gradient:
    raw = np.hstack([part.gradient for part in parts])
    has = ~np.isnan(raw).all(axis=0)
    score = np.hstack([part.family.score(part.parameters, part.action) for part in parts])[:, has]
    entropies = [np.hstack([part.family.entropy(part.parameters) for part in parts])[:, has]]
    if len(parts) == 1 and (sampled := _sampled_entropy(run, parts[0])) is not None:
        entropies.append(sampled[:, has])
    samples, pull = parts[0].samples, -raw[:, has] * sizes[:, None]
    gradient = _Gradient(samples, pull, score, entropies, sizes)
    weights = np.abs(gradient.along_score(pull))
    median = np.median(weights[weights > 0]) if weights.any() else 0.0
    usual = np.minimum(np.sqrt(group_means(weights**2, samples.update)), 10 * median)
    logs = sum(np.abs(part.family.log_prob(part.parameters, part.action)) for part in parts)
    size = (weights * (1 + logs / 4) + usual + median) * np.abs(score).max(axis=1).clip(0.1)
    return gradient._replace(
        tolerance=tolerances.relative(samples.outputs.head.rounding) * size + 1e-30
    )


def _sampled_entropy(run: Run, part: Part) -> Array | None:
    """The derivative of -log pi(tanh(loc + scale noise)), for a draw that the loss has made."""
    samples, head = part.samples, part.samples.outputs.head
    for outputs in run.of_kind(Kind.SQUASH) if isinstance(part.family, Gaussian) else ():
        rows = outputs.of_input(head.input[samples.row], samples.time)
        if (rows >= 0).all() and (outputs.head.time[rows] > head.time[samples.row]).all():
            drawn, (loc, scale) = outputs.values[rows], np.split(part.parameters, 2, axis=1)
            slope = -2 * np.tanh(drawn)
            return np.hstack([slope, slope * (drawn - loc) / scale + 1 / scale])
    return None


def _near_one(gradient: _Gradient, ratio: Ratio) -> Array:
    """The samples that certainly were not stopped."""
    is_sure = ~_may_be_stopped(gradient, ratio) & np.isfinite(ratio.value)
    near = is_sure & (np.abs(ratio.value - 1) < TIGHTEST_CLIP)
    return near if near.sum() >= 4 * FEWEST_SAMPLES else is_sure


def _is_pooled(run: Run, gradient: _Gradient, ratio: Ratio) -> bool:
    """Whether the samples of a batch have one weight between them, with or without their ratios."""
    updates, tolerance = (
        gradient.samples.update,
        gradient.tolerance / np.abs(gradient.score).max(axis=1).clip(1e-12),
    )
    entropy, weights = (
        gradient.along_score(gradient.entropies[0]),
        gradient.along_score(gradient.pull),
    )
    # A saturated policy leaves weights that are lost in rounding, and those would all look alike.
    weights = np.where(np.abs(weights) > TIED * tolerance, weights, np.nan)
    for value in (
        np.where(np.abs(ratio.value - 1) < TIGHTEST_CLIP, ratio.value, np.nan),
        np.ones(len(weights)),
    ):
        solved = robust(weights, entropy[:, None], tolerance, value[:, None], updates, rounds=2)
        if is_pooled(
            run, gradient.samples, (weights - entropy * solved.shared[0]) / value, tolerance
        ):
            return True
    return False


def _by_rollout(run: Run, gradient: _Gradient, sizes: Array) -> _Gradient:
    """Minibatches of a few samples are fitted as one, or their own scales would absorb them all."""
    if np.median(sizes) > _TINY_UPDATE:
        return gradient
    samples = gradient.samples
    rounds = run.round_of(samples.time)
    firsts = samples.update[np.searchsorted(rounds, rounds)]
    return gradient._replace(samples=dataclasses.replace(samples, update=firsts))


def _best_attempt(
    run: Run,
    parts: Sequence[Part],
    gradient: _Gradient,
    candidates: list[Ratio],
    sources: Sequence[Source],
    hint: Fit | None,
    sizes: Array,
) -> _Attempt | None:
    best: _Attempt | None = None
    is_large = np.median(sizes) >= _LARGE_UPDATE
    scalings = (
        (Scaling.WHOLE, Scaling.REWARDS)
        if is_large
        else (Scaling.FIXED, Scaling.WHOLE, Scaling.REWARDS)
    )
    summed = np.median(sizes) / sizes
    for ratio in candidates:
        for scale in (
            (np.ones(len(sizes)), summed)
            if np.ptp(sizes) and not is_large
            else (np.ones(len(sizes)),)
        ):
            own = gradient._replace(
                pull=gradient.pull * scale[:, None], tolerance=gradient.tolerance * scale
            )
            if best is not None and best.fit.share >= NEARLY_ALL:  # Its form will do.
                find: Callable[[Targets], Fit | None] = partial(refit, run, earlier=best.fit)
            else:
                find = partial(find_return, run, sources=sources, scalings=scalings, hint=hint)
            attempt = _attempt(run, parts, own, ratio, find)
            if attempt and (best is None or _merit(attempt) > _merit(best)):
                best = attempt
            if best and best.explained.all() and best.fit.form.scaling is scalings[0]:
                return best
        # The likeliest ratio and none at all have been tried. The others are 1 where the first is.
        is_hopeless = (
            best
            and best.fit.share < HOPELESS
            and (np.abs(ratio.value - 1) < _SAME_RATIO).all()
            and (np.abs(candidates[0].value - 1) < _SAME_RATIO).sum() >= FEWEST_SAMPLES / 2
        )
        if best and (best.explained.all() or is_hopeless):
            break
    return best


def _merit(attempt: _Attempt) -> int:
    """Explained samples count, but not those that free weights absorb."""
    return int(attempt.explained.sum()) * 4 - attempt.fit.freedom // 2


def _attempt(
    run: Run,
    parts: Sequence[Part],
    gradient: _Gradient,
    ratio: Ratio,
    find: Callable[[Targets], Fit | None],
) -> _Attempt | None:
    value, samples = np.nan_to_num(ratio.value, nan=1.0), gradient.samples
    weights = gradient.along_score(gradient.pull) / value
    tolerance = gradient.tolerance / (np.abs(gradient.score).max(axis=1) * value + 1e-300)
    others = np.column_stack([gradient.along_score(own) / value for own in gradient.entropies])
    # Under a ratio or a score near 0, any advantage would give the same gradient.
    near = _near_one(gradient, ratio)
    telling = tolerance < np.median(np.abs(weights[near]))
    fit = find(Targets(samples, np.where(near & telling, weights, np.nan), tolerance, others))
    if fit is None:
        return None
    loss = _loss(parts, gradient, ratio, fit)
    cleaned = gradient.along_score(gradient.pull - loss.rest) / value
    cleaned = np.where(telling & ~loss.stopped, cleaned, np.nan)
    targets = Targets(samples, cleaned, tolerance, others[:, :0])
    if loss.explained.mean() > HOPELESS:
        wider = refit(run, targets, fit)
        again = _loss(parts, gradient, ratio, wider)
        if again.explained.mean() >= loss.explained.mean():
            fit, loss = wider, again
    reading = read_return(run, fit, is_advantage=True)
    explained = loss.explained & (
        reading.explained | ~np.isfinite(fit.targets.value) | (np.abs(fit.residual) > fit.tolerance)
    )
    if fit.form.scaling is Scaling.WHOLE:  # An update's scale may be its own, but not its sign.
        centred = fit.whole - group_means(fit.whole, samples.update)
        along = group_means(loss.weight * centred, samples.update)
        explained &= (along * np.median(along) >= 0) | (group_sizes(samples.update) < _LARGE_UPDATE)
    # Whether a sample is stopped shows only if its weight is more than rounding.
    shows, clip = np.abs(loss.weight) > TIED * tolerance, None
    has_moved = (np.abs(value - 1) > SAME_FIGURE / 10).any()
    if has_moved or (loss.stopped & shows).any():
        own = shows & explained
        clip, agrees = ratio_clip(
            value[own] - 1, loss.weight[own] > 0, loss.stopped[own], samples.update[own]
        )
        if not has_moved and clip.form is not ClipForm.GAINS:  # No clip stops a ratio of 1.
            clip, agrees = None, ~loss.stopped[own]
        explained[own] = agrees
    explained &= np.isfinite(ratio.value)
    return _Attempt(fit, reading, ratio, loss, clip, explained, telling & ~loss.stopped)


def _loss(parts: Sequence[Part], gradient: _Gradient, ratio: Ratio, fit: Fit) -> _Loss:
    """Fit the whole gradient, with the fewest terms that will do."""
    has = ~np.isnan(np.hstack([part.gradient for part in parts])).all(axis=0)
    both = zip(
        *(
            part.family.divergences(part.parameters, old)
            for part, old in zip(parts, ratio.old, strict=True)
        ),
        strict=True,
    )
    divergences = [np.nan_to_num(np.hstack(own)[:, has]) for own in both]
    divergences.append(gradient.score * (np.nan_to_num(ratio.value, nan=1.0) - 1)[:, None])
    best = None
    for extra in ([], *([own] for own in divergences if own.any())):
        for scheduled in (False, True):
            found = _fitted_loss(gradient, ratio, fit, extra, scheduled)
            if (
                best is None
                or found.explained.mean() > best.explained.mean() + (1 - best.explained.mean()) / 2
            ):
                best = found
            if best.explained.all() or fit.share < HOPELESS:
                return best
    assert best is not None
    return best


def _fitted_loss(
    gradient: _Gradient, ratio: Ratio, fit: Fit, extra: list[Array], scheduled: bool
) -> _Loss:
    """With `scheduled`, each update has its own weight on the entropy and the divergence."""
    (count, width), updates = gradient.pull.shape, gradient.samples.update
    factors, factor_is_own = _factors(fit)
    penalties = np.stack([*gradient.entropies, *extra], axis=2)
    is_own = np.array([*factor_is_own, *[scheduled] * penalties.shape[2]])
    weighted = gradient.score * np.nan_to_num(ratio.value, nan=1.0)[:, None]
    stopped = _may_be_stopped(gradient, ratio)
    used, coefficients = ~stopped, np.zeros((count, len(is_own)))
    # A sample that may have been stopped counts for little, until it is seen to fit.
    misfit = np.where(np.isfinite(fit.targets.value), 1.0, _DOUBTED)
    for passes in range(1, _PASSES + 1):
        credit = (weighted * ~stopped[:, None])[:, :, None] * factors[:, None]
        columns = np.concatenate([credit, penalties], axis=2).reshape(count * width, -1)
        weights = np.repeat(used / gradient.tolerance / misfit.clip(1, _DOUBTED), width)
        solved = least_squares(
            gradient.pull.ravel(),
            columns[:, ~is_own],
            weights,
            columns[:, is_own],
            np.repeat(updates, width),
        )
        coefficients[:, ~is_own], coefficients[:, is_own] = solved.shared, solved.own[::width]
        on_factors, on_penalties = np.split(coefficients, [factors.shape[1]], axis=1)
        weight, rest = (
            (factors * on_factors).sum(axis=1),
            (penalties * on_penalties[:, None]).sum(axis=2),
        )
        if_stopped = np.abs(gradient.pull - rest).max(axis=1) / gradient.tolerance
        if_not = (
            np.abs(gradient.pull - rest - weight[:, None] * weighted).max(axis=1)
            / gradient.tolerance
        )
        stopped, misfit = if_stopped < if_not, np.minimum(if_stopped, if_not)
        if (misfit <= 1).all():
            break
        used = (
            _trimmed_by_update(misfit, updates)
            if is_own.any()
            else trimmed(misfit, np.isfinite(misfit))
        )
        if passes == _RESTART and is_own.any() and not scheduled and np.median(misfit) <= 1:
            # Where most samples were stopped, an update's own figures may rest on a wrong guess.
            support = group_sums((misfit <= 1) & (if_stopped > 1), updates)
            lost = (group_means(misfit > 1, updates) > 0) & (support <= is_own.sum())
            stopped = np.where(lost, if_stopped <= 1, stopped)
            used, misfit = used | lost, np.where(lost, _DOUBTED, misfit)
    if scheduled:
        figures = [Interval(*map(float, np.quantile(own, [0.25, 0.75]))) for own in on_penalties.T]
    else:
        errors = np.nan_to_num(solved.errors[-penalties.shape[2] :], posinf=0)
        figures = list(map(Interval.around, on_penalties[0], errors))
    entropy = max(figures[: len(gradient.entropies)], key=lambda own: abs(own.middle))
    kl = Interval(-figures[-1].high, -figures[-1].low) if extra else None
    residual = (misfit * gradient.tolerance)[misfit <= 1].max(initial=0) / (
        gradient.pull.std() + 1e-300
    )
    return _Loss(weight, stopped, rest, misfit <= 1, float(residual), entropy, kl)


def _factors(fit: Fit) -> tuple[Array, list[bool]]:
    """What a sample's weight is made of, and whether each update has its own share of each."""
    rest, rewards = fit.basis.T
    whole, ones = fit.whole, np.ones(len(rest))
    if fit.form.scaling in (Scaling.REWARDS, Scaling.EACH_REWARD):
        offset = ones if fit.form.scaling is Scaling.REWARDS else fit.sums[CONSTANT]
        return np.column_stack([rewards, offset, rest]), [True, True, False]
    return (
        (whole[:, None], [False])
        if fit.form.scaling is Scaling.FIXED
        else (np.column_stack([whole, ones]), [True, True])
    )


def _may_be_stopped(gradient: _Gradient, ratio: Ratio) -> Array:
    """Without a ratio there is no clip, and only a sample with no gradient at all is."""
    weights = np.abs(gradient.along_score(gradient.pull))
    faint = _FAINT if (np.abs(ratio.value - 1) > _SAME_RATIO).any() else 0
    return weights <= faint * group_means(weights, gradient.samples.update)


def _trimmed_by_update(misfit: Array, updates: Array) -> Array:
    """An update that fits badly as a whole keeps its better samples, to find its own figures."""
    usual = group_means(np.minimum(misfit, 1e9), updates)
    return (misfit <= np.maximum(1.0, 2 * usual)) | (group_sizes(updates) < _LARGE_UPDATE)


def _normalisation(run: Run, attempt: _Attempt, updates: Array) -> tuple[Normalisation, float]:
    """How the advantages are normalised, and what a unit of one weighs."""
    fit, weight, samples = attempt.fit, attempt.loss.weight, attempt.fit.targets.samples
    returns = attempt.reading.rule
    unit = float(np.median(fit.rewards)) / (returns.reward_scale or 1.0)
    advantage, tolerance = fit.whole / unit, TIED * fit.tolerance + 1e-30

    def is_affine(groups: Array, offset: bool) -> bool:
        own = np.column_stack([advantage, np.ones(len(weight))][: 1 + offset])
        return bool(
            (
                np.abs(robust(weight, own[:, :0], tolerance, own, groups).residual) <= tolerance
            ).mean()
            >= NEARLY_ALL
        )

    slope = float(
        np.median(
            group_means(weight * advantage, updates)
            - group_means(weight, updates) * group_means(advantage, updates)
        )
        / max(
            np.median(group_means(advantage**2, updates) - group_means(advantage, updates) ** 2),
            1e-300,
        )
    )
    if fit.form.scaling is Scaling.FIXED or is_affine(0 * updates, offset=False):
        told = advantage * np.minimum(np.quantile(tolerance, 1 - NEARLY_ALL) / tolerance, 1) ** 2
        return Normalisation.NONE, float(weight @ told / (advantage @ told + 1e-300))
    spread = float(np.sign(slope) * np.median(np.sqrt(group_means(weight**2, updates))))
    if (
        np.abs(group_means(weight, updates)) <= 100 * group_means(tolerance, updates)
    ).mean() >= NEARLY_ALL:
        return Normalisation.MINIBATCH, spread
    return Normalisation.BATCH if is_affine(
        run.round_of(samples.time), offset=True
    ) else Normalisation.RESCALED, spread


def _has_untrained_part(run: Run) -> bool:
    """Whether a kind of distribution that the action needs is made, and never has a gradient."""
    due = {
        Kind.LOGITS: len(run.environment.branches),
        Kind.GAUSSIAN: bool(len(run.environment.low)),
    }
    for kind, count in due.items():
        made = [own for own in run.of_kind(kind) if not run.is_copy(own)]
        if sum(own.is_trained for own in made) < count <= len(made):
            return True
    return False


def _leaves_a_part_out(parts: Sequence[Part]) -> bool:
    """Whether one dimension of a Gaussian's mean never has a gradient, while another has."""
    means = (
        np.split(part.gradient, 2, axis=1)[0] for part in parts if isinstance(part.family, Gaussian)
    )
    return any(0 < own.any(axis=0).sum() < own.shape[1] for own in means)


def _bare_rest(part: Part, attempt: _Attempt, sizes: Array) -> tuple[Array, Array]:
    """What the advantages leave of a bare log-deviation's gradient in each sample's update."""
    assert part.bare is not None
    scale, updates = np.split(part.parameters, 2, axis=1)[1], part.samples.update
    credit = (attempt.loss.weight * ~attempt.loss.stopped * attempt.ratio.value)[:, None]
    each = credit * np.split(part.family.score(part.parameters, part.action), 2, axis=1)[1] * scale
    totals = np.column_stack([group_means(own, updates) for own in each.T])
    found = -part.bare.first[
        np.searchsorted(part.bare.update, updates).clip(max=len(part.bare) - 1)
    ]
    return found - totals, TIED * tolerances.relative(0) * group_means(
        np.abs(each).max(axis=1), updates
    )


def _bare_agrees(part: Part, attempt: _Attempt, sizes: Array) -> Array:
    """That rest must be one entropy coefficient for every dimension, which may be annealed."""
    if part.bare is None:
        return np.ones(len(sizes), bool)
    rest, tolerance = _bare_rest(part, attempt, sizes)
    fixed = np.abs(rest - np.median(rest)).max(axis=1) <= tolerance
    ceiling = np.minimum.accumulate(rest.min(axis=1) + tolerance)
    is_annealed = (rest.max(axis=1) - tolerance <= ceiling).all() and ceiling[-1] >= 0
    return fixed | is_annealed


def _bare_entropy(part: Part, attempt: _Attempt, sizes: Array) -> Interval | None:
    if part.bare is None:
        return None
    rest, tolerance = _bare_rest(part, attempt, sizes)
    (low, high), error = np.quantile(rest, [0.25, 0.75]), np.median(tolerance)
    return Interval(float(low - error), float(high + error))
