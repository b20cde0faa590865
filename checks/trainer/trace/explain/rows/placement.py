"""Tells from its content which observation each row of input is.

A row is exact if it holds numbers that the stand-in or a wrapper gave. Otherwise the trainer has
shifted and scaled them itself, and the nearest observation is sought under that scaling.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from ...recording import BLANK, UNKNOWN, Array, Inputs, Recording, Shown, Steps, Teams

# A number that more observations share, such as a bound at which they are clipped, tells nothing.
# Up to so many other columns are then looked at.
_MOST_ALIKE, _KEY_COLUMNS = 4, 8
# A rescaled row is placed only if its nearest observation is this near, in deviations for each
# coordinate, and this much nearer than the next one.
_NEAR, _MARGIN = 0.3, 0.4
# From so many rows on, a call has a scaling fitted to it alone.
_BATCH = 8
_REFITS = 4
# A running normaliser is erratic for so many steps. Until then, a call that has a row for each copy
# is taken to be about their latest observations.
_SETTLING = 16
# After so many rows in vain, a table is taken to hold something other than observations.
_PATIENCE = 4096
# Rows are compared with observations in blocks of at most so many pairs.
_BLOCK = 2**22
# A table of so many hashes rules out most numbers far sooner than a search would.
_HASHES = 2**22


class Placement(NamedTuple):
    """What is known of each row of input, and of a spare last one.

    Attributes:
        ids, raw: Its observation, and whether that is unchanged.
        central: Whether it holds a team's state, or the observations of several agents.
        whole: Whether it is about no one of them. It then has the first agent's observation.
    """

    ids: Array
    raw: Array
    central: Array
    whole: Array


def place(recording: Recording) -> Placement:
    """Place every row of input."""
    tables = recording.networks.inputs if recording.networks else ()
    count = sum(len(table.index) for table in tables) + 1
    placed = Placement(np.full(count, UNKNOWN), *np.zeros((3, count), bool))
    states = [shown for shown in recording.shown if shown.joint]
    observations = [shown for shown in recording.shown if not shown.joint]
    for table in tables:
        index, rows = table.index, table.rows
        if table.images:
            placed.ids[index], placed.raw[index] = rows[:, 0], rows[:, 1] > 2
            continue
        own, placed.raw[index] = _recognised(rows, observations)
        state = np.full(len(rows), UNKNOWN)
        if (teams := recording.teams) is not None:
            state, is_raw = _recognised(rows, states)
            placed.raw[index] |= is_raw
            # A critic's row may end with a one-hot id.
            sized = [s for s in states if 0 <= rows.shape[1] - s.size <= teams.agent.max() + 1]
            state = _searched(recording.steps, sized, table, state) if own.max() < 0 else state
            several = _holds_several(rows, observations, teams, own)
            whole = several | ((state >= 0) & (own < 0))
            placed.central[index], placed.whole[index] = several | (state >= 0), whole
            own = np.where(whole, teams.lead[np.maximum(own, state)], own)
        if state.max() < 0:
            own = _searched(recording.steps, observations, table, own)
        is_blank = ~rows.any(axis=1)
        for shown in recording.shown[:1]:  # A critic's row holds an action beside the zeros.
            is_blank |= ~rows[:, : shown.size].any(axis=1)
        placed.ids[index] = np.where((own < 0) & is_blank, BLANK, own)
    return placed


def _recognised(rows: Array, forms: list[Shown]) -> tuple[Array, Array]:
    """The observation whose very numbers each row holds, or -1; and whether those are raw."""
    ids, raw = np.full(len(rows), UNKNOWN), np.zeros(len(rows), bool)
    for shown in forms:
        missing = np.flatnonzero((ids < 0) | shown.raw)
        ids[missing] = np.maximum(ids[missing], _exact(rows[missing], shown))
        raw |= (ids >= 0) & shown.raw
    return ids, raw


def _searched(steps: Steps, forms: list[Shown], table: Inputs, ids: Array) -> Array:
    """The same, with the rows that the trainer has rescaled."""
    for shown in forms:
        if shown.raw and 1 < shown.size <= table.rows.shape[1] and (ids < 0).any():
            ids = _Search(steps, shown, table, ids).run()
    return ids


def _holds_several(rows: Array, forms: list[Shown], teams: Teams, newest: Array) -> Array:
    """Whether each row holds the first agent's observation beside a later agent's."""
    of_the_first = [
        dataclasses.replace(shown, ids=shown.ids[own], rows=shown.rows[own])
        for shown in forms
        if (own := teams.agent[shown.ids] == 0).any()
    ]
    first, _ = _recognised(rows, of_the_first)
    return (first >= 0) & (newest > first) & (teams.lead[newest] == first)


def _exact(rows: Array, shown: Shown) -> Array:
    """For each row, the newest observation two of whose numbers stand in it, or -1."""
    variety = [len(np.unique(column)) for column in shown.rows[:1024].T]
    columns, found = np.argsort(variety, kind="stable")[::-1], np.full(len(rows), UNKNOWN)
    for first, second in list(zip(columns, np.roll(columns, -1), strict=True))[:_KEY_COLUMNS]:
        _, same, counts = np.unique(shown.rows[:, first], return_inverse=True, return_counts=True)
        telling, missing = counts[same] <= _MOST_ALIKE, found < 0
        if telling.any():
            own = dataclasses.replace(shown, ids=shown.ids[telling], rows=shown.rows[telling])
            found[missing] = _look_up(rows[missing], own, first, second)
        if telling.all():
            break
    return found


def _look_up(rows: Array, shown: Shown, first: int, second: int) -> Array:
    order = np.argsort(shown.rows[:, first])
    keys, found = shown.rows[order, first], np.full(len(rows), UNKNOWN)
    is_a_key = np.zeros(_HASHES, bool)
    is_a_key[_hashed(keys)] = True
    row, column = np.nonzero(is_a_key[_hashed(rows)] & (rows != 0))
    places = np.searchsorted(keys, rows[row, column]).clip(max=len(keys) - 1)
    is_equal = keys[places] == rows[row, column]
    row, places = row[is_equal], places[is_equal]
    while len(row):  # In a long run, two observations may share one number.
        confirmed = (rows[row] == shown.rows[order[places], second, None]).any(axis=1)
        np.maximum.at(found, row[confirmed], shown.ids[order[places[confirmed]]])
        tied = (places + 1 < len(keys)) & (
            keys[np.minimum(places + 1, len(keys) - 1)] == keys[places]
        )
        row, places = row[tied & ~confirmed], places[tied & ~confirmed] + 1
    return found


def _hashed(numbers: Array) -> Array:
    return numbers.astype(np.float32, copy=False).view(np.uint32) & (_HASHES - 1)


class _Search:
    """Goes through a table's calls in order. A row keeps the answer that its content first got."""

    def __init__(self, steps: Steps, shown: Shown, table: Inputs, exact: Array) -> None:
        self._steps, self._table, self._ids = steps, table, exact.copy()
        self._points = (shown.rows - shown.rows.mean(axis=0)) / (shown.rows.std(axis=0) + 1e-12)
        width = table.rows.shape[1]
        start = 0 if width % shown.size else width - shown.size  # A stack's newest frame is last.
        self._rows = table.rows[:, start : start + shown.rows.shape[1]]
        # A normaliser may turn its first observations into zeros. Beside exact rows, they pad.
        is_padding = ~self._rows.any(axis=1) & np.isin(table.time, table.time[exact >= 0])
        self._open = np.flatnonzero((exact < 0) & ~is_padding & np.isfinite(self._rows).all(axis=1))
        self._known: dict[bytes, int] = {}

    def run(self) -> Array:
        if not len(self._open):
            return self._ids
        distinct = np.unique(self._rows[self._open], axis=0)
        self._overall = self._latest = distinct.mean(axis=0), distinct.std(axis=0) + 1e-12
        times, tried = self._table.time[self._open], 0
        for call in np.split(self._open, np.flatnonzero(np.diff(times)) + 1):
            keys = [row.tobytes() for row in self._rows[call]]
            ids = np.array([self._known.get(key, UNKNOWN) for key in keys])
            if (ids < 0).any():
                ids = self._place_call(self._rows[call], ids, self._table.time[call[0]])
                self._known |= {key: own for key, own in zip(keys, ids, strict=True) if own >= 0}
            self._ids[call], tried = ids, tried + len(ids)
            if tried > _PATIENCE and (self._ids[self._open[:tried]] >= 0).mean() < 0.2:
                self._ids[self._open] = UNKNOWN
                break
        return self._ids

    def _place_call(self, rows: Array, ids: Array, time: int) -> Array:
        steps = self._steps
        issued = int(np.searchsorted(steps.shown_at[:-1], time))
        window = np.arange(max(issued - 4 * max(len(rows), _BATCH), 0), issued)
        waiting = window[(steps.stepped_at[window] > time) & ~steps.final[window]]
        waiting = waiting[np.argsort(steps.copy[waiting])]
        is_new = np.isin(waiting, list(self._known.values())[-len(window) :], invert=True)
        if len(waiting) == len(rows) and issued <= _SETTLING * len(rows):
            ended = steps.final[window] & np.isin(steps.following[window], waiting)
            # After an end, a call may be about the final observation. The one that acts is later.
            times = self._table.time[self._open]
            later = self._open[(times > time) & (times < steps.stepped_at[waiting].min())]
            is_last = np.isin(self._rows[later], rows).all()
            if is_new.all() and (is_last or not ended.any()):
                return waiting
        if not rows.any():
            return ids
        if len(rows) < _BATCH or len(waiting) == len(rows):
            ids = self._nearest(rows, ids, self._overall, window[-3 * len(rows) :], near=1.0)
            if len(rows) < _BATCH or (ids >= 0).all():
                return self._nearest(rows, ids, self._overall, np.arange(issued))
        return self._place_batch(rows, ids, np.arange(issued))

    def _place_batch(self, rows: Array, known: Array, candidates: Array) -> Array:
        filled = rows[rows.any(axis=1)]
        best, starts = known, [self._latest, (filled.mean(axis=0), filled.std(axis=0) + 1e-12)]
        for scaling in [self._fitted(rows, known), *starts] if (known >= 0).sum() > 2 else starts:
            for _ in range(_REFITS):
                ids = self._nearest(rows, known, scaling, candidates)
                if (ids >= 0).sum() < 3:
                    break
                scaling = self._fitted(rows, ids)
                if (ids >= 0).sum() == len(filled):
                    self._latest = scaling
                    return ids
                best = ids if (ids >= 0).sum() > (best >= 0).sum() else best
        return best if (best >= 0).mean() > 0.5 else known

    def _fitted(self, rows: Array, ids: Array) -> tuple[Array, Array]:
        """The shift and the scale that take the observations to the rows that are placed."""
        rows, points = rows[ids >= 0], self._points[ids[ids >= 0]]
        centred = points - points.mean(axis=0)
        scale = (centred * rows).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-12) + 1e-12
        return rows.mean(axis=0) - scale * points.mean(axis=0), scale

    def _nearest(
        self,
        rows: Array,
        known: Array,
        scaling: tuple[Array, Array],
        candidates: Array,
        near: float = _NEAR,
    ) -> Array:
        ids, missing = known.copy(), np.flatnonzero((known < 0) & rows.any(axis=1))
        points = self._points[candidates]
        for block in np.array_split(missing, len(missing) * len(points) // _BLOCK + 1):
            if not len(block) or not len(points):
                continue
            standard = np.clip((rows[block] - scaling[0]) / scaling[1], -1e3, 1e3)
            distances = (points**2).sum(axis=1) - 2 * standard @ points.T
            each, nearest, own = (
                np.arange(len(block)),
                distances.argmin(axis=1),
                (standard**2).sum(1),
            )
            first = distances[each, nearest] + own
            distances[each, nearest] = np.inf
            second = distances.min(axis=1) + own
            sure = (first < _MARGIN**2 * second) & (first < near**2 * rows.shape[1])
            ids[block] = np.where(sure, candidates[nearest], UNKNOWN)
        return ids
