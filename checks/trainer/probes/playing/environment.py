"""A probe's environment, which can write to a training log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from .....envs.environment import TaskEnvironment
from .....envs.errors import InvalidTypeError
from .....envs.protocol.arrays import Array
from .....envs.protocol.slots import Actions, Slots, TimeStep
from ..definitions import PROBES
from ..game.rules import ProbeRules
from .training_log import TrainingLog

_ACTIVE_LOG: ContextVar[TrainingLog | None] = ContextVar("training log", default=None)


@contextmanager
def watching(log: TrainingLog | None) -> Iterator[None]:
    """Log the adapters of the log's game that this thread makes. Other processes go unseen."""
    token = _ACTIVE_LOG.set(log)
    try:
        yield
    finally:
        _ACTIVE_LOG.reset(token)


class ProbeEnvironment(TaskEnvironment):
    """A probe's environment. Further arguments are those of `ProbeRules` and `TaskEnvironment`."""

    def __init__(self, name: str, /, **options: Any) -> None:
        if "game" in options:
            raise InvalidTypeError("game is not an option: each probe has an id of its own.")
        super().__init__(PROBES[name].task(), **{"brain_names": [name], **options})
        log = _ACTIVE_LOG.get()
        self._log = log if log is not None and log.rules == self.task else None

    def state(self) -> Array:
        """One-hot. From a state's number alone, a sound critic would learn too slowly to pass."""
        assert isinstance(self.task, ProbeRules)
        return self.task.one_hot(super().state())

    def _slots(self, behavior: str | None, max_agents: int | None) -> Slots | None:
        slots = super()._slots(behavior, max_agents)
        if slots is not None and self._log is not None and len(self.behavior_specs) == 1:
            vars(slots)["step"] = partial(self._logged_step, self._log, slots)
        return slots

    def _logged_step(
        self, log: TrainingLog, slots: Slots, actions: Sequence[Actions]
    ) -> list[TimeStep]:
        rows = slots.blocks[0].size
        parts = [np.asarray(part).reshape(rows, -1) for part in actions[0] if part is not None]
        log.add(super().state(), np.concatenate(parts, axis=1))
        return type(slots).step(slots, actions)
