"""The distributions of policies, each with the derivatives that a loss may hold.

All derivatives are by the distribution's parameters: the logits, or the means and the deviations.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...recording import Array, Kind
from ..regression import robust
from ..returns.values import log_softmax
from ..rows.outputs import Outputs, Samples
from ..run import Run

# The correlation of a Gaussian with its own sign is 0.8, and milder bounds leave more.
_TOGETHER = 0.7


class Family(Protocol):
    """A kind of distribution."""

    def log_prob(self, parameters: Array, action: Array) -> Array: ...

    def score(self, parameters: Array, action: Array) -> Array:
        """The derivative of the log-probability."""

    def entropy(self, parameters: Array) -> Array:
        """The derivative of the entropy."""

    def divergences(self, parameters: Array, old: Array) -> tuple[Array, Array]:
        """The derivatives of KL(old || new) and of KL(new || old)."""


class Categorical:
    def log_prob(self, parameters: Array, action: Array) -> Array:
        return (self._logs(parameters) * self._chosen(parameters, action)).sum(axis=1)

    def score(self, parameters: Array, action: Array) -> Array:
        return self._chosen(parameters, action) - np.exp(self._logs(parameters))

    def entropy(self, parameters: Array) -> Array:
        return -self.expectation(parameters, self._logs(parameters))

    def divergences(self, parameters: Array, old: Array) -> tuple[Array, Array]:
        logs, earlier = self._logs(parameters), self._logs(old)
        return np.exp(logs) - np.exp(earlier), self.expectation(parameters, logs - earlier)

    def expectation(self, parameters: Array, values: Array) -> Array:
        """The derivative of the mean of fixed values: p (values - p . values)."""
        shares = np.exp(self._logs(parameters))
        return shares * (values - (shares * values).sum(axis=1, keepdims=True))

    def _logs(self, parameters: Array) -> Array:
        return log_softmax(np.maximum(parameters, -1e9)).clip(-700)

    def _chosen(self, parameters: Array, action: Array) -> Array:
        return np.where(np.isnan(action), np.nan, action == np.arange(parameters.shape[1]))


class Gaussian:
    def log_prob(self, parameters: Array, action: Array) -> Array:
        loc, scale = np.split(parameters, 2, axis=1)
        return (-(((action - loc) / scale) ** 2) / 2 - np.log(scale)).sum(axis=1)

    def score(self, parameters: Array, action: Array) -> Array:
        loc, scale = np.split(parameters, 2, axis=1)
        standard = (action - loc) / scale
        return np.hstack([standard / scale, (standard**2 - 1) / scale])

    def entropy(self, parameters: Array) -> Array:
        loc, scale = np.split(parameters, 2, axis=1)
        return np.hstack([0 * loc, 1 / scale])

    def divergences(self, parameters: Array, old: Array) -> tuple[Array, Array]:
        (loc, scale), (old_loc, old_scale) = np.split(parameters, 2, 1), np.split(old, 2, 1)
        gap = loc - old_loc
        forward = np.hstack([gap / scale**2, 1 / scale - (old_scale**2 + gap**2) / scale**3])
        return forward, np.hstack([gap / old_scale**2, scale / old_scale**2 - 1 / scale])


@dataclass(frozen=True)
class Evaluations:
    """A distribution at every row of one head, and at a spare last one.

    Attributes:
        scored: The action whose probability was asked for, or NaN.
    """

    outputs: Outputs
    parameters: Array
    scored: Array


@dataclass(frozen=True)
class Part:
    """One factor of a policy, such as a branch, with the samples of its losses.

    Attributes:
        evaluations: Of the trained head, and then of its copies.
        gradient: At the parameters. It is NaN where they have none, as a fixed deviation has not.
        sent: Its share of the action of each step.
        bare: The samples of a bare log-deviation, whose gradient is the sum over a batch.
    """

    family: Family
    samples: Samples
    evaluations: tuple[Evaluations, ...]
    gradient: Array
    sent: Array
    bare: Samples | None = None

    @property
    def parameters(self) -> Array:
        return self.evaluations[0].parameters[self.samples.row]

    @property
    def action(self) -> Array:
        scored = self.evaluations[0].scored[self.samples.row]
        return np.where(np.isnan(scored), self.sent[self.samples.obs], scored)

    def __getitem__(self, chosen: Array) -> Part:
        own = self.samples[chosen], self.evaluations, self.gradient[chosen], self.sent, self.bare
        return Part(self.family, *own)


def policy_parts(run: Run, heads: Sequence[Outputs]) -> list[Part]:
    """The trained distributions among these heads."""
    steps, environment = run.steps, run.environment
    parts, branch = [], 0
    for outputs in heads:
        samples = run.samples(outputs).merged()
        if outputs.kind is Kind.LOGITS and outputs.width in environment.branches[branch:]:
            branch = environment.branches.index(outputs.width, branch) + 1
            sent = np.where(
                steps.discrete[:, [branch - 1]] >= 0, steps.discrete[:, [branch - 1]], np.nan
            )
            parts.append(
                Part(Categorical(), samples, _evaluations(run, outputs, 1), samples.first, sent)
            )
        elif outputs.kind is Kind.GAUSSIAN and outputs.width == 2 * len(environment.low):
            gradient, width = samples.first.copy(), len(environment.low)
            gradient[:, width:] = gradient[:, width:] if gradient[:, width:].any() else np.nan
            own = _evaluations(run, outputs, width)
            parts.append(Part(Gaussian(), samples, own, gradient, steps.continuous.astype(float)))
    return parts


def written_by_hand(run: Run, heads: Sequence[Outputs]) -> Iterator[Part]:
    """Each way to read the last layers themselves as a distribution's parameters."""
    width, sent = len(run.environment.low), run.steps.continuous.astype(float)
    bare = [own for own in run.of_kind(Kind.PARAMETER) if own.width == width]
    for outputs in (own for own in heads if own.kind is Kind.LAYER):
        samples = run.samples(outputs).merged()
        if run.environment.branches == (outputs.width,):
            own = _evaluations(run, outputs, 1)
            yield Part(
                Categorical(),
                samples,
                own,
                samples.first,
                np.where(run.steps.discrete >= 0, run.steps.discrete, np.nan),
            )
        elif width and outputs.width == 2 * width:
            own = _evaluations(run, outputs, width)
            for each in own:
                each.parameters[:, width:] = np.exp(each.parameters[:, width:])
            gradient = samples.first / np.hstack(
                [np.ones((len(samples), width)), np.exp(samples.values[:, width:])]
            )
            yield Part(Gaussian(), samples, own, gradient, sent)
        elif outputs.width == width:
            gradient = np.hstack([samples.first, samples.first * np.nan])
            evaluations, actions = _evaluations(run, outputs, width), sent[samples.obs]
            scored = evaluations[0].scored[samples.row]
            scores_actions = _go_together(scored[:, 0], actions[:, 0])
            actions = np.where(np.isfinite(scored) & scores_actions, scored, actions)
            fixed = _fixed_deviation(samples, actions - samples.values)
            own = tuple(
                Evaluations(
                    each.outputs,
                    np.hstack([each.parameters, _deviations(each.outputs, bare, fixed)]),
                    each.scored if scores_actions else each.scored * np.nan,
                )
                for each in evaluations
            )
            yield Part(
                Gaussian(), samples, own, gradient, sent, run.samples(bare[0]) if bare else None
            )


