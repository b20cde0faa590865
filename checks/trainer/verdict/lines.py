"""Words each part of a rule in which no fault was found. A part that applies always has a line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..faults.formulas import at_ending, number, within
from ..faults.record import Topic
from ..faults.targets import has_no_future
from ..trace.explain.tolerances import SAME_FIGURE
from ..trace.recording import Ending
from ..trace.result import LineStatus
from ..trace.rule import (
    ActorRule,
    Bootstrap,
    Clip,
    ClipForm,
    CriticInput,
    CriticRule,
    Drift,
    GradientUse,
    InputForm,
    Interval,
    Mixer,
    NextValue,
    Normalisation,
    Order,
    PolicyRule,
    ReturnRule,
    Reward,
    Twins,
    UpdateRule,
)
from ..trace.schedule import time_limit


class Said(NamedTuple):
    """A line. If it is `vital` and not right, the trace cannot pass."""

    status: LineStatus
    found: str
    where: str = ""
    vital: bool = False


def right(found: str, where: str = "") -> Said:
    return Said("right", found, where)


def not_seen(reason: str, *, vital: bool = False) -> Said:
    return Said("not seen", reason, vital=vital)


def unexplained(found: str, where: str) -> Said:
    return Said("unexplained", found, where, vital=True)


_NO_RETURN = not_seen("no return was found")
_ENDINGS = {
    Ending.NONE: "in mid-episode",
    Ending.TERMINATED: "at a termination",
    Ending.ROLLOUT_END: "at a rollout's end",
}
_CHOICES = {
    NextValue.STATE: "the critic's",
    NextValue.ACTOR: "that of the actor's action",
    NextValue.MAX: "that of the best action",
    NextValue.DOUBLE: "that of the action which another network finds best",
    NextValue.EXPECTED: "the mean under the policy",
    NextValue.TAKEN: "that of the next action taken",
    NextValue.MEAN: "the mean over the actions",
}
_MIXERS = {
    Mixer.SUM: "the team's value is the sum of theirs",
    Mixer.MONOTONIC: "a mixer that rises with each one's value",
    Mixer.FREE: "a mixer that may fall with one's value",
}
_REWARDS = {
    Reward.SUM: "the sum of all rewards",
    Reward.MEAN: "the mean of all rewards",
    Reward.ANOTHER: "one agent's reward for several",
}


def strays(part: CriticRule | PolicyRule | ActorRule) -> Said | None:
    """How much of a head's gradient is not reproduced, what that has in common, and one sample."""
    own = part.coverage
    if own.exact and not own.strays:
        return None
    if not own.strays:
        return not_seen(f"only {own.samples} samples of {part.name} were trained on", vital=True)
    words = [f"no known form reproduces the {own.samples:,} samples of {part.name}"]
    if own.exact:
        words = [
            f"{own.strays:,} of {own.samples:,} samples ({own.strays / own.samples:.1%}) "
            "are not reproduced"
        ]
    if own.unplaced > own.strays / 2:
        words.append("their rows are no step's observation in any form that we know")
    elif own.exact and own.ending is not None:
        words.append(f"nearly all are {_ENDINGS.get(own.ending, 'at a truncation')}")
    if (sample := own.example) is not None:
        numbers = (
            ""
            if sample.found is None
            else f": {sample.found:g}, where the rule gives {sample.due:g}"
        )
        words.append(f"one is copy {sample.copy}, step {sample.step}{numbers}")
    return unexplained("; ".join(words), part.where)


def _agents(rule: UpdateRule) -> Iterator[Said]:
    if (team := rule.team) is None:
        return
    count = len(team.agents)
    words = [f"{count} of {team.size} share a network" if count > 1 else "a network of its own"]
    if team.mixer:
        words.append(_MIXERS[team.mixer])
    elif team.critic is CriticInput.CENTRAL:
        words.append("one central critic" if team.has_the_teams_critic else "a central critic each")
    rewards = dict.fromkeys(_REWARDS.get(own.reward, "its own reward") for own in rule.returns())
    words += [" and ".join(rewards)] * bool(rewards)
    if any(own.order in (Order.NEXT_AGENT, Order.NEXT_TURN) for own in rule.returns()):
        yield unexplained("its target takes off the next agent's value", rule.loop.where)
    yield right("; ".join(words), rule.rows.where)


