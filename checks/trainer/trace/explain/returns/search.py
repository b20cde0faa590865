"""Tries the known forms of return, the unsound ones too, until one reproduces the targets."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import groupby, product

import numpy as np

from ...recording import Array, Ending
from ...rule import NextValue, Order, Reward, Scaling
from ..rows.coverage import replays
from ..run import Run
from ..teams.rewards import Pay, likeliest_pays
from ..tolerances import NEARLY_ALL, SAME_FIGURE
from .fit import BASELINE, Fit, Form, Targets, Term, Terms, fit, next_values
from .paths import Paths, Shape, paths
from .values import Source, Timing

# The forms are compared on about so many targets, from about so many updates.
_TRIED_TARGETS, _TRIED_UPDATES = 600, 12
_HORIZONS = (1, None, 3, 2, 4, 5, 6, 7)
# If no plain form is exact, so many of the nearest, and of each usual kind the nearest, are
# tried in every variation.
_NEAREST = 2
#: A form that reproduces less than this share of the targets is not worth telling from its rivals.
HOPELESS = 0.2
_CUTS = frozenset([Ending.TRUNCATED, Ending.REAL_LIMIT, Ending.RESET])


def find_return(
    run: Run,
    targets: Targets,
    sources: Sequence[Source],
    scalings: Sequence[Scaling],
    hint: Fit | None = None,
) -> Fit | None:
    """The form that reproduces the most targets, fitted to all of them."""
    few = _some(targets)
    if not len(few.samples):
        return None
    if hint is not None and (hinted := _hinted(run, targets, few, sources, scalings, hint)):
        return hinted
    plain: list[Fit] = []
    of_the_team = few.samples.outputs.of_the_team
    pays = likeliest_pays(
        run.steps, run.roster, few.samples.obs, few.value, of_the_team=of_the_team
    )
    replayed = replays(run, targets.samples)
    usual = Form(None, Shape(None), scalings[0], pays[0])
    best: list[Fit] = []
    forms = _plain_forms(run, few, sources, usual, replayed)
    for _, of_one_shape in groupby(forms, key=lambda pair: pair[0].shape[:3]):
        alike = [fit(run, few, form, terms) for form, terms in of_one_shape]
        best = [own for own in alike if own.share == 1]
        if not best and not plain and replayed and Scaling.REWARDS in scalings:
            best = _with_rescaled_rewards(run, alike)
        plain += alike
        if best:
            break
    else:
        plain.sort(key=_median_misfit)
        best = _varied(run, few, plain, scalings, pays)
    if replayed and best[0].form.shape.horizon is None and best[0].decay < SAME_FIGURE:
        shorter = [fit(run, few, own.form._replace(shape=Shape(1))) for own in best]
        best = shorter if shorter[0].share >= best[0].share else best
    if best[0].share < HOPELESS:
        return fit(run, targets, best[0].form, decay=best[0].decay)
    wholes = [fit(run, targets, own.form, decay=own.decay) for own in best]
    if max(own.share for own in wholes) < HOPELESS:  # Strays that the few did not have bend it.
        trusted = _trusted(targets, best[0])
        wholes.append(fit(run, targets, best[0].form, wholes[0].terms, best[0].decay, trusted))
    winner = max(wholes, key=lambda own: own.share)
    winner.ties = [own.form for own in wholes if own is not winner and own.share >= winner.share]
    return _freed(run, _padded(run, _retimed(run, winner)))


def refit(run: Run, targets: Targets, earlier: Fit, form: Form | None = None) -> Fit:
    """Fit a form that is known already, or a variation of it, to other targets."""
    found = fit(run, targets, form or earlier.form, decay=earlier.decay)
    found.ties = earlier.ties
    return _freed(run, found)


def _hinted(
    run: Run,
    targets: Targets,
    few: Targets,
    sources: Sequence[Source],
    scalings: Sequence[Scaling],
    hint: Fit,
) -> Fit | None:
    """Another head's return, as it is, rescaled, or less the value of the trained critic."""
    theirs, source = hint.targets.value, hint.form.source
    if theirs.shape == targets.value.shape and np.allclose(theirs, targets.value, 0, 1e-3, True):
        return refit(run, targets, hint)
    baselines: list[Source | None] = [None]
    if source is not None and run.is_copy(source.heads[0].outputs):
        states = (own for own in sources if own.choice is NextValue.STATE)
        baselines += [own for own in states if _is_fresh_and_trained(own)]
    rescaled = _rescaling(run, hint) if hint.form.scaling is Scaling.EACH_REWARD else ()
    for baseline, scaling in product(baselines, scalings):
        form = hint.form._replace(scaling=scaling, baseline=baseline, rescaled=rescaled)
        is_near = fit(run, few, form, decay=hint.decay).share >= NEARLY_ALL
        if is_near and (whole := refit(run, targets, hint, form)).share == 1:
            return whole
    return None


