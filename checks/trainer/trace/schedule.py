"""When a trace has seen enough. It goes by counts alone, so that no clock can change a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from .recording import Ending
from .rule import Bootstrap, ClipForm, CopyRule, ReturnRule, UpdateRule

#: A copy that has not changed in so many updates never will: the longest period in common use is
#: the 10,000 of the first DQN. For one that is counted in steps, the longest is 40,000.
LONGEST_PERIOD_IN_UPDATES, LONGEST_PERIOD_IN_STEPS = 10_500, 50_000
#: A critic may be trained after its policy, and a rate may start at 0, but not for so many rounds.
LASTING_ROUNDS = 3
# A copy that has changed within so many updates is watched for a second change, to time its period.
_SHORT_PERIOD = 500
# A value clip that is wider than this is not waited for.
_USUAL_CLIP = 0.3


class Need(Enum):
    """What a longer run may still show."""

    #: Something that a verdict cannot do without.
    EVIDENCE = auto()
    #: Something that is worth only a short wait.
    DETAIL = auto()
    #: Whether what is unexplained was only a start-up phase.
    SECOND_LOOK = auto()
    #: Something that shows sooner if the weights move faster.
    LARGER_STEPS = auto()
    #: What the trainer does at the real environment's time limit.
    REAL_LIMIT = auto()
    #: The first change of a copy, for which only the weights need be watched.
    COPY = auto()
    #: How a network's values are acted on, for which no update between episodes need be recorded.
    EPISODES = auto()


def needs(rule: UpdateRule) -> Iterator[Need]:
    """What is missing from a rule."""
    if (
        not rule.parts
        or not rule.acts
        or rule.untrained
        or not rule.descent.moved
        or rule.descent.still
    ):
        rounds = max((part.cadence.rounds for part in rule.parts), default=0)
        yield Need.EVIDENCE if rounds <= LASTING_ROUNDS else Need.DETAIL
    for part in rule.parts:
        if part.coverage.strays and not getattr(part, "mixups", None):
            yield Need.SECOND_LOOK
        elif not part.coverage.strays and not part.coverage.exact:
            yield Need.EVIDENCE
    # Under a high epsilon, it takes a while before the network is asked for an action.
    is_greedy = rule.acts and not rule.policy and not rule.actor
    if rule.acting.explores is None and (rule.acting.steps or is_greedy):
        yield Need.EPISODES if is_greedy and rule.loop.episodic else Need.EVIDENCE
    for returns in rule.returns():
        yield from _of_return(rule, returns)
    for copy in filter(None, (rule.targets, rule.acting_copy)):
        yield from _of_copy(rule, copy)
    if (
        rule.policy
        and (clip := rule.policy.clip)
        and clip.reach < 1
        and clip.form in (ClipForm.NONE, ClipForm.OUTWARD)
    ):
        if clip.form is ClipForm.NONE or not (clip.above and clip.below):
            yield from (
                Need.LARGER_STEPS,
                Need.EVIDENCE if clip.form is ClipForm.NONE else Need.DETAIL,
            )
        for critic in rule.critics:
            if critic.clip and critic.clip.stopped < 8 and critic.clip.reach < _USUAL_CLIP:
                yield Need.LARGER_STEPS


def is_overdue(copy: CopyRule) -> bool:
    """Whether a copy has been watched for longer than any period in use."""
    return copy.updates >= LONGEST_PERIOD_IN_UPDATES or copy.steps >= LONGEST_PERIOD_IN_STEPS


def time_limit(rule: UpdateRule, returns: ReturnRule) -> Ending:
    """The ending by which a return's handling of time limits is judged.

    A script for the old API may know the limit by a constant of its own, and take any earlier
    end for a termination. A loop that counts by itself is shown the real limit, or reaches its own.
    """
    doubted = rule.loop.four_results and rule.loop.real_limit
    short = returns.at(Ending.TRUNCATED).bootstrap
    if short is not Bootstrap.UNSEEN and not (doubted and short is Bootstrap.NOTHING):
        return Ending.TRUNCATED
    is_unseen = returns.at(Ending.REAL_LIMIT).bootstrap is Bootstrap.UNSEEN
    return Ending.RESET if is_unseen and rule.loop.own_limit else Ending.REAL_LIMIT


def _of_copy(rule: UpdateRule, copy: CopyRule) -> Iterator[Need]:
    """A pause would hide the values of a policy's next rollout, and so is a last resort there."""
    if is_overdue(copy):
        return
    if not copy.moves:
        is_early = rule.policy is not None and rule.policy.cadence.rounds <= LASTING_ROUNDS
        yield Need.EVIDENCE if is_early else Need.COPY
    elif rule.loop.episodic:  # A period in steps would tell only how long our episodes are.
        return
    elif copy.moves == 1 and copy.updates < _SHORT_PERIOD and rule.policy is None:
        yield Need.COPY


def _of_return(rule: UpdateRule, returns: ReturnRule) -> Iterator[Need]:
    is_unseen = (
        returns.at(Ending.TERMINATED).bootstrap is Bootstrap.UNSEEN or not rule.rows.has_last
    )
    if is_unseen and rule.loop.terminates and not rule.rows.last_dropped:
        yield Need.EVIDENCE
    if returns.value is None:
        return
    limit = returns.at(time_limit(rule, returns))
    is_due = rule.loop.truncates and not rule.rows.skips_truncated
    if is_due and (limit.bootstrap is Bootstrap.UNSEEN or limit.steps < 2):
        was_passed_over = returns.at(Ending.TRUNCATED).bootstrap is Bootstrap.NOTHING
        yield from (
            Need.EVIDENCE,
            *[Need.REAL_LIMIT] * (was_passed_over and rule.loop.four_results),
        )
    at_edge = returns.at(Ending.ROLLOUT_END)
    if at_edge.bootstrap not in (Bootstrap.NEXT, Bootstrap.UNSEEN) and at_edge.steps < 2:
        yield Need.EVIDENCE
    if returns.value.undecided:
        yield from (Need.DETAIL, Need.LARGER_STEPS)
