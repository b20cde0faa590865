"""Where an episode or a rollout ends: whose value the target takes there."""

from __future__ import annotations

import numpy as np

from ..evidence import Seen
from ..fitting.regression import slope
from ..fitting.rule import CLOSE, Rule
from ..fitting.samples import DEPTH, Samples
from ..fitting.terms import (
    LAST_REWARD,
    LAST_VALUE,
    NEXT_ENTROPY,
    NEXT_VALUE,
    START_REWARD,
    START_VALUE,
)
from ..marking.journal import Ending
from .run import Run
from .targets import another_steps_reward, differs, number, sum_of
from .topic import NotSeen, Wrong, topic

_NAMES = {
    NEXT_VALUE: "V(final observation)",
    NEXT_ENTROPY: "H(final observation)",
    START_VALUE: "V(next episode's start)",
    START_REWARD: "r(next episode's start)",
    LAST_VALUE: "V(s)",
}
_PRESENT, _ABSENT = 0.02, 0.2
_FEW = NotSeen("too few such steps were trained on", soon=True)


def _rules(run: Run) -> list[Rule]:
    """Where rewards or observations are out of step, the endings would only echo that."""
    if run.shifted or another_steps_reward(run):
        return []
    return [rule for rule in run.rules if rule.reward(0).near(1, 0.3)]


def _formula(rule: Rule, ending: Ending) -> str:
    weights = ((rule[term, ending], name) for term, name in _NAMES.items())
    return sum_of(("r", *(f"{number(w)} {name}" for w, name in weights if differs(w, _PRESENT))))


def _wrong(run: Run, rule: Rule, ending: Ending, found: str = "") -> Wrong:
    later = "V(s')" if ending is Ending.ROLLOUT_END else _NAMES[NEXT_VALUE]
    due = "r" if ending is Ending.TERMINATED else f"r + {run.due_gamma:.4g} {later}"
    sample = run.sample(rule, rule.samples.at(ending))
    return Wrong(found or _formula(rule, ending), due, sample, rule.head.where)


def _bare(rule: Rule, ending: Ending) -> bool:
    """Whether the target there is its reward and nothing else, not even noise."""
    own = rule.samples.at(ending)
    quiet = own.sum() >= 8 and np.median(np.abs(rule.residuals[own])) < CLOSE * rule.targets.std()
    values = (rule[term, ending] for term in (NEXT_VALUE, START_VALUE, LAST_VALUE))
    return bool(quiet) and all(weight.near(0, _ABSENT) for weight in values)


@topic("at a termination")
def termination(run: Run) -> str | NotSeen | None:
    rules = _rules(run)
    if not rules:
        return NotSeen("it depends on the line above") if run.rules else None
    return "r" if _bare(rules[0], Ending.TERMINATED) else _FEW


@termination.fault("bootstrap-past-terminal")
def past_terminal(run: Run) -> Wrong | None:
    for rule in _rules(run):
        margin = _PRESENT if rule.exact else 0.1
        later = (NEXT_VALUE, NEXT_ENTROPY, START_VALUE)
        weights = [rule[term, Ending.TERMINATED] for term in later]
        weights.append(rule[START_REWARD, Ending.TERMINATED].over(rule.reward_scale))
        if any(weight.above(margin) for weight in weights):
            return _wrong(run, rule, Ending.TERMINATED)
    return None


@termination.fault("reward-misaligned")
def last_reward_lost(run: Run) -> Wrong | None:
    for rule in _rules(run):
        lost = rule[LAST_REWARD, Ending.TERMINATED].over(rule.reward_scale).near(-1, 0.1)
        # A script that pays a constant of its own for falling over has an offset here.
        if lost and abs(rule.offset) < 0.02 and rule.misfit < CLOSE and not rule.normalised:
            return _wrong(run, rule, Ending.TERMINATED, "0: the episode's last reward is dropped")
    return None


@topic("at a truncation")
def truncation(run: Run) -> str | NotSeen | None:
    rules = [rule for rule in _rules(run) if uses_values(run, rule)]
    if not rules:
        return NotSeen("Monte-Carlo returns have no value to take here") if _rules(run) else None
    rule, ending = rules[0], Ending.TRUNCATED
    if rule[NEXT_VALUE, ending].above(0.3) and not rule[START_VALUE, ending].above(_ABSENT):
        return _formula(rule, ending)
    if rule[LAST_VALUE, ending].above(0.3):
        return NotSeen(f"{_formula(rule, ending)}: V(s) stands in for the final observation's")
    if needs_real_limit(run):
        if _source(run, rule, Ending.OWN_LIMIT) == "next":
            return f"r + {run.due_gamma:.4g} {_NAMES[NEXT_VALUE]}, at a limit of its own"
        return NotSeen("r, but it may know the time limit by a constant of its own", soon=True)
    return _FEW


def uses_values(run: Run, rule: Rule) -> bool:
    """Whether the rule bootstraps anywhere. A rollout's end is too rare to show in the fit."""
    return rule.bootstraps or _source(run, rule, Ending.ROLLOUT_END) in ("next", "last")


def needs_real_limit(run: Run) -> bool:
    """Whether a script for old `gym` has passed over the short limit that it was shown."""
    bare = (uses_values(run, rule) and _bare(rule, Ending.TRUNCATED) for rule in _rules(run))
    return run.old_api and any(bare)


@truncation.fault("truncation-as-terminal")
def as_terminal(run: Run) -> Wrong | None:
    for rule in _rules(run):
        # Some leave the whole step out, reward and all, and that is sound.
        kept = not rule[LAST_REWARD, Ending.TRUNCATED].over(rule.reward_scale).below(-0.5)
        sure = not run.old_api or _source(run, rule, Ending.OWN_LIMIT) == "nothing"
        if uses_values(run, rule) and kept and sure and _bare(rule, Ending.TRUNCATED):
            return _wrong(run, rule, Ending.TRUNCATED)
    return None


