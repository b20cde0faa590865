"""Tells which agent each row of a central critic is about, although the row shows them all.

A network that the agents share gets the row once for each of them. One that an agent has to itself
is told by the reward in its targets.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...recording import Array, Kind, Steps
from ..rows.outputs import Outputs
from ..tolerances import FEWEST_SAMPLES
from .rewards import errors_by_payer
from .roster import Roster


def seat(steps: Steps, roster: Roster, outputs: Sequence[Outputs], trained: list[Outputs]) -> None:
    """Give the rows of these heads their agents' ids. A head that is left over is the team's."""
    central = [own for own in outputs if own.of_the_team and own.kind is Kind.LAYER]
    individual = [own for own in outputs if not own.of_the_team and own.kind is not Kind.ACTION]
    orders = _orders_of_shared_networks(roster, individual) if central else {}
    for head in central:
        agents = np.concatenate([_agents(roster, ids, orders) for ids in _calls(head)])
        if (agents[head.obs >= 0] >= 0).mean() > 0.5:
            head.seat(roster.mate(head.obs, agents.clip(0)))
    served = [
        np.unique(roster.agent[own.obs[own.obs >= 0]]) for own in trained if own in individual
    ]
    alike = defaultdict(list)
    for head in (own for own in central if own.of_the_team and own in trained):
        alike[head.name].append(head)
    for heads in alike.values() if served else ():
        owners = _owners(steps, roster, heads, served)
        for head, owner in zip(heads, owners, strict=False):
            head.seat(roster.mate(head.obs, owner))


def _calls(head: Outputs) -> list[Array]:
    return np.split(head.obs, np.unique(head.start)[1:])


def _orders_of_shared_networks(roster: Roster, heads: Sequence[Outputs]) -> dict[bytes, Array]:
    """The agents of each call that had several, by the moments of its rows."""
    calls = (ids for head in heads for ids in _calls(head))
    return {
        roster.lead(ids).tobytes(): roster.agent[ids]
        for ids in calls
        if np.ptp(roster.agent[ids[ids >= 0]].tolist() or [0])
    }


def _agents(roster: Roster, moments: Array, orders: dict[bytes, Array]) -> Array:
    """The agent of each row of a call, or -1. A shuffled batch is told by the policy's."""
    size, places = roster.size, np.arange(len(moments))
    if len(moments) % size == 0:
        by_moment, by_agent = moments.reshape(-1, size), moments.reshape(size, -1)
        if (by_moment == by_moment[:, :1]).all():
            return places % size
        if (by_agent == by_agent[:1]).all():
            return places // by_agent.shape[1]
    return orders.get(moments.tobytes(), np.full(len(moments), -1))


def _owners(steps: Steps, roster: Roster, heads: list[Outputs], served: list[Array]) -> list[int]:
    """The agent of each critic, if every agent has as many. `served` has those of other networks.

    Under a common reward, only their order tells, and only where no network is shared.
    """
    agents = np.unique(np.concatenate(served))
    if not len(agents) or len(heads) % len(agents):
        return []
    in_order = np.repeat(agents, len(heads) // len(agents)).tolist()
    by_reward = [_payer(steps, roster, head) for head in heads]
    if sorted(by_reward) == in_order:
        return by_reward
    return in_order if max(map(len, served)) == 1 else []


def _payer(steps: Steps, roster: Roster, head: Outputs) -> int:
    """The agent whose rewards go best with a critic's targets, or -1."""
    gradients = head.head.gradients
    curved = (gradients.second[:, 0] != 0) & (head.obs[gradients.row] >= 0)
    rows = gradients.row[curved]
    target = head.values[rows, 0] - gradients.first[curved, 0] / gradients.second[curved, 0]
    if len(rows) < FEWEST_SAMPLES or not np.isfinite(target).all():
        return -1
    return int(errors_by_payer(steps, roster, head.obs[rows], target).sum(axis=0).argmin())
