"""What one learner shares with the other agents, and what it takes from them by mistake."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...recording import BLANK, Array
from ...result import Sample
from ...rule import CriticInput, TeamRule, UpdateRule
from ..critics.critic import Critic
from ..critics.losses import credited
from ..policies.distributions import Part
from ..returns.values import ValueHead
from ..rows.outputs import Samples
from ..run import Run
from ..tolerances import FEWEST_SAMPLES, NEARLY_ALL
from .mixers import Mixing


def explain_team(
    run: Run,
    copies: Array,
    critics: Sequence[Critic],
    parts: Sequence[Part],
    mixing: Mixing | None,
) -> TeamRule:
    """The part of a learner's rule that concerns the other agents."""
    roster = run.roster
    agents = np.unique(roster.agent[np.isin(run.steps.copy, copies)])
    heads = [critic.head.outputs for critic in critics]
    is_central = any(run.placement.central[own.head.input].mean() > 0.5 for own in heads)
    valued = list(mixing.utilities if mixing else ())
    valued += [own.head for own in critics if own.head.actions > 1 and own.rule.coverage.exact]
    choices = [(part.samples, part.action, part.sent) for part in parts]
    choices += [_choices(run, head) for head in valued]
    acting = [] if mixing else [samples[samples.pulled] for samples, *_ in choices]
    return TeamRule(
        tuple(agents.tolist()),
        roster.size,
        critic=(CriticInput.CENTRAL if is_central else CriticInput.OWN) if critics else None,
        has_the_teams_critic=any(own.of_the_team for own in heads),
        mixer=mixing.form if mixing else None,
        pays_apart=run.environment.pays_apart,
        departures=bool(roster.has_left.any()),
        after_leaving=max((_after_leaving(run, own) for own in acting), default=0),
        teammates_action=next(filter(None, (_of_a_teammate(run, *own) for own in choices)), None),
    )


def with_swaps(rules: list[UpdateRule]) -> list[UpdateRule]:
    """Mark the learners that get the reward of an agent which itself gets another's.

    Several agents may soundly use that of one among them, where they are all paid the same.
    """
    payers: dict[int, int] = {}
    for rule in rules:
        for returns in rule.returns():
            agents = rule.team.agents if rule.team and returns.payers else ()
            payers |= {agent: returns.payers[agent] for agent in agents}
    swapped = {agent for agent, payer in payers.items() if payers.get(payer, payer) != payer}
    return [
        dataclasses.replace(rule, team=dataclasses.replace(rule.team, swaps_rewards=True))
        if rule.team and swapped & set(rule.team.agents)
        else rule
        for rule in rules
    ]


def _choices(run: Run, head: ValueHead) -> tuple[Samples, Array, Array]:
    """The samples of action values, the action that each credits, and every step's sent one."""
    samples = run.samples(head.outputs)
    return samples, credited(head, samples)[0][:, None], run.steps.discrete[:, :1]


def _after_leaving(run: Run, samples: Samples) -> int:
    """How many samples are zeros, or the last observation of an agent that has left."""
    left = run.roster.has_left
    stale = (samples.obs >= 0) & left[samples.obs]
    return int(stale.sum() + (samples.obs == BLANK).sum()) if left.any() else 0


def _of_a_teammate(run: Run, samples: Samples, actions: Array, sent: Array) -> Sample | None:
    """A step of an agent whose credited actions are always those that another was sent."""
    roster, (low, high) = run.roster, (run.environment.low, run.environment.high)
    is_sample = samples.pulled & run.is_step(samples.obs, samples.time) & ~run.is_dummy[samples.obs]
    obs, once = np.unique(samples.obs[is_sample], return_index=True)
    actions = actions[is_sample][once]
    actions = actions.clip(low, high) if actions.shape[1] == len(low) else actions
    same = np.isclose(actions[:, None], sent[roster.mates[obs]], atol=1e-5).all(axis=2)
    for agent in np.unique(roster.agent[obs]):
        own = (roster.agent[obs] == agent) & (roster.mates[obs] >= 0).all(axis=1)
        differs = own & ~same[:, agent]
        if differs.sum() >= FEWEST_SAMPLES / 2 and same[differs].mean(axis=0).max() > NEARLY_ALL:
            return run.sample(obs[differs][0])
    return None
