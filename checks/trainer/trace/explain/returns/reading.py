"""Reads a rule off a fitted return: its discounts, its values, and what it does at each ending."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...recording import Array, Ending, Kind, Use
from ...result import Cell
from ...rule import (
    AtEnding,
    Bootstrap,
    Drift,
    Interval,
    NextValue,
    ReturnRule,
    Reward,
    Scaling,
    Twins,
    ValueRule,
)
from ..policies.squashing import squashing
from ..regression import group_means, group_sizes, group_sums
from ..rows.coverage import replays
from ..run import Run
from ..tolerances import FEWEST_FITTED_STEPS, FEWEST_SAMPLES, NEARLY_ALL, SAME_FIGURE, TIED
from .fit import BASELINE, CONSTANT, Column, Fit, Term
from .values import Query, Source, ValueHead

# An update's own scale and offset say nothing unless it has more samples than this.
_OWN_FIGURES = 2.5
_DRAWN_COPIES, _DRAWN_STEPS = 4, 26
_DRAWN_ENDINGS = {Ending.NONE: "", Ending.TERMINATED: "terminated"}


class Reading(NamedTuple):
    """A rule, with the target that it gives each sample and whether that is the one found."""

    rule: ReturnRule
    prediction: Array
    explained: Array


def read_return(run: Run, fit: Fit, is_advantage: bool) -> Reading:
    """Name the form at each ending. Weights that no known form has must rest on many steps."""
    reader = _Reader(run, fit, is_advantage)
    endings = {ending: reader.at(ending) for ending in reader.endings}
    known = np.isfinite(fit.targets.value)
    prediction = np.where(known, fit.targets.value - reader.residual, fit.prediction + reader.shift)
    explained = np.abs(reader.residual) <= fit.tolerance
    if fit.form.scaling is not Scaling.FIXED:  # An update's scale may be its own, but not its sign.
        scales, updates = fit.rewards / fit.stretch, fit.targets.samples.update
        is_determined = group_sums(known, updates) > _OWN_FIGURES
        explained &= (scales * np.median(scales[known]) > 0) | ~is_determined
    if fit.form.scaling is Scaling.WHOLE and not is_advantage:
        prediction = _standardised(fit, prediction)
    return Reading(reader.rule(endings, explained), prediction, explained)


def _standardised(fit: Fit, prediction: Array) -> Array:
    """If each batch's returns are standardised, that tells the targets that its loss hides."""
    returns, updates = fit.basis.sum(axis=1), fit.targets.samples.update
    centred, sizes = returns - group_means(returns, updates), group_sizes(updates)
    known = np.isfinite(fit.targets.value)
    for freedom in (1, 0):
        standard = centred / np.sqrt(group_means(centred**2, updates) * sizes / (sizes - freedom))
        if (np.abs(standard - fit.targets.value) <= TIED * fit.tolerance)[
            known
        ].mean() >= NEARLY_ALL:
            return np.where(known, prediction, standard)
    return prediction


