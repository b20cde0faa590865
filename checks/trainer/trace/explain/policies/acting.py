"""How actions are chosen while training, held against what is stored and trained on."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...recording import NEVER, Array, Kind, Recording, Use
from ...result import Sample
from ...rule import ActingRule, Drift
from ..critics.critic import Critic
from ..regression import robust
from ..returns.values import ValueHead
from ..rows.outputs import Outputs
from ..run import Run
from ..tolerances import FEWEST_FITTED_STEPS, FEWEST_SAMPLES, NEARLY_ALL, STANDARD_ERRORS
from .actors import Actor
from .distributions import Gaussian, Part
from .squashing import squashing

#: An epsilon of 0.01 on two actions goes unseen in so many steps once in 2,000 runs.
GREEDY_STEPS = 1500
#: Noise that is added to a continuous action shows at once.
_NOISELESS_STEPS = 64
# Actions that differ by less are the same.
_SAME = 1e-4
# Figures "as first seen" and "as last seen" are of at most so many steps.
_WINDOW = 256


class Acting(NamedTuple):
    """The rule, the head that acts, and whether another action is stored than was sent."""

    rule: ActingRule
    head: Outputs | None = None
    other_action: Sample | None = None


def by_repetition(recording: Recording) -> ActingRule:
    """Whether an observation that is shown again gets another action. It needs no network."""
    steps = recording.steps
    repeated = np.flatnonzero(
        (steps.shows != np.arange(len(steps.copy))) & (steps.stepped_at < NEVER)
    )
    keys = steps.copy[repeated] * len(steps.copy) + steps.shows[repeated]
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    actions = np.hstack([steps.continuous, steps.discrete])[repeated]
    repeats = len(repeated) - len(first)
    if (np.abs(actions - actions[first][same]) > _SAME).any():
        return ActingRule(repeats, True)
    return ActingRule(repeats, False if repeats >= GREEDY_STEPS else None)


def explain_acting(
    run: Run,
    copies: Array,
    critics: Sequence[Critic],
    valued: Sequence[ValueHead],
    heads: Sequence[ValueHead],
    parts: Sequence[Part],
    actor: Actor | None,
) -> Acting:
    """Find the head that acts in these copies of the environment, and how it does.

    `valued` are the trained heads among which a greedy policy would choose.
    """
    steps = run.steps
    taken = np.flatnonzero((steps.stepped_at < NEVER) & np.isin(steps.copy, copies))
    for start, end in run.networks.paused:
        taken = taken[(steps.stepped_at[taken] < start) | (steps.shown_at[taken] > end)]
    if parts:
        acting = _sampling(run, taken, parts)
    elif actor is not None:
        acting = _of_an_actor(run, taken, actor, critics)
    else:
        acting = _greedy(run, taken, valued, heads)
    if acting.head is None or (found := _busiest(run, [acting.head], taken)) is None:
        return acting
    chosen = taken[found[1] >= 0]
    masked = chosen[steps.forbidden[chosen] >= 0]
    masked_choices = (
        int((steps.discrete[masked, 0] == steps.forbidden[masked]).sum()) if len(masked) else None
    )
    rule = dataclasses.replace(
        acting.rule,
        from_copy=run.is_copy(acting.head),
        masked_choices=masked_choices,
        example=run.sample(chosen[-1]) if len(chosen) else None,
        where=run.where(acting.head.layers, Use.CALLED),
    )
    return acting._replace(rule=rule)


def _busiest(run: Run, heads: Sequence[Outputs], taken: Array) -> tuple[Outputs, Array] | None:
    """The head that most steps' actions came from, and for each step that row, or -1.

    A target network may see the newest observation too, but only on the way to a loss.
    """
    shown, stepped = run.steps.shown_at[taken], run.steps.stepped_at[taken]
    updates = np.append(0, run.networks.updates.time)
    after_losses = np.maximum(shown, updates[np.searchsorted(updates, stepped) - 1])
    for since in (after_losses, shown):
        found = [(own, own.find(taken, stepped, since)) for own in heads]
        best = max(found, key=lambda pair: (pair[1] >= 0).sum(), default=None)
        if best and (best[1] >= 0).any():
            return best
    return None


def _sampling(run: Run, taken: Array, parts: Sequence[Part]) -> Acting:
    """A policy that samples does not always take its likeliest action."""
    varies, count, head = False, 0, None
    for part in parts:
        # A trainer may draw its actions by hand, from the last layer's output.
        originals = run.originals(part.samples.outputs)
        layers = [own for own in run.of_kind(Kind.LAYER) if run.originals(own) == originals]
        distributions = [own.outputs for own in part.evaluations]
        if (found := _busiest(run, distributions, taken) or _busiest(run, layers, taken)) is None:
            continue
        head, rows = found
        outputs, sent = head.values[rows[rows >= 0]], part.sent[taken[rows >= 0]]
        count = len(sent)
        if isinstance(part.family, Gaussian):
            varies |= not _is_a_function(outputs, sent)
        else:
            varies |= bool((outputs.argmax(axis=1) != sent[:, 0]).any())
    enough = count >= (_NOISELESS_STEPS if isinstance(parts[0].family, Gaussian) else 2 * _WINDOW)
    return Acting(ActingRule(count, True if varies else False if enough else None), head)


def _is_a_function(means: Array, sent: Array) -> bool:
    """Whether the actions are the means, squashed or not, and perhaps rescaled and clipped."""
    for given in (means, np.tanh(means)):
        design = np.column_stack([given[:, 0], np.ones(len(given))])
        solved = robust(sent[:, 0], design, np.full(len(sent), _SAME))
        inside = (sent[:, 0] > sent[:, 0].min()) & (sent[:, 0] < sent[:, 0].max())
        if inside.sum() > FEWEST_FITTED_STEPS and (np.abs(solved.residual[inside]) <= _SAME).all():
            return True
    return False


def _greedy(
    run: Run, taken: Array, trained: Sequence[ValueHead], heads: Sequence[ValueHead]
) -> Acting:
    """How often the action of the highest value is taken."""
    originals = {run.originals(own.outputs) for own in trained if own.actions > 1}
    own = {head.outputs: head for head in heads if run.originals(head.outputs) in originals}
    if (found := _busiest(run, list(own), taken)) is None:
        return Acting(ActingRule())
    outputs, rows = found
    since = int(np.argmax(rows >= 0))
    taken, rows = taken[since:], rows[since:]
    values, sent = own[outputs].table[rows], run.steps.discrete[taken, 0]
    allowed = run.steps.forbidden[taken, None] != np.arange(values.shape[1])
    chosen, actions = values[np.arange(len(sent)), sent], values.shape[1]
    is_best = (chosen >= np.where(allowed, values, -np.inf).max(axis=1) - 1e-6) & (rows >= 0)
    asked = int((rows >= 0).sum())
    # A step with no call of the network is a random one. Otherwise a random one may be the best.
    random = np.where(rows < 0, 1.0, ~is_best * actions / (actions - 1))
    window = min(_WINDOW, len(random) // 2 + 1)
    epsilon = Drift(*(min(float(part.mean()), 1.0) for part in (random[:window], random[-window:])))
    shortfall = (1 / actions - is_best[rows >= 0].mean()) * np.sqrt(
        asked * actions**2 / (actions - 1)
    )
    explores = not is_best.all() or run.is_noisy(outputs.layers)
    explores_or_not = True if explores else False if len(taken) >= GREEDY_STEPS else None
    rule = ActingRule(
        len(taken),
        explores_or_not,
        epsilon,
        prefers_best=bool(shortfall < -STANDARD_ERRORS),
        prefers_worst=bool(shortfall > STANDARD_ERRORS),
    )
    return Acting(rule, outputs)


def _of_an_actor(run: Run, taken: Array, actor: Actor, critics: Sequence[Critic]) -> Acting:
    """Follow an action from the actor to the environment, and from the buffer to the critic."""
    originals = set(actor.heads[0].layers)
    same = [
        own
        for own in run.outputs
        if set(run.originals(own)) & originals and own.kind is not Kind.ACTION
    ]
    squashes = [own for own in same if own.kind is Kind.SQUASH] or [
        own for own in same if own.kind is Kind.LAYER
    ]
    found = _busiest(run, squashes, taken)
    rule, other, scale, offset = ActingRule(), None, None, None
    if not len(run.environment.low):
        return _of_a_discrete_actor(run, taken, _busiest(run, same, taken))
    if (stored := _stored_actions(run, critics)) is not None:
        scale, offset, other, apart = _stored_against_sent(run, *stored)
        rule = ActingRule(stored_apart=apart)
        if scale is not None and offset is not None:
            rule = ActingRule(stored_scale=float(scale[0]), stored_offset=float(offset[0]))
    squashed = actor.actions and squashing(run, actor.actions)
    if (
        squashed
        and scale is not None
        and np.nanmax(np.abs(squashed.noise)) < _SAME * np.abs(squashed.scale).max()
    ):
        ends = (squashed.offset + np.outer([-1, 1], np.abs(squashed.scale)) - offset) / scale
        low, high = run.environment.low, run.environment.high
        reached = ends.max(axis=0).clip(low, high) - ends.min(axis=0).clip(low, high)
        if np.isfinite(high - low).all() and (high - low).max() < 1e6:
            rule = dataclasses.replace(rule, reach=float((reached / (high - low)).min()))
    if found is None:
        return Acting(rule, None, other)
    head, rows = found
    rows = np.where(_is_for_training(run, taken, critics), rows, -1)
    drawn, sent = (
        head.values[rows[rows >= 0], : len(run.environment.low)],
        run.steps.continuous[taken[rows >= 0]],
    )
    if actor.rule.alpha is not None:
        means = _busiest(
            run,
            [own for own in same if own.kind is Kind.GAUSSIAN]
            or [own for own in same if own.kind is Kind.LAYER],
            taken,
        )
        drawn = drawn if means is None else means[0].values[means[1][rows >= 0], : drawn.shape[1]]
    varies = len(sent) > FEWEST_FITTED_STEPS + 2 and not _is_a_function(drawn, sent)
    explores = (
        True
        if varies or run.is_noisy(head.layers)
        else False
        if len(sent) >= _NOISELESS_STEPS
        else None
    )
    noise = None
    if (
        squashed
        and scale is not None
        and actor.rule.alpha is None
        and len(sent) >= 2 * FEWEST_FITTED_STEPS
    ):
        gaps = sent - (squashed.scale * np.tanh(drawn) + squashed.offset - offset) / scale
        window = min(_WINDOW, len(gaps) // 2 + 1)
        noise = Drift(*(float(np.sqrt(np.mean(own**2))) for own in (gaps[:window], gaps[-window:])))
    return Acting(
        dataclasses.replace(rule, steps=len(sent), explores=explores, noise=noise), head, other
    )


def _is_for_training(run: Run, taken: Array, critics: Sequence[Critic]) -> Array:
    """Whether a step's episode is trained on. One that only evaluates needs no noise."""
    trained = np.concatenate(
        [taken[:0], *(own.samples.obs[own.samples.obs >= 0] for own in critics)]
    )
    return np.isin(run.first_of_episode[taken], run.first_of_episode[trained])


