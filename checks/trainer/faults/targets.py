"""Faults of a target within an episode: whose rewards and values it holds, and their discount."""

from __future__ import annotations

from collections.abc import Iterator

from ..baseline import injections
from ..trace.explain.tolerances import FEWEST_FITTED_STEPS, FEWEST_STEPS, SAME_FIGURE
from ..trace.recording import Ending
from ..trace.rule import (
    Bootstrap,
    ClipForm,
    Mixup,
    NextValue,
    Order,
    ReturnRule,
    Reward,
    UpdateRule,
)
from ..trace.schedule import LASTING_ROUNDS
from .formulas import at_ending, due_gamma, mixups, number, within
from .record import Topic, Wrong, fault

# A target with a lower discount than this holds nothing of the future.
_NO_FUTURE = 0.05


@fault(
    "observation-ignored",
    "The trainer learns, but not from the observation that the action was chosen on.",
    "The next or the previous observation is stored with an action, `obs = next_obs` is missing, "
    "the buffer keeps a reference to an array that is overwritten, or a minibatch takes its "
    "observations from other rows.",
    learner=injections.StaleObservation,
)
def observation_ignored(rule: UpdateRule) -> Iterator[Wrong]:
    for sample, _ in mixups(rule, Mixup.OTHER_OBSERVATION):
        found = "a step's action and reward go with another step's observation"
        yield Wrong(Topic.WITHIN, found, "with its own", sample, rule.rows.where)


@fault(
    "reward-misaligned",
    "A target holds another step's reward, or lacks its own.",
    "The reward is stored before `step` has returned it, the return loop reads index t + 1 or t - "
    "1, or a wrapper or an n-step sum applies the done mask to the step that ends the episode.",
)
def reward_misaligned(rule: UpdateRule) -> Iterator[Wrong]:
    for sample, where in mixups(rule, Mixup.OTHER_REWARD):
        yield Wrong(Topic.WITHIN, "it holds another step's reward", "its own", sample, where)
    if rule.loop.last_unpaid:
        found = "0: a wrapper drops the reward"
        yield Wrong(Topic.TERMINATION, found, "r", None, rule.loop.where)
    for own in rule.returns():
        if own.reward in (Reward.PREVIOUS, Reward.NEXT):
            found = f"it starts with the {own.reward.value} step's reward"
            yield Wrong(Topic.WITHIN, found, "with its own", own.example, own.where)
        last = own.at(Ending.TERMINATED)
        if last.bootstrap is Bootstrap.LOST and last.steps >= FEWEST_STEPS:
            yield Wrong(
                Topic.TERMINATION, at_ending(own, Ending.TERMINATED), "r", last.example, own.where
            )


@fault(
    "copies-mixed",
    "Credit crosses between copies of the environment, or across a buffer's write position.",
    "Arrays of (steps, copies) are flattened before the return is summed, or in two different "
    "orders, or an n-step sample is drawn from among the newest rows of a ring buffer.",
)
def copies_mixed(rule: UpdateRule) -> Iterator[Wrong]:
    for sample, where in mixups(rule, Mixup.OTHER_COPY):
        yield Wrong(Topic.WITHIN, "it holds another copy's reward", "its own", sample, where)
    for own in rule.returns():
        if own.order is Order.FLATTENED:
            found = "the sum goes on to another copy's step"
            yield Wrong(Topic.WITHIN, found, "to its own copy's next", own.example, own.where)
        newest = own.at(Ending.ROLLOUT_END)
        is_consistent = own.decay is not None and not own.gamma.excludes(
            own.decay.middle, SAME_FIGURE
        )
        if (
            own.horizon
            and is_consistent
            and newest.bootstrap is Bootstrap.UNEXPLAINED
            and newest.steps >= FEWEST_FITTED_STEPS
        ):
            found = "the sum runs on past the newest step, into other rows of the buffer"
            yield Wrong(Topic.ROLLOUT_END, found, "it stops there", newest.example, own.where)


