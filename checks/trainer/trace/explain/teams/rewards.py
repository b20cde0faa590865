"""Whose reward a target holds: the agent's own, its team's, or another agent's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...recording import Array, Ending, Steps
from ...rule import Reward
from .roster import Roster

# Rewards are summed at this discount, over so many steps, to be held against a longer return.
_DISCOUNT, _STEPS = 0.9, 12
# A reward is likelier than one that is listed before it only if it leaves this share of the error.
_CLEARLY = 0.9


class Pay(NamedTuple):
    """What stands for a step's reward. `payers` says whose reward each agent gets."""

    reward: Reward = Reward.HANDED
    payers: tuple[int, ...] = ()

    def amounts(self, steps: Steps, roster: Roster) -> Array:
        """For each observation, if it is the own reward or one of the team's."""
        paid = np.nan_to_num(roster.rewards)
        if self.reward is Reward.SUM:
            return paid.sum(axis=1)
        if self.reward is Reward.MEAN:
            return paid.sum(axis=1) / np.isfinite(roster.rewards).sum(axis=1).clip(1)
        if self.reward is Reward.ANOTHER:
            return paid[np.arange(len(paid)), np.array(self.payers)[roster.agent]]
        return steps.reward

    @property
    def is_common(self) -> bool:
        """Whether all agents get the same."""
        return self.reward in (Reward.SUM, Reward.MEAN) or len(set(self.payers)) == 1


def likeliest_pays(
    steps: Steps, roster: Roster, obs: Array, target: Array, *, of_the_team: bool = False
) -> list[Pay]:
    """A rough guess by regression, and then its rivals. An exact fit decides among them.

    With `of_the_team`, a row stands for all agents, and so has no reward of its own.
    """
    if roster.size == 1 or roster.is_paid_alike:
        return [Pay()]
    usual = [Pay()] * (not of_the_team) + [Pay(Reward.MEAN)]
    usual += [Pay(Reward.SUM)] * bool(roster.has_left.any())  # Else it is a multiple of the mean.
    agents = roster.agent[obs]
    errors = errors_by_payer(steps, roster, obs, target)
    payers = [
        int(errors[agents == own].sum(axis=0).argmin()) if own in agents else own
        for own in range(roster.size)
    ]
    others = [Pay(Reward.ANOTHER, (int(errors.sum(axis=0).argmin()),) * roster.size)]
    others += [Pay(Reward.ANOTHER, tuple(payers))] * (not of_the_team)
    best, least = usual[0], np.inf
    for pay in (*usual, *others):
        error = _errors(steps, obs, target, pay.amounts(steps, roster)).sum()
        if error < _CLEARLY * least:
            best, least = pay, error
    return list(dict.fromkeys([best, *usual]))


def errors_by_payer(steps: Steps, roster: Roster, obs: Array, target: Array) -> Array:
    """For each target and agent, the squared error that this agent's rewards leave."""
    columns = np.nan_to_num(roster.rewards).T
    return np.column_stack([_errors(steps, obs, target, own) for own in columns])


def _errors(steps: Steps, obs: Array, target: Array, rewards: Array) -> Array:
    """Each target's squared error, given a reward, the later ones, and the steps that are left."""
    terms = np.column_stack([rewards, np.ones(len(rewards))])
    goes_on, sums = (steps.ending == Ending.NONE) & (steps.following >= 0), terms
    for _ in range(_STEPS):
        sums = terms + _DISCOUNT * goes_on[:, None] * sums[steps.following]
    design = np.column_stack([terms, sums, steps.ending == Ending.TERMINATED])[obs]
    return np.asarray(target - design @ np.linalg.lstsq(design, target, rcond=None)[0]) ** 2
