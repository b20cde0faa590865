"""Which observations are those of one team at one moment, and what that team was paid."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ...recording import NEVER, Array, Ending, Recording


class Roster:
    """An agent that is alone in its environment is a team of one.

    Attributes:
        size: How many agents a team has.
        agent, leads: As in `Teams`.
        padding: The id that stands for a row of zeros. It is that of the steps' spare row.
    """

    def __init__(self, recording: Recording) -> None:
        self._steps, teams = recording.steps, recording.teams
        ids = np.arange(len(self._steps.copy))
        self.agent: Array = teams.agent if teams else 0 * ids
        self.leads: Array = teams.lead if teams else ids
        self.size, self.padding = int(self.agent.max()) + 1, len(ids) - 1

    def lead(self, obs: Array) -> Array:
        """The first agent's observation of the same moment."""
        return np.where(obs >= 0, self.leads[obs], obs)

    def mate(self, obs: Array, agent: Array | int) -> Array:
        """That of any agent, or -1 if it had left."""
        return np.where(obs >= 0, self.mates[obs, agent], obs)

    @cached_property
    def mates(self) -> Array:
        """For each observation, those of all its team."""
        table = np.full((len(self.leads), self.size), -1)
        table[self.leads, self.agent] = np.arange(len(self.leads))
        table[self.padding] = self.padding
        return table[self.leads]

    @cached_property
    def has_left(self) -> Array:
        """Whether each is the last observation of an agent whose team goes on."""
        steps, left = self._steps, np.zeros(len(self.leads), bool)
        ended = np.flatnonzero(steps.ending == Ending.TERMINATED)
        left[steps.following[ended]] = steps.ending[self.leads[ended]] == Ending.NONE
        return left

    @cached_property
    def rewards(self) -> Array:
        """For each observation, the reward of each agent that took a step then, or else NaN."""
        acted = self._steps.stepped_at[self.mates] < NEVER
        return np.where(acted, self._steps.reward[self.mates], np.nan)

    @cached_property
    def is_paid_alike(self) -> bool:
        """Whether all agents always had the same reward, so that whose it is cannot be told."""
        return not (np.abs(self.rewards - self.rewards[:, :1]) > 0).any()
