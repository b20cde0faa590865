"""Gives each observation a vector of its own, and knows it again after the trainer has had it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .journal import CAPACITY, Array

_SPREAD = 6  # So many coordinates are spread evenly. Any others are random.
_COMPARED = 12
_MOST_FRAMES = 8
# A row is placed only if its nearest observation is this near, in deviations per coordinate, and
# this much nearer than the next one.
_TOLERANCE, _MARGIN = 0.3, 0.4
_PATIENCE = 4096


@dataclass
class _Window:
    """Some columns of the rows of one width, which may hold a rescaled observation."""

    shift: Array | float = 0.0
    scale: Array | float = 1.0
    hits: int = 0
    tries: int = 0
    missed: list[Array] = field(default_factory=list)


class VectorCode:
    """Observations of one `Box` of floats.

    They follow an additive recurrence that fills the box evenly. So they keep their distance from
    each other, and a running mean and deviation of them settle within a few dozen steps.
    """

    def __init__(self, low: Array, high: Array, rng: np.random.Generator) -> None:
        self.size = size = low.size
        low, high = low.astype(float).ravel(), high.astype(float).ravel()
        near_zero = np.maximum(low, -1.0), np.minimum(high, 1.0)
        floor = np.where(np.isfinite(low), low, high - 2)
        bottom = np.where(near_zero[0] < near_zero[1], near_zero[0], floor)
        top = np.where(near_zero[0] < near_zero[1], near_zero[1], np.minimum(high, floor + 2))
        # Off centre, so that a raw observation cannot pass for a normalised one.
        self._low, self._span = bottom + 0.55 * (top - bottom), 0.4 * (top - bottom)
        spread, root = min(size, _SPREAD), 2.0
        for _ in range(40):
            root = (1 + root) ** (1 / (spread + 1))
        strides = np.arange(CAPACITY)[:, None] * root ** -np.arange(1.0, spread + 1)
        others = rng.random((CAPACITY, min(size, _COMPARED) - spread))
        self._unit = np.hstack([(rng.random(spread) + strides) % 1, others])
        self._standard = ((self._unit - 0.5) * 12**0.5).astype(np.float32)
        self._squares = (self._standard**2).sum(axis=1)
        self._keys = (self._low[:2] + self._span[:2] * self._unit[:, :2]).astype(np.float32)
        self._order = np.argsort(self._keys[:, 0])
        self._sorted = self._keys[self._order, 0]
        self._windows: dict[tuple[int, int], _Window] = {}
        self._known: dict[bytes, int] = {}

    def make(self, index: int) -> Array:
        """The observation with this id, flat."""
        return (self._low + self._span * np.resize(self._unit[index], self.size)).astype("f4")

    def find_raw(self, rows: Array, issued: int) -> Array:
        """For each row, the newest observation that stands in it unchanged, or -1."""
        ids = self._order[np.minimum(np.searchsorted(self._sorted, rows), CAPACITY - 1)]
        row, column = np.nonzero((self._keys[ids, 0] == rows) & (ids < issued))
        ids = ids[row, column]
        confirmed = (rows[row] == self._keys[ids, -1:]).any(axis=1)
        found = np.full(len(rows), -1)
        np.maximum.at(found, row[confirmed], ids[confirmed])
        return found

    def find_rescaled(self, rows: Array, issued: int) -> Array:
        """The same for observations that were shifted and scaled, coordinate by coordinate."""
        found, width = np.full(len(rows), -1), rows.shape[1]
        if not 1 < self.size <= width:
            return found
        starts = {*range(0, width - self.size + 1, self.size)[:_MOST_FRAMES], width - self.size}
        for start in sorted(starts):
            window = self._windows.setdefault((width, start), _Window())
            if window.hits or window.tries < _PATIENCE:
                block = rows[:, start : start + min(self.size, _COMPARED)]
                found = np.maximum(found, self._search(window, block, issued))
        return found

    def _search(self, window: _Window, block: Array, issued: int) -> Array:
        """A row keeps the answer that it first got, so that its mark never changes."""
        keys = [row.tobytes() for row in block]
        usable: Any = block.any(axis=1) & np.isfinite(block).all(axis=1)
        new = {key: i for i, key in enumerate(keys) if usable[i] and key not in self._known}
        if new:
            fresh = block[list(new.values())]
            ids, _ = self._nearest((fresh - window.shift) / window.scale, issued)
            window.tries += len(ids)
            window.missed += list(fresh[ids < 0])
            # In columns that hold something else, a few rows are placed by chance.
            if len(window.missed) < 0.7 * window.tries:
                window.hits += int((ids >= 0).sum())
            elif (window.tries - len(ids)).bit_length() < window.tries.bit_length() > 6:
                ids = self._calibrate(window, fresh, issued)
            else:
                ids[:] = -1
            self._known.update(zip(new, ids.tolist(), strict=True))
        return np.array([self._known.get(key, -1) for key in keys])

    def _calibrate(self, window: _Window, fresh: Array, issued: int) -> Array:
        """Try a scaling of the trainer's own: the one that makes the missed rows standard."""
        missed = np.array(window.missed[-2048:])
        shift, scale = missed.mean(axis=0), missed.std(axis=0) + 1e-12
        rows = missed[-256:]
        for _ in range(4):
            ids, nearest = self._nearest((rows - shift) / scale, issued)
            if (ids >= 0).mean() > 0.8:
                window.shift, window.scale, window.tries, window.missed = shift, scale, 0, []
                return self._nearest((fresh - shift) / scale, issued)[0]
            matched = self._standard[nearest]
            scale = rows.std(axis=0) / (matched.std(axis=0) + 1e-12) + 1e-12
            shift = rows.mean(axis=0) - scale * matched.mean(axis=0)
        return np.full(len(fresh), -1)

    def _nearest(self, rows: Array, issued: int) -> tuple[Array, Array]:
        """The id of each standardised row or -1, and its nearest observation in any case."""
        rows, each = np.clip(rows, -1e3, 1e3).astype(np.float32), np.arange(len(rows))
        distances = self._squares[:issued] - 2 * rows @ self._standard[:issued].T
        nearest, own = distances.argmin(axis=1), (rows**2).sum(axis=1)
        first = distances[each, nearest] + own
        distances[each, nearest] = np.inf
        second = distances.min(axis=1) + own
        sure = (first < _MARGIN**2 * second) & (first < _TOLERANCE**2 * rows.shape[1])
        return np.where(sure, nearest, -1), nearest
