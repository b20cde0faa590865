"""Faults of the networks themselves: twins, target copies, gradients and inputs."""

from __future__ import annotations

from collections.abc import Iterator

from ..trace.explain.tolerances import FEWEST_FITTED_STEPS
from ..trace.rule import GradientUse, InputForm, Twins, UpdateRule
from ..trace.schedule import LASTING_ROUNDS, LONGEST_PERIOD_IN_STEPS, LONGEST_PERIOD_IN_UPDATES
from .record import Topic, Wrong, fault

# A trainer that has ended by itself, after the longest period in steps, needs only so many updates.
_UPDATES_OF_A_WHOLE_RUN = 1000


@fault(
    "twin-critic-unused",
    "Two critics are trained, but targets do not take the smaller of their values.",
    "Both terms of the minimum come from the same network, the minimum is computed and not used, "
    "or it is a maximum.",
)
def twin_critic_unused(rule: UpdateRule) -> Iterator[Wrong]:
    values = [own.value for own in rule.returns() if own.value]
    if rule.untrained or not values or any("twins" in value.undecided for value in values):
        return
    if all(value.twins is Twins.MAX for value in values):
        yield Wrong(Topic.TWINS, "the larger is taken", "the smaller", None, values[0].where)
    # Critics that each bootstrap from a copy of their own are an ensemble, and that is sound.
    elif (
        all(value.twins is Twins.ONE for value in values)
        and len({value.layers for value in values}) == 1
    ):
        yield Wrong(
            Topic.TWINS,
            "the targets use only one of them",
            "the smaller of both",
            None,
            values[0].where,
        )


@fault(
    "target-network-broken",
    "The target network is the online network, is never updated, or has swapped roles with it.",
    "It was assigned where it should be deep-copied, its parameters were set with `.data =`, the "
    "update loop skips it, one twin or some layers, or the two networks' names are exchanged.",
)
def target_network_broken(rule: UpdateRule) -> Iterator[Wrong]:
    topic, copy = Topic.TARGET_NETWORK, rule.targets
    online = [
        own for own in rule.returns() if own.value and own.horizon and not own.value.from_copy
    ]
    if online and rule.self_copied:
        yield Wrong(
            topic,
            "it shares its weights with the critic",
            "a copy of its own",
            None,
            rule.self_copied,
        )
    if online and rule.acting.from_copy and not rule.policy and not rule.actor:
        found = "the copy acts, and the trained network gives the next values"
        yield Wrong(topic, found, "the reverse", None, rule.acting.where)
    if copy is None or not rule.descent.moved:
        return
    ran_out = (
        rule.loop.returned
        and copy.steps >= LONGEST_PERIOD_IN_STEPS
        and copy.updates >= _UPDATES_OF_A_WHOLE_RUN
    )
    if not copy.moves and (copy.updates >= LONGEST_PERIOD_IN_UPDATES or ran_out):
        yield Wrong(
            topic, f"never updated, in {copy.updates:,} updates", "it follows", None, copy.where
        )
    if copy.behind:
        yield Wrong(
            topic, f"never updated: {', '.join(copy.behind)}", "all of it follows", None, copy.where
        )


@fault(
    "gradients-wrong",
    "The gradients that an optimizer uses are not those of the latest loss.",
    "`zero_grad()` is missing, comes between `backward()` and `step()`, or does not clear what "
    "the actor's loss left in the critic; the wrong optimizer is stepped; or a head is in none. "
    "If one is meant to stay fixed, set `requires_grad=False`.",
)
def gradients_wrong(rule: UpdateRule) -> Iterator[Wrong]:
    descent = rule.descent
    for use, found, due in (
        (GradientUse.PILED_UP, "they pile up from step to step", "cleared between steps"),
        (GradientUse.WIPED, "cleared between backward and step", "cleared before backward"),
        (GradientUse.POLLUTED, "the critic also steps on the actor's loss", "on its own only"),
    ):
        count, where = descent.uses.get(use, (0, ""))
        if count >= FEWEST_FITTED_STEPS // 2:
            yield Wrong(Topic.GRADIENTS, found, due, None, where)
    if not descent.moved or not any(part.cadence.rounds > LASTING_ROUNDS for part in rule.parts):
        return
    if descent.stranded:
        found = f"in no optimizer: {', '.join(descent.stranded)}"
        yield Wrong(Topic.GRADIENTS, found, "optimized, or frozen", None, descent.where)
    # An actor may be held still while its critic warms up, but not the reverse.
    elif descent.critic_still:
        found = "the critic has them, but its optimizer never moves it"
        yield Wrong(Topic.GRADIENTS, found, "a step for each", None, descent.where)


@fault(
    "input-mismatch",
    "One observation reaches the networks in two different forms.",
    "A normaliser is skipped for the final observation, or for one of the networks.",
    in_a_function="The returned policy may also skip it, or start with new statistics in place of "
    "training's.",
)
def input_mismatch(rule: UpdateRule) -> Iterator[Wrong]:
    forms = {
        InputForm.FINAL_RAW: "final observations arrive raw, and the others rescaled",
        InputForm.MIXED: "some observations arrive raw, and the others rescaled",
        InputForm.BY_NETWORK: "raw for one network, and rescaled for another",
    }
    if rule.rows.form in forms:
        yield Wrong(Topic.INPUTS, forms[rule.rows.form], "all alike", None, rule.rows.where)
    elif rule.returned and rule.returned.same_inputs is False:
        yield Wrong(Topic.RETURNED, "it takes observations in another form", "as in training")


@fault(
    "train-mode-acting",
    "The returned policy runs with dropout or batch statistics switched on.",
    "`eval()` is not called before acting.",
)
def train_mode_acting(rule: UpdateRule) -> Iterator[Wrong]:
    if rule.returned and rule.returned.train_mode:
        found = "dropout or batch statistics are on"
        yield Wrong(Topic.RETURNED, found, "off", None, rule.returned.train_mode)
