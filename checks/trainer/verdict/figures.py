"""The figures of a rule by name, as `report.trace.rule` has them, and how well each is known.

A figure that is neither in the rule nor known to be absent was not seen.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from ..faults.formulas import number
from ..trace.explain.tolerances import FEWEST_FITTED_STEPS, SAME_FIGURE
from ..trace.recording import Ending
from ..trace.result import Figure
from ..trace.rule import (
    ActorRule,
    Bootstrap,
    Cadence,
    Clip,
    ClipForm,
    CriticRule,
    Drift,
    Interval,
    Loss,
    Normalisation,
    PolicyRule,
    ReturnRule,
    Reward,
    Scaling,
    UpdateRule,
    ValueRule,
)
from ..trace.schedule import time_limit
from . import bounds

# The figures by which two returns are told apart.
_OF_A_FORM = ("gamma", "gae_lambda", "n_steps", "next_value", "bootstraps_from", "at_truncation")
# Advantages that are normalised over a rollout have about this much spread from batch to batch.
_SPREAD_OF_BATCHES = 1.25
# A value may pass its clip unstopped, away from its target, but not by this factor in all samples.
_PAST_A_CLIP = 1.5
# Networks that share an optimizer may be clipped apart, which adds up to this factor to its norm.
_CLIPPED_APART = 2
# A bound on noise is read from its largest draw, to within this factor.
_NOISE_CLIP = 1.05
# Masks and clips leave at least this share of a batch's samples to be seen.
_NEARLY_FULL = 0.8
# A KL penalty shows only once ratios have moved so far.
_KL_SHOWS = 0.1


class Figures(NamedTuple):
    """The fields of a `Trace` that have the same names."""

    rule: dict[str, Figure]
    intervals: dict[str, tuple[float, float]]
    varying: tuple[str, ...]
    absent: dict[str, float | None]
    where: dict[str, str]


class _Read(NamedTuple):
    """A figure. One with no value is absent, at sizes up to `up_to` if that is given."""

    value: Figure | None
    bounds: Interval | None = None
    varies: bool = False
    up_to: float | None = None
    where: str = ""


_ABSENT = _Read(None)
_Given: TypeAlias = "float | str | Interval | Enum | _Read | None"
_Named: TypeAlias = Iterator[tuple[str, _Read]]


def figures(rules: Sequence[UpdateRule], copies: int) -> Figures:
    """Learners that differ in a figure lend it their name."""
    each = [dict(reversed(list(_of_rule(rule, copies)))) for rule in rules]  # The first counts.
    named = {}
    for rule, own in zip(rules, each, strict=True):
        for name, read in reversed(own.items()):
            is_shared = all(name in other and other[name].value == read.value for other in each)
            named[name if is_shared else f"{rule.name}.{name}"] = read
    return Figures(
        {name: own.value for name, own in named.items() if own.value is not None},
        {name: _rounded(own.bounds) for name, own in named.items() if own.bounds},
        tuple(name for name, own in named.items() if own.varies),
        {name: own.up_to for name, own in named.items() if own.value is None},
        {name: own.where for name, own in named.items() if own.where},
    )


def _rounded(interval: Interval) -> tuple[float, float]:
    return float(f"{interval.low:.6g}"), float(f"{interval.high:.6g}")


def _read(given: _Given, within: Interval | None = None, *, varies: bool = False) -> _Read | None:
    if given is None or isinstance(given, _Read):
        return given
    if isinstance(given, Enum):
        return _Read(given.value, varies=varies)
    if isinstance(given, Interval):
        within = within or given
    value = float(number(given)) if isinstance(given, float | Interval) else given
    return _Read(value, within if within and within.low < within.high else None, varies)


def _absent_up_to(size: float) -> _Read | None:
    return _Read(None, up_to=float(number(size))) if size > 0 else None


def _at(where: str, **given: _Given) -> _Named:
    """Figures of one line of the trainer. `None` is one that was not seen."""
    for name, own in given.items():
        if (read := _read(own)) is not None:
            yield name, read._replace(where=where)


def _drifting(name: str, drift: Drift, where: str, first: _Read | None = None) -> _Named:
    """The last value depends on how long the trace ran."""
    last = _read(drift.last, varies=True)
    yield from _at(where, **{name: first or drift.first, f"{name}_last": last})


def _may_be_measured(value: float, cadence: Cadence) -> bool:
    """In a single round, a statistic of the rollout passes for a constant, unless that is round."""
    return cadence.rounds < 2 and abs(value - float(f"{value:.2g}")) > 1e-4 * abs(value)


def _is_ragged(cadence: Cadence) -> bool:
    """Whether batches differ in size by more than the few samples that a clip or a mask hides."""
    return cadence.sizes.low < _NEARLY_FULL * cadence.sizes.high


def _of_rule(rule: UpdateRule, copies: int) -> _Named:
    is_exact = all(part.coverage.exact for part in rule.parts)
    if team := rule.team:
        yield from _at(
            rule.rows.where,
            networks="shared" if len(team.agents) > 1 else "own",
            critic_input=team.critic,
            mixer=team.mixer or (_ABSENT if is_exact else None),
        )
    yield from _of_returns(rule, is_exact)
    for critic in rule.critics:
        yield from _of_critic(critic, rule)
    if rule.policy and rule.policy.returns:
        yield from _of_policy(rule.policy, rule.policy.returns)
    elif rule.actor:
        yield from _of_actor(rule.actor)
    elif rule.acting.epsilon and not rule.policy:
        yield from _at(rule.acting.where, policy="greedy")
    yield from _of_cadence(rule)
    if replay := rule.replay:
        exponent = replay.exponent and _read(replay.exponent, bounds.scheduled(replay.exponent))
        yield from _at(
            rule.critics[0].where,
            updates_per_batch=replay.updates_per_batch,
            full_buffer_drops=replay.dropping,
            priority=replay.priority,
            priority_exponent=exponent,
        )
    yield from _of_target_networks(rule, is_exact)
    descent = rule.descent
    norm = descent.max_grad_norm or _absent_up_to(descent.reach / _CLIPPED_APART)
    yield from _at(descent.where, learning_rate=descent.learning_rate, max_grad_norm=norm)
    yield from _of_acting(rule, copies)


def _of_returns(rule: UpdateRule, is_exact: bool) -> _Named:
    """A later return, such as the policy's, is named only where it differs from the first."""
    returns = list(rule.returns())
    each = [dict(_of_return(rule, own)) for own in returns]
    distinct = each[:1]
    yield from each[0].items() if each else ()
    for place, own in enumerate(each[1:], 1):
        is_policys = rule.policy is not None and returns[place] is rule.policy.returns
        prefix = "advantage_" if is_policys else f"loss_{place + 1}_"
        for name, read in own.items():
            if not _same(read, each[0].get(name, _ABSENT)):
                yield prefix + name, read
        if not any(_has_one_form(own, other) for other in distinct):
            distinct.append(own)
    if is_exact and returns:
        yield from _at(returns[-1].where, distinct_returns=len(distinct))


