"""The figures of a rule by name, as `report.trace.rule` has them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import TypeAlias

from ..faults.formulas import number
from ..trace.recording import Ending
from ..trace.result import Figure
from ..trace.rule import (
    ActorRule,
    CriticRule,
    Drift,
    Interval,
    PolicyRule,
    ReturnRule,
    Reward,
    Scaling,
    UpdateRule,
)
from ..trace.schedule import time_limit

_Named: TypeAlias = Iterator[tuple[str, "float | str | Interval | Drift | Enum | None"]]


def figures(
    rules: Sequence[UpdateRule],
) -> tuple[dict[str, Figure], dict[str, tuple[float, float]]]:
    """Each figure, and any bounds on it. Learners that differ lend it their name."""
    each = [_plain(_of_rule(rule)) for rule in rules]
    values: dict[str, Figure] = {}
    intervals: dict[str, tuple[float, float]] = {}
    for rule, (own, bounds) in zip(rules, each, strict=True):
        for name, value in own.items():
            is_shared = all(other.get(name) == value for other, _ in each)
            key = name if is_shared else f"{rule.name}.{name}"
            values[key] = value
            intervals |= {key: bounds[name]} if name in bounds else {}
    return values, intervals


def _plain(named: _Named) -> tuple[dict[str, Figure], dict[str, tuple[float, float]]]:
    values: dict[str, Figure] = {}
    bounds = {}
    for name, value in named:
        if value is None or name in values:
            continue
        if isinstance(value, Drift):
            values[name], values[f"{name}_last"] = (float(number(own)) for own in value)
        elif isinstance(value, Interval):
            values[name], bounds[name] = (
                float(number(value)),
                (float(f"{value.low:.6g}"), float(f"{value.high:.6g}")),
            )
        elif isinstance(value, Enum):
            values[name] = value.value
        else:
            values[name] = float(number(value)) if isinstance(value, float) else value
    return values, bounds


def _of_rule(rule: UpdateRule) -> _Named:
    returns = [dict(_plain(_of_return(rule, own))[0]) for own in rule.returns()]
    for place, own in enumerate(rule.returns()):
        # A later return, such as the policy's, is named only where it differs from the first.
        is_policys = rule.policy is not None and own is rule.policy.returns
        prefix = "advantage_" if is_policys else f"loss_{place + 1}_"
        for name, value in _of_return(rule, own):
            if not place:
                yield name, value
            elif name in returns[place] and not _same(returns[place][name], returns[0].get(name)):
                yield prefix + name, value
    for critic in rule.critics:
        yield from _of_critic(critic)
    if rule.policy:
        yield from _of_policy(rule.policy)
    if rule.actor:
        yield from _of_actor(rule.actor)
    for part in rule.parts[:1]:
        yield "batch_size", part.cadence.batch_size
        yield "epochs", part.cadence.epochs and round(part.cadence.epochs, 1)
        yield "share_trained", part.cadence.share and round(part.cadence.share, 2)
        yield "updates_per_step", part.cadence.updates_per_step
        yield "start_up_updates", part.coverage.start_up or None
    if rule.targets:
        # One change tells the period only if training began near the first step.
        is_timed = rule.targets.period and rule.targets.period.low > 0.9 * rule.targets.period.high
        yield from (
            ("tau", rule.targets.tau),
            ("target_period", rule.targets.period if rule.targets.moves > 1 or is_timed else None),
        )
    yield from (
        ("learning_rate", rule.descent.learning_rate),
        ("max_grad_norm", rule.descent.max_grad_norm),
    )
    yield from (("epsilon", rule.acting.epsilon), ("action_noise", rule.acting.noise))


def _same(one: Figure, other: Figure | None) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= 2e-3 * max(abs(one), 1)
    return one == other


def _of_return(rule: UpdateRule, returns: ReturnRule) -> _Named:
    gamma, decay, value = returns.gamma, returns.decay, returns.value
    yield "gamma", decay if decay and (returns.horizon or not value) else gamma
    if value and decay and not returns.horizon and gamma.low > 0:
        yield "gae_lambda", Interval(decay.low / gamma.high, decay.high / gamma.low)
    yield "n_steps", returns.horizon
    has_scale = returns.scaling is Scaling.FIXED or (value and returns.scaling is Scaling.WHOLE)
    is_policys = rule.policy is not None and returns is rule.policy.returns
    has_scale = has_scale and (not is_policys or returns.baseline != 0)
    wrappers = rule.loop.reward_scale if returns.reward is Reward.HANDED else 1.0
    yield "reward_scale", wrappers * returns.reward_scale if has_scale else None
    yield "reward_offset", returns.reward_offset or None
    yield "reward", None if returns.reward is Reward.HANDED else returns.reward
    yield "rescales", None if returns.scaling is Scaling.FIXED or is_policys else returns.scaling
    if value is None:
        return
    yield "next_value", value.choice
    yield "twins", value.twins
    yield "bootstraps_from", "target" if value.from_copy else "online"
    yield from (
        ("target_noise", value.target_noise),
        ("target_noise_clip", value.target_noise_clip),
    )
    yield "target_alpha", value.alpha
    for name, ending in (
        ("truncation", time_limit(rule, returns)),
        ("rollout_end", Ending.ROLLOUT_END),
    ):
        yield f"at_{name}", returns.at(ending).bootstrap if returns.at(ending).steps else None
    yield "termination_reward", returns.at(Ending.TERMINATED).weights.get("1")


def _of_critic(critic: CriticRule) -> _Named:
    yield from (("value_loss", critic.loss), ("value_coef", critic.coefficient))
    yield "huber_delta", critic.huber_delta
    yield "sample_weights", "varied" if critic.weighted else None
    if critic.clip and critic.clip.above:
        yield from (("value_clip", critic.clip.above), ("value_clip_side", critic.clip.form))


def _of_policy(policy: PolicyRule) -> _Named:
    yield "advantage_normalisation", policy.normalisation
    yield "baseline", -policy.returns.baseline if policy.returns else None
    yield from (
        ("policy_coef", policy.coefficient),
        ("entropy_coef", policy.entropy),
        ("kl_coef", policy.kl),
    )
    if (clip := policy.clip) is None:
        return
    above, below = clip.above or clip.below, clip.below or clip.above
    if above and below and max(above.low, below.low) <= min(above.high, below.high):
        yield "clip", Interval(max(above.low, below.low), min(above.high, below.high))
    else:
        yield from (("clip", above), ("clip_below", below))
    yield "dual_clip", clip.dual


def _of_actor(actor: ActorRule) -> _Named:
    yield from (
        ("actor_twins", actor.twins),
        ("policy_coef", actor.coefficient),
        ("alpha", actor.alpha),
    )
    yield (
        "policy_delay",
        actor.delay and (round(actor.delay) if actor.delay >= 0.75 else actor.delay),
    )
