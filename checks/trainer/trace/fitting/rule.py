"""The update rule of one head, recovered from its samples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..evidence import Head
from ..marking.journal import AMPLITUDE, Array, Ending, Journal
from .regression import ROUNDING, Estimate, deviations, robust_weights, solve, solve_by_batch
from .samples import DEPTH, Samples
from .terms import CONSTANT, NEXT_VALUE, REWARD, VALUE, Term, terms

FEWEST_SAMPLES = 120
#: A fit that leaves less than this share of the targets' spread is close enough to show that a
#: term is absent. Running normalisation of rewards leaves a few hundredths.
CLOSE = 0.15
_MOST_SAMPLES = 2500
_PASSES = 12


@dataclass(frozen=True, eq=False)
class Rule:
    """A target as a sum of known terms, in units in which the head's own value counts 1.

    A policy's weights are advantages. With the baseline added back, they are read as targets too.

    Attributes:
        head: What it was read from.
        samples: Those that were fitted.
        targets: Theirs, in these units.
        residuals: What the fit leaves of each.
        noise: The typical residual of each one's kind of step.
        coefficients: Of each term.
        rewards: Those of the journal, or their signs if that is what the trainer uses.
        own_weight: How much of the sample's own value is in its error. It is 1 for V - target.
        normalised: Whether each batch was shifted and scaled by itself.
        reversed: Whether a reward lowers the weight of the action that earned it.
    """

    head: Head
    samples: Samples
    targets: Array
    residuals: Array
    noise: Array
    coefficients: dict[Term, Estimate]
    rewards: Array
    own_weight: Estimate
    normalised: bool
    reversed: bool

    def __getitem__(self, term: Term) -> Estimate:
        return self.coefficients.get(term, Estimate())

    @cached_property
    def misfit(self) -> float:
        """The noise of the typical sample, as a share of the targets' spread."""
        return float(np.median(self.noise) / (self.targets.std() + 1e-30))

    @cached_property
    def exact(self) -> bool:
        """Whether nearly every sample is reproduced to rounding, rollouts' ends apart."""
        close = np.abs(self.residuals) < 20 * ROUNDING * self.targets.std()
        whole = self.samples.ending != Ending.ROLLOUT_END
        return bool((close[whole] if whole.mean() > 0.3 else close).mean() > 0.85)

    @cached_property
    def reward_scale(self) -> float:
        """The weight of the reward that counts most, which should be the sample's own."""
        weights = (self[REWARD, depth] for depth in (0, -1, 1))
        sure = [abs(w.value) for w in weights if w.above(1e-4) or w.below(-1e-4)]
        return max(sure, default=0.0)

    def reward(self, depth: int) -> Estimate:
        """The weight of the reward so many steps on, where the one that counts most has 1."""
        return self[REWARD, depth].over(self.reward_scale or 1.0)

    def value(self, depth: int) -> Estimate:
        """The weight of the value so many steps on."""
        one_step_rollouts = depth == 1 and (VALUE, 1) not in self.coefficients
        return self[NEXT_VALUE, Ending.ROLLOUT_END] if one_step_rollouts else self[VALUE, depth]

    def discount(self, depth: int = 0) -> Estimate:
        """How much all that comes after a step counts, against that step's reward."""
        rewards = self.reward(depth + 1) if (REWARD, 1) in self.coefficients else Estimate(0, 0)
        values = self.value(depth + 1)
        total = Estimate(rewards.value + values.value, math.hypot(rewards.error, values.error))
        return total.over(self.reward(depth).value or 1e-9)

    @cached_property
    def n_steps(self) -> int | None:
        """After how many rewards a target takes a value and nothing more, if it does."""
        for depth in range(1, DEPTH):
            if self.value(depth).above(0.02):
                more = (REWARD, 1) in self.coefficients and abs(self.reward(depth).value)
                return depth if more < 0.005 + 4 * self.reward(depth).error else None
        return None

    @cached_property
    def bootstraps(self) -> bool:
        """Whether any value enters a target. If none does, the returns are Monte-Carlo ones."""
        later = (term for term in self.coefficients if term[0].endswith(VALUE) and term[1] > 0)
        return any(self[term].above(0.02) for term in later)

    @cached_property
    def offset(self) -> float:
        """What a last step's target has beside its reward, if the episode terminates."""
        return self[CONSTANT, 0].value


