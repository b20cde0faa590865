"""Explains a team's value that is made of its agents' own: by a sum, or by a mixing network.

    Q(s, a) = mix(Q_1(o_1, a_1), ..., Q_n(o_n, a_n); s)

The sum is VDN's (Sunehag et al. 2018), and a mix that rises in each is QMIX's (Rashid et al. 2018).
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...recording import Array, Gradients, Head, Kind
from ...rule import Mixer, NextValue
from .. import tolerances
from ..critics import mixups
from ..critics.critic import Critic, explain_critic, own_samples
from ..critics.losses import credited
from ..regression import group_means, group_sizes, group_sums
from ..returns.values import Query, Source, Timing, ValueHead, Values, sources
from ..rows.outputs import Outputs, Samples
from ..run import Run
from ..tolerances import FEWEST_SAMPLES, NEARLY_ALL


class Mixing(NamedTuple):
    """A team's critic, and the trained heads of the agents that it is made of."""

    critic: Critic
    utilities: tuple[ValueHead, ...]
    form: Mixer


@dataclass(frozen=True)
class MixedSource(Source):
    """A team's value, from the same kind of value of each agent.

    Attributes:
        members: Each gives the values of some of the agents.
        mixer: `None` for a sum. A mixer's output counts only where it was given those values.
    """

    members: tuple[Source, ...] = ()
    mixer: ValueHead | None = None

    def evaluate(self, run: Run, query: Query) -> Values:
        utilities, present = self._utilities(run, query)
        value = np.where(present.any(axis=1), np.where(present, utilities, 0).sum(axis=1), np.nan)
        if self.mixer is not None:
            rows = self.mixer.find(query, self.timing)
            heads, given = self.mixer.outputs.head.given[rows].T
            found = run.outputs[heads.max(initial=0)].values[np.where(rows >= 0, given, -1)]
            agree = np.abs(found - utilities) <= tolerances.relative(0) * (1 + np.abs(found))
            is_made_so = (agree | ~present).all(axis=1) | (query.obs == run.roster.padding)
            value = np.where(is_made_so, self.mixer.table[rows, 0], np.nan)
        return Values(value, np.zeros(len(value)), np.zeros(len(value)))

    def _utilities(self, run: Run, query: Query) -> tuple[Array, Array]:
        """Each agent's value, and whether it is still there."""
        roster = run.roster
        utilities = np.full((len(query.obs), roster.size), np.nan)
        present = np.zeros(utilities.shape, bool)
        for agent in range(roster.size):
            obs = roster.mate(query.obs, agent)
            own = query._replace(obs=obs, origin=roster.mate(query.origin, agent))
            present[:, agent] = (obs >= 0) & ~roster.has_left[obs]
            for member in self.members:
                utilities[:, agent] = np.fmax(utilities[:, agent], member.evaluate(run, own).value)
        return utilities, present


def explain_mixing(run: Run, heads: list[ValueHead]) -> Mixing | None:
    """The team's critic, if its agents' values are trained only through one."""
    trained = [own for own in heads if own.outputs.is_trained and not run.is_copy(own.outputs)]
    utilities = tuple(own for own in trained if own.actions > 1 and own.atoms == 1)
    mixer = next((own for own in trained if own.outputs.kind is Kind.MIXER), None)
    if run.roster.size == 1 or not utilities:
        return None
    pulled = [(own := run.samples(head.outputs))[own.pulled] for head in utilities]
    if mixer is not None and any(own.direct.any() for own in pulled):
        return None
    if (total := mixer or _sum(run, utilities, pulled)) is None:
        return None
    mixers = [own for own in heads if own.outputs.kind is Kind.MIXER] if mixer else [None]
    found = [source for own in mixers for source in _sources(run, utilities, heads, own)]
    critic = explain_critic(run, total, own_samples(run, total), heads, found, None)
    if critic.rule.coverage.exact:
        critic = _with_actions(run, critic, utilities, pulled)
    return Mixing(critic, utilities, _form(run, mixer) if mixer else Mixer.SUM)