def _rescaling(run: Run, found: Fit) -> tuple[tuple[int, float, float], ...]:
    """The scale and the shift of the rewards in each round."""
    rounds = run.round_of(found.targets.samples.time)
    figures = np.column_stack([found.rewards, found.shift])
    return tuple((own, *np.median(figures[rounds == own], axis=0)) for own in np.unique(rounds))


def _is_fresh_and_trained(source: Source) -> bool:
    return source.timing is Timing.FRESH and source.heads[0].outputs.is_trained


def _trusted(targets: Targets, partial: Fit) -> Array:
    """The targets that a fit to some of them reproduces, and those of updates that it left out."""
    samples, tried = targets.samples, partial.targets.samples
    size = len(samples.outputs.obs)
    reproduced = (tried.update * size + tried.row)[partial.misfit <= 1]
    is_tried = np.isin(samples.update, tried.update)
    return np.isin(samples.update * size + samples.row, reproduced) | ~is_tried


def _retimed(run: Run, found: Fit) -> Fit:
    """Two evaluations may differ only for a few samples, as where an episode spans an update."""
    source = found.form.source
    if source is None or found.share == 1 or found.share < HOPELESS or found.form.own_source:
        return found
    for timing in (own for own in Timing if own is not source.timing):
        form = found.form._replace(source=dataclasses.replace(source, timing=timing))
        if (other := fit(run, found.targets, form, decay=found.decay)).share == 1:
            return other
    return found


def _padded(run: Run, found: Fit) -> Fit:
    """A sum over padded episodes may run on to the batch's end, and take a value there."""
    source = found.form.source
    if source is None or source.choice is not NextValue.STATE or not HOPELESS <= found.share < 1:
        return found
    if found.form.shape.horizon == 1 or not (source.heads[0].outputs.obs < 0).any():
        return found
    padded = fit(run, found.targets, found.form._replace(padded=found.decay), decay=found.decay)
    return padded if padded.share >= max(found.share, NEARLY_ALL) else found


def _freed(run: Run, found: Fit) -> Fit:
    """A rare ending may not have been among the targets on which the form was chosen."""
    if found.share in (0, 1) or found.form.free:
        return found
    freed = fit(run, found.targets, found.form._replace(free=True), found.terms, found.decay)
    freed.ties = found.ties
    return max(found, freed, key=lambda own: (own.misfit <= 1).sum())


def _plain_forms(
    run: Run, targets: Targets, sources: Sequence[Source], usual: Form, replayed: bool
) -> Iterator[tuple[Form, Terms]]:
    """Those for which the trainer computed the values, each once."""
    horizons = _HORIZONS if replayed else (None, *(own for own in _HORIZONS if own))
    shapes = list(map(Shape, horizons))
    if run.roster.size > 1:
        shapes += [Shape(1, order=order) for order in (Order.NEXT_AGENT, Order.NEXT_TURN)]
    followed: dict[tuple[Shape, Timing], Paths] = {}
    for shape in shapes:
        horizon, seen = shape.horizon, set()
        for source in [*sources, None] if horizon in (1, None) else sources:
            # A replayed target is made anew, unless several batches are prepared at once.
            timing = Timing.FRESH if source is None else source.timing
            is_stale = timing is not Timing.FRESH and horizon != 1
            if is_stale and (replayed or (horizon and timing is Timing.ACTED)):
                continue
            is_the_teams = source is not None and source.heads[0].outputs.of_the_team
            own = shape._replace(with_the_team=is_the_teams and usual.pay.is_common)
            if source is not None:
                if (own, timing) not in followed:
                    followed[own, timing] = paths(run, targets.samples, own, source)
                later = next_values(run, targets.samples, followed[own, timing], own, source)
                key = source.heads, source.twins, source.choice, later.tobytes()
                if key in seen or not len(later) or np.isfinite(later).mean() < NEARLY_ALL:
                    continue
                seen.add(key)
            form = usual._replace(source=source, shape=own)
            yield form, Terms(run, targets, form)


def _with_rescaled_rewards(run: Run, plain: list[Fit]) -> list[Fit]:
    """Those that are then exact. It is the commonest variation, and so comes before rare shapes.

    A scale of 0 is none: the shift alone would stand for a batch's mean reward.
    """
    fits = (fit(run, own.targets, own.form._replace(scaling=Scaling.REWARDS)) for own in plain)
    return [own for own in fits if own.share == 1 and np.median(own.rewards) > SAME_FIGURE]


