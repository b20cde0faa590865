"""Holds the policy that is trained against the one that acted, by their probability ratio."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind
from ...result import Sample
from ...rule import Mismatch, Mixup
from .. import tolerances
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import (
    FEWEST_FITTED_STEPS,
    FEWEST_SAMPLES,
    NEARLY_ALL,
    STANDARD_ERRORS,
    SYSTEMATIC,
    TIED,
)
from .distributions import Gaussian, Part


class Earlier(NamedTuple):
    """A part's distribution at an earlier time, for each sample, and the action scored then."""

    parameters: Array
    scored: Array
    time: Array


class Ratio(NamedTuple):
    """A probability ratio for each sample, with the distributions that it is against."""

    value: Array
    old: tuple[Array, ...]


def earlier(
    part: Part,
    before: Array,
    after: Array | int = 0,
    *,
    untracked: bool = False,
    earliest: bool = False,
) -> Earlier:
    """The latest or the earliest evaluation of each sample's observation, by any copy."""
    obs, count = part.samples.obs, len(part.samples)
    found = Earlier(part.parameters * np.nan, part.action * np.nan, np.full(count, -1))
    for own in part.evaluations:
        head = own.outputs.head
        among = ("untracked", ~head.tracked) if untracked else None
        rows = own.outputs.find(obs, before, after, earliest=earliest, among=among)
        better = (rows >= 0) & ((found.time < 0) | ((head.time[rows] > found.time) != earliest))
        found.parameters[better], found.scored[better] = (
            own.parameters[rows[better]],
            own.scored[rows[better]],
        )
        found.time[better] = head.time[rows[better]]
    return found


def when_acting(run: Run, part: Part) -> Earlier:
    obs = part.samples.obs
    return earlier(part, run.acted_at[obs], run.steps.shown_at[obs])


def ratios(run: Run, parts: Sequence[Part]) -> list[Ratio]:
    """Each ratio that the loss may hold, the likeliest first. Without one, it is 1 throughout."""
    samples, found = parts[0].samples, []
    acted = run.acted_at[samples.obs]
    now = sum(part.family.log_prob(part.parameters, part.action) for part in parts)
    for olds in (
        [when_acting(run, part) for part in parts],
        [earlier(part, samples.time, untracked=True) for part in parts],
        [earlier(part, samples.time, acted, earliest=True) for part in parts],
    ):
        then = sum(
            part.family.log_prob(
                old.parameters, np.where(np.isnan(old.scored), part.action, old.scored)
            )
            for part, old in zip(parts, olds, strict=True)
        )
        found.append(
            Ratio(np.exp(np.clip(now - then, -60, 60)), tuple(old.parameters for old in olds))
        )
    found.insert(1, found[0]._replace(value=np.ones(len(samples))))
    found = [own for own in found if np.isfinite(own.value).mean() >= NEARLY_ALL]
    recorded = recorded_ratio(run, parts[0])
    if np.isfinite(recorded).mean() >= NEARLY_ALL:
        found.sort(key=lambda own: float(np.nanmean(np.abs(np.log(own.value / recorded)) > 1e-3)))
        found.insert(1, found[0]._replace(value=recorded))
    distinct: list[Ratio] = []
    for own in found:
        if not any(
            np.allclose(own.value, other.value, 1e-4, 0, equal_nan=True) for other in distinct
        ):
            distinct.append(own)
    return distinct


def recorded_ratio(run: Run, part: Part) -> Array:
    """The ratio as the trainer computed it, where it took it as an exponential."""
    samples, found = part.samples, np.full(len(part.samples), np.nan)
    inputs, called = (
        own[samples.row] for own in (samples.outputs.head.input, samples.outputs.head.time)
    )
    for outputs in run.of_kind(Kind.RATIO):
        rows = outputs.of_input(inputs, samples.time)
        rows = np.where(outputs.head.time[rows] > called, rows, -1)
        while (before := outputs.of_input(inputs, outputs.head.time[rows]))[
            is_earlier := (rows >= 0) & (before >= 0) & (outputs.head.time[before] > called)
        ].size:
            rows = np.where(is_earlier, before, rows)  # A later one is a statistic.
        found = np.where(rows >= 0, outputs.values[rows, 0], found)
    return np.maximum(found, 1e-300)


