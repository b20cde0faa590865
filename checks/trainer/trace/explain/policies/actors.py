"""Explains a policy trained through a critic: deterministic, reparameterised or discrete."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind, Use
from ...rule import ActorRule, Drift, Twins
from .. import tolerances
from ..regression import group_sizes, robust
from ..returns.values import Query, Timing, ValueHead, combined, groups
from ..rows.coverage import cadence, coverage
from ..rows.outputs import Outputs, Samples
from ..run import Run
from ..tolerances import NEARLY_ALL, SAME_FIGURE, TIED
from .distributions import Categorical, Part
from .squashing import gaussian, squashing


class Actor(NamedTuple):
    """An actor's rule, its heads, the critics that judge it, and the actions given to them."""

    rule: ActorRule
    heads: tuple[Outputs, ...]
    critics: tuple[ValueHead, ...]
    actions: Outputs | None = None


def explain_actor(
    run: Run, actions: Outputs, trained: Sequence[Outputs], critics: Sequence[ValueHead]
) -> Actor | None:
    """L = -c Q(s, a(s)) + alpha log pi(a | s). The chain rule takes the first to the actor."""
    judged = [(critic, _judging(run, critic, actions)) for critic in critics]
    judged = [(critic, samples) for critic, samples in judged if len(samples)]
    heads = tuple(
        own
        for own in trained
        if own.kind is not Kind.ACTION and set(run.own(own)) & set(actions.layers)
    )
    if not judged or not heads:
        return None
    samples = judged[0][1]
    if any(not np.array_equal(own.update, samples.update) for _, own in judged):
        judged = judged[:1]
    twins, total, explained = _twins([own for _, own in judged])
    given = judged[0][0].outputs.head.given[samples.row, 1]
    same = (
        run.roster.lead(actions.obs[given]) == run.roster.lead(samples.obs)
    ).mean() > 1 - NEARLY_ALL
    alpha = correction = None
    residual = 0.0
    if any(run.samples(head).direct.any() for head in heads):
        fits, residual, alpha, correction = _entropy_terms(run, actions, given, samples, total)
        explained &= fits
    rule = ActorRule(
        heads[0].name,
        coverage(run, samples, explained, residual=residual),
        cadence(run, samples),
        twins if len(judged) > 1 else Twins.ONE,
        float(np.median(-total * group_sizes(samples.update))),
        alpha,
        correction,
        bool(same),
        where=run.where(heads[0].layers, Use.CALLED),
    )
    backward = run.networks.weights
    line = backward.lines[backward.line[np.searchsorted(backward.time, samples.time[0])]]
    return Actor(
        dataclasses.replace(rule, where=line), heads, tuple(own for own, _ in judged), actions
    )


def explain_discrete_actor(run: Run, part: Part, critics: Sequence[ValueHead]) -> Actor | None:
    """L = sum_a pi(a | s) (alpha log pi(a | s) - c Q(s, a)) (Christodoulou 2019)."""
    samples, family = part.samples, Categorical()
    query = Query(samples.obs, samples.time, 0 * samples.since, samples.position, samples.obs)
    width, sizes = samples.outputs.width, group_sizes(samples.update)
    pull = -part.gradient * sizes[:, None]
    tolerance = tolerances.relative(samples.outputs.head.rounding) * (
        np.abs(pull).max(axis=1) + np.abs(pull).mean()
    )
    best = None
    for group, twins in groups(run, [critic for critic in critics if critic.actions == width]):
        values = combined(
            np.array([own.table[own.find(query, Timing.FRESH)] for own in group]), twins
        )
        own_tolerance = np.repeat(
            tolerance
            * (
                1
                + np.nan_to_num(np.abs(values).max(axis=1) / (np.abs(pull).mean() + 1e-12))
                / TIED**2
            ),
            width,
        )
        columns = (
            family.expectation(part.parameters, values).reshape(-1, 1),
            family.entropy(part.parameters).reshape(-1, 1),
        )
        solved = robust(
            pull.ravel(), columns[0], own_tolerance, columns[1], np.repeat(samples.update, width)
        )
        explained = (np.abs(solved.residual) <= own_tolerance).reshape(-1, width).all(axis=1)
        covered = coverage(
            run, samples, np.asarray(explained), freedom=len(np.unique(samples.update))
        )
        if (
            covered.exact
            and solved.shared[0]
            and (best is None or covered.strays < best.rule.coverage.strays)
        ):
            alphas = solved.own[:, 0] / abs(solved.shared[0])
            residual = np.abs(solved.residual.reshape(-1, width)[explained]).max() / pull.std()
            rule = ActorRule(
                samples.outputs.name,
                dataclasses.replace(covered, residual=float(residual)),
                cadence(run, samples),
                twins or Twins.ONE,
                float(solved.shared[0]),
                Drift(float(alphas[0]), float(alphas[-1])),
                where=run.where(samples.outputs.layers, Use.WEIGHTED, Use.COMPARED),
            )
            best = Actor(rule, (samples.outputs,), group)
    return best


def _judging(run: Run, critic: ValueHead, actions: Outputs) -> Samples:
    """A critic's rows that value this actor's actions, in the losses that reach the actor."""
    samples, (heads, rows) = run.samples(critic.outputs), critic.outputs.head.given.T
    own = (heads[samples.row] == run.outputs.index(actions)) & actions.head.tracked[
        rows[samples.row] % len(actions.obs)
    ]
    return samples[own & (actions.obs[rows[samples.row] % len(actions.obs)] >= 0)]


