"""Explains one critic: its loss, the return in its targets, and its clip."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind, Use
from ...result import Sample
from ...rule import Clip, Coverage, CriticRule, Loss, Mixup, NextValue, Scaling
from ..clips import TIGHTEST_CLIP, value_clip
from ..regression import group_means, group_sizes, robust
from ..returns.fit import Fit, Targets
from ..returns.reading import Reading, read_return
from ..returns.search import find_return
from ..returns.values import Query, Source, Timing, ValueHead, find_rows
from ..rows.coverage import cadence, coverage, replays, without_padding
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import FEWEST_SAMPLES, SAME_FIGURE
from . import mixups
from .distributional import categorical, quantile
from .losses import Inverted, regression

#: The forms of loss. The first that applies to a head is taken.
LOSSES = (regression, categorical, quantile)

_SCALINGS = (Scaling.FIXED, Scaling.REWARDS, Scaling.WHOLE)
# A head may be in so many losses at once, such as a 1-step and an n-step one.
_MOST_LOSSES = 3


class Critic(NamedTuple):
    """A critic's rule, with what the explanation of other heads needs of it."""

    rule: CriticRule
    head: ValueHead
    samples: Samples
    fits: tuple[Fit, ...] = ()
    sources: tuple[Source, ...] = ()
    inverted: Inverted | None = None


class _Explained(NamedTuple):
    fit: Fit
    reading: Reading
    rows: Array


def own_samples(run: Run, head: ValueHead) -> Samples:
    """The rows of a head's own losses, and not of those in which it only judges an actor."""
    samples = run.samples(head.outputs)
    tracked = [own.head.tracked & bool(own.layers) & (own.obs >= 0) for own in run.outputs]
    judges = np.nan_to_num(head.at_action(tracked))[samples.row] > 0
    judges &= head.takes_action
    curved = group_means(np.asarray(samples.second.any(axis=1)), samples.update) > 0
    is_own = curved | (not curved.any()) | _is_clipped_whole(run, samples)
    return without_padding(run, samples[~judges & is_own])


def _is_clipped_whole(run: Run, samples: Samples) -> Array:
    """Whether an update pulls at no value, and all have moved so far that a clip may be why."""
    is_still = group_means(samples.pulled, samples.update) == 0
    if not is_still.any() or samples.outputs.width > 1 or replays(run, samples):
        return np.zeros(len(samples), bool)
    has_moved = np.abs(samples.values[:, 0] - _acted_values(run, samples)) >= TIGHTEST_CLIP
    return is_still & (group_means(~has_moved, samples.update) == 0)


def explain_critic(
    run: Run,
    head: ValueHead,
    samples: Samples,
    heads: list[ValueHead],
    sources: Sequence[Source],
    hint: Fit | None,
) -> Critic:
    """Find the rule that reproduces a head's gradients, or say how far one does."""
    layers = head.outputs.layers
    rule = CriticRule(
        head.outputs.name,
        coverage(run, samples, np.zeros(len(samples), bool)),
        cadence(run, samples),
        where=run.where(layers, Use.BROADCAST, Use.COMPARED),
    )
    if mixups.flows_into_next_values(samples):
        return Critic(dataclasses.replace(rule, mixups={Mixup.NOT_DETACHED: None}), head, samples)
    inverted = next(filter(None, (form(run, head, samples, heads) for form in LOSSES)), None)
    if inverted is None:
        return Critic(rule, head, samples)
    rule = _with_loss(rule, samples, inverted)
    is_step = run.is_step(samples.obs, samples.time)
    targets = Targets(samples, inverted.target, inverted.tolerance, np.zeros((len(samples), 0)))
    if wrong := dict(mixups.of_targets(run, samples, inverted)):
        return Critic(dataclasses.replace(rule, mixups=wrong), head, samples)
    if found := _of_next_head(run, targets, sources, head):
        source, explained = found
        rule = dataclasses.replace(
            rule, coverage=coverage(run, samples, explained), of_next_head=True
        )
        return Critic(rule, head, samples, sources=(source,))
    steady, parts = _steady_returns(run, targets, is_step, sources, hint)
    if not parts:
        return Critic(rule, head, samples)
    covered, clip = _covered(run, samples, inverted, parts, steady)
    if not covered.exact:
        return Critic(dataclasses.replace(rule, coverage=covered), head, samples)
    found_mixups: dict[Mixup, Sample | None] = dict.fromkeys(inverted.mixups)
    if head.actions > 1:
        own = is_step & samples.pulled
        sent = run.steps.discrete[samples.obs[own], 0]
        found_mixups |= mixups.other_action(run, samples.obs[own], inverted.action[own], sent)
    returns = tuple(part.reading.rule for part in parts)
    rule = dataclasses.replace(
        rule, coverage=covered, returns=returns, clip=clip, mixups=found_mixups
    )
    fits = tuple(part.fit for part in parts)
    used = (part.fit.form.source for part in parts if part.reading.rule.value)
    return Critic(rule, head, samples, fits, tuple(filter(None, used)), inverted)


