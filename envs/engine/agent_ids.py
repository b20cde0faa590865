"""Agent ids."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..protocol.arrays import Array


class AgentIds:
    """Hands out int32 ids, counting upwards, that no live agent holds."""

    LIMIT = 2**31

    def __init__(self) -> None:
        self.next = 0
        self._free_until = self.LIMIT

    def take(self, count: int, held: Callable[[], Array]) -> Array:
        """`count` ascending ids. `held` gives those in use, and is asked only when ids run out."""
        if self.next + count > self._free_until:
            # Count on in the widest gap between the ids in use.
            fences = np.concatenate([[-1], np.unique(held()), [self.LIMIT]]).astype(np.int64)
            gap = int(np.diff(fences).argmax())
            self.next, self._free_until = int(fences[gap]) + 1, int(fences[gap + 1])
            if self.next + count > self._free_until:
                self._free_until = 0
                free = np.setdiff1d(np.arange(len(fences) + count), fences)
                return free[:count].astype(np.int32)
        self.next += count
        return np.arange(self.next - count, self.next, dtype=np.int32)