class _Reader:
    def __init__(self, run: Run, fit: Fit, is_advantage: bool) -> None:
        self._run, self._fit = run, fit
        self._samples, self._known = fit.targets.samples, np.isfinite(fit.targets.value)
        self.residual, self.shift = fit.residual.copy(), np.zeros(len(fit.residual))
        present = {ending for _, ending in fit.sums}
        self.endings = [e for e in Ending if e in present - {Ending.NONE, Ending.HORIZON}]
        self._scale = float(np.median(fit.rewards[self._known]))
        inside = self._weight(
            (Term.NEXT, Ending.HORIZON if fit.form.shape.horizon else Ending.NONE)
        )
        self._unit = self._unit_of_value(inside) if is_advantage else 1.0
        apart = fit.form.sums_differences
        carried = 0.0 if fit.form.shape.horizon or apart else fit.decay
        error = (inside.high - inside.low) / 2 / abs(self._unit) + fit.decay_error * bool(carried)
        self._gamma = Interval.around(inside.middle / self._unit + carried, error)

    def at(self, ending: Ending) -> AtEnding:
        fit = self._fit
        passes = fit.sums[Term.CONSTANT, ending] > 1e-3  # Further off, nothing could be told.
        own = passes & self._known
        steps = len(np.unique(self._ending_steps(ending)[own]))
        if not steps:
            return AtEnding(Bootstrap.UNSEEN)
        weights = {term: w for (term, e), w in fit.weights.items() if e is ending}
        fitted = sum((w * fit.sums[term, ending] for term, w in weights.items()), 0 * fit.rewards)
        rest = fit.residual + fitted / fit.stretch
        forms = self._forms(ending)
        due = (
            forms[Bootstrap.NOTHING if ending is Ending.TERMINATED else Bootstrap.NEXT]
            if fit.form.source
            else 0 * rest
        )
        last = np.flatnonzero(own)[
            np.argmax(
                (
                    fit.sums[Term.CONSTANT, ending]
                    + 1e-3 * np.tanh(np.nan_to_num(np.abs(rest - due)))
                )[own]
            )
        ]
        found = fit.targets.value[last]
        example = self._run.sample(self._samples.obs[last], found, found - rest[last] + due[last])
        is_exact = (np.abs(fit.residual) <= fit.tolerance)[own].mean() >= NEARLY_ALL
        if ending in fit.form.shape.runs_on:
            return AtEnding(
                Bootstrap.RUNS_ON if is_exact else Bootstrap.UNEXPLAINED, steps, {}, example
            )
        matches = [
            bootstrap
            for bootstrap, part in forms.items()
            if (np.abs(rest - part) <= TIED * fit.tolerance)[own].mean() >= NEARLY_ALL
        ]
        if not matches and is_exact and steps >= FEWEST_FITTED_STEPS:
            return AtEnding(Bootstrap.OTHER, steps, self._significant(ending), example)
        tied = rest - np.nan_to_num(forms[matches[0]] if matches else due)
        fits = np.abs(tied) <= TIED * fit.tolerance
        closer = np.where(np.abs(fit.residual) < np.abs(tied), fit.residual, tied / TIED)
        self.residual[passes] = np.where(fits, closer, tied)[passes]
        self.shift += np.nan_to_num(forms[matches[0]] if matches else due) - fitted / fit.stretch
        if not matches:
            return AtEnding(Bootstrap.UNEXPLAINED, steps, {}, example)
        # Where every value is 0, or is not discounted but dropped, the forms cannot be told apart.
        is_blind = {Bootstrap.NOTHING, Bootstrap.NEXT} <= set(matches) and self._gamma.excludes(
            0, SAME_FIGURE
        )
        return AtEnding(Bootstrap.UNSEEN if is_blind else matches[0], steps, {}, example)

    def rule(self, endings: dict[Ending, AtEnding], explained: Array) -> ReturnRule:
        run, fit, form, unit = self._run, self._fit, self._fit.form, self._unit
        obs, value = self._samples.obs, fit.targets.value
        taken = (Bootstrap.NEXT, Bootstrap.START, Bootstrap.OWN, Bootstrap.OTHER, Bootstrap.RUNS_ON)
        inside = self._weight((Term.NEXT, Ending.HORIZON if form.shape.horizon else Ending.NONE))
        own_value = self._weight((Term.OWN, Ending.HORIZON))
        baseline, margin = self._baseline(), SAME_FIGURE * abs(unit)
        has_values = inside.excludes(0, margin) or own_value.excludes(0, margin)
        has_values |= any(own.bootstrap in taken[:4] for own in endings.values())
        source = form.source if has_values else None
        is_bare = np.abs(value - self._scale * run.steps.reward[obs]) <= fit.tolerance
        short = self._known & ~explained & is_bare & (run.steps.ending[obs] == Ending.NONE)
        inner = np.flatnonzero(self._known & (run.steps.ending[obs] == Ending.NONE))
        turned = (
            np.sign(np.corrcoef(run.steps.paid, run.steps.reward)[0, 1])
            if run.steps.reward[obs].std() > 0
            else 1
        )
        sign = -1 if turned < 0 else 1
        layers = [
            layer
            for head in (form.source.heads if form.source else ())
            for layer in head.outputs.layers
        ]
        uses = (
            (Use.MASKED, Use.SCALED, Use.BOUNDED, Use.CHOSEN)
            if layers
            else (Use.WEIGHTED, Use.COMPARED)
        )
        spread = abs(self._scale * run.steps.reward[obs].std())
        # Once a policy is all but certain, its samples tell nothing. The earlier ones still do.
        shows = spread > TIED * np.quantile(fit.tolerance * np.abs(fit.stretch), 1 - NEARLY_ALL)
        scale = sign * self._scale / unit if shows or not run.steps.reward[obs].std() else 0.0
        reward, size = form.pay.reward, run.roster.size
        if reward is Reward.MEAN and abs(scale / size - 1) < SAME_FIGURE:
            reward, scale = Reward.SUM, scale / size
        return ReturnRule(
            self._gamma,
            None if form.shape.horizon == 1 else Interval.around(fit.decay, fit.decay_error),
            form.shape.horizon,
            scale,
            self._figure(CONSTANT) / unit,
            baseline.middle / unit if baseline.excludes(0, margin) else 0.0,
            self._figure((Term.OWN, Ending.HORIZON)) / unit,
            self._value_rule(source) if source else None,
            endings,
            form.shape.order,
            reward,
            form.scaling,
            len(np.unique(obs[short])),
            run.sample(obs[np.flatnonzero(short)[0] if short.any() else inner[0]])
            if len(inner)
            else None,
            self._timeline(endings),
            run.where(layers or self._samples.outputs.layers, *uses),
            form.pay.payers,
            self._is_recomputed() if source or baseline.excludes(0, margin) else None,
        )

    def _is_recomputed(self) -> bool | None:
        """Whether a step's values change when it is trained on again before the next is taken."""
        run, samples, values = self._run, self._samples, self._fit.basis[:, 0]
        keys = run.round_of(samples.time) * len(run.steps.copy) + samples.obs
        _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
        first = firsts[same]
        again = (samples.update > samples.update[first]) & np.isfinite(self._fit.targets.value)
        if again.sum() < FEWEST_SAMPLES or replays(run, samples):
            return None
        return bool((values != values[first])[again].mean() > 1 - NEARLY_ALL)

    def _unit_of_value(self, inside: Interval) -> float:
        """An advantage has an unknown scale and sign. Its values tell what 1 weighs in it."""
        baseline, margin = self._baseline(), SAME_FIGURE * abs(self._scale)
        if not baseline.excludes(0, margin):
            return self._scale or 1.0
        signed = inside.middle if inside.excludes(0, margin) else self._scale
        unit = float(np.copysign(baseline.middle, signed))
        # Without V(s') in its errors, GAE has a negative weight on it, and that is no negation.
        is_cancelled = abs(abs(inside.middle / unit) - self._fit.decay) < SAME_FIGURE
        return -unit if is_cancelled and unit * baseline.middle > 0 else unit

    def _baseline(self) -> Interval:
        """The weight of the sample's own value, which a sum of differences holds as well."""
        own, summed = self._weight(BASELINE), self._weight((Term.OWN, Ending.NONE))
        return Interval(own.low + summed.low, own.high + summed.high)

    def _weight(self, column: Column) -> Interval:
        error = self._fit.errors.get(column, 0.0)
        return Interval.around(
            self._fit.weights.get(column, 0.0), error if np.isfinite(error) else 0.0
        )

    def _figure(self, column: Column) -> float:
        """A weight, or 0 if it may be that."""
        weight = self._weight(column)
        return weight.middle if weight.excludes(0, SAME_FIGURE * abs(self._unit)) else 0.0

    def _significant(self, ending: Ending) -> dict[str, float]:
        weights = {term: self._figure((term, ending)) / self._unit for term in Term}
        return {term.value: weight for term, weight in weights.items() if weight}

    def _forms(self, ending: Ending) -> dict[Bootstrap, Array]:
        """What each known form adds at this ending, the sound one first."""
        fit = self._fit
        reward = fit.sums[Term.REWARD, ending] + fit.shift * fit.sums[Term.CONSTANT, ending]
        reward = fit.rewards * reward
        forms = {Bootstrap.NOTHING: 0 * reward}
        if fit.form.source is not None:
            value = {
                term: self._unit
                * np.where(fit.missing[term, ending], np.nan, fit.sums[term, ending])
                for term in (Term.NEXT, Term.START, Term.OWN, Term.PADDING)
                if term in fit.terms.values
            }
            gamma = self._gamma.middle
            if fit.form.sums_differences:
                # There the sum is one of differences, and every step takes its own value off.
                forms[Bootstrap.NOTHING] = -np.nan_to_num(value[Term.OWN])
            base = forms[Bootstrap.NOTHING]
            forms = (
                {Bootstrap.NEXT: base + gamma * value[Term.NEXT]} | forms
                if ending is not Ending.TERMINATED
                else forms
            )
            forms[Bootstrap.NEXT] = base + gamma * value[Term.NEXT]
            forms[Bootstrap.START] = base + gamma * value[Term.START]
            forms[Bootstrap.OWN] = base + gamma * value[Term.OWN]
            forms[Bootstrap.DROPPED] = base + value[Term.OWN] - reward
            is_padded = ending is not Ending.TERMINATED or fit.form.padded is not None
            if Term.PADDING in value and is_padded:
                forms[Bootstrap.PADDING] = base + gamma * value[Term.PADDING]
        forms[Bootstrap.LOST] = forms[Bootstrap.NOTHING] - reward
        return {bootstrap: part / fit.stretch for bootstrap, part in forms.items()}

    def _ending_steps(self, ending: Ending) -> Array:
        """For each sample, the step of that ending which its sum first comes to."""
        paths = self._fit.paths
        node, found = paths.roots.copy(), np.full(len(paths.roots), -1)
        while len(live := np.flatnonzero(node >= 0)):
            arrived = paths.ending[node[live]] == ending
            found[live[arrived]] = paths.step[node[live[arrived]]]
            node[live] = np.where(arrived, -1, paths.successor[node[live]])
        return found

    def _value_rule(self, source: Source) -> ValueRule:
        run, fit, head = self._run, self._fit, source.heads[0]
        rivals = [form.source for form in fit.ties if form.source]
        settings = [_settings(run, own) for own in (source, *rivals)]
        undecided = {name for name in settings[0] if len({own[name] for own in settings}) > 1}
        uses = (run.networks.layers[own.outputs.layers[-1]].uses for own in source.heads)
        if source.twins is Twins.MIN and all(Use.BOUNDED.value in own for own in uses):
            undecided.discard("twins")  # One was always the smaller, but both were compared.
        choice, noise, noise_clip = source.choice, None, None
        if head.takes_action:
            paths = fit.paths
            last = paths.ending == Ending.HORIZON
            query = paths.query(self._samples, run.steps.following[paths.step])
            rows = head.find(Query(*(own[last] for own in query)), source.timing)
            chosen, wanted = head.chosen_for[rows], run.roster.lead(query.obs[last])
            if last.any() and (chosen == run.roster.lead(query.origin[last])).mean() >= NEARLY_ALL:
                choice = NextValue.EARLY
            elif (
                last.any() and (chosen != wanted).mean() >= NEARLY_ALL and np.isfinite(chosen).any()
            ):
                undecided.add("choice")
            noise, noise_clip = _target_noise(run, head.outputs.head.given[rows[rows >= 0]])
        alpha = None
        if fit.terms.alpha is not None and np.abs(np.median(fit.terms.alpha)) > SAME_FIGURE / 10:
            alpha = Drift(
                float(fit.terms.alpha[self._known][0]), float(fit.terms.alpha[self._known][-1])
            )
        has_masks = (run.steps.forbidden >= 0).any() and source.choice in (
            NextValue.MAX,
            NextValue.DOUBLE,
        )
        layers = [layer for own in source.heads for layer in own.outputs.layers]
        return ValueRule(
            choice,
            source.twins or (Twins.ONE if _has_twin(run, source) else None),
            bool(settings[0]["from_copy"]),
            tuple(layers),
            source.masked if has_masks else None,
            alpha,
            noise,
            noise_clip,
            frozenset(undecided),
            run.where(layers, Use.BOUNDED, Use.CHOSEN, Use.SCALED),
        )

    def _timeline(self, endings: dict[Ending, AtEnding]) -> tuple[tuple[Cell, ...], ...]:
        """The last observations of each copy's first rollout, or its first steps."""
        run, steps, samples = self._run, self._run.steps, self._samples
        at_edge = run.is_rollout_end(samples.obs, samples.time) & (
            self._fit.form.shape.horizon is None
        )
        edges, trained = set(samples.obs[at_edge].tolist()), set(samples.obs.tolist())
        sources = {
            Bootstrap.NOTHING: "",
            Bootstrap.START: "start",
            Bootstrap.RUNS_ON: "start",
            Bootstrap.LOST: "",
        }

        def cell(index: int) -> Cell:
            if steps.final[index]:
                return Cell("final", "start" * (index in trained), "")
            ending = Ending.ROLLOUT_END if index in edges else Ending(steps.ending[index])
            due = "" if ending is Ending.TERMINATED else "next"
            known = endings.get(ending, AtEnding(Bootstrap.UNSEEN)).bootstrap
            source = sources.get(known, "next" if known is Bootstrap.NEXT else due)
            source = (
                source * self._gamma.excludes(0, SAME_FIGURE) if ending is Ending.NONE else source
            )
            name = "rollout end" if index in edges else _DRAWN_ENDINGS.get(ending, "truncated")
            return Cell(name, source, due)

        rows = []
        for copy in np.unique(steps.copy[samples.obs])[:_DRAWN_COPIES]:
            own = np.flatnonzero(steps.copy == copy)
            ends = [index for index in edges if steps.copy[index] == copy]
            stop = int(np.searchsorted(own, min(ends))) + 2 if ends else 0
            rows.append(tuple(map(cell, own[: max(stop, _DRAWN_STEPS)][-_DRAWN_STEPS:].tolist())))
        return tuple(rows)