def _departures(rule: UpdateRule) -> Iterator[Said]:
    if rule.team is None:
        return
    if not rule.team.departures:
        yield not_seen("none left before the others")
    elif rule.team.after_leaving:
        yield unexplained("a few samples are of agents that had left", rule.parts[-1].where)
    else:
        yield right("not trained on afterwards") if rule.parts[-1].coverage.exact else _NO_RETURN


def _within(rule: UpdateRule) -> Iterator[Said]:
    for own in _distinct(rule, within):
        is_odd = own.own_value or not own.reward_scale or has_no_future(own)
        yield unexplained(within(own), own.where) if is_odd else right(within(own), own.where)
    if not any(rule.returns()):
        yield _NO_RETURN._replace(vital=True)


def _next_value(rule: UpdateRule) -> Iterator[Said]:
    for own in _distinct(
        rule, lambda returns: returns.value and (returns.value.choice, returns.value.from_copy)
    ):
        if (value := own.value) is None:
            continue
        words = _CHOICES.get(value.choice, value.choice.value)
        words += ", by the target network" if value.from_copy else ""
        if value.target_noise:
            words += f", with noise of about {value.target_noise:.2g}"
        if value.undecided & {"choice", "from_copy"}:
            yield not_seen(f"{words}, or another that has been equal to it so far")
        else:
            yield Said(
                "unexplained" if value.choice is NextValue.MEAN else "right",
                words,
                value.where,
                True,
            )


def _ending(rule: UpdateRule, choose: Callable[[ReturnRule], Ending]) -> Iterator[Said]:
    said: dict[tuple[str, str], Said] = {}
    for own in rule.returns():
        line = _at(rule, own, choose(own))
        if line is not None:
            said.setdefault(line[:2], line)
    seen = [line for line in said.values() if line.status != "not seen"]
    yield from seen or said.values() if any(rule.returns()) else [_NO_RETURN]


def _at(rule: UpdateRule, returns: ReturnRule, ending: Ending) -> Said | None:
    own, formula = returns.at(ending), at_ending(returns, ending)
    if ending is Ending.ROLLOUT_END and returns.horizon == 1:
        return None
    if (
        ending is not Ending.TERMINATED
        and returns.value is None
        and own.bootstrap in (Bootstrap.NOTHING, Bootstrap.UNSEEN)
    ):
        return not_seen("Monte-Carlo returns have no value to take here")
    if not rule.loop.truncates and ending not in (Ending.TERMINATED, Ending.ROLLOUT_END):
        return not_seen("the environment reports no time limit")
    if not rule.loop.terminates and ending is Ending.TERMINATED:
        return not_seen("the environment showed none, and the program counts on that")
    is_a_limit = ending not in (Ending.TERMINATED, Ending.ROLLOUT_END)
    if own.bootstrap is Bootstrap.UNSEEN and is_a_limit and rule.rows.skips_truncated:
        return right("left out", rule.rows.where)
    if own.bootstrap is Bootstrap.UNSEEN:
        return not_seen("no such step was trained on", vital=ending is not Ending.ROLLOUT_END)
    sound = [Bootstrap.NEXT, Bootstrap.DROPPED]
    if ending is Ending.TERMINATED:
        sound = [
            Bootstrap.NOTHING,
            *[Bootstrap.OTHER] * (own.weights.keys() <= {"1", "r"} and "1" in own.weights),
        ]
    elif ending is not Ending.ROLLOUT_END:
        sound.append(Bootstrap.OWN)  # V(s) stands in for the final observation's value.
    if own.bootstrap in sound:
        return right(formula + ", at a limit of its own" * (ending is Ending.RESET), returns.where)
    is_known = own.bootstrap is not Bootstrap.UNEXPLAINED
    words = (
        f"{formula}, on too few steps to be sure"
        if own.bootstrap is not Bootstrap.OTHER
        else formula
    )
    return unexplained(words if is_known else "no known form reproduces it", returns.where)