def _of_a_discrete_actor(run: Run, taken: Array, found: tuple[Outputs, Array] | None) -> Acting:
    """One that is trained through a relaxed one-hot action, as MADDPG's is."""
    if found is None:
        return Acting(ActingRule())
    head, rows = found
    sent = run.steps.discrete[taken[rows >= 0], 0]
    varies = bool((head.values[rows[rows >= 0]].argmax(axis=1) != sent).any())
    explores = True if varies else False if len(sent) >= GREEDY_STEPS else None
    return Acting(ActingRule(len(sent), explores), head)


def _stored_actions(run: Run, critics: Sequence[Critic]) -> tuple[Array, Array] | None:
    """Each step that a critic was trained on, with the action that it was given."""
    for critic in critics:
        samples = critic.samples[critic.samples.pulled]
        samples = samples[run.is_step(samples.obs, samples.time) & ~run.is_dummy[samples.obs]]
        obs, once = np.unique(samples.obs, return_index=True)
        heads, rows = critic.head.outputs.head.given[samples.row[once]].T
        if len(obs) >= FEWEST_SAMPLES and (heads == heads[0]).all() and heads[0] >= 0:
            return obs, _own_part(run.outputs[heads[0]].values[rows], run, obs)
    return None


def _own_part(actions: Array, run: Run, obs: Array) -> Array:
    """Of a whole team's actions, in any order, those that go best with the ones that were sent."""
    sent, agents = run.steps.continuous[obs], run.roster.agent[obs]
    parts = actions[:, : actions.shape[1] // sent.shape[1] * sent.shape[1]]
    parts, own = parts.reshape(len(obs), -1, sent.shape[1]), np.zeros(sent.shape)
    for rows in (agents == agent for agent in np.unique(agents)):
        together = np.corrcoef(sent[rows, 0], parts[rows, :, 0].T)[0, 1:]
        own[rows] = parts[rows, np.nan_to_num(together).argmax()]
    return own


def _stored_against_sent(
    run: Run, obs: Array, stored: Array
) -> tuple[Array | None, Array | None, Sample | None, Sample | None]:
    """stored = scale sent + offset. Else one step that has another action, or another scaling."""
    sent, (low, high) = (
        run.steps.continuous[obs].astype(float),
        (run.environment.low, run.environment.high),
    )
    inside = ((sent > low) & (sent < high)).all(axis=1) & (np.abs(stored) != 1).all(axis=1)

    def affine(rows: Array) -> tuple[Array, Array]:
        tolerance = np.full(rows.sum(), _SAME * max(1.0, np.abs(stored).max()))
        designs = (np.column_stack([own[rows], np.ones(rows.sum())]) for own in sent.T)
        solved = [
            robust(own[rows], design, tolerance, rounds=12)
            for own, design in zip(stored.T, designs, strict=True)
        ]
        weights = np.array([own.shared for own in solved]).T
        return weights, (np.abs(stored - weights[0] * sent - weights[1]) <= tolerance[0]).all(
            axis=1
        )

    if inside.sum() < FEWEST_FITTED_STEPS:
        return None, None, None, None
    first, last = np.flatnonzero(inside)[[FEWEST_FITTED_STEPS - 1, -FEWEST_FITTED_STEPS]]
    (weights, late), (_, early) = (
        affine(inside & own) for own in (obs >= obs[last], obs <= obs[first])
    )
    is_lost = (np.ptp(stored[inside], axis=0) == 0) & (np.ptp(sent[inside], axis=0) > _SAME)
    if is_lost.any():  # As in a buffer of integers.
        row, part = np.flatnonzero(inside)[0], is_lost.argmax()
        return None, None, run.sample(obs[row], stored[row, part], sent[row, part]), None
    if (late | ~inside).all():
        return (
            (weights[0], weights[1], None, None) if weights[0].all() else (None, None, None, None)
        )
    row = np.flatnonzero(inside & ~late)[0]
    if (
        (late | early)[inside].mean() >= NEARLY_ALL
        and late[last:][inside[last:]].all()
        and early[: first + 1][inside[: first + 1]].all()
    ):
        return (
            None,
            None,
            None,
            run.sample(obs[row], stored[row, 0], weights[0, 0] * sent[row, 0] + weights[1, 0]),
        )
    is_squashed = _is_a_function(stored[inside], sent[inside])
    differs = (inside & ~late & ~early).sum() >= FEWEST_FITTED_STEPS and not is_squashed
    return None, None, run.sample(obs[row], stored[row, 0], sent[row, 0]) if differs else None, None