def _has_one_form(one: dict[str, _Read], other: dict[str, _Read]) -> bool:
    pairs = [(one[name], other[name]) for name in _OF_A_FORM if name in one and name in other]
    return all(first.varies or second.varies or _same(first, second) for first, second in pairs)


def _same(one: _Read, other: _Read) -> bool:
    if isinstance(one.value, float) and isinstance(other.value, float):
        return abs(one.value - other.value) <= SAME_FIGURE * max(abs(one.value), 1)
    return one.value == other.value


def _of_return(rule: UpdateRule, returns: ReturnRule) -> _Named:
    gamma, decay, value, where = returns.gamma, returns.decay, returns.value, returns.where
    gae_lambda = None
    if value and decay and not returns.horizon and gamma.low > 0:
        gae_lambda = Interval(decay.low / gamma.high, decay.high / gamma.low)
    yield from _at(
        where,
        gamma=decay if decay and (returns.horizon or not value) else gamma,
        gae_lambda=gae_lambda or _ABSENT,
        n_steps=returns.horizon or _ABSENT,
    )
    yield from _of_rewards(rule, returns)
    if returns.recomputed is not None:
        yield from _at(where, values_taken="each epoch" if returns.recomputed else "once")
    if value is None:
        yield from _at(where, next_value=_ABSENT)
        return
    yield from _of_next_value(rule, value)
    endings = {"at_truncation": time_limit(rule, returns), "at_rollout_end": Ending.ROLLOUT_END}
    for name, ending in endings.items():
        own = returns.at(ending)
        if own.steps and own.bootstrap not in (Bootstrap.UNSEEN, Bootstrap.UNEXPLAINED):
            yield from _at(where, **{name: own.bootstrap})
    if (end := returns.at(Ending.TERMINATED)).bootstrap in (Bootstrap.NOTHING, Bootstrap.OTHER):
        yield from _at(where, termination_reward=end.weights.get("1", _ABSENT))


