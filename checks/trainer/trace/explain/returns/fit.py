"""Fits one form of return to the targets.

Every form is a discounted sum, along a path, of terms that each step has:

    y = sum_k decay^k (scale r + offset + sum_e [ending_k = e] w_e . terms_k) + baseline V(s)

GAE has the weight gamma - decay on V(s') within an episode (Schulman et al. 2016), and an n-step
return has decay = gamma. All but the decay is linear, and that is found by Gauss-Newton steps.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from ...recording import BLANK, Array, Ending
from ...rule import Order, Reward, Scaling
from ..regression import group_means, least_squares, robust, trimmed
from ..rows.outputs import Samples
from ..run import Run
from ..teams.rewards import Pay
from ..tolerances import NEARLY_ALL
from .padding import value_after_padding
from .paths import Paths, Shape, paths
from .values import Query, Source

_STEPS = 16
# The first steps find the decay roughly, before any sample is set aside as a stray.
_UNTRIMMED_STEPS = 2
# A step that leaves more than this share of the error shows that no exact fit is near.
_PROGRESS = 0.8
_LONGEST_STEP, _LARGEST_DECAY, _USUAL_DECAY = 0.3, 1.25, 0.9


class Term(Enum):
    """What a step may add to a return."""

    REWARD = "r"
    CONSTANT = "1"
    NEXT = "V(s')"
    START = "V(start)"
    OWN = "V(s)"
    ENTROPY = "H(s')"
    PADDING = "V(padding)"
    #: The sample's own value, which is in no sum.
    BASELINE = "baseline"


#: A term at one ending, or with `None` at every step.
Column: TypeAlias = tuple[Term, "Ending | None"]
REWARD: Column = (Term.REWARD, None)
CONSTANT: Column = (Term.CONSTANT, None)
BASELINE: Column = (Term.BASELINE, None)


@dataclass(frozen=True)
class Targets:
    """What a return should reproduce.

    Attributes:
        value: For each sample, or NaN where the loss does not tell it.
        tolerance: How far rounding may have moved that.
        others: Columns that may be in it besides, with any weight.
    """

    samples: Samples
    value: Array
    tolerance: Array
    others: Array

    def __getitem__(self, chosen: Array) -> Targets:
        return Targets(*(own[chosen] for own in vars(self).values()))


class Form(NamedTuple):
    """A form of return, with its weights left open.

    Attributes:
        own_source: If V(s) within the sum is another evaluation than V(s'), where it comes from.
        baseline: Likewise for the sample's own value, as where V(s') is a target network's.
        free: Whether each ending has a weight on every term, and not only on V(s').
        many_strays: Whether up to half of the targets may follow some other rule.
        rescaled: For each round, the scale and the shift of the rewards, as another head had them.
        padded: If a sum goes on through the padding after a termination, with which decay.
    """

    source: Source | None
    shape: Shape
    scaling: Scaling = Scaling.FIXED
    pay: Pay = Pay()
    own_source: Source | None = None
    baseline: Source | None = None
    free: bool = False
    many_strays: bool = False
    rescaled: tuple[tuple[int, float, float], ...] = ()
    padded: float | None = None

    @property
    def sums_differences(self) -> bool:
        """Whether each step takes off its own value, which the next one does not put back."""
        return self.own_source is not None or self.shape.order in (Order.PREVIOUS, Order.FLATTENED)


@dataclass
class Fit:
    """A form with its weights.

    Attributes:
        rewards: The weight of the rewards, for each sample.
        shift: What its update adds to each reward, before that weight.
        stretch: How many units of the sums make one of the target, for each sample.
        residual, tolerance: In the target's units. The first is NaN where the target is.
        ties: Other forms that reproduce as many.
    """

    form: Form
    targets: Targets
    terms: Terms
    decay: float
    decay_error: float
    weights: dict[Column, float]
    errors: dict[Column, float]
    rewards: Array
    shift: Array | float
    stretch: Array
    prediction: Array
    residual: Array
    tolerance: Array
    freedom: int
    ties: list[Form] = field(default_factory=list)

    @property
    def paths(self) -> Paths:
        return self.terms.paths

    @cached_property
    def sums(self) -> dict[Column, Array]:
        """Each column summed along each sample's path, whether it has a weight or not."""
        table = np.nan_to_num(self.terms.table(self.terms.columns))
        sums = self.paths.sums(table, self.decay)[self.paths.roots]
        return dict(zip(self.terms.columns, sums.T, strict=True)) | {BASELINE: self.terms.baseline}

    @cached_property
    def missing(self) -> dict[Column, Array]:
        """Likewise, whether the trainer never computed a value in that sum."""
        table = np.isnan(self.terms.table(self.terms.columns)).astype(float)
        return dict(
            zip(
                self.terms.columns, self.paths.sums(table, 1.0)[self.paths.roots].T > 0, strict=True
            )
        )

    @cached_property
    def misfit(self) -> Array:
        """The error of each known target, over its tolerance."""
        return (np.abs(self.residual) / self.tolerance)[np.isfinite(self.targets.value)]

    @cached_property
    def share(self) -> float:
        """Of the known targets beyond those that free weights absorb, how many are reproduced."""
        spare = len(self.misfit) - self.freedom
        return float(((self.misfit <= 1).sum() - self.freedom) / spare) if spare > 0 else 0.0

    @cached_property
    def basis(self) -> Array:
        """The return without its rewards, and its rewards."""
        rest = sum(
            (w * self.sums[own] for own, w in self.weights.items() if own != REWARD),
            0 * self.rewards,
        )
        return np.column_stack([rest, self.sums[REWARD] + self.shift * self.sums[CONSTANT]])

    @cached_property
    def whole(self) -> Array:
        """The return itself, before any scale and offset that an update gives to all of it."""
        rest, rewards = self.basis.T
        return rest + self.rewards * rewards


class Terms:
    """The terms of each node of some paths.

    Attributes:
        alpha: For each sample, the weight of the entropy that its values hold, if they hold any.
        doubt: How far off that entropy may be.
    """

    def __init__(self, run: Run, targets: Targets, form: Form) -> None:
        samples, steps = targets.samples, run.steps
        self.paths = own = paths(run, samples, form.shape, form.source)
        self.doubt, self.alpha = np.zeros(len(own.step)), None
        self.values = {
            Term.REWARD: _rewards(run, samples, own, form.pay),
            Term.CONSTANT: 1.0 + self.doubt,
        }
        if form.rescaled:
            rounds, *figures = np.transpose(form.rescaled)
            own_rounds = run.round_of(samples.time[own.sample])
            scale, shift = (np.interp(own_rounds, rounds, each) for each in figures)
            self.values[Term.REWARD] = scale * (self.values[Term.REWARD] + shift)
        self.baseline = np.zeros(len(samples))
        if form.source is None:
            return
        following = _following(run, own.step, form.shape.order)
        found = form.source.evaluate(run, own.query(samples, following))
        starts = np.where(steps.final[following], steps.following[following], -1)
        start = form.source.evaluate(run, own.query(samples, starts))
        mine = form.own_source or form.source
        query = paths(run, samples, form.shape, mine) if form.own_source else own
        query = Paths(
            own.step, own.ending, own.successor, own.sample, own.roots, query.before, query.after
        )
        current = mine.evaluate(run, query.query(samples, own.step))
        alpha = np.zeros(len(samples))
        if form.shape.horizon and (found.entropy.any() or current.entropy.any()):
            soft = (
                found
                if np.isfinite(found.value).mean() >= np.isfinite(current.value).mean()
                else current
            )
            self.alpha = alpha = self._alpha(targets, form, soft.value, soft.entropy, soft.doubt)
        weight = alpha[own.sample]
        for term, values in ((Term.NEXT, found), (Term.START, start), (Term.OWN, current)):
            self.values[term] = values.value + weight * values.entropy
        if run.roster.size > 1 and (form.source.heads[-1].outputs.obs == BLANK).any():
            padding = own.query(samples, np.full(len(own.step), run.roster.padding))
            self.values[Term.PADDING] = form.source.evaluate(run, padding).value
        if form.padded is not None:
            last = value_after_padding(run, samples, own, form.source, form.shape, form.padded)
            self.values[Term.PADDING] = np.where(
                own.ending == Ending.TERMINATED, last, self.values.get(Term.PADDING, np.nan)
            )
        self.values[Term.ENTROPY] = weight * found.entropy
        self.doubt = np.abs(weight) * np.maximum(found.doubt, start.doubt)
        baseline = self.values[Term.OWN][own.roots]
        if form.baseline is not None:
            baseline = form.baseline.evaluate(run, Query.of(samples)).value
        self.baseline = np.nan_to_num(baseline)

    @cached_property
    def columns(self) -> list[Column]:
        endings = list(map(Ending, np.unique(self.paths.ending)))
        return [REWARD, CONSTANT, *product(self.values, endings)]

    def table(self, columns: list[Column]) -> Array:
        """A row for each node."""
        own, endings = self.values, self.paths.ending
        return np.column_stack(
            [
                own[term] if at is None else np.where(endings == at, own[term], 0.0)
                for term, at in columns
            ]
        )

    def _alpha(
        self, targets: Targets, form: Form, value: Array, entropy: Array, doubt: Array
    ) -> Array:
        """The temperature of each update, from the samples that reach their horizon."""
        own, count = self.paths, len(targets.samples)
        node, rewards = own.roots, []
        for _ in range(form.shape.horizon or 0):
            rewards.append(self.values[Term.REWARD][node])
            last, node = node, own.successor[node]
        reaches = own.ending[last] == Ending.HORIZON
        varying = [entropy[last], *rewards[: form.scaling is not Scaling.FIXED]]
        solution = robust(
            np.where(reaches & (last >= 0), targets.value, np.nan),
            np.column_stack([value[last], *rewards]),
            targets.tolerance + doubt[last],
            np.column_stack(varying),
            targets.samples.update,
        )
        discount = solution.shared[0]
        return solution.own[:, 0] / discount if abs(discount) > 1e-3 else np.zeros(count)


def next_values(run: Run, samples: Samples, own: Paths, shape: Shape, source: Source) -> Array:
    """The soft values that a return would take where episodes go on, or NaN if none was computed.

    A return of one step may take its own value in their place.
    """
    inside = own.ending == (Ending.HORIZON if shape.horizon else Ending.NONE)
    if not inside.any():
        return np.zeros(0)
    places = [_following(run, own.step, shape.order), *[own.step] * (shape.horizon == 1)]
    for obs in places:
        query = Query(*(column[inside] for column in own.query(samples, obs)))
        found = source.evaluate(run, query)
        values = found.value + found.entropy
        if np.isfinite(values).mean() >= NEARLY_ALL:
            break
    return values


def fit(
    run: Run,
    targets: Targets,
    form: Form,
    terms: Terms | None = None,
    decay: float | None = None,
    trusted: Array | None = None,
) -> Fit:
    """Find the weights and the decay under which most targets are reproduced.

    The search starts from that `decay`, and from the `trusted` targets.
    """
    if form.pay.reward is Reward.BATCH_MEAN:  # An update's own offset would absorb it, and fit all.
        form = form._replace(scaling=Scaling.FIXED)
    terms = terms or Terms(run, targets, form)
    own, is_known = terms.paths, np.isfinite(targets.value)
    fitted = [column for column in terms.columns if _has_weight(column, form)]
    tolerance = targets.tolerance + own.sums(terms.doubt, 1.0)[own.roots]
    problem = _Problem(
        terms,
        np.nan_to_num(terms.table(fitted)),
        targets,
        tolerance,
        form,
        ~_cut_short(run, targets) if trusted is None else trusted,
    )
    if form.shape.horizon == 1:
        solved, decay, decay_error = problem.solve(None)
    else:
        solved, decay, decay_error = problem.solve(_USUAL_DECAY if decay is None else decay)
    names, alphas = (
        [*fitted, BASELINE],
        0 if terms.alpha is None else len(np.unique(targets.samples.update)),
    )
    return Fit(
        form,
        targets,
        terms,
        decay,
        decay_error,
        dict(zip(names, solved.weights.tolist(), strict=False)),
        dict(zip(names, solved.errors.tolist(), strict=False)),
        solved.rewards,
        solved.shift,
        solved.stretch,
        np.nan_to_num(targets.value) - solved.residual,
        np.where(is_known, solved.residual, np.nan),
        tolerance,
        solved.freedom + alphas,
    )


class _Problem(NamedTuple):
    """`table` has a row for each node, and the columns that have a weight.

    The first step fits only the `trusted` targets.
    """

    terms: Terms
    table: Array
    targets: Targets
    tolerance: Array
    form: Form
    trusted: Array

    def solve(self, decay: float | None) -> tuple[_Solved, float, float]:
        """Alternate between a step of the decay and setting strays aside, while that helps."""
        own, is_known = self.terms.paths, np.isfinite(self.targets.value)
        kept, sums = is_known & self.trusted, own.sums(self.table, decay or 0.0)
        solved, decay_error, misfit = self._linear(sums, 0.0, kept), 0.0, np.inf
        for step in range(_STEPS if is_known.any() else 0):
            earlier, change = kept, 0.0
            if decay is None or step >= _UNTRIMMED_STEPS:
                kept = trimmed(
                    np.abs(solved.residual) / self.tolerance,
                    is_known,
                    harshly=self.form.many_strays,
                )
            if decay is not None:
                parts = np.column_stack([sums[:, 0], sums[:, 1:] @ solved.weights[1:-2]])
                slopes = own.slopes(parts, decay)[own.roots]
                stepped = self._linear(sums, slopes[:, 0] * solved.rewards + slopes[:, 1], kept)
                change = float(np.clip(stepped.weights[-1], -_LONGEST_STEP, _LONGEST_STEP))
                decay = float(np.clip(decay + change, 0, _LARGEST_DECAY))
                sums, decay_error = own.sums(self.table, decay), float(stepped.errors[-1])
                solved = self._linear(sums, 0.0, kept)._replace(errors=stepped.errors)
            elif (kept != earlier).any():
                solved = self._linear(sums, 0.0, kept)
            misfits = (np.abs(solved.residual) / self.tolerance)[is_known]
            is_settled = abs(change) < max(1e-7, decay_error / 10) and (kept == earlier).all()
            before, misfit = misfit, float(np.median(misfits))
            is_stuck = step > _UNTRIMMED_STEPS and misfit > before * (
                1 if self.form.many_strays else _PROGRESS
            )
            if is_stuck or (is_settled and (step >= _UNTRIMMED_STEPS or misfits.max() <= 1)):
                break
        return solved, decay or 0.0, decay_error if np.isfinite(decay_error) else 1.0

    def _linear(self, sums: Array, slope: Array | float, kept: Array) -> _Solved:
        targets, roots = self.targets, self.terms.paths.roots
        shared = np.column_stack([sums[roots], self.terms.baseline, np.zeros(len(roots)) + slope])
        wanted, updates = np.nan_to_num(targets.value), targets.samples.update
        return _solve(
            wanted, shared, targets.others, kept / self.tolerance, updates, self.form.scaling
        )


class _Solved(NamedTuple):
    weights: Array
    errors: Array
    rewards: Array
    stretch: Array
    residual: Array
    freedom: int
    shift: Array | float = 0.0


def _solve(
    wanted: Array, shared: Array, others: Array, weights: Array, updates: Array, scaling: Scaling
) -> _Solved:
    """One linear fit. The first two shared columns are the rewards and the constant."""
    ones, count = np.ones(len(wanted)), shared.shape[1]
    freedom = int(shared[weights > 0].any(axis=0).sum())
    if scaling is Scaling.FIXED:
        found = least_squares(wanted, np.column_stack([shared, others]), weights)
        rewards = found.shared[0] * ones
        return _Solved(
            found.shared[:count], found.errors[:count], rewards, ones, found.residual, freedom
        )
    _, sizes = np.unique(updates[weights > 0], return_counts=True)
    freedom += int(np.minimum(sizes, 2 + others.shape[1] * (scaling is Scaling.WHOLE)).sum())
    shift: Array | float = 0.0
    if scaling is not Scaling.WHOLE:
        of_each = scaling is Scaling.EACH_REWARD
        own = np.column_stack([shared[:, 0], shared[:, 1] if of_each else ones])
        common = np.column_stack([shared[:, 1] * (not of_each), shared[:, 2:], others])
        found = least_squares(wanted, common, weights, own, updates)
        found = found._replace(shared=found.shared[: count - 1], errors=found.errors[: count - 1])
        rewards, stretch, residual = found.own[:, 0], ones, found.residual
        shift = np.nan_to_num(found.own[:, 1] / rewards, posinf=0, neginf=0) if of_each else 0.0
    else:
        # The return is fitted by the target, since only so are the other weights shared by all.
        spread = np.sqrt(group_means(wanted**2, updates, weights > 0)) + 1e-300
        own = np.column_stack([wanted, ones, others])
        found = least_squares(-shared[:, 0], shared[:, 1:], weights * spread, own, updates)
        rewards, stretch = ones, -found.own[:, 0]
        stretch = np.where(np.abs(stretch) * spread > 1e-9, stretch, 1e-9 / spread)
        residual = found.residual / stretch
    scale = float(np.median(rewards[weights > 0])) if weights.any() else 0.0
    return _Solved(
        np.append(scale, found.shared),
        np.append(0.0, found.errors),
        rewards,
        stretch,
        residual,
        freedom,
        shift,
    )


def _cut_short(run: Run, targets: Targets) -> Array:
    """A few steps in mid-episode whose target is their bare reward. They would bend a fit."""
    obs = targets.samples.obs
    inside = run.steps.ending[obs] == Ending.NONE
    bare = inside & (np.abs(targets.value - run.steps.reward[obs]) <= targets.tolerance)
    return bare & (bare.sum() < inside.sum() / 2)


def _has_weight(column: Column, form: Form) -> bool:
    term, ending = column
    if ending is None or term is Term.NEXT:
        return ending is not Ending.NONE or form.shape.horizon is None
    if ending is Ending.NONE:
        return term is Term.OWN and form.sums_differences
    if ending is Ending.HORIZON:
        return term is Term.OWN and form.free
    if ending is Ending.TERMINATED:
        # In a bounded sum, the sample's own value is told from V(s) at other endings by this one.
        is_told_apart = term is not Term.OWN or form.shape.horizon is None
        return form.padded is not None if term is Term.PADDING else form.free and is_told_apart
    return form.free and term is not Term.CONSTANT


def _following(run: Run, step: Array, order: Order) -> Array:
    """The observation whose value comes after each step."""
    roster, following = run.roster, run.steps.following[step]
    if order not in (Order.NEXT_AGENT, Order.NEXT_TURN):
        return following
    agent = (roster.agent[step] + 1) % roster.size
    is_same_cycle = (agent > 0) & (order is Order.NEXT_TURN)
    return roster.mate(np.where(is_same_cycle, step, following), agent)


def _rewards(run: Run, samples: Samples, own: Paths, pay: Pay) -> Array:
    steps, reward = run.steps, pay.reward
    if reward is Reward.PREVIOUS:
        return steps.reward[run.previous[own.step]]
    if reward is Reward.NEXT:
        following = steps.following[own.step]
        return steps.reward[
            np.where(run.is_dummy[following], steps.following[following], following)
        ]
    if reward is Reward.BATCH_MEAN:
        batches = run.samples(samples.outputs)  # These samples may be only some of each batch.
        means = np.bincount(batches.update, steps.reward[batches.obs]) / np.bincount(batches.update)
        return means[samples.update[own.sample]]
    paid = steps.paid[own.step]
    if reward in (Reward.PAID, Reward.SIGN):
        return paid if reward is Reward.PAID else np.sign(paid)
    return pay.amounts(steps, run.roster)[own.step]