def _autoreset(rule: UpdateRule) -> Iterator[Said]:
    yield right("never trained on") if any(rule.returns()) and not rule.rows.dummies else _NO_RETURN


def _rows(rule: UpdateRule) -> Iterator[Said]:
    cadence = rule.parts[0].cadence
    words = f"batches of {cadence.batch_size:,}"
    if cadence.epochs is not None:
        words += (
            f"; each step {cadence.epochs:.3g} times" if cadence.epochs > 1 else "; each step once"
        )
    elif cadence.updates_per_step is not None:
        words += f"; {cadence.updates_per_step:.3g} updates a step"
    if any(rule.returns()) and (rule.rows.has_last or not rule.loop.terminates):
        yield right(words)
    else:
        yield not_seen(f"{words}; no episode's last step was seen among them", vital=True)


def _critic_loss(rule: UpdateRule) -> Iterator[Said]:
    for critic in rule.critics:
        words = [f"{critic.loss.value} error" if critic.loss else ""]
        words += ["each sample with a weight of its own"] * critic.weighted
        words += ["towards another critic's soft value"] * critic.of_next_head
        if critic.clip and critic.clip.above:
            words.append(f"clipped at {_bracketed(critic.clip.above)} from the rollout's value")
        odd = [own.baseline for own in critic.returns if own.baseline]
        said = unexplained(f"its target holds {number(odd[0])} V(s)", critic.where) if odd else None
        yield strays(critic) or said or right(", ".join(words), critic.where)
    for name, where in rule.untrained.items():
        yield Said("not seen", f"{name} was in no loss of its own", where, vital=True)


def _action(rule: UpdateRule) -> Iterator[Said]:
    if not rule.acts:
        yield not_seen("no gradient was seen to reach the policy", vital=True)
    elif rule.actor is None and all(part.coverage.exact for part in rule.parts):
        yield right("the one that was taken")
    elif rule.actor is None or rule.acting.stored_scale is None:
        yield not_seen("the action in the loss could not be held against the one sent")
    else:
        yield right("the one that was taken")


def _advantage(rule: UpdateRule) -> Iterator[Said]:
    if (policy := rule.policy) is None:
        return
    baseline = policy.returns.baseline if policy.returns else 0.0
    words = "the step's return" + " - V(s)" * bool(baseline)
    words += {
        Normalisation.MINIBATCH: ", normalised by minibatch",
        Normalisation.BATCH: ", normalised by rollout",
        Normalisation.RESCALED: ", rescaled",
    }.get(policy.normalisation or Normalisation.NONE, "")
    odd = unexplained("the step's return + V(s)", policy.where) if baseline > 0 else None
    yield strays(policy) or odd or right(words, policy.where)


def _ratio(rule: UpdateRule) -> Iterator[Said]:
    if (policy := rule.policy) is not None and policy.returns is None:
        yield not_seen("the policy's loss is unexplained")
    elif policy is not None:
        words = "against the policy that acted" if policy.clip else "none, or always 1"
        yield right(
            words + (f"; a KL penalty of {number(policy.kl)}" if policy.kl else ""),
            policy.ratio_where,
        )


def _clip(rule: UpdateRule) -> Iterator[Said]:
    if (policy := rule.policy) is None or (policy.returns and policy.clip is None):
        return
    clip = policy.clip
    if clip is None:
        yield not_seen("the policy's loss is unexplained")
    elif clip.form is ClipForm.NONE:
        words = f"none, for ratios as far as {clip.reach:.2g} from 1"
        yield right(words) if clip.reach >= 0.5 else not_seen(words, vital=True)
    elif clip.form is ClipForm.OUTWARD:
        yield right(_bounds(clip), clip.where)
    else:
        yield not_seen("its side cannot be judged while the loss has another fault", vital=True)


