"""Within an episode: which rewards and values a target holds, and how they are discounted."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..evidence import Head, Seen
from ..fitting.regression import Estimate, slope
from ..fitting.rule import CLOSE, FEWEST_SAMPLES, Rule
from ..fitting.terms import LAST_REWARD, REWARD, VALUE
from ..marking.journal import Array, Ending
from .run import Run
from .topic import NotSeen, Wrong, topic


@topic("within an episode")
def within(run: Run) -> str | NotSeen:
    if not run.rules:
        return why_unread(run)
    rule = run.discounting[0]
    if not rule.reward(0).near(1, 0.3) or rule.discount().error > 0.04:
        return NotSeen("the targets are too noisy to tell their formula", soon=True)
    if not rule.exact and rule.misfit > 2 * CLOSE and not _soft(run):
        return NotSeen(f"the targets are only roughly {formula(rule)}", soon=True)
    return formula(rule) + ("" if rule.exact else ", nearly")


def why_unread(run: Run) -> NotSeen:
    """Why no rule was recovered."""
    evidence, counts = run.evidence, run.evidence.counts
    if not evidence.updates:
        return NotSeen("no PyTorch loss was differentiated")
    if counts[Seen.PLACED] < counts[Seen.UNPLACED] or not counts[Seen.PLACED]:
        return NotSeen("the observations could not be recognised in what the networks were given")
    if run.repeats_actions:
        return NotSeen("each action is repeated for several steps, as by frame skipping")
    if any(head.coupled > len(head.readings) for head in evidence.heads):
        return NotSeen("gradients flow through the critic's target, which lacks a detach")
    if run.fits or run.policy:
        return NotSeen(
            "the environment's rewards are in no target; they may be replaced", soon=True
        )
    if len(run.trained):
        return NotSeen("too few different steps were trained on", soon=True)
    return NotSeen("no loss was a squared error, or a weighted log-probability")


def formula(rule: Rule) -> str:
    """The target of a step within an episode. G' is the next step's target."""
    rewards, values, steps = rule.reward(1), rule.value(1), rule.n_steps
    if steps is not None and steps > 1:
        return (
            f"{steps} rewards, each {number(rewards)} of the last, + {number(rule.value(steps))} V"
        )
    parts = ((values, "V(s')"), (rewards, "G'"))
    return sum_of(("r", *(f"{number(w)} {name}" for w, name in parts if differs(w, 0.002))))


def sum_of(parts: tuple[str, ...]) -> str:
    """Terms joined by their signs."""
    return " + ".join(parts).replace("+ -", "- ")


def number(estimate: Estimate) -> str:
    """With as many places as are known, up to four."""
    places = int(np.clip(-np.log10(2 * estimate.error + 1e-12), 2, 4))
    return f"{round(estimate.value, places):g}"


def differs(estimate: Estimate, margin: float) -> bool:
    """Whether it is certainly further than this from 0."""
    return estimate.above(margin) or estimate.below(-margin)


def _soft(run: Run) -> bool:
    """Whether an actor's sampled actions may put noise into the targets."""
    return bool(run.evidence.counts[Seen.ACTOR_CLIMBS]) and run.rules[0].reward(0).error < 0.1


@within.fault("observation-ignored")
def only_first_observations(run: Run) -> Wrong | None:
    ages = run.journal.age[run.trained]
    if len(ages) < FEWEST_SAMPLES or ages.any() or run.repeats_actions or run.evidence.rounds < 2:
        return None
    where = next(iter(run.samples)).where
    found = "every sample has its episode's first observation"
    return Wrong(found, "each has its own", run.step(run.trained[-1]), where)


@within.fault("observation-ignored")
def anothers_observation(run: Run) -> Wrong | None:
    for rule, found, source in _strangers(run):
        # If the action goes with that reward, it is the observation that is out of place.
        theirs = run.journal.action[source[found], 0] == rule.samples.actions[found]
        own = run.journal.action[rule.samples.ids[found], 0] == rule.samples.actions[found]
        if theirs.all() and (~own).sum() >= 5:
            found_text = "a step's action and reward go with another step's observation"
            return Wrong(found_text, "with its own", run.sample(rule, found), rule.head.where)
    return None


@within.fault("observation-ignored")
def next_observation_stored(run: Run) -> Wrong | None:
    if not run.shifted:
        return None
    found = "a step's action and reward go with the observation after it"
    return Wrong(found, "with the one before it", None, next(iter(run.samples)).where)


@within.fault("reward-misaligned")
def another_steps_reward(run: Run) -> Wrong | None:
    for rule in () if run.shifted else run.rules:
        # To weigh every action by its episode's whole return is sound, if noisy.
        late = rule.reward(-1).above(0.3) and not rule.reward(-2).above(0.2)
        early = rule.reward(1).above(0.3) and rule.reward(0).near(0, 0.15)
        if late or early:
            found = f"it starts with the {'previous' if late else 'next'} step's reward"
            return Wrong(found, "with its own", run.sample(rule), rule.head.where)
    return None