def _of_rewards(rule: UpdateRule, returns: ReturnRule) -> _Named:
    scaling, scale, offset = returns.scaling, returns.reward_scale, returns.reward_offset
    is_policys = rule.policy is not None and returns is rule.policy.returns
    has_scale = scaling is Scaling.FIXED or (returns.value and scaling is Scaling.WHOLE)
    is_fixed = scaling is Scaling.FIXED or (is_policys and scaling is Scaling.WHOLE)
    varies = not is_fixed or _may_be_measured(scale, rule.parts[0].cadence)
    if has_scale and (not is_policys or returns.baseline != 0):
        wrappers = rule.loop.reward_scale if returns.reward is Reward.HANDED else 1.0
        yield from _at(returns.where, reward_scale=_read(wrappers * scale, varies=varies))
    if not varies:
        yield from _at(returns.where, reward_offset=offset or _ABSENT)
    yield from _at(returns.where, reward=returns.reward)
    if not is_policys and not (scaling is Scaling.FIXED and varies):
        yield from _at(returns.where, rescales=_ABSENT if scaling is Scaling.FIXED else scaling)


def _of_next_value(rule: UpdateRule, value: ValueRule) -> _Named:
    where, undecided = value.where, value.undecided
    # The first SAC has its twins and its entropy in the target of another head.
    absent = None if any(critic.of_next_head for critic in rule.critics) else _ABSENT
    source = "target" if value.from_copy else "online"
    yield from _at(
        where,
        next_value=_read(value.choice, varies="choice" in undecided),
        twins=_read(value.twins, varies="twins" in undecided) or absent,
        bootstraps_from=_read(source, varies="from_copy" in undecided),
    )
    if (noise := value.target_noise) is not None:
        samples, limit = rule.parts[0].coverage.samples, value.target_noise_clip
        yield from _at(
            where,
            target_noise=_read(noise, bounds.target_noise(noise, samples)),
            target_noise_clip=limit and _read(limit, bounds.times(limit, _NOISE_CLIP)),
        )
    actors = rule.actor and rule.actor.alpha
    if value.alpha:  # After a start-up phase, a temperature has had time to drift.
        first = _read(value.alpha.first, varies=bool(rule.parts[0].coverage.start_up))
        yield from _drifting("target_alpha", value.alpha, where, first)
    elif rule.actor and not (actors and min(actors) < SAME_FIGURE):
        yield from _at(where, target_alpha=absent)  # A tiny temperature would not have shown.


def _of_critic(critic: CriticRule, rule: UpdateRule) -> _Named:
    if not critic.coverage.exact:
        return
    weight, delta = critic.coefficient, critic.huber_delta
    within = bounds.coefficient(Interval(weight, weight), critic.cadence) if weight else None
    squared = _absent_up_to(critic.reach) if critic.loss is Loss.SQUARED else None
    yield from _at(
        critic.where,
        value_loss=critic.loss,
        value_coef=_read(weight, within),
        # With weights, it is only the largest error below the delta.
        huber_delta=_read(delta, varies=critic.weighted) or squared,
        sample_weights="varied" if critic.weighted else _ABSENT,
    )
    if (clip := critic.clip) and clip.above:
        # Few samples fit more than one form, and a form that is wrong misplaces the bound.
        varies = clip.stopped < FEWEST_FITTED_STEPS
        yield from _at(
            clip.where or critic.where,
            value_clip=_read(clip.above, _at_first(clip, clip.above), varies=varies),
            value_clip_side=_read(clip.form, varies=varies),
        )
    elif clip and rule.policy:
        yield from _at(critic.where, value_clip=_absent_up_to(clip.reach / _PAST_A_CLIP))


def _of_policy(policy: PolicyRule, returns: ReturnRule) -> _Named:
    cadence, form, weight = policy.cadence, policy.normalisation, policy.coefficient or 0.0
    # The sum over a batch of varying size passes for a normalisation.
    is_unsure = form is not Normalisation.MINIBATCH and _is_ragged(cadence)
    is_unsure |= form is Normalisation.NONE and _may_be_measured(weight, cadence)
    spread = _SPREAD_OF_BATCHES if form is Normalisation.BATCH else 1
    within = bounds.coefficient(bounds.times(weight, spread), cadence)
    clip, entropy, kl = policy.clip, policy.entropy, policy.kl
    would_show = clip is not None and (clip.stopped or clip.reach >= _KL_SHOWS)
    yield from _at(
        policy.where,
        policy="gradient",
        advantage_normalisation=_read(form, varies=is_unsure),
        baseline=0.0 - returns.baseline,
        policy_coef=_read(weight, within, varies=is_unsure or form is Normalisation.RESCALED),
        entropy_coef=entropy and _penalty(entropy, cadence),
        kl_coef=_penalty(kl, cadence) if kl else _ABSENT if would_show else None,
    )
    if clip is None:
        yield from _at(policy.where, clip=_ABSENT, clip_below=_ABSENT)
    else:
        yield from _of_clip(clip, clip.where or policy.ratio_where or policy.where)


