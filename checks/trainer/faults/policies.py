"""Faults of how credit reaches the policy: its sign, its advantages, its ratio and its entropy."""

from __future__ import annotations

from collections.abc import Iterator

from ..baseline import injections
from ..trace.explain.tolerances import FEWEST_FITTED_STEPS, SAME_FIGURE
from ..trace.rule import ClipForm, GradientUse, Mismatch, Mixup, UpdateRule
from ..trace.schedule import LASTING_ROUNDS, is_overdue
from .formulas import is_out_of_step, mixups, number
from .record import Topic, Wrong, fault

# A temperature that is being learned moves by far less than this factor between two losses.
_SAME_TEMPERATURE = 1.25


@fault(
    "no-learning",
    "No update reaches the policy, or it has the wrong sign.",
    "A missing optimizer step, a learning rate of 0, a detached or negated loss, a negated "
    "reward, or a copy of the policy that acts and is never updated.",
    in_a_function="Advantages may also be shuffled apart from their actions, the returned policy "
    "may be a stale copy, or a warm-up may outlast even the longest run.",
    learner=injections.WrongSign,
)
def no_learning(rule: UpdateRule) -> Iterator[Wrong]:
    descent = rule.descent
    if descent.has_direction:
        yield from _wrong_sign(rule)
    if (
        descent.still
        and not descent.moved
        and any(part.cadence.rounds > LASTING_ROUNDS for part in rule.parts)
    ):
        found = "optimizers step, and no weight moves" if descent.steps else "no optimizer steps"
        if not descent.uses.keys() - {GradientUse.FRESH}:
            yield Wrong(Topic.GRADIENTS, found, "the weights move", None, descent.where)
    copy = rule.acting_copy
    if copy and not copy.moves and is_overdue(copy) and descent.moved:
        found = f"a copy that was not updated in {copy.updates:,} updates"
        yield Wrong(Topic.ACTING, found, "the network that is trained", None, copy.where)


@fault(
    "action-part-untrained",
    "One branch, dimension or half of the action does not learn.",
    "Its log-probability is left out of the sum, or its head is detached or missing from the "
    "optimizer.",
    learner=injections.LastPartFrozen,
)
def action_part_untrained(rule: UpdateRule) -> Iterator[Wrong]:
    for _, where in mixups(rule, Mixup.PART_LEFT_OUT):
        yield Wrong(
            Topic.ACTION, "one dimension or branch has no gradient", "all of it", None, where
        )


@fault(
    "advantage-misaligned",
    "An action is weighted by another sample's advantage, or another action is credited.",
    "Actions or advantages are shuffled, flattened or sliced differently from the observations, "
    "or training samples a new action where it should score the stored one.",
)
def advantage_misaligned(rule: UpdateRule) -> Iterator[Wrong]:
    is_named = is_out_of_step(rule) or (rule.team and rule.team.teammates_action)
    for sample, where in () if is_named else mixups(rule, Mixup.OTHER_ACTION):
        yield Wrong(Topic.ACTION, "another than was taken", "the one that was taken", sample, where)
    for _, where in mixups(rule, Mixup.OTHER_ADVANTAGE):
        found = "a sample is weighted by another's advantage"
        yield Wrong(Topic.ADVANTAGE, found, "by its own", None, where)


@fault(
    "log-prob-mismatch",
    "The policy that is trained is not the one that acted, although nothing has been learned "
    "since.",
    "The stored action was clipped or rescaled after it was scored, the mask is left out of the "
    "loss, the recurrent state is stored a step late, actions are drawn with another deviation "
    "than is scored, or the stored log-probability is summed or indexed differently.",
)
def log_prob_mismatch(rule: UpdateRule) -> Iterator[Wrong]:
    policy = rule.policy
    if policy is None or is_out_of_step(rule) or Mixup.OTHER_ACTION in policy.mixups:
        return
    causes = {
        Mismatch.ACTION: "the stored action is not the one that was scored",
        Mismatch.MASK: "acting and training use different masks",
        Mismatch.STATE: "acting and training start from different recurrent states",
        Mismatch.DEVIATION: "actions are drawn with another deviation than is scored",
        Mismatch.RECORD: "the stored log-probability is not that of the action",
    }
    for mismatch, sample in policy.mismatches.items():
        if mismatch is not Mismatch.RECORD or not policy.mixups:
            where = rule.acting.where if mismatch is Mismatch.DEVIATION else policy.ratio_where
            yield Wrong(Topic.RATIO, causes[mismatch], "1 until the weights move", sample, where)