@within.fault("no-delayed-credit")
def no_future(run: Run) -> Wrong | None:
    for rule in () if run.shifted else run.rules:
        earlier = rule.rewards[run.journal.previous[run.journal.previous[rule.samples.ids]]]
        holds_earlier = slope(earlier, rule.targets / rule.reward_scale).above(0.2)
        forwards = holds_earlier and rule.reward(1).near(0, 0.25)
        if rule.reward(0).above(0.5) and (
            forwards or (rule.misfit < CLOSE and rule.discount().below(0.05))
        ):
            past = " + earlier rewards" * forwards
            inner = rule.samples.distance > 0
            due = "r + gamma V(s'), or later rewards"
            return Wrong(formula(rule) + past, due, run.sample(rule, inner), rule.head.where)
    return None


@within.fault("no-discounting")
def too_little_discounting(run: Run) -> Wrong | None:
    return next((wrong for side, wrong in _discounts(run) if side > 0), None)


@within.fault("over-discounting")
def too_much_discounting(run: Run) -> Wrong | None:
    return next((wrong for side, wrong in _discounts(run) if side < 0), None)


def _discounts(run: Run) -> Iterator[tuple[int, Wrong]]:
    """Each discount that is above (1) or below (-1) the one that is due."""
    for rule in () if run.shifted or another_steps_reward(run) else run.discounting:
        if not rule.reward(0).near(1, 0.1) or rule.discount().below(0.05) or critic_target(run):
            continue
        # What is not linear, such as a squashed value, bends a fit without showing in its error.
        slack = 0.002 if rule.exact else 0.05 if rule.misfit < CLOSE else 0.3
        for depth in range(rule.n_steps or 1):
            discount, gamma = rule.discount(depth), run.due_gamma
            side = discount.above(gamma + slack) - discount.below(gamma - slack)
            if run.gamma is None and gamma > 0.9999 and depth:
                side = abs(side)  # The rewards are not discounted, although the value is.
            if side:
                due = f"a discount of {gamma:.4g} a step" + " throughout" * (run.gamma is None)
                sample = run.sample(rule, rule.samples.distance > depth)
                yield side, Wrong(formula(rule), due, sample, rule.head.where)


@within.fault("over-discounting")
def cut_short(run: Run) -> Wrong | None:
    for rule in run.critics:
        inner = rule.samples.distance > 0
        alone = inner & (np.abs(rule.targets - rule.rewards[rule.samples.ids]) < 2e-5)
        if rule[LAST_REWARD, Ending.TERMINATED].below(-0.5):  # That fault looks the same here.
            continue
        if rule.discount().above(0.3) and alone.sum() >= max(8, 0.03 * inner.sum()):
            found = f"r alone in {alone.sum() / inner.sum():.0%} of steps, as if they were ends"
            return Wrong(found, "later rewards too", run.sample(rule, alone), rule.head.where)
    return None


@within.fault("copies-mixed")
def another_copys_credit(run: Run) -> Wrong | None:
    journal, taken = run.journal, run.journal.taken()
    copies = len(journal.current)
    grid = np.full((journal.tick.max() + 3, copies), -1)
    grid[journal.tick[taken], journal.copy[taken]] = taken
    for rule in (
        [*run.fits, *filter(None, [run.policy])]
        if copies > 1 and not anothers_observation(run)
        else ()
    ):
        tick, copy = journal.tick[rule.samples.ids], journal.copy[rule.samples.ids]
        for other in ((copy + 1) % copies, (copy - 1) % copies, copies - 1 - copy, 0 * copy):
            for later in (0, 1):
                theirs = np.where(other == copy, -1, grid[tick + later, other])
                for name, column in (("reward", journal.reward), ("value", journal.mark)):
                    share = slope(column[theirs], rule.residuals / rule.targets.std())
                    if share.above(0.15) and share.value > 8 * share.error:
                        found = f"it holds another copy's {name}"
                        return Wrong(
                            found, "its own copy's only", run.sample(rule), rule.head.where
                        )
    return _strangers_reward(run, same_copy=False)


@within.fault("reward-misaligned")
def far_reward(run: Run) -> Wrong | None:
    return None if another_steps_reward(run) or run.shifted else _strangers_reward(run, True)


def _strangers_reward(run: Run, same_copy: bool) -> Wrong | None:
    copy = run.journal.copy
    for rule, found, source in _strangers(run):
        others = copy[source[found]] != copy[rule.samples.ids[found]]
        if (others.mean() < 0.25) == same_copy and not anothers_observation(run):
            what = "another step's" if same_copy else "another copy's"
            sample = run.sample(rule, found)
            return Wrong(f"it holds {what} reward", "its own", sample, rule.head.where)
    return None