def _settings(run: Run, source: Source) -> dict[str, object]:
    outputs = source.heads[0].outputs
    from_copy = run.is_copy(outputs) or (
        not outputs.is_trained and run.weights.is_idle(outputs.layers) and _has_twin(run, source)
    )
    return {
        "choice": source.choice,
        "twins": source.twins,
        "from_copy": from_copy,
        "masked": source.masked,
    }


def _has_twin(run: Run, source: Source) -> bool:
    """Whether more than one network of this shape is trained on the same steps."""
    head, outputs = source.heads[0], source.heads[0].outputs
    copies = set().union(*map(run.copies, run.family(outputs)))
    alike = {
        run.originals(own)
        for own in run.of_kind(outputs.kind)
        if own.name == outputs.name and own.is_trained and (not copies or copies & run.copies(own))
        if ValueHead(run, own, head.actions).takes_action == head.takes_action
    }
    return (head.takes_action or head.actions > 1) and len(alike) > 1


def _target_noise(run: Run, given: Array) -> tuple[float | None, float | None]:
    """The deviation of the noise on the next actions, and its bound if it is clipped."""
    actions = run.outputs[given[0, 0]] if len(given) and given[0, 0] >= 0 else None
    own = [
        head
        for head in run.of_kind(Kind.SQUASH)
        if actions and set(head.layers) <= set(actions.layers)
    ]
    if actions is None or not own or (squashed := squashing(run, actions)) is None:
        return None, None
    rows = given[given[:, 0] == given[0, 0], 1]
    if not np.isfinite(squashed.noise[rows]).any():
        return None, None
    if np.nanmax(np.abs(squashed.noise[rows])) < SAME_FIGURE:
        return 0.0, None
    # Under noise the scale fits badly, so it is taken to be the bounds' or 1.
    low, high, means = run.environment.low, run.environment.high, np.tanh(squashed.drawn[rows])
    scaled = (low + (means + 1) * (high - low) / 2, means * high, means)
    noise = min((actions.values[rows] - own for own in scaled), key=lambda gap: np.nanmean(gap**2))
    # The action's bounds cut off the noise that points outwards.
    sizes = np.abs(noise[(noise * means < 0) & (np.abs(noise) > SAME_FIGURE)])
    if len(sizes) < FEWEST_FITTED_STEPS:
        return None, None
    at_bound = (sizes > sizes.max() * (1 - 0.05)).sum() >= FEWEST_FITTED_STEPS
    return float(np.median(sizes) / 0.6745), float(sizes.max()) if at_bound else None
