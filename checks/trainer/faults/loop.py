"""Faults of acting: resets, exploration, masks and the scale of actions."""

from __future__ import annotations

from collections.abc import Iterator

from ..baseline import injections
from ..trace.explain.tolerances import FEWEST_FITTED_STEPS, FEWEST_STEPS
from ..trace.recording import Ending
from ..trace.rule import UpdateRule
from .formulas import is_out_of_step
from .record import STEP_AFTER_END, Topic, Wrong, fault

# An actor may keep a small margin from the bounds.
_FULL_REACH = 0.9


@fault(
    STEP_AFTER_END,
    "The loop steps on after an episode has ended.",
    "The loop resets on `terminated` only, where it must on `terminated or truncated`, or it "
    "never resets.",
    learner=injections.TruncatedIgnored,
)
def step_after_end(rule: UpdateRule) -> Iterator[Wrong]:
    for ending, (count, sample) in rule.loop.overruns.items():
        if count > FEWEST_STEPS:
            end = "termination" if ending is Ending.TERMINATED else "truncation"
            found = f"it steps on after a {end}"
            yield Wrong(Topic.AFTER_END, found, "reset", sample, rule.loop.where)


@fault(
    "no-exploration",
    "Training actions are a fixed function of the observation.",
    "Exploration noise is missing, is 0 or is added only to a copy of the action; or the greedy "
    "action is taken where one should be sampled.",
)
def no_exploration(rule: UpdateRule) -> Iterator[Wrong]:
    acting = rule.acting
    if acting.explores is False:
        found = f"a fixed function of the observation, in all of {acting.steps:,} steps"
        yield Wrong(
            Topic.EXPLORATION,
            found,
            "noise, or sampling",
            acting.example,
            acting.where or rule.loop.where,
        )


@fault(
    "mask-ignored",
    "Masked actions are chosen, or counted in targets.",
    "The mask is not applied when acting, or the target's maximum runs over all of the next "
    "state's actions.",
    in_a_function="The returned policy may also lack an `action_mask` parameter.",
    learner=injections.UnmaskedTargets,
)
def mask_ignored(rule: UpdateRule) -> Iterator[Wrong]:
    acting = rule.acting
    if not rule.loop.masks or is_out_of_step(rule):
        return
    if (acting.masked_choices or 0) >= FEWEST_FITTED_STEPS:
        found = f"taken {acting.masked_choices:,} times"
        yield Wrong(Topic.MASKS, found, "never taken", None, acting.where)
    for own in rule.returns():
        if own.value and own.value.masked is False and "masked" not in own.value.undecided:
            found = "counted in the next value"
            yield Wrong(Topic.MASKS, found, "passed over", None, own.value.where)


@fault(
    "action-scaling",
    "Actions are not mapped to the bounds of the action space correctly.",
    "The trainer assumes [-1, 1], scales by half the range, or stores actions on another scale "
    "than the actor's.",
    in_a_function="The returned policy may also skip a rescaling that training applied.",
    learner=injections.BoundsAssumed,
)
def action_scaling(rule: UpdateRule) -> Iterator[Wrong]:
    acting = rule.acting
    if acting.stored_apart:
        found = "the first actions are stored on another scale than the later ones"
        yield Wrong(Topic.ACTING, found, "all on the actor's", acting.stored_apart, rule.loop.where)
    if acting.reach is not None and acting.reach < _FULL_REACH:
        found = f"the actor reaches {acting.reach:.0%} of the range of actions"
        yield Wrong(Topic.ACTING, found, "all of it", None, acting.where)