def _with_loss(rule: CriticRule, samples: Samples, inverted: Inverted) -> CriticRule:
    weight, curved = inverted.weight, np.isfinite(inverted.target) & (inverted.weight != 0)
    if not curved.any():
        return rule
    usual = group_means(weight, samples.update, curved)[curved]
    rounding = max(10 * SAME_FIGURE, 8 * samples.outputs.head.rounding)
    weighted = np.quantile(np.abs(weight[curved] / usual - 1), 0.75) > rounding
    # The squared error's curvature is 2, and that of the other losses 1.
    totals = usual * group_sizes(samples.update)[curved] / (1 + (inverted.loss is Loss.SQUARED))
    return dataclasses.replace(
        rule,
        loss=inverted.loss,
        coefficient=None if weighted else float(np.median(totals)),
        huber_delta=inverted.huber_delta,
        weighted=bool(weighted),
        reach=float(np.abs(inverted.output - inverted.target)[curved].max()),
    )


def _steady_returns(
    run: Run, targets: Targets, is_step: Array, sources: Sequence[Source], hint: Fit | None
) -> tuple[Array, list[_Explained]]:
    """The returns, and which samples follow them. A start-up phase may follow another rule."""
    samples, everything = targets.samples, np.ones(len(is_step), bool)
    parts = _returns(run, targets, is_step, sources, hint)
    copies = (
        own.outputs.layers for source in sources for own in source.heads if run.is_copy(own.outputs)
    )
    synced = run.weights.first_move({layer for layers in copies for layer in layers})
    later = samples.time > (synced or 0)
    later = later if 0 < later.mean() < 0.95 else samples.update > np.median(samples.update)
    if (
        _is_settled(parts)
        or (is_step & later).sum() < 2 * FEWEST_SAMPLES
        or not replays(run, samples)
    ):
        return everything, parts
    late = _returns(run, targets, is_step & later, sources, parts[0].fit if parts else None)
    return (later, late) if _is_settled(late) else (everything, parts)


def _is_settled(parts: list[_Explained]) -> bool:
    return bool(parts) and all(own.fit.share == 1 for own in parts)


def _returns(
    run: Run, targets: Targets, chosen: Array, sources: Sequence[Source], hint: Fit | None
) -> list[_Explained]:
    """One return for all the chosen samples, or else one for each call of an update."""
    ordinal = targets.samples.ordinal
    calls = [chosen & (ordinal == call) for call in range(ordinal.max(initial=0) + 1)]
    apart = 1 < len(calls) <= _MOST_LOSSES and min(own.sum() for own in calls) >= FEWEST_SAMPLES
    apart = apart and np.median(targets.samples.outputs.size[targets.samples.row]) > 1
    parts = []
    for rows in calls if apart else [chosen]:
        fit = find_return(run, targets[rows], sources, _SCALINGS, hint)
        if fit is not None:
            parts.append(
                _Explained(fit, read_return(run, fit, is_advantage=False), np.flatnonzero(rows))
            )
    return parts


def _covered(
    run: Run, samples: Samples, inverted: Inverted, parts: list[_Explained], steady: Array
) -> tuple[Coverage, Clip | None]:
    due, explained = np.full(len(samples), np.nan), np.zeros(len(samples), bool)
    for part in parts:
        due[part.rows], explained[part.rows] = part.reading.prediction, part.reading.explained
    known, slack = np.isfinite(inverted.target), inverted.tolerance
    explained |= ~known & (due >= inverted.low - slack) & (due <= inverted.high + slack)
    stopped, clip = ~samples.pulled, None
    if not replays(run, samples) and samples.outputs.width == 1:
        old = _acted_values(run, samples)
        clip, agrees = value_clip(inverted.output, old, due, stopped, samples.update)
        clip = dataclasses.replace(clip, where=run.where(samples.outputs.layers, Use.BOUNDED))
        explained &= agrees
    else:
        explained &= ~stopped
    errors = np.abs(due - inverted.target)[explained & known]
    return coverage(
        run,
        samples[steady],
        explained[steady],
        residual=float(
            errors.max(initial=0) / (np.nanstd(inverted.target - inverted.output) + 1e-300)
        ),
        freedom=sum(part.fit.freedom for part in parts),
        found=inverted.target[steady],
        due=due[steady],
        start_up=len(np.unique(samples.update[~steady])),
        telling=known[steady],
    ), clip


def _acted_values(run: Run, samples: Samples) -> Array:
    """Each sample's value as it was stored with its rollout."""
    outputs, never = samples.outputs, np.zeros(len(samples), int)
    query = Query(samples.obs, samples.time, never, samples.position, samples.obs)
    stored = find_rows(outputs, query, Timing.STORED)
    first = find_rows(outputs, query._replace(after=run.steps.shown_at[samples.obs]), Timing.ACTED)
    return outputs.values[np.where(stored >= 0, stored, first), 0]


def _of_next_head(
    run: Run, targets: Targets, sources: Sequence[Source], head: ValueHead
) -> tuple[Source, Array] | None:
    """V(s) = Q(s, a) - alpha log pi(a | s), as in the first SAC (Haarnoja et al. 2018, eq. 6)."""
    if head.actions > 1 or head.takes_action or head.outputs.kind is Kind.MIXER:
        return None
    samples = targets.samples
    for source in sources:
        if source.timing is Timing.FRESH and source.choice is not NextValue.STATE:
            found = source.evaluate(run, Query.of(samples))
            tolerance, entropy = targets.tolerance + found.doubt, found.entropy[:, None]
            rest = targets.value - found.value
            solved = robust(rest, entropy[:, :0], tolerance, entropy, samples.update)
            explained = np.abs(solved.residual) <= tolerance
            if coverage(run, samples, explained, freedom=len(np.unique(samples.update))).exact:
                return source, explained
    return None
