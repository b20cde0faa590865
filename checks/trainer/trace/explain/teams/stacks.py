"""Takes apart the outputs of agents' own networks that were stacked, as for one distribution."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...recording import Array, Gradients, Head, Kind
from .roster import Roster

_STACKED = (Kind.MODULE, Kind.LOGITS, Kind.GAUSSIAN, Kind.SQUASH)


def unstacked(heads: Sequence[Head], ids: Array, roster: Roster) -> list[Head]:
    """The heads, with one for each agent in place of a stack. Those that stay keep their index."""
    owners = {}
    for head in (own for own in heads if own.kind is Kind.LAYER):
        obs = ids[head.input]
        if len(agents := np.unique(roster.agent[obs[obs >= 0]])) == 1:
            owners[head.layers[0]] = int(agents[0])
    each = [_by_agent(head, ids, roster, owners) for head in heads]
    return [own[0] for own in each] + [head for own in each for head in own[1:]]


def _by_agent(head: Head, ids: Array, roster: Roster, owners: dict[int, int]) -> list[Head]:
    agents = {owners.get(layer, -1) for layer in head.layers}
    if head.kind not in _STACKED or len(agents) < 2 or -1 in agents:
        return [head]
    obs, parts = ids[head.input], []
    for agent in sorted(agents):
        layers = tuple(layer for layer in head.layers if owners[layer] == agent)
        # Padding is no one's, and so is in every part.
        parts.append(_some_rows(head, (obs < 0) | (roster.agent[obs] == agent), layers))
    return parts


def _some_rows(head: Head, kept: Array, layers: tuple[int, ...]) -> Head:
    pulled = kept[head.gradients.row]
    gradients = Gradients(*(own[pulled] for own in vars(head.gradients).values()))
    gradients = dataclasses.replace(gradients, row=(np.cumsum(kept) - 1)[gradients.row])
    columns = ("values", "input", "time", "tracked", "scored", "given")
    rows = {name: getattr(head, name)[kept] for name in columns}
    return dataclasses.replace(head, layers=layers, gradients=gradients, **rows)