@fault(
    "clip-inverted",
    "A clip stops the gradient on the wrong side.",
    "The objective is the smaller of the two terms, so the loss is `-min(a, b)` or `max(-a, -b)`. "
    "A dual clip is for negative advantages only, and a value clip takes the larger loss.",
)
def clip_inverted(rule: UpdateRule) -> Iterator[Wrong]:
    forms = {
        ClipForm.INWARD: "lets a ratio run away, and stops its return",
        ClipForm.BOTH: "also stops a ratio that is on its way back",
        ClipForm.GAINS: "stops every sample with a positive advantage",
    }
    clip = rule.policy and rule.policy.clip
    # Under a negated loss the clip is on the wrong side too, and that is one fault.
    if clip and clip.form in forms and not any(_wrong_sign(rule)):
        yield Wrong(
            Topic.CLIP,
            forms[clip.form],
            "stops only one that has gone far enough",
            None,
            clip.where,
        )
    for critic in rule.critics:
        if (
            critic.clip
            and critic.clip.form is ClipForm.INWARD
            and critic.clip.stopped >= FEWEST_FITTED_STEPS
        ):
            found = "its clip takes the smaller loss"
            yield Wrong(Topic.CRITIC_LOSS, found, "the larger", None, critic.clip.where)


@fault(
    "entropy-wrong",
    "The entropy term has the wrong sign, weight or form.",
    "The bonus is added to a loss where it should be subtracted, the actor and the target use "
    "different temperatures, or the log-probability of a squashed action lacks the Gaussian's "
    "density or the Jacobian of `tanh`.",
)
def entropy_wrong(rule: UpdateRule) -> Iterator[Wrong]:
    policy, actor = rule.policy, rule.actor
    if any(_wrong_sign(rule)):
        return
    if policy and policy.entropy and policy.entropy.high < -SAME_FIGURE / 100:
        found = f"a penalty of {number(-policy.entropy.middle)}"
        yield Wrong(Topic.ENTROPY, found, "a bonus", None, rule.descent.where)
    soft = [(own.value.alpha, own.where) for own in rule.returns() if own.value and own.value.alpha]
    for alpha, where in soft:
        if alpha.first < 0 and alpha.last < 0:
            yield Wrong(Topic.ENTROPY, "a penalty in the target", "a bonus", None, where)
    if actor is None or not actor.coverage.exact:
        return
    own = actor.alpha.last if actor.alpha else 0.0
    if actor.correction is not None and abs(actor.correction - 1) > 10 * SAME_FIGURE:
        lacks = "the Gaussian's density" if abs(actor.correction) > 100 else "the Jacobian of tanh"
        found = f"the log-probability lacks or misweighs {lacks}"
        yield Wrong(Topic.ENTROPY, found, "that of the squashed action", None, actor.where)
    elif own < -SAME_FIGURE:
        yield Wrong(Topic.ENTROPY, "a penalty in the actor's loss", "a bonus", None, actor.where)
    elif (
        soft
        and soft[0][0].last > 0
        and not 1 / _SAME_TEMPERATURE < own / soft[0][0].last < _SAME_TEMPERATURE
    ):
        found = f"a temperature of {number(own)} in the actor's loss"
        yield Wrong(
            Topic.ENTROPY, found, f"{number(soft[0][0].last)}, as in the target", None, actor.where
        )


def _wrong_sign(rule: UpdateRule) -> Iterator[Wrong]:
    """A critic of costs is sound, if its policy avoids what it values."""
    policy, actor = rule.policy, rule.actor
    for _, where in mixups(rule, Mixup.NEGATED):
        yield Wrong(
            Topic.CRITIC_LOSS, "it is driven away from its target", "towards it", None, where
        )
    scales = [own.reward_scale for critic in rule.critics for own in critic.returns]
    sign = -1 if scales and max(scales) < 0 else 1
    if policy and policy.returns and (policy.coefficient or 0) * policy.returns.reward_scale < 0:
        found = "a reward makes its action less likely"
        yield Wrong(Topic.ADVANTAGE, found, "more likely", policy.returns.example, policy.where)
    elif actor and actor.coverage.exact and scales and (actor.coefficient or 0) * sign < 0:
        yield Wrong(
            Topic.ACTOR,
            "it seeks the actions of the least reward",
            "of the most",
            None,
            actor.where,
        )
    elif (
        not policy
        and not actor
        and scales
        and rule.acting.prefers_worst != (sign < 0)
        and rule.acting.explores is not None
        and (rule.acting.prefers_worst or rule.acting.prefers_best)
    ):
        found = "it prefers the action of the least reward"
        yield Wrong(Topic.ACTING, found, "of the most", rule.acting.example, rule.acting.where)
