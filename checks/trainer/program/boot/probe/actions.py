"""Reads the program's actions as choices between a probe's two options."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Part(NamedTuple):
    """One number of an action: `choices` whole numbers from `low` on, or with 0 a range."""

    low: float
    high: float
    choices: int = 0

    @property
    def chance(self) -> float:
        """How often a uniformly random action leans to side 1."""
        return self.choices // 2 / self.choices if self.choices else 0.5

    def lean(self, number: float) -> float:
        """From -1, which takes side 0 for certain, to 1. Whole numbers take the sides in turn."""
        if self.choices:
            return int(number - self.low) % 2 * 2 - 1
        return (number - self.low) / (self.high - self.low) * 2 - 1


def parts_of(space: Any) -> list[Part]:
    """The numbers of an action. There are none if some number leaves no choice."""
    if hasattr(space, "low") and np.dtype(space.dtype).kind == "f":
        bounds = zip(np.ravel(space.low).tolist(), np.ravel(space.high).tolist(), strict=True)
        parts = [Part(*_finite(low, high)) for low, high in bounds]
    elif hasattr(space, "nvec") or hasattr(space, "n"):
        binary = not hasattr(space, "nvec") and space.shape != ()
        sizes = np.full(space.shape, 2) if binary else getattr(space, "nvec", None)
        counts = np.ravel(space.n if sizes is None else sizes).tolist()
        starts = np.resize(getattr(space, "start", 0), len(counts)).tolist()
        parts = [Part(low, low + n - 1, n) for low, n in zip(starts, counts, strict=True)]
    else:
        return []
    return parts if all(part.low < part.high for part in parts) else []


def _finite(low: float, high: float) -> tuple[float, float]:
    """Bounds that stand for "none" give way to a range of 2, as near to 0 as can be."""
    if high - low < 1e4:
        return low, high
    start = max(low, min(-1.0, high - 2))
    return start, start + 2