def _varied(
    run: Run, targets: Targets, plain: list[Fit], scalings: Sequence[Scaling], pays: list[Pay]
) -> list[Fit]:
    """The best variation of the nearest forms, and the same with each other source if as good."""
    best = plain[0]
    kinds = {(own.form.shape.horizon, own.form.source is None): own for own in reversed(plain)}
    usual = (kinds.get(kind) for kind in ((1, False), (None, False), (None, True)))
    # Under small steps, fresh values are as near as a rollout's stored ones.
    sums = (own for own in plain if own.form.shape.horizon is None)
    stored = [own for own in sums if own.form.source and own.form.source.timing is Timing.STORED]
    nearest = [*plain[:_NEAREST], *filter(None, usual), *stored[:1]]
    tried = zip(*(_variations(run, own.form, scalings, pays) for own in nearest), strict=True)
    terms, closest = {own.form: own.terms for own in plain}, best
    for form in dict.fromkeys(form for forms in tried for form in forms if form):
        found = fit(run, targets, form, terms.get(form._replace(free=False)))
        terms[form._replace(free=False)] = found.terms
        closest = min(closest, found, key=_median_misfit)
        best = found if found.share > best.share and not _is_an_accident(found) else best
        if best.share == 1 or (best.share >= NEARLY_ALL and best.form.free and form.shape.runs_on):
            break
    # A few gross strays may have stalled the search near the right form.
    for scaling in scalings if best.share < HOPELESS else ():
        form = closest.form._replace(scaling=scaling, many_strays=True)
        found = fit(run, targets, form, decay=closest.decay)
        best = found if found.share > best.share and not _is_an_accident(found) else best
    if best.share < HOPELESS or best.form.source is None:
        return [best]
    others = (own.form.source for own in plain if own.form.shape.horizon == best.form.shape.horizon)
    rivals = [
        fit(run, targets, best.form._replace(source=own), decay=best.decay) for own in others if own
    ]
    top = max(own.share for own in (*rivals, best))
    return [own for own in (*rivals, best) if own.share == top]


def _median_misfit(found: Fit) -> float:
    return float(np.median(found.misfit))


def _is_an_accident(found: Fit) -> bool:
    """Where two evaluations of V(s) are mostly the same numbers, any split between them fits.

    A sum of differences is an advantage as it is, or a return once V(s) is put back.
    """
    if found.form.own_source is None:
        return False
    taken, put_back = found.weights.get((Term.OWN, Ending.NONE), 0.0), found.weights[BASELINE]
    is_a_return = max(abs(put_back - 1), abs(taken + 1)) < SAME_FIGURE
    return not is_a_return and abs(put_back) >= SAME_FIGURE * abs(taken)


def _variations(
    run: Run, form: Form, scalings: Sequence[Scaling], pays: list[Pay]
) -> Iterator[Form | None]:
    """The same number for every form, the likeliest first. `None` is one that does not apply."""
    shape, free = form.shape, form._replace(free=True)
    is_sum, is_wrapped = shape.horizon != 1, bool((run.steps.paid != run.steps.reward).any())
    yield None if is_sum else form._replace(pay=Pay(Reward.BATCH_MEAN), scaling=Scaling.FIXED)
    for scaling in scalings:
        yield form._replace(scaling=scaling)
        yield free._replace(scaling=scaling)
        yield free._replace(scaling=scaling, pay=Pay(Reward.PAID)) if is_wrapped else None
        for pay in pays[1:]:
            yield free._replace(scaling=scaling, pay=pay)
        if run.roster.has_left.any():
            other = shape._replace(with_the_team=not shape.with_the_team)
            yield free._replace(scaling=scaling, shape=other)
    yield form._replace(many_strays=True)
    for many_strays in (False, True):
        centred = form._replace(scaling=Scaling.EACH_REWARD, many_strays=many_strays)
        yield centred if is_sum else None
    for scaling in scalings:
        for runs_on in (_CUTS, _CUTS | {Ending.TERMINATED}, frozenset([Ending.TERMINATED])):
            yield (
                free._replace(shape=shape._replace(runs_on=runs_on), scaling=scaling)
                if is_sum
                else None
            )
    for timing in Timing:
        differs = form.source and form.source.timing is not timing and shape.horizon is None
        own = form.source and dataclasses.replace(form.source, timing=timing)
        yield free._replace(own_source=own) if differs else None
    for reward in (Reward.SIGN, Reward.PREVIOUS, Reward.NEXT):
        yield free._replace(pay=Pay(reward))
    for order in (Order.PREVIOUS, Order.FLATTENED):
        yield free._replace(shape=shape._replace(order=order)) if shape.horizon is None else None


def _some(targets: Targets) -> Targets:
    """Known targets from updates that are spread over the run, with each update's first ones."""
    known = targets[np.isfinite(targets.value)]
    updates, starts, sizes = np.unique(known.samples.update, return_index=True, return_counts=True)
    if not len(updates):
        return known
    count = max(_TRIED_UPDATES, int(_TRIED_TARGETS / np.median(sizes)))
    chosen = np.unique(np.linspace(0, len(updates) - 1, count).astype(int))
    most = max(_TRIED_TARGETS // len(chosen), 1)
    rows = [
        starts[own] + np.linspace(0, sizes[own] - 1, min(most, int(sizes[own]))).astype(int)
        for own in chosen
    ]
    return known[np.concatenate(rows)]