def mismatches(run: Run, parts: Sequence[Part]) -> Iterator[tuple[Mismatch | Mixup, Sample | None]]:
    """Where acting and training differ, although nothing was learned in between."""
    samples, agree = parts[0].samples, np.ones(len(parts[0].samples), bool)
    obs, layers = samples.obs, samples.outputs.layers
    tolerance = TIED * tolerances.relative(samples.outputs.head.rounding)
    real, fresh = samples.first.any(axis=1) & ~run.is_dummy[obs], _is_fresh(run, samples)
    for part in parts:
        acted = when_acting(run, part)
        logs, same = _log_probs(part, acted)
        sent = part.sent[obs]
        drawn = np.where(
            np.isnan(acted.scored) & (not isinstance(part.family, Gaussian)), sent, acted.scored
        )
        other = real & (np.abs(part.action - drawn) > tolerance).any(axis=1)
        agree &= same & ~other
        if _often(obs, other):
            row = np.flatnonzero(other)[0]
            was_sent = (np.abs(part.action - sent)[other] <= tolerance).mean() >= NEARLY_ALL
            example = run.sample(obs[row], part.action[row, 0], drawn[row, 0])
            if was_sent:
                yield Mismatch.ACTION, example
            elif other.mean() >= SYSTEMATIC:
                yield Mixup.OTHER_ACTION, example
        differs = fresh & ~same & np.isfinite(logs[1])
        is_masked = [
            (own - own.max(axis=1, keepdims=True) < -50)
            for own in (part.parameters, acted.parameters)
        ]
        if not isinstance(part.family, Gaussian) and _often(
            obs, real & (is_masked[0] != is_masked[1]).any(axis=1) & np.isfinite(logs[1]) & fresh
        ):
            yield Mismatch.MASK, run.sample(obs[differs][0]) if differs.any() else None
        elif _often(obs, differs) and _carries_state(run, layers):
            row = np.flatnonzero(differs)[0]
            yield Mismatch.STATE, run.sample(obs[row], np.exp(logs[0][row] - logs[1][row]), 1)
        if isinstance(part.family, Gaussian) and (spread := _other_spread(run, part, acted)):
            yield Mismatch.DEVIATION, run.sample(obs[0], spread, 1)
    recorded = recorded_ratio(run, parts[0])
    off = fresh & agree & (np.abs(np.log(recorded)) > 100 * tolerance)
    if _often(obs, off):
        yield Mismatch.RECORD, run.sample(obs[off][0], recorded[off][0], 1)


def in_another_state(run: Run, parts: Sequence[Part]) -> Array:
    """Which samples a recurrent policy scores otherwise than when it acted, at the same weights."""
    samples = parts[0].samples
    differs = np.zeros(len(samples), bool)
    for part in parts if _carries_state(run, samples.outputs.layers) else ():
        logs, same = _log_probs(part, when_acting(run, part))
        differs |= ~same & np.isfinite(logs[1])
    return differs & _is_fresh(run, samples)


def _is_fresh(run: Run, samples: Samples) -> Array:
    """Whether each sample has a gradient, and the weights are still those that chose its action."""
    obs, layers = samples.obs, samples.outputs.layers
    # A recurrent state holds what older weights made of the episode so far.
    since = run.first_of_episode[obs] if _carries_state(run, layers) else obs
    called = samples.outputs.head.time[samples.row]
    has_learned = run.weights.changed_between(layers, run.steps.shown_at[since], called)
    return samples.first.any(axis=1) & ~run.is_dummy[obs] & ~has_learned


def _log_probs(part: Part, acted: Earlier) -> tuple[list[Array], Array]:
    """Of each sample's action, in the loss and when acting; and whether the two are the same."""
    logs = [part.family.log_prob(own, part.action) for own in (part.parameters, acted.parameters)]
    tolerance = TIED * tolerances.relative(part.samples.outputs.head.rounding)
    return logs, np.abs(logs[0] - logs[1]) <= tolerance * (1 + np.abs(logs[0]))


def _often(obs: Array, rows: Array) -> bool:
    return len(np.unique(obs[rows])) >= FEWEST_FITTED_STEPS


def _carries_state(run: Run, layers: tuple[int, ...]) -> bool:
    recurrent = any(run.networks.layers[own].recurrent for own in run.weights.with_upstream(layers))
    return recurrent and not run.is_noisy(layers)


def _other_spread(run: Run, part: Part, acted: Earlier) -> float | None:
    """The spread of the actions, in scored deviations, if it is certainly not 1."""
    _, once = np.unique(part.samples.obs, return_index=True)
    loc, scale = np.split(acted.parameters[once], 2, axis=1)
    actions, obs = part.action[once], part.samples.obs[once]
    standard = (actions - loc) / scale
    known = np.isfinite(standard).all(axis=1)
    at_bounds = np.isin(actions, [*run.environment.low, *run.environment.high, -1, 1]).any()
    if known.sum() < 2 * FEWEST_SAMPLES or at_bounds or not standard[known].any():
        return None
    # Noise that lasts from step to step, as gSDE's does, gives far fewer independent draws.
    by_step = np.full((len(run.steps.copy), standard.shape[1]), np.nan)
    by_step[obs] = standard
    lasting = abs(np.nanmean(by_step[run.previous[obs]] * standard) / np.nanmean(standard**2))
    if not lasting * np.sqrt(standard[known].size) < STANDARD_ERRORS / 2:
        return None
    log_variance = np.log(np.mean(standard[known] ** 2))
    is_other = abs(log_variance) > STANDARD_ERRORS * np.sqrt(2 / standard[known].size)
    return float(np.exp(log_variance / 2)) if is_other else None