def _sum(run: Run, heads: Sequence[ValueHead], pulled: list[Samples]) -> ValueHead | None:
    """A head for the sum, if all agents of a step have the same slope, as its terms do."""
    roster, parts = run.roster, []
    calls = [head.outputs.head.time[0] for head in heads]  # The parts of a stack share theirs.
    for head, samples in zip(heads, pulled, strict=True):
        each = np.arange(len(samples)), credited(head, samples)[0]
        parts.append([samples.obs, samples.update, samples.values[each], samples.first[each]])
        parts[-1] += [
            samples.second[each],
            np.full(len(samples), calls.index(head.outputs.head.time[0])),
            samples.row,
        ]
    obs, update, value, slope, curvature, owner, row = map(np.concatenate, zip(*parts, strict=True))
    team, agent = update * len(roster.leads) + roster.lead(obs), roster.agent[obs]
    # A batch may hold a step twice. An agent then has as many rows as its first agent has.
    repeats = group_sizes(team * roster.size + agent)
    telling = (obs >= 0) & (curvature != 0) & (group_sizes(team) > repeats)
    same = np.abs(slope - group_means(slope, team)) <= tolerances.relative(0) * np.abs(slope)
    first = (obs >= 0) & (agent == 0)
    if telling.sum() < FEWEST_SAMPLES or same[telling].mean() < NEARLY_ALL or not first.any():
        return None
    total = group_sums(value, team) / repeats
    # The curvature is along all of one head's rows, so it counts each of that head's agents.
    curvature = curvature / (group_sizes(team * len(heads) + owner) / repeats)
    of_the_first = (own for own in pulled if (roster.agent[own.obs[own.obs >= 0]] == 0).any())
    lead, count = next(of_the_first).outputs, first.sum()
    sign = -1 if run.ascends(lead) else 1
    slope, curvature = sign * slope[first, None], sign * curvature[first, None]
    recorded = Head(
        Kind.MIXER,
        tuple(sorted(layer for head in heads for layer in head.outputs.layers)),
        0,
        lead.head.rounding,
        np.zeros(0),
        total[first, None],
        lead.head.input[row[first]],
        lead.head.time[row[first]],
        np.ones(count, bool),
        np.zeros((count, 0)),
        np.full((count, 2), -1),
        Gradients(np.arange(count), update[first], slope, curvature, np.ones(count, bool)),
    )
    outputs = Outputs(recorded, run.placement.ids, f"the sum of {lead.name}", roster, True)
    return ValueHead(run, outputs, 1)


def _sources(
    run: Run, utilities: Sequence[ValueHead], heads: list[ValueHead], mixer: ValueHead | None
) -> Iterator[MixedSource]:
    """Each way in which all agents may get a value, from their own networks or copies of those."""
    alike = defaultdict(list)
    for trained in utilities:
        family = [own for own in heads if own.outputs in run.family(trained.outputs)]
        for source in sources(run, family):
            if source.timing is Timing.FRESH and source.choice is not NextValue.EXPECTED:
                networks = (*source.heads, *filter(None, [source.chooser]))
                copies = tuple(own is not trained for own in networks)
                alike[source.twins, source.choice, source.masked, copies].append(source)
    for members in alike.values():
        used = (*(head for own in members for head in own.heads), *filter(None, [mixer]))
        source = MixedSource(**vars(members[0]), members=tuple(members), mixer=mixer)
        yield dataclasses.replace(source, heads=used)


def _with_actions(
    run: Run, critic: Critic, utilities: Sequence[ValueHead], pulled: list[Samples]
) -> Critic:
    """The team's value must be made of the values of the actions that were taken."""
    rule, samples = critic.rule, critic.samples[critic.samples.pulled]
    found = dict(rule.mixups)
    for head, own in zip(utilities, pulled, strict=True):
        own = own[run.is_step(own.obs, own.time)]
        sent = run.steps.discrete[own.obs, 0]
        found |= mixups.other_action(run, own.obs, credited(head, own)[0], sent)
    members = tuple(Source((own,), None, NextValue.TAKEN, Timing.FRESH) for own in utilities)
    mixer = critic.head if critic.head.outputs in run.outputs else None
    taken = MixedSource(**vars(members[0]), members=members, mixer=mixer)
    query = Query.of(samples)
    errors = np.abs(taken.evaluate(run, query).value - samples.values[:, 0])
    others = int((~(errors <= tolerances.relative(0) * (1 + np.abs(samples.values[:, 0])))).sum())
    covered = dataclasses.replace(rule.coverage, strays=max(rule.coverage.strays, others))
    covered = rule.coverage if found else covered
    return critic._replace(rule=dataclasses.replace(rule, coverage=covered, mixups=found))


def _form(run: Run, mixer: ValueHead) -> Mixer:
    """Whether the team's value rose with each agent's, wherever it was trained."""
    samples, (heads, rows) = run.samples(mixer.outputs), mixer.outputs.head.given.T
    utilities = run.outputs[heads.max()].head.gradients
    slopes = np.zeros((rows.max() + 1, utilities.first.shape[1]))
    slopes[utilities.row] = utilities.first
    signs = slopes[rows[samples.row]] * mixer.outputs.head.gradients.first[: len(samples)]
    return Mixer.MONOTONIC if (signs >= 0).all() else Mixer.FREE