@fault(
    "loss-broadcast",
    "The samples of a batch are mixed in a loss.",
    "A tensor of shape (N, 1) meets one of shape (N,) and makes an (N, N) matrix, or a mean over "
    "the batch is taken before the error and not after.",
)
def loss_broadcast(rule: UpdateRule) -> Iterator[Wrong]:
    for critic in rule.critics:
        if Mixup.POOLED in critic.mixups:
            found = "every sample of a batch has the same target"
            yield Wrong(Topic.CRITIC_LOSS, found, "each has its own", None, critic.where)
        for own in critic.returns:
            if own.reward is Reward.BATCH_MEAN:
                found = "its reward is the mean of the batch's"
                yield Wrong(Topic.WITHIN, found, "its own", own.example, critic.where)
    if rule.policy and Mixup.POOLED in rule.policy.mixups:
        found = "every sample of a batch has the same weight"
        yield Wrong(Topic.ADVANTAGE, found, "each has its own", None, rule.policy.where)
    if rule.policy and rule.policy.clip and rule.policy.clip.form is ClipForm.BY_BATCH:
        found = "it clips a whole batch, or none of it"
        yield Wrong(Topic.CLIP, found, "each sample by itself", None, rule.policy.clip.where)


@fault(
    "no-delayed-credit",
    "A reward is not credited to the actions before it.",
    "The return or advantage loop runs forwards, the done mask is inverted, gamma is 0, or the "
    "next value is taken at the current observation.",
    in_a_function="The target network may also not be updated within task.steps.",
    learner=injections.NoBootstrap,
)
def no_delayed_credit(rule: UpdateRule) -> Iterator[Wrong]:
    due = "r + gamma V(s'), or later rewards"
    for own in rule.returns():
        if own.order is Order.PREVIOUS:
            yield Wrong(Topic.WITHIN, "r + earlier rewards", due, own.example, own.where)
        elif has_no_future(own) and not (rule.targets and rule.targets.stale and not own.own_value):
            yield Wrong(Topic.WITHIN, within(own), due, own.example, own.where)
        elif _lacks_the_next_value(own):
            found = "each step's error is r - V(s), with no V(s') in it"
            yield Wrong(Topic.WITHIN, found, "r + gamma V(s') - V(s)", own.example, own.where)


@fault(
    "over-discounting",
    "Later rewards are discounted too much.",
    "Gamma and lambda are swapped, gamma is applied twice, or an episode is cut short in the "
    "targets.",
    in_a_function="task.gamma may also not be passed on.",
    learner=injections.GammaHalved,
)
def over_discounting(rule: UpdateRule) -> Iterator[Wrong]:
    yield from _discounts(rule, too_high=False)
    for own in rule.returns():
        if (
            own.cut_short >= FEWEST_FITTED_STEPS
            and own.horizon
            and own.at(Ending.TERMINATED).bootstrap is not Bootstrap.LOST
        ):
            found = f"r alone at {own.cut_short} steps in mid-episode, as if they were ends"
            yield Wrong(Topic.WITHIN, found, "later rewards too", own.example, own.where)


@fault(
    "no-discounting",
    "Later rewards are discounted too little.",
    "Gamma is missing from the target, or an n-step target bootstraps with gamma where it needs "
    "gamma ** n.",
    in_a_function="task.gamma may also not be passed on.",
    learner=injections.GammaIgnored,
)
def no_discounting(rule: UpdateRule) -> Iterator[Wrong]:
    yield from _discounts(rule, too_high=True)


@fault(
    "critic-untrained",
    "The critic does not learn.",
    "The value loss is left out or has a weight of 0, the values are detached, the critic is in "
    "no optimizer, or its target is its own output.",
    learner=injections.RandomCritic,
)
def critic_untrained(rule: UpdateRule) -> Iterator[Wrong]:
    due = "a target made of rewards"
    for sample, where in mixups(rule, Mixup.OWN_OUTPUT):
        yield Wrong(Topic.CRITIC_LOSS, "its target is its own output", due, sample, where)
    for critic in rule.critics:
        if any(not own.reward_scale and own.baseline for own in critic.returns):
            yield Wrong(Topic.CRITIC_LOSS, "its target is its own output", due, None, critic.where)
    if any(part.cadence.rounds > LASTING_ROUNDS for part in rule.parts):
        for name, where in rule.untrained.items():
            yield Wrong(Topic.CRITIC_LOSS, f"{name} is in no loss of its own", due, None, where)