@truncation.fault("bootstrap-from-reset")
def from_reset(run: Run) -> Wrong | None:
    for rule in _rules(run):
        # Without any mask the same happens at every end, and that is one fault.
        runs_on = rule[START_REWARD, Ending.TRUNCATED].over(rule.reward_scale).above(0.1)
        if (rule[START_VALUE, Ending.TRUNCATED].above(0.1) or runs_on) and not past_terminal(run):
            return _wrong(run, rule, Ending.TRUNCATED)
    return None


@topic("at a rollout's end")
def rollout_end(run: Run) -> str | NotSeen | None:
    rules = _rules(run)
    if not rules or rules[0].n_steps == 1:
        return None
    sources = {_source(run, rule, Ending.ROLLOUT_END) for rule in rules}
    if "next" in sources:
        return f"r + {number(run.discounting[0].discount())} V(s')"
    if not rules[0].samples.at(Ending.ROLLOUT_END).any():
        whole = not (rules[0].samples.ending == Ending.ROLLOUT_END).any()
        soon = run.evidence.rounds < 3 or rules[0].n_steps is not None
        return None if whole and not soon else NotSeen("no such step was trained on", soon)
    if sources == {"nothing"}:
        return NotSeen("Monte-Carlo returns have no value to take here")
    return NotSeen("its target fits no known formula", soon=True)


@rollout_end.fault("rollout-end-wrong")
def rollout_end_wrong(run: Run) -> Wrong | None:
    found = (
        {"nothing": "r", "last": f"r + {run.due_gamma:.4g} V(s), which is one step old"}
        if run.rules
        else {}
    )
    for rule in _rules(run) if run.critics else ():
        source = _source(run, rule, Ending.ROLLOUT_END)
        if source == "other" and rule.n_steps is None:
            return _wrong(run, rule, Ending.ROLLOUT_END, "r + the value of another step")
        if source in found and rule.discount().above(0.3):
            return _wrong(run, rule, Ending.ROLLOUT_END, found[source])
    return None


@rollout_end.fault("copies-mixed")
def past_write_position(run: Run) -> Wrong | None:
    for rule in _rules(run):
        if (rule.n_steps or 1) > 1 and _source(run, rule, Ending.ROLLOUT_END) == "other":
            found = "the sum runs on past the newest step, into other rows of the buffer"
            return _wrong(run, rule, Ending.ROLLOUT_END, found)
    return None


def _source(run: Run, rule: Rule, ending: Ending) -> str | None:
    """Whose value follows the reward: "next", "last", "nothing", "other", or `None` if unclear.

    A long rollout has only one such step, which is too few to fit. But where the rule is close, one
    number is enough to tell a few candidates apart.
    """
    mark, gamma = run.journal.mark, rule.discount().value
    if ending is Ending.OWN_LIMIT:
        samples: Samples = run.samples[rule.head]
        samples = samples[samples.at(ending) & (run.journal.age[samples.ids] >= DEPTH)]
        targets = (
            samples.values if rule in run.critics and not rule.normalised else samples.values[:0]
        )
    else:
        own = rule.samples.at(ending)
        samples, targets = rule.samples[own], rule.targets[own]
    if not len(targets) or gamma < 0.3:
        return None
    rest = targets - rule.reward_scale * rule.rewards[samples.ids] - rule.offset
    candidates = {"next": mark[samples.after], "last": mark[samples.ids]}
    for name, column in candidates.items():
        if slope(column, rest).above(0.3):
            return name
    noise = 5 * float(np.median(rule.noise)) + 1e-3 * rule.exact
    misses = {name: np.median(np.abs(rest - gamma * own)) for name, own in candidates.items()}
    misses["nothing"] = np.median(np.abs(rest))
    fitting = [name for name, miss in misses.items() if miss < noise]
    if len(fitting) == 1 and rule.misfit < CLOSE and (rule.exact or len(rest) >= 3):
        return fitting[0]
    counts = run.evidence.counts
    all_placed = counts[Seen.UNPLACED] < 0.002 * counts[Seen.PLACED] or rule.n_steps
    unrelated = all(slope(column, rest).near(0, 0.6) for column in candidates.values())
    return "other" if rule.exact and all_placed and unrelated and not fitting else None


@topic("autoreset step")
def autoreset(run: Run) -> str | None:
    return "left out" if run.rules and not run.shifted else None


@autoreset.fault("autoreset-step-stored")
def dummy_step(run: Run) -> Wrong | None:
    journal, trained = run.journal, np.unique(run.trained)
    for head in () if run.shifted else (rule.head for rule in run.rules):
        ids = np.concatenate([reading.ids for reading in head.readings])
        values = np.concatenate([reading.values for reading in head.readings])
        moved = (head is run.evidence.policy) | (np.abs(values - journal.mark[ids]) > 1e-4)
        dummies = np.unique(ids[journal.final[ids] & moved & (journal.stray[ids] == 0)])
        # To train a terminal state towards 0 is harmless. A truncated one is worth something.
        cut = journal.ending[journal.previous[dummies]] == Ending.TRUNCATED
        # Noisy rescaling passes a row off as another now and then. Over many replays that adds up.
        regular = np.isin(ids, dummies[cut]).mean() >= 0.02
        if regular and cut.sum() >= max(5, 0.02 * len(trained)):
            found = f"trained on, {len(dummies):,} times"
            return Wrong(found, "left out", run.step(dummies[0]), head.where)
    return None