def _bounds(clip: Clip) -> str:
    sides = [
        f"1 {sign} {_bracketed(own)}" for sign, own in (("-", clip.below), ("+", clip.above)) if own
    ]
    dual = f"; a dual clip at {number(clip.dual)}" if clip.dual else ""
    return f"stops a ratio at {' and at '.join(sides)}{', and ever sooner' * clip.shrinks}{dual}"


def _bracketed(bound: Interval) -> str:
    """One number would mislead where few samples came near the bound."""
    is_narrow = bound.high < 2 * bound.low
    return number(bound) if is_narrow else f"({bound.low:.2g} to {bound.high:.2g})"


def _actor(rule: UpdateRule) -> Iterator[Said]:
    if (actor := rule.actor) is None:
        return
    critics = {
        Twins.MIN: "the smaller critic",
        Twins.MEAN: "the critics' mean",
        Twins.MAX: "the larger critic",
    }
    words = f"climbs {critics.get(actor.twins or Twins.ONE, 'one critic')}"
    words += f", at one update in {actor.delay:.0f}" if actor.delay and actor.delay > 1.5 else ""
    if not actor.same_observation:
        yield unexplained("its action is valued at another observation", actor.where)
    yield strays(actor) or Said(
        "unexplained" if actor.twins is Twins.MAX else "right", words, actor.where, True
    )


def _entropy(rule: UpdateRule) -> Iterator[Said]:
    if rule.policy is not None and rule.policy.entropy is not None:
        bonus = number(rule.policy.entropy)
        yield right("no bonus" if bonus == "0" else f"a bonus of {bonus}")
    elif rule.policy is not None:
        yield not_seen("the policy's loss is unexplained")
    elif rule.actor and rule.actor.alpha and rule.actor.coverage.exact:
        is_soft = any(own.value and own.value.alpha for own in rule.returns())
        yield right(
            f"a temperature of {_drift(rule.actor.alpha)}" + ", in the target too" * is_soft
        )


def _twins(rule: UpdateRule) -> Iterator[Said]:
    for value in [own.value for own in rule.returns() if own.value and own.value.twins][:1]:
        words = {Twins.MIN: "the smaller is taken", Twins.MEAN: "their mean is taken"}
        if "twins" in value.undecided:
            yield not_seen("one was always the smaller, so it alone would have done as well")
        else:
            yield right(
                words.get(value.twins or Twins.ONE, "each has a target of its own"), value.where
            )


def _target_network(rule: UpdateRule) -> Iterator[Said]:
    if (copy := rule.targets) is None:
        return
    if not copy.moves:
        yield not_seen(
            f"not updated in {copy.updates:,} updates and {copy.steps:,} steps", vital=True
        )
    elif copy.tau is None:
        yield unexplained("it changes, but not towards the trained network", copy.where)
    else:
        how = (
            "copied"
            if abs(copy.tau.middle - 1) < SAME_FIGURE
            else f"follows with tau {copy.tau.middle:.3g}"
        )
        period = (
            copy.period.high
            if copy.period and copy.moves == 1
            else copy.period and copy.period.middle
        )
        when = (
            f"within {period:,.0f} steps"
            if copy.moves == 1
            else f"every {_steps(period or 0)} steps"
        )
        yield right(f"{how}, {when}".replace("every 1 steps", "every step"), copy.where)


def _steps(count: float) -> str:
    return f"{count:,.0f}" if count >= 1000 else f"{count:.4g}"


def _gradients(rule: UpdateRule) -> Iterator[Said]:
    descent = rule.descent
    if not descent.moved or descent.still:
        yield not_seen(
            f"no move was seen of {', '.join(descent.still) or 'any trained head'}", vital=True
        )
    elif not descent.has_direction:
        yield not_seen("whether the weights move along them or against them", vital=True)
    elif descent.uses.keys() - {GradientUse.FRESH}:
        odd = next(use for use in descent.uses if use is not GradientUse.FRESH)
        yield unexplained(
            "some steps are not taken on the latest loss's gradient", descent.uses[odd][1]
        )
    else:
        clipped = (
            f", clipped to a norm of {descent.max_grad_norm:.3g}" if descent.max_grad_norm else ""
        )
        yield right(
            f"fresh{clipped}; the weights move against them"
            if descent.steps
            else "the weights move against them, with no optimizer",
            descent.where,
        )


