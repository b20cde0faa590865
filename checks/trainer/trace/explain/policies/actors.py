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
from ..tolerances import NEARLY_ALL, TIED
from .distributions import Categorical, Part
from .entropy import Entropy, explain_entropy
from .squashing import deviation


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
    soft = Entropy(np.ones(len(samples), bool))
    if any(run.samples(head).direct.any() for head in heads):
        soft = explain_entropy(run, actions, given, samples, total)
    rule = ActorRule(
        heads[0].name,
        coverage(run, samples, explained & soft.explained, residual=soft.residual),
        cadence(run, samples),
        twins if len(judged) > 1 else Twins.ONE,
        float(np.median(-total * group_sizes(samples.update))),
        soft.alpha,
        soft.correction,
        soft.epsilon,
        soft.alpha and deviation(run, actions),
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