@fault(
    "critic-target-wrong",
    "The critic is trained towards something other than the return.",
    "The advantages are used as the target, which is `advantages + values` as first computed; the "
    "next action is the worst one, or is chosen at `obs` for `next_obs`; or a projection onto "
    "atoms drops those that land exactly on one.",
)
def critic_target_wrong(rule: UpdateRule) -> Iterator[Wrong]:
    for critic in rule.critics:
        if any(abs(own.baseline + 1) < SAME_FIGURE for own in critic.returns):
            found = "its target is the advantage"
            yield Wrong(Topic.CRITIC_LOSS, found, "the return", None, critic.where)
        if Mixup.MASS_LOST in critic.mixups:
            found = "its target loses the mass that is clamped onto an end"
            yield Wrong(Topic.CRITIC_LOSS, found, "a distribution", None, critic.where)
    choices = {
        NextValue.EARLY: ("the next action is chosen at s, and valued at s'", "chosen at s'"),
        NextValue.MIN: ("that of the worst action", "that of the best"),
    }
    for own in rule.returns():
        if own.value and own.value.choice in choices and not has_no_future(own):
            yield Wrong(Topic.NEXT_VALUE, *choices[own.value.choice], None, own.value.where)


@fault(
    "target-not-detached",
    "The gradient flows through the critic's target, or from the policy's loss into the critic.",
    "The next value, or an advantage that is built of values, is used without `detach()` or "
    "`no_grad()`.",
)
def target_not_detached(rule: UpdateRule) -> Iterator[Wrong]:
    for _, where in mixups(rule, Mixup.NOT_DETACHED):
        found = "the gradient flows through its target as well"
        yield Wrong(Topic.CRITIC_LOSS, found, "through its own value only", None, where)
    for _, where in mixups(rule, Mixup.IN_THE_POLICYS_LOSS):
        found = "the policy's loss reaches it too, through the advantage"
        yield Wrong(Topic.CRITIC_LOSS, found, "its own loss only", None, where)


def has_no_future(returns: ReturnRule) -> bool:
    return max(returns.gamma.high, returns.decay.high if returns.decay else 0) < _NO_FUTURE


def _lacks_the_next_value(returns: ReturnRule) -> bool:
    """Whether errors are summed as in GAE, but each is without the next value."""
    is_gae = returns.value is not None and not returns.horizon and not has_no_future(returns)
    return is_gae and max(map(abs, returns.gamma)) < _NO_FUTURE


def _discounts(rule: UpdateRule, too_high: bool) -> Iterator[Wrong]:
    """Each return with a discount that is above the one that is due, or below it."""
    for own in rule.returns():
        if has_no_future(own) or own.order is not Order.NEXT or not own.reward_scale:
            continue
        if _lacks_the_next_value(own):
            continue
        gamma = due_gamma(rule, own)
        discounts = (
            [own.gamma, *filter(None, [own.decay])] if own.value else [own.decay or own.gamma]
        )
        if too_high:
            is_off = any(discount.low > gamma + SAME_FIGURE for discount in discounts)
            # Rewards that are summed with no discount, before a value that has one.
            is_off |= (
                gamma > 1 - SAME_FIGURE
                and rule.due_gamma is None
                and own.gamma.high < gamma - SAME_FIGURE
            )
        else:
            lowest = discounts if own.horizon else discounts[:1]  # GAE's decay is gamma lambda.
            is_off = any(discount.high < gamma - SAME_FIGURE for discount in lowest)
            is_off &= not (gamma > 1 - SAME_FIGURE and rule.due_gamma is None)
        if is_off:
            due = f"a discount of {number(gamma)} a step" + " throughout" * (rule.due_gamma is None)
            yield Wrong(Topic.WITHIN, within(own), due, own.example, own.where)