def _inputs(rule: UpdateRule) -> Iterator[Said]:
    forms = {InputForm.RAW: "as the environment gave them", InputForm.RESCALED: "rescaled"}
    yield (
        right(forms[rule.rows.form])
        if rule.rows.form in forms
        else not_seen("they were not recognised")
    )


def _returned(rule: UpdateRule) -> Iterator[Said]:
    if rule.returned is not None:
        compared = right("in evaluation mode, with training's inputs")
        yield (
            compared
            if rule.returned.same_inputs
            else not_seen("its inputs could not be compared with training's")
        )


def _after_end(rule: UpdateRule) -> Iterator[Said]:
    yield right("reset") if rule.loop.episodes >= 10 else not_seen("too few episodes ended")


def _masks(rule: UpdateRule) -> Iterator[Said]:
    if rule.loop.masks:
        count = rule.acting.masked_choices
        yield right("never taken") if count == 0 else not_seen("too few choices under a mask")


def _exploration(rule: UpdateRule) -> Iterator[Said]:
    acting = rule.acting
    if not acting.explores:
        yield not_seen("too few actions were chosen by the policy")
    elif acting.epsilon and acting.epsilon.first:
        yield right(f"a random action in about {_drift(acting.epsilon)} of steps")
    else:
        yield right(
            f"noise of about {_drift(acting.noise)}"
            if acting.noise
            else "actions vary for one observation"
        )


def _acting(rule: UpdateRule) -> Iterator[Said]:
    acting, copy = rule.acting, rule.acting_copy
    if not acting.where:
        yield not_seen("no trained network was seen to choose an action", vital=True)
    elif copy and not copy.moves:
        yield not_seen("by a copy that was never updated", vital=True)
    else:
        words = "by a copy that follows the trained network" if copy else "by the trained network"
        yield right(words + "; reaches both bounds" * (acting.reach is not None), acting.where)


def _distinct(rule: UpdateRule, key: Callable[[ReturnRule], object]) -> list[ReturnRule]:
    return list({key(own): own for own in reversed(list(rule.returns()))}.values())[::-1]


def _drift(drift: Drift) -> str:
    first, last = (f"{own:.2g}" for own in drift)
    return first if first == last else f"{first} to {last}"


#: These need no network.
OF_THE_LOOP = (Topic.AFTER_END, Topic.EXPLORATION)
DESCRIBE: dict[Topic, Callable[[UpdateRule], Iterator[Said]]] = {
    Topic.AGENTS: _agents,
    Topic.DEPARTURES: _departures,
    Topic.WITHIN: _within,
    Topic.NEXT_VALUE: _next_value,
    Topic.TERMINATION: lambda rule: _ending(rule, lambda _: Ending.TERMINATED),
    Topic.TRUNCATION: lambda rule: _ending(rule, lambda own: time_limit(rule, own)),
    Topic.ROLLOUT_END: lambda rule: _ending(rule, lambda _: Ending.ROLLOUT_END),
    Topic.AUTORESET: _autoreset,
    Topic.ROWS: _rows,
    Topic.CRITIC_LOSS: _critic_loss,
    Topic.ACTION: _action,
    Topic.ADVANTAGE: _advantage,
    Topic.RATIO: _ratio,
    Topic.CLIP: _clip,
    Topic.ACTOR: _actor,
    Topic.ENTROPY: _entropy,
    Topic.TWINS: _twins,
    Topic.TARGET_NETWORK: _target_network,
    Topic.GRADIENTS: _gradients,
    Topic.INPUTS: _inputs,
    Topic.RETURNED: _returned,
    Topic.AFTER_END: _after_end,
    Topic.MASKS: _masks,
    Topic.EXPLORATION: _exploration,
    Topic.ACTING: _acting,
}