def _strangers(run: Run) -> Iterator[tuple[Rule, Array, Array]]:
    """Rules with targets that are other steps' rewards: which samples, and from which steps.

    A terminal step's target is a bare reward, so it can be looked up wherever it comes from.
    """
    journal, taken = run.journal, run.journal.taken()
    ordered = taken[np.argsort(journal.reward[taken])]
    for rule in run.fits:
        ids, targets = rule.samples.ids, rule.samples.values
        places = np.searchsorted(journal.reward[ordered], targets - 2e-7)
        source = ordered[np.minimum(places, len(ordered) - 1)]
        found = (np.abs(journal.reward[source] - targets) < 2e-7) & (source != ids)
        by_chance = len(ids) * len(taken) * 4e-7
        if found.sum() > 15 + 3 * by_chance:
            yield rule, found, source


@within.fault("loss-broadcast")
def samples_mixed(run: Run) -> Wrong | None:
    evidence = run.evidence
    where = evidence.places.get(Seen.SQUARE, "")
    for head in (*evidence.heads, evidence.policy):
        what = "advantage" if head is evidence.policy else "target"
        found = f"every sample of a batch has the same {what}"
        if _alike(run, head) or head.pooled >= max(4, head.reached / 2):
            return Wrong(found, "each has its own", None, where or head.where)
    for rule in [*run.fits, *filter(None, [run.policy])] if where else ():
        bootstrap = rule[VALUE, 1]
        lost = rule[REWARD, 0].near(0, 0.15) and bootstrap.above(0.3)
        if lost or (rule.reward(0).above(0.5) and rule.discount().near(0, 0.15)):
            found = f"its {'reward' if lost else 'next value'} is the mean of the batch's"
            return Wrong(found, "its own", run.sample(rule), where)
    return None


def _alike(run: Run, head: Head) -> bool:
    """Whether batches that span episodes have one value each, and those differ."""
    journal = run.journal
    wide = [r.values for r in head.readings if len(set(journal.episode[r.ids].tolist())) > 2]
    is_policy = head is run.evidence.policy
    flat = [v for v in wide if np.ptp(v) <= (1e-3 * np.abs(v).max() if is_policy else 1e-5)]
    if len(flat) < max(4, 0.9 * len(wide)):
        return False
    # Cloning behaviour also weighs all samples alike, but always by 1 / N.
    totals = np.array([v.sum() if is_policy else v[0] for v in flat])
    return bool(np.ptp(totals) > 0.1 * np.abs(totals).max()) or bool(
        run.evidence.counts[Seen.SQUARE]
    )


@within.fault("critic-untrained")
def critic_untrained(run: Run) -> Wrong | None:
    evidence, journal, due = run.evidence, run.journal, "a target made of rewards"
    if run.critics:
        return None
    for head, samples in run.samples.items():
        errors = samples.values - journal.mark[samples.ids]
        is_critic = head is not evidence.policy and head.width <= 32
        if is_critic and len(errors) >= FEWEST_SAMPLES and np.quantile(np.abs(errors), 0.9) < 1e-5:
            found = "the critic's target is its own output"
            return Wrong(found, due, run.step(samples.ids[-1]), head.where)
    policy, scalars = run.policy, [head for head in evidence.heads if head.width == 1]
    uses_critic = policy and policy.misfit < CLOSE and differs(policy.own_weight, 0) and scalars
    if uses_critic and evidence.rounds >= 3 and not any(head.pulled for head in scalars):
        return Wrong("no gradient reaches the critic", due, None, evidence.policy.where)
    return None


@within.fault("critic-target-wrong")
def critic_target(run: Run) -> Wrong | None:
    for rule in run.critics if run.policy else ():
        scalar = rule.head.width == 1 and len(run.evidence.heads) <= 3
        if scalar and rule.exact and not rule.normalised and not rule.own_weight.near(1, 0.05):
            found = f"the critic's target holds {1 - rule.own_weight.value:.2g} times its own value"
            return Wrong(found, "a return, not an advantage", None, rule.head.where)
    return None


@within.fault("critic-target-wrong")
def action_chosen_too_early(run: Run) -> Wrong | None:
    evidence, counts = run.evidence, run.evidence.counts
    if counts[Seen.CHOSEN_EARLIER] < FEWEST_SAMPLES or counts[Seen.CHOSEN_THERE]:
        return None
    if not run.critics or evidence.policy.readings or not run.critics[0].n_steps:
        return None
    found = "the next action is chosen at s, and valued at s'"
    return Wrong(found, "chosen at s'", None, evidence.places[Seen.CHOSEN_EARLIER])