def _twins(judged: list[Samples]) -> tuple[Twins, Array, Array]:
    """How the critics are combined, the whole gradient of each sample, and which samples fit."""
    values = np.array([own.values[:, 0] for own in judged])
    slopes = np.array([own.first[:, 0] for own in judged])
    total, samples = slopes.sum(axis=0), judged[0]
    usual = np.median(total * group_sizes(samples.update)) / group_sizes(samples.update)
    tolerance = tolerances.relative(samples.outputs.head.rounding) * np.abs(usual)
    found = []
    for twins in (Twins.MIN, Twins.MEAN, Twins.MAX):
        chosen = np.ones_like(values) if twins is Twins.MEAN else values == combined(values, twins)
        due = usual * chosen / np.maximum(chosen.sum(axis=0), 1)
        fits = (np.abs(slopes - due) <= tolerance).all(axis=0)
        found.append(
            (
                twins,
                total,
                fits | ((np.ptp(values, axis=0) == 0) & (np.abs(total - usual) <= tolerance)),
            )
        )
    first_only = (np.abs(slopes[0] - usual) <= tolerance) & ~slopes[1:].any(axis=0)
    return max([*found, (Twins.ONE, total, first_only)], key=lambda own: own[2].sum())


def _entropy_terms(
    run: Run, actions: Outputs, given: Array, samples: Samples, total: Array
) -> tuple[Array, float, Drift | None, float | None]:
    """With u = loc + scale noise, log pi has the slopes (2 tanh u, 2 tanh(u) noise - 1 / scale)."""
    squashed, normal = squashing(run, actions), gaussian(run, actions)
    if squashed is None or normal is None:
        return np.zeros(len(samples), bool), 0.0, None, None
    drawn, loc, scale = squashed.drawn[given], normal.loc[given], normal.scale[given]
    noise, width = (drawn - loc) / scale, actions.width
    found = np.hstack(
        [
            _gradient_at(run.samples(head), rows[given], samples.update)
            for head, rows in normal.heads
        ]
    )
    if normal.heads[0][0].kind is not Kind.GAUSSIAN:
        found[:, width:] /= scale
    through = _summed_over_critics(run.samples(actions), actions.head.input[given], samples.update)
    through = through * squashed.scale * squashed.slope[given]
    rest = (found - np.hstack([through, through * noise])) / np.abs(total)[:, None].clip(1e-300)
    jacobian = np.hstack([2 * np.tanh(drawn), 2 * np.tanh(drawn) * noise])
    density = np.hstack([0 * scale, -1 / scale])
    updates, rounding = (
        np.repeat(samples.update, 2 * width),
        tolerances.relative(samples.outputs.head.rounding),
    )
    size = np.abs(found / total[:, None].clip(max=-1e-300)) if (total < 0).all() else np.abs(rest)
    rough = (
        np.abs(
            robust(
                rest.ravel(),
                rest.reshape(-1, 1)[:, :0],
                np.ones(rest.size),
                np.column_stack([jacobian.ravel(), density.ravel()]),
                updates,
                2,
            ).own
        )
        .max(axis=1)
        .reshape(rest.shape)
    )
    # The density's slope by the mean is two terms of noise / scale that cancel.
    cancelled = np.tile((1 + noise**2 + np.abs(drawn * noise) / scale / TIED) / scale, 2)
    doubt = np.tile(squashed.doubt[given], 2) * np.abs(jacobian)
    tolerance = (
        rounding
        * (size + rough * cancelled + np.abs(np.tile(through, 2) / total[:, None]) * cancelled)
        + rough * doubt
        + 1e-12
    ).ravel()
    solved = robust(
        rest.ravel(),
        rest.reshape(-1, 1)[:, :0],
        tolerance,
        np.column_stack([jacobian.ravel(), density.ravel()]),
        updates,
    )
    fits = (np.abs(solved.residual) <= tolerance).reshape(rest.shape).all(axis=1)
    on_jacobian, alpha = solved.own[:: 2 * width].T
    errors = np.abs(solved.residual.reshape(rest.shape))[fits & (doubt.max(axis=1) < SAME_FIGURE)]
    residual = float(errors.max(initial=0) / (np.nanstd(size) + 1e-300))
    is_there = max(np.median(np.abs(alpha)), np.median(np.abs(on_jacobian))) > SAME_FIGURE / 10
    correction = (
        float(np.median(on_jacobian / np.where(np.abs(alpha) > 1e-6, alpha, 1e-6)))
        if is_there
        else None
    )
    return fits, residual, Drift(float(alpha[0]), float(alpha[-1])), correction


def _gradient_at(samples: Samples, rows: Array, updates: Array) -> Array:
    """The gradient at these rows in these updates, or NaN."""
    size = len(samples.outputs.obs)
    keys, wanted = samples.update * size + samples.row, updates * size + rows
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    found = np.vstack([samples.first, np.full(samples.first.shape[1], np.nan)])
    return found[np.where(np.append(keys, -1)[places] == wanted, places, -1)]


def _summed_over_critics(samples: Samples, inputs: Array, updates: Array) -> Array:
    """The gradient at an action, of which each critic was given a view of its own."""
    own = samples.outputs.head.input[samples.row]
    size = max(own.max(initial=0), inputs.max()) + 1
    keys, inverse = np.unique(
        np.append(samples.update * size + own, updates * size + inputs), return_inverse=True
    )
    totals = np.zeros((len(keys), samples.first.shape[1]))
    np.add.at(totals, inverse[: len(own)], samples.first)
    return totals[inverse[len(own) :]]
