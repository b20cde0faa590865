"""The networks themselves: twins, target copies, gradients and inputs."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from ..evidence import Head, Seen
from ..fitting.regression import solve
from ..fitting.rule import Rule
from ..marking.observations import Form
from .run import Run
from .topic import NotSeen, Wrong, topic

_ENOUGH = 4


@topic("twin critics")
def twins(run: Run) -> str | NotSeen | None:
    if len(run.critics) < 2:
        return None
    uses = [_use(run, rule) for rule in run.critics]
    if any(use is None for use in uses):
        few = sum(run.apart(run.samples[run.critics[0].head].distinct(average=False))) < 50
        return NotSeen("which of them the targets use could not be solved for", soon=few)
    return "the smaller is taken" if all(use and use[1] < -0.3 for use in uses) else "both are used"


@twins.fault("twin-critic-unused")
def twin_unused(run: Run) -> Wrong | None:
    # With a separate value network, as in the first SAC, the minimum is taken in its target.
    if len(run.critics) < 2 or len(run.fits) > len(run.critics):
        return None
    uses = [use for rule in run.critics if (use := _use(run, rule))]
    if len(uses) < len(run.critics):
        return None
    where = run.critics[0].head.where
    if len(set().union(*(heads for heads, _ in uses))) == 1:
        return Wrong("the targets use only one of them", "the smaller of both", None, where)
    if all(lean > 0.3 for _, lean in uses):
        return Wrong("the larger is taken", "the smaller", None, where)
    return None


@twins.fault("critic-untrained")
def twin_untrained(run: Run) -> Wrong | None:
    copied = run.evidence.copied
    for rule in run.critics:
        # A fixed prior is not trained either, but it is added to the critic's own value.
        if rule.head not in copied or rule.head.reached < 16 or not rule.own_weight.near(1, 0.1):
            continue
        for head in run.evidence.heads:
            is_twin = head in copied and head.name == rule.head.name and head.where
            if is_twin and head.pulled == head.judged:
                return Wrong("one is in no loss of its own", "both are trained", None, head.where)
    return None


def _use(run: Run, rule: Rule) -> tuple[set[Head], float] | None:
    """The heads whose values the targets hold, and -0.5 for their minimum or 0.5 for the top."""
    samples, steps = run.samples[rule.head], rule.n_steps
    heads = [head for head in run.evidence.heads if head.own_marks is not None]
    if steps is None or len(heads) < 2:
        return None
    samples = samples[run.apart(samples) & (samples.distance >= steps)].distinct(average=True)
    if len(samples) < 30:
        return None
    later, marks = samples.path[:, steps], run.journal.mark
    own = [head.own_marks[later] for head in heads if head.own_marks is not None]
    known = [marks[later], marks[samples.ids], run.journal.entropy_mark[later], np.ones(len(later))]
    known += [rule.rewards[samples.path[:, depth]] for depth in range(steps)]
    best = None
    for pair in combinations(range(min(len(heads), 6)), 2):
        design = np.column_stack([*own, np.abs(own[pair[0]] - own[pair[1]]), *known])
        weights, errors = solve(design, samples.values, np.full(len(samples), 1e3))
        noise = 1e3 * np.std(samples.values - design @ weights, ddof=design.shape[1])
        if best is None or noise < best[0]:
            best = noise, weights / rule.value(steps).value, errors * noise
    assert best is not None
    _, weights, errors = best
    if errors[: len(heads) + 1].max() > 0.05:
        return None
    return {head for head, w in zip(heads, weights, strict=False) if w > 0.2}, weights[len(heads)]


@topic("target network")
def target_network(run: Run) -> str | NotSeen | None:
    evidence = run.evidence
    if not evidence.copied:
        return None
    if evidence.counts[Seen.TARGET_MOVED]:
        return "a copy that follows"
    return NotSeen("a copy that was not updated while the trace ran")


@target_network.fault("target-network-broken")
def target_broken(run: Run) -> Wrong | None:
    evidence = run.evidence
    if evidence.counts[Seen.TARGET_SHARED] >= _ENOUGH and run.critics:
        where = evidence.places.get(Seen.TARGET_SHARED, run.critics[0].head.where)
        return Wrong("it shares its weights with the critic", "a copy of its own", None, where)
    if evidence.stale_copies and run.critics:
        found = f"never updated: {', '.join(evidence.stale_copies)}"
        return Wrong(found, "all of it follows", None, run.critics[0].head.where)
    return None


@topic("gradients")
def gradients(run: Run) -> str | NotSeen | None:
    if run.evidence.counts[Seen.CLEAN_STEP] >= _ENOUGH:
        return "fresh at every step"
    return NotSeen("too few steps of an optimizer", soon=True) if run.rules else None


@gradients.fault("no-learning")
def never_steps(run: Run) -> Wrong | None:
    evidence = run.evidence
    if not evidence.unstepped or evidence.optimizer_steps:
        return None
    found = "computed and cleared, but no optimizer steps"
    return Wrong(found, "a step in between", None, evidence.places[Seen.BACKWARD])


@gradients.fault("gradients-wrong")
def gradients_wrong(run: Run) -> Wrong | None:
    evidence = run.evidence
    for seen, found, due in (
        (Seen.PILED_UP, "they pile up from step to step", "cleared between steps"),
        (Seen.WIPED, "cleared between backward and step", "cleared before backward"),
    ):
        if evidence.counts[seen] >= max(_ENOUGH, evidence.counts[Seen.CLEAN_STEP] / 4):
            return Wrong(found, due, None, evidence.places[seen])
    if evidence.stranded and run.rules:
        found = f"in no optimizer: {', '.join(evidence.stranded)}"
        return Wrong(found, "optimized, or frozen", None, evidence.places[Seen.BACKWARD])
    # An actor may be held still while its critic warms up, but not the reverse.
    if evidence.optimizer_steps and any(rule.head in evidence.unstepped for rule in run.fits):
        found = "the critic's are cleared, but its optimizer never steps"
        return Wrong(found, "a step in between", None, evidence.places[Seen.BACKWARD])
    return None


@topic("network inputs")
def inputs(run: Run) -> str | None:
    forms = {changes[-1][0] for changes in run.evidence.forms.values() if changes}
    return forms.pop().value if run.rules and len(forms) == 1 else None


@inputs.fault("input-mismatch")
def two_forms(run: Run) -> Wrong | None:
    evidence, journal = run.evidence, run.journal
    histories = [changes for changes in evidence.forms.values() if changes]
    where = evidence.places.get(Form.RAW, "")
    # A running normaliser starts as the identity, so one change from raw to rescaled is sound.
    for changes in histories:
        raw = [index for form, index in changes[1:] if form is Form.RAW]
        if len(raw) >= _ENOUGH:
            which = "final observations" if journal.final[raw].mean() > 0.8 else "some observations"
            found = f"{which} arrive raw, and the others rescaled"
            return Wrong(found, "all alike", run.step(raw[-1]), where)
    if len({changes[-1][0] for changes in histories}) > 1 and evidence.rounds >= 2:
        return Wrong("raw for one network, and rescaled for another", "alike for all", None, where)
    return None


@topic("returned policy")
def returned_policy(run: Run) -> str | NotSeen | None:
    if run.acting is None or not run.rules:
        return None
    if run.acting.form and run.acting.form == run.acting.trained_form:
        return "in evaluation mode, with training's inputs"
    return NotSeen("its inputs could not be compared with training's")


@returned_policy.fault("train-mode-acting")
def train_mode(run: Run) -> Wrong | None:
    if run.acting is None or not run.acting.train_mode_at:
        return None
    return Wrong("dropout or batch statistics are on", "off", None, run.acting.train_mode_at)


@returned_policy.fault("input-mismatch")
def other_inputs(run: Run) -> Wrong | None:
    acting = run.acting
    if acting is None or not (acting.form and acting.trained_form):
        return None
    if acting.form == acting.trained_form:
        return None
    return Wrong(f"it takes observations {acting.form}", f"{acting.trained_form}, as in training")