def _penalty(weight: Interval, cadence: Cadence) -> _Read | None:
    return _read(weight, bounds.coefficient(bounds.scheduled(weight), cadence))


def _of_clip(clip: Clip, where: str) -> _Named:
    sides = {"clip": clip.above, "clip_below": clip.below}
    seen = [side for side in sides.values() if side]
    if not seen:
        absent = _absent_up_to(clip.reach) if clip.form is ClipForm.NONE else None
        yield from _at(where, clip=absent)
        return
    both = Interval(max(own.low for own in seen), min(own.high for own in seen))
    # A ratio that went further than the one bound that was seen did so on the other side.
    absent = _absent_up_to(clip.reach) if clip.reach > both.high else None
    for name, side in sides.items():
        likeliest = both if both.low <= both.high else side
        yield from _at(where, **{name: _read(likeliest, _at_first(clip, side)) if side else absent})
    yield from _at(where, dual_clip=clip.dual)


def _at_first(clip: Clip, seen: Interval) -> Interval:
    """An annealed clip may have been wider before any sample reached it."""
    return Interval(seen.low, max(seen.high, 1.0)) if clip.shrinks else seen


def _of_actor(actor: ActorRule) -> _Named:
    yield from _at(actor.where, policy="actor")
    if delay := actor.delay:
        whole = round(delay) if delay >= 0.75 else delay
        yield from _at(actor.where, policy_delay=_read(whole, bounds.delay(delay, actor.cadence)))
    if not actor.coverage.exact:
        return
    weight = actor.coefficient
    within = bounds.coefficient(Interval(weight, weight), actor.cadence) if weight else None
    yield from _at(actor.where, actor_twins=actor.twins, policy_coef=_read(weight, within))
    if actor.alpha:
        yield from _drifting("alpha", actor.alpha, actor.where)
        epsilon = actor.epsilon and _Read(float(number(actor.epsilon, margin=0)), actor.epsilon)
        yield from _at(actor.where, deviation=actor.deviation, squash_epsilon=epsilon)
    else:
        yield from _at(actor.where, alpha=_ABSENT)


def _of_cadence(rule: UpdateRule) -> _Named:
    part, where = rule.parts[0], rule.descent.where
    cadence = part.cadence
    epochs, rates = cadence.epochs and round(cadence.epochs, 1), cadence.rates
    # Epochs may stop early. A large buffer that is hardly drawn from yet passes for one epoch.
    stops_early = bool(rule.policy and epochs and epochs % 1)
    replays = rule.policy and rates and not epochs
    size = cadence.batch_size if _is_ragged(cadence) else int(cadence.sizes.high)
    yield from _at(
        where,
        batch_size=_read(size, bounds.of_rounds(cadence.sizes, cadence)),
        epochs=_ABSENT if replays else _read(epochs, varies=stops_early or not rule.policy),
        share_trained=_read(cadence.share and round(cadence.share, 2), varies=not rule.policy),
        updates_per_step=rates
        and _read(cadence.updates_per_step, bounds.of_rounds(rates, cadence), varies=stops_early),
        start_up_updates=_read(part.coverage.start_up or None, varies=True),
    )


def _of_target_networks(rule: UpdateRule, is_exact: bool) -> _Named:
    if (copy := rule.targets) is None:
        is_known = is_exact and not any(own.value and own.value.undecided for own in rule.returns())
        if is_known and not rule.policy:
            yield from _at(rule.parts[0].where, tau=_ABSENT, target_period=_ABSENT)
        return
    yield from _at(copy.where, tau=copy.tau)
    # One change tells the period only if training began near the first step.
    if (period := copy.period) and (copy.moves > 1 or period.low > 0.9 * period.high):
        yield from _at(copy.where, target_period=_read(period, bounds.period(copy, period)))


def _of_acting(rule: UpdateRule, copies: int) -> _Named:
    acting = rule.acting
    offset = acting.stored_offset and round(acting.stored_offset, 4)  # Less is rounding.
    yield from _at(acting.where, action_scale=acting.stored_scale, action_offset=offset)
    if epsilon := acting.epsilon:
        first = _read(epsilon.first, bounds.epsilon(acting, epsilon.first, epsilon.last, copies))
        yield from _drifting("epsilon", epsilon, acting.where, first)
    if noise := acting.noise:
        noise = Drift(*(round(own, 5) for own in noise))  # Less is rounding.
        first = _read(noise.first, bounds.action_noise(acting, noise.first, copies))
        yield from _drifting("action_noise", noise, acting.where, first)