def _go_together(subtracted: Array, sent: Array) -> bool:
    """Whether what is subtracted from an output is the action, perhaps before it was bounded.

    A critic's output has its target subtracted.
    """
    known = np.isfinite(subtracted + sent)
    return bool(known.sum() > 2 and np.corrcoef(subtracted[known], sent[known])[0, 1] > _TOGETHER)


def _evaluations(run: Run, outputs: Outputs, width: int) -> tuple[Evaluations, ...]:
    found = []
    for own in sorted(run.family(outputs), key=lambda other: other is not outputs):
        scored = np.full((len(own.values), width), np.nan)
        if own.head.scored.shape[1] == width:
            scored[:-1] = own.head.scored
        found.append(Evaluations(own, own.values.copy(), scored))
    return tuple(found)


def _deviations(outputs: Outputs, bare: list[Outputs], fixed: Array) -> Array:
    """For each row, the exponential of the bare parameter as the next loss found it."""
    if not bare:
        return np.tile(fixed, (len(outputs.values), 1))
    rows = np.searchsorted(bare[0].head.time, np.append(outputs.head.time, 0))
    return np.exp(bare[0].values[np.minimum(rows, len(bare[0].head.time) - 1)])


def _fixed_deviation(samples: Samples, gaps: Array) -> Array:
    """Under a probability ratio, L''_j / L'_j = sum_k gap_k / deviation_k^2 - 1 / gap_j.

    Without one the deviation only scales the gradient, and the actions' own spread will do.
    """
    spread = np.sqrt(np.nanmean(gaps**2, axis=0)) + 1e-12
    with np.errstate(divide="ignore", invalid="ignore"):
        summed = samples.second[:, 0] / samples.first[:, 0] + 1 / gaps[:, 0]
        tolerance = 1e-4 * (1 + gaps[:, 0] ** -2)
    precision = robust(summed, gaps, tolerance).shared
    fits = precision * spread**2 > 0.01
    return np.where(fits, np.abs(precision + 1e-300) ** -0.5, spread.mean())
