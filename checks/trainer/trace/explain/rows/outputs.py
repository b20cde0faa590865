"""A head's recorded rows: looked up by observation, or taken as the samples of its losses."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...recording import BLANK, NEVER, Array, Head, Kind
from ..teams.roster import Roster


class Outputs:
    """One head, with the observation of each of its rows.

    Attributes:
        start, size: For each row, the first row of its call and that call's length.
        of_the_team: Whether a row stands for all agents. It then has the first one's observation.
    """

    def __init__(
        self, head: Head, ids: Array, name: str, roster: Roster, of_the_team: bool = False
    ) -> None:
        self._roster, self._sees_all, self.of_the_team = roster, of_the_team, of_the_team
        self.head, self.kind, self.layers, self.name = head, head.kind, head.layers, name
        self.obs, self.width = ids[head.input], head.values.shape[1]
        self.start = np.searchsorted(head.time, head.time)
        self.size = np.searchsorted(head.time, head.time, side="right") - self.start
        self._indices: dict[Any, tuple[Array, Array]] = {}

    def seat(self, obs: Array) -> None:
        """Say which agent's each of the rows is that show a whole team."""
        self.obs, self.of_the_team, self._indices = obs, False, {}

    @cached_property
    def values(self) -> Array:
        """The outputs, and a spare last row of NaN for the row -1."""
        return np.vstack([self.head.values.astype(float), np.full(self.width, np.nan)])

    @property
    def is_trained(self) -> bool:
        gradients = self.head.gradients
        return bool(gradients.first.any() or gradients.second.any())

    @property
    def is_over_atoms(self) -> bool:
        return self.kind is Kind.LOGITS and len(self.head.support) > 0

    def find(
        self,
        obs: Array,
        before: Array,
        after: Array | int = 0,
        *,
        earliest: bool = False,
        among: tuple[str, Array] | None = None,
    ) -> Array:
        """The latest or the earliest row for each observation between two times, or -1.

        `among` narrows the rows, by a name and a mask.
        """
        name, mask = among or ("all", True)
        if name not in self._indices:
            labels = np.where(self.obs == BLANK, self._roster.padding, self.obs)
            self._indices[name] = self._index(np.where(mask, labels, -1))
        rows = self._search(name, obs, before, after, earliest)
        if not self._sees_all:
            return rows
        teams = self._search(name, self._roster.lead(obs), before, after, earliest)
        return np.where(rows >= 0, rows, teams)

    def of_input(self, inputs: Array, before: Array) -> Array:
        """The latest row that came from each row of input, or -1."""
        if "input" not in self._indices:
            self._indices["input"] = self._index(self.head.input)
        return self._search("input", inputs, before, 0, False)

    def at_position(self, rows: Array, position: Array) -> Array:
        """Prefer the row at this place of the same call, or of its second half.

        A batch can hold one observation twice, with two different noises.
        """
        found, start, size, obs = rows, self.start[rows], self.size[rows], self.obs[rows]
        for offset in (size // 2 + position, position):
            other = start + np.minimum(offset, size - 1)
            same = (rows >= 0) & (offset < size) & (self.obs[other] == obs)
            found = np.where(same, other, found)
        return found

    def _index(self, labels: Array) -> tuple[Array, Array]:
        """The rows that have a label, in the order of label and time; and those keys, first."""
        rows = np.flatnonzero(labels >= 0)
        keys = labels[rows] * NEVER + self.head.time[rows]
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], -1), np.append(rows[order], -1)

    def _search(
        self, name: str, wanted: Array, before: Array, after: Array | int, earliest: bool
    ) -> Array:
        keys, rows = self._indices[name]
        low, high = wanted * NEVER + after, wanted * NEVER + np.minimum(before, NEVER - 1)
        places = np.searchsorted(keys[:-1], low if earliest else high) - (not earliest)
        return np.where(
            (keys[places] >= low) & (keys[places] < high) & (wanted >= 0), rows[places], -1
        )


@dataclass(frozen=True)
class Samples:
    """Rows of one head that a loss reached, in the order of the updates.

    Attributes:
        time, since: The time of its update, and of the head's update before that.
        position: Its place in its call.
        first, second: The loss's derivatives, in the direction that the weights move against.
    """

    outputs: Outputs
    row: Array
    obs: Array
    update: Array
    time: Array
    since: Array
    position: Array
    first: Array
    second: Array
    direct: Array

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Array) -> Samples:
        arrays = {name: own[chosen] for name, own in vars(self).items() if name != "outputs"}
        return dataclasses.replace(self, **arrays)

    @property
    def values(self) -> Array:
        return self.outputs.values[self.row]

    @property
    def pulled(self) -> Array:
        """Whether the loss depends on each row at all."""
        return np.asarray(self.first.any(axis=1) | self.second.any(axis=1))

    def merged(self) -> Samples:
        """One row for a sample that a loss has evaluated twice, as for its entropy apart."""
        keys = np.column_stack([self.update, self.position, self.obs])
        unscored = np.isnan(self.outputs.head.scored[self.row]).all(axis=1)
        order = np.argsort(unscored, kind="stable")
        _, firsts, inverse = np.unique(keys[order], axis=0, return_index=True, return_inverse=True)
        if len(firsts) == len(self) or (self.obs < 0).any():
            return self
        totals = np.zeros((len(firsts), self.first.shape[1]))
        np.add.at(totals, inverse.ravel(), self.first[order])
        rows = order[firsts]
        return dataclasses.replace(self[rows], first=totals)[np.argsort(rows)]

    @property
    def ordinal(self) -> Array:
        """Which of its update's calls each row is from."""
        calls = np.cumsum(self.position == 0) if len(self) else self.position
        return calls - calls[np.searchsorted(self.update, self.update)]
