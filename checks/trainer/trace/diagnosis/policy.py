"""How credit reaches the policy: its advantages, its ratio and its clip."""

from __future__ import annotations

from ..evidence import Seen
from ..fitting.terms import REWARD
from .run import Run
from .targets import another_copys_credit, samples_mixed
from .topic import NotSeen, Wrong, topic

_ENOUGH = 10


@topic("credited action")
def credit(run: Run) -> str | NotSeen | None:
    agreement = run.agreement()
    if agreement is not None and agreement > 0.5:
        return "the one that was taken"
    if run.evidence.counts[Seen.ACTOR_CLIMBS] >= 3:
        return "the actor climbs the critic"
    if not run.rules:
        return None
    critics, policy = [rule.head for rule in run.critics], run.evidence.policy
    others = [head for head in run.evidence.heads if head.pulled and head not in critics]
    # Where log-probabilities were scored and not used, what pulls is only an entropy bonus.
    reached = policy.readings or (others and not policy.where)
    # A critic with one output cannot choose an action. But it may be trained first, by itself.
    if all(head.width == 1 for head in critics) and not reached:
        return NotSeen("no gradient was seen to reach the policy", soon=True, vital=True)
    return NotSeen("the head does not show which action it is about")


@credit.fault("advantage-misaligned")
def another_action(run: Run) -> Wrong | None:
    agreement = run.agreement()
    if run.credited is None or agreement is None or agreement > 0.1 or run.shifted:
        return None
    return Wrong("another than was taken", "the one that was taken", None, run.credited.where)


@credit.fault("no-learning")
def actor_descends(run: Run) -> Wrong | None:
    counts = run.evidence.counts
    sure = counts[Seen.ACTOR_DESCENDS] >= 4 and not counts[Seen.ACTOR_CLIMBS]
    if sure and run.evidence.descends and any(rule.reward(0).above(0) for rule in run.critics):
        found = "the actor lowers the critic's value of its action"
        return Wrong(found, "it raises it", None, run.evidence.places[Seen.BACKWARD])
    return None


@topic("advantage")
def advantage(run: Run) -> str | NotSeen | None:
    policy = run.policy
    if not run.evidence.policy.readings:
        return None
    if policy is None or not policy.reward(0).above(0.5):
        return NotSeen("the weights of the log-probabilities could not be solved for", soon=True)
    baseline = " - V(s)" if abs(policy.own_weight.value) > 6 * policy.own_weight.error else ""
    return f"the step's own return{baseline}" + ", normalised" * policy.normalised


@advantage.fault("advantage-misaligned")
def anothers_advantage(run: Run) -> Wrong | None:
    policy, critics = run.policy, run.critics
    if policy is None or len(critics) != 1 or critics[0].head.width > 1 or len(run.fits) > 1:
        return None
    # However an advantage is estimated or reshaped, it rises with the step's own reward.
    own = policy[REWARD, 0].over(policy.targets.std() / policy.rewards[policy.samples.ids].std())
    next_steps = policy.reward(-1).above(0.3) and not critics[0].reward(-1).above(0.1)
    unrelated = own.near(0, 0.2) and not policy.exact
    not_first = bool(policy.reward_scale) and policy.reward(0).near(0, 0.1)
    if not (unrelated or not_first or next_steps) or not critics[0].reward(0).above(0.5):
        return None
    if samples_mixed(run) or another_copys_credit(run):
        return None
    return Wrong(
        "a sample is weighted by another's advantage", "by its own", None, policy.head.where
    )


@advantage.fault("no-learning")
def wrong_sign(run: Run) -> Wrong | None:
    policy, evidence = run.policy, run.evidence
    if not (policy and policy.reversed and policy.head.optimized and evidence.descends):
        return None
    # A critic of costs has the same sign as its policy's weights, and together they are sound.
    if not policy.reward(0).above(0.5) or any(rule.reward(0).below(0) for rule in run.critics):
        return None
    found = "a reward makes its action less likely"
    return Wrong(found, "more likely", None, evidence.places[Seen.BACKWARD])


@topic("probability ratio")
def ratio(run: Run) -> str | NotSeen | None:
    counts = run.evidence.counts
    if counts[Seen.RATIO_OTHER_POLICY] > 0.02 * counts[Seen.RATIO_ONE]:
        return NotSeen("the policy differs between acting and training, which may be meant")
    return "1 while nothing has learned" if counts[Seen.RATIO_ONE] >= _ENOUGH else None


@ratio.fault("log-prob-mismatch")
def ratio_not_one(run: Run) -> Wrong | None:
    evidence = run.evidence
    causes = {
        Seen.RATIO_OTHER_MASK: "acting and training use different masks",
        Seen.RATIO_OTHER_ACTION: "the stored action is not the one that was scored",
        Seen.RATIO_OTHER_RECORD: "the stored log-probability is not that of the action",
    }
    seen = max(causes, key=evidence.counts.__getitem__)
    if evidence.counts[seen] < max(_ENOUGH, 0.01 * evidence.counts[Seen.RATIO_ONE]):
        return None
    if run.shifted or another_action(run):
        return None
    index, value = evidence.examples[seen]
    return Wrong(f"not 1: {causes[seen]}", "1", run.step(index, value, 1), evidence.places[seen])


@topic("clip")
def clip(run: Run) -> str | NotSeen | None:
    counts = run.evidence.counts
    back, away, clipped = (counts[s] for s in (Seen.PUSHED_BACK, Seen.PUSHED_AWAY, Seen.CLIPPED))
    if not counts[Seen.RATIO_ONE] or (away and back):
        return None
    if min(back, clipped) >= _ENOUGH:
        return "stops a ratio that has gone far enough"
    return NotSeen("too few ratios were far from 1", soon=back + away + clipped < 4 * _ENOUGH)


@clip.fault("clip-inverted")
def clip_inverted(run: Run) -> Wrong | None:
    counts = run.evidence.counts
    if min(counts[Seen.PUSHED_AWAY], counts[Seen.CLIPPED]) < _ENOUGH or counts[Seen.PUSHED_BACK]:
        return None
    if not run.evidence.policy.optimized or not run.evidence.descends or wrong_sign(run):
        return None
    found = "lets a ratio run away, and stops its return"
    return Wrong(found, "the reverse", None, run.evidence.places[Seen.BACKWARD])
