"""One traced run, with the rules that were recovered from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evidence import Evidence, Head
from ..fitting.regression import explained
from ..fitting.rule import CLOSE, FEWEST_SAMPLES, Rule, recover
from ..fitting.samples import Samples, collect
from ..marking.journal import Array, Ending, Journal
from ..result import Sample


class Exploration(NamedTuple):
    """Whether actions varied for one observation, or `None`; and how often one was shown again."""

    varied: bool | None = None
    repeats: int = 0


class Acting(NamedTuple):
    """How the policy that `train` returned ran, and how training had given it observations."""

    train_mode_at: str
    form: str
    trained_form: str


@dataclass
class Run:
    """All that a fault's function may look at.

    Attributes:
        gamma: The discount that the trainer was told to use, if it was.
        masks: Whether the trainer claims to respect action masks.
        old_api: Whether `step` had four results, and so no flag for a truncation.
    """

    journal: Journal
    evidence: Evidence
    gamma: float | None = None
    masks: bool = False
    old_api: bool = False
    exploration: Exploration = Exploration()  # noqa: RUF009 (it is immutable)
    acting: Acting | None = None

    @cached_property
    def samples(self) -> dict[Head, Samples]:
        """Of each head that was read, and of the policy."""
        heads = [head for head in self.evidence.heads if head.readings]
        # Beside a head that is trained, one that is not is a target network without a detach.
        heads = [head for head in heads if head.optimized] or heads
        return {
            head: collect(head.readings, self.journal) for head in (*heads, self.evidence.policy)
        }

    def apart(self, samples: Samples) -> Array:
        """Which samples had different marks on each head."""
        since = self.evidence.twins_apart
        chosen = self.journal.episode[samples.ids] % 4 == 0
        return chosen & (samples.update >= (np.inf if since is None else since))

    @cached_property
    def fits(self) -> list[Rule]:
        """Of every head but the policy, whatever it turns out to predict."""
        rules = (self._recover(head) for head in self.samples if head is not self.evidence.policy)
        return [rule for rule in rules if rule]

    @cached_property
    def critics(self) -> list[Rule]:
        """Those with rewards in their targets, but not a model of the reward beside a critic."""
        paid = [rule for rule in self.fits if rule.reward_scale]
        return [rule for rule in paid if not rule.discount().near(0, 0.05)] or paid

    @cached_property
    def policy(self) -> Rule | None:
        """That of the policy's weights."""
        return self._recover(self.evidence.policy)

    @cached_property
    def rules(self) -> list[Rule]:
        """All whose targets are to be judged, the main one first."""
        policy = self.policy
        telling = policy and policy.reward_scale and (policy.misfit < CLOSE or not self.critics)
        return [*self.critics, *([policy] if policy and telling else [])]

    @cached_property
    def discounting(self) -> list[Rule]:
        """Those that tell gamma. A critic whose targets are rescaled does not, if a policy does."""
        if self.policy not in self.rules:
            return self.rules
        plain = [
            rule
            for rule in self.critics
            if not rule.bootstraps or (abs(rule.reward_scale - 1) < 0.01 and not rule.normalised)
        ]
        return [*plain, *self.rules[-1:]]

    @cached_property
    def measured_gamma(self) -> float:
        """The discount from one step to the next."""
        return self.discounting[0].discount().value

    @cached_property
    def due_gamma(self) -> float:
        """The discount that a right target would have."""
        return min(abs(self.measured_gamma), 1.0) if self.gamma is None else self.gamma

    @cached_property
    def trained(self) -> Array:
        """The observation of every sample that any loss was read at, real step or not."""
        readings = [reading for head in self.samples for reading in head.readings]
        return np.concatenate([np.zeros(0, int), *(reading.ids for reading in readings)])

    @cached_property
    def repeats_actions(self) -> bool:
        """Whether a wrapper plays each action several times, so that its steps are not ours."""
        journal, taken = self.journal, self.journal.taken()
        later = taken[journal.age[taken] > 0]
        changed = (journal.action[later] != journal.action[journal.previous[later]]).any(axis=1)
        ages = journal.age[self.trained]
        skips = changed.sum() >= 40 or (len(ages) > 50 and not (ages == 1).any())
        return bool(skips and len(later) and not changed[journal.age[later] == 1].any())

    @cached_property
    def credited(self) -> Head | None:
        """The head that shows which action each sample is about, if one does."""
        for head in (self.evidence.policy, *(rule.head for rule in self.critics)):
            known = np.isfinite(self.samples[head].distinct(average=False).actions)
            if known.sum() >= FEWEST_SAMPLES and known.mean() > 0.9 and not self.repeats_actions:
                return head
        return None

    def agreement(self, *, earlier: bool = False) -> float | None:
        """How much of the actions taken the credited ones explain, or of those a step earlier."""
        if self.credited is None:
            return None
        samples = self.samples[self.credited].distinct(average=False)
        samples = samples[np.isfinite(samples.actions)]
        ids = self.journal.previous[samples.ids] if earlier else samples.ids
        return explained(self.journal.action[ids].astype(float), samples.actions)

    @cached_property
    def shifted(self) -> bool:
        """Whether samples have the observation that came after their step."""
        journal, trained = self.journal, np.unique(self.trained)
        finals = journal.final[trained].sum()
        if finals >= 15 and (journal.age[trained] == 0).sum() < finals / 4:
            return True
        late = any(rule.reward(-1).above(0.3) for rule in self.rules)
        return late and (self.agreement(earlier=True) or 0) > 0.5 > (self.agreement() or 0)

    def due(self, rule: Rule) -> Array:
        """What each sample's target would be, under a sound rule of the same kind."""
        samples, gamma, mark = rule.samples, self.due_gamma, self.journal.mark
        steps = rule.n_steps or np.inf
        mixed = steps == np.inf and rule.value(1).above(0)
        decay = np.clip(rule.reward(1).value / rule.discount().value, 0, 1) if mixed else 1.0
        ends = (samples.ending == Ending.TERMINATED) | (not rule.bootstraps)
        total = np.where(ends, 0, mark[samples.after])
        for depth, states in reversed(list(enumerate(samples.path.T))):
            later = 0.0 if depth + 1 >= steps else decay
            value = mark[self.journal.following[states]]
            future = np.where(depth < samples.distance, later * total + (1 - later) * value, total)
            reward = rule.reward_scale * rule.rewards[states]
            total = np.where(states >= 0, reward + gamma * future, total)
        return total + rule.offset

    def sample(self, rule: Rule, among: Array | bool = True) -> Sample | None:
        """A sample whose target is typically far from the right one."""
        due = self.due(rule)
        rows = np.flatnonzero(np.ones(len(due), bool) & among)
        if not len(rows):
            return None
        row = rows[np.argsort(np.abs(rule.targets - due)[rows])[3 * len(rows) // 4]]
        return self.step(rule.samples.ids[row], rule.targets[row], due[row])

    def step(self, index: int, found: float | None = None, due: float | None = None) -> Sample:
        """The step that was taken from an observation."""
        journal = self.journal
        copy = int(journal.copy[index])
        number = int(((journal.copy[:index] == copy) & np.isfinite(journal.order[:index])).sum())
        return Sample(copy, number, *(n if n is None else round(float(n), 4) for n in (found, due)))

    def _recover(self, head: Head) -> Rule | None:
        samples = self.samples[head]
        if self.repeats_actions:
            return None
        is_policy = head is self.evidence.policy
        return recover(head, samples[~self.apart(samples)], self.journal, is_policy=is_policy)