def recover(head: Head, samples: Samples, journal: Journal, *, is_policy: bool) -> Rule | None:
    """The rule that fits best, or `None` if there are too few samples to say."""
    best: Rule | None = None
    samples = samples[samples.ending != Ending.OWN_LIMIT]
    for signs, normalised in ((False, False), (False, True), (True, False), (True, True)):
        chosen = _thinned(samples.distinct(average=not (is_policy or normalised)), normalised)
        if len(chosen) < FEWEST_SAMPLES or not np.ptp(chosen.values):
            continue
        rewards = np.sign(journal.reward) if signs else journal.reward
        rule = _fit(head, chosen, journal, rewards, is_policy, normalised)
        if normalised and rule.misfit > CLOSE:
            continue
        if best is None or rule.misfit < best.misfit / 2 or (rule.exact and not best.exact):
            best = rule
        if best.exact:
            break
    return best


def _thinned(samples: Samples, by_batch: bool) -> Samples:
    """Not more than a fit needs, but every sample at a rollout's end: those are rare."""
    late_first = np.argsort(-samples.update, kind="stable")
    keep = samples.at(Ending.ROLLOUT_END)
    keep[late_first[:_MOST_SAMPLES]] = True
    if by_batch and len(samples):
        keep &= np.bincount(samples.update, keep)[samples.update] >= 4
    return samples[keep]


def _fit(
    head: Head, samples: Samples, journal: Journal, rewards: Array, is_policy: bool, by_batch: bool
) -> Rule:
    spread = samples.values.std()
    values = given = samples.values / spread
    groups = samples.ending * 2 + (samples.distance == 0)
    carry, weights = 0.9 ** np.arange(DEPTH), np.ones(len(values))
    noise = np.full(len(values), np.inf)
    by_distance = samples.distance[:, None] == np.arange(1, DEPTH)

    def fitted(design: Array) -> tuple[Array, Array, Array]:
        if by_batch:
            return solve_by_batch(design, given, weights, samples.update)
        return *solve(design, given, weights), given

    for _ in range(_PASSES):
        columns = terms(samples, journal, rewards, carry)
        design = np.column_stack(list(columns.values())).astype(float)
        solution, errors, values = fitted(design)
        residuals = values - design @ solution
        # Each coefficient, and each batch's shift and scale, hides some of the noise.
        spent = len(columns) + 2 * len(np.unique(samples.update)) * by_batch
        before, noise = noise, deviations(residuals, groups)
        noise = noise / max(1 - spent / len(values), 0.1) ** 0.5
        if np.allclose(before, noise, rtol=0.03):
            break
        weights = robust_weights(residuals, noise)
        # The next carry is read from a fit in which an error of this one cannot bend the rewards.
        of_ending = np.array([isinstance(place, Ending) for _, place in columns])
        at_endings = design[:, of_ending] @ solution[of_ending]
        free = fitted(np.c_[design, by_distance * at_endings[:, None]])[0]
        found = dict(zip(columns, free, strict=False))
        own = found[REWARD, 0]
        carry = np.clip([found.get((REWARD, depth), 0) / own for depth in range(DEPTH)], 0, 1.2)
    estimates = {
        term: Estimate(float(value * spread), float(1.3 * error * spread))
        for term, value, error in zip(columns, solution, errors, strict=True)
    }
    # In terms of the error, target - V, which is what a policy's weights are already.
    own_value = estimates[VALUE, 0]
    own_weight = Estimate((not is_policy) - own_value.value, own_value.error)
    first = estimates[REWARD, 0].value
    flipped = is_policy and estimates[REWARD, 0].below(0)
    has_baseline = abs(own_weight.value) > max(6 * own_weight.error, 0.01 * abs(first))
    unit = own_weight.value if has_baseline else first if is_policy else 1.0
    unit = (math.copysign(unit, -1 if flipped else 1) if is_policy else unit) or 1.0
    marks = journal.mark[samples.ids]
    return Rule(
        head,
        samples,
        (values * spread - own_value.value * marks) / unit,
        (values - design @ solution) * spread / unit,
        np.maximum(noise * spread / abs(unit), ROUNDING * AMPLITUDE / 10),
        {term: estimate.over(unit) for term, estimate in estimates.items()},
        rewards,
        own_weight,
        by_batch,
        flipped,
    )
