"""What the two vector adapters share: a fixed number of rows that restart within a step."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...envs.errors import InvalidValueError, StateError
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import IndependentSlots, TimeStep
from ..spaces.behavior_codec import BehaviorCodec
from .adapter import FAILED, Adapter


class VectorAdapter(Adapter):
    """An adapter with a row for each agent of one behavior."""

    #: What to tell users whose agents do not stay in their rows.
    _alternatives: str
    #: Whether a row may go a step without deciding.
    _allows_silence = False

    def _open_rows(self, behavior: str | None, max_episode_steps: int | None, hold: bool) -> None:
        self._connect_rows(behavior, hold=hold)
        self._codec = BehaviorCodec(self._slots.blocks[0], self._settings)
        if max_episode_steps is None:
            return
        if self._slots.independent:
            assert isinstance(self._slots, IndependentSlots)
            self._slots.impose_time_limit(max_episode_steps)
        elif self._suite:
            self._suite.max_steps = max_episode_steps
        else:
            raise InvalidValueError(
                "max_episode_steps would have to restart one agent while others play, which this "
                "environment cannot do. Set the limit in the environment itself (Max Step in "
                "Unity), or use ToGymnasium, or ToPettingZooParallel with max_cycles."
            )

    def _restart_ended(self, time_step: TimeStep) -> tuple[Array, list[Any], TimeStep | None]:
        """Restart the rows that ended, and put their first observations and masks into `time_step`.

        Returns those rows, their final observations, and the time step of their new agents.
        """
        rows = np.logical_or(time_step.terminated, time_step.truncated).nonzero()[0]
        final: list[Any] = []
        first = None
        if len(rows):
            final = self._codec.observations.each([obs[rows] for obs in time_step.obs])
            first = self._slots.restart(rows)
            self._require_full(first)
            for obs, new in zip(time_step.obs, first.obs, strict=True):
                obs[rows] = new
        self._require_full(time_step, ended=len(rows))
        self._codec.remember_masks(time_step)
        if first is not None and first.allowed is not None and self._codec.allowed is not None:
            self._codec.allowed[rows] = first.allowed
        return rows, final, first

    def _require_full(self, time_step: TimeStep, ended: int = 0) -> None:
        """Raise unless every row but the ended ones holds an agent, and no agent lacks a row."""
        present = time_step.live if self._allows_silence else time_step.acting
        if present is None:
            return
        missing = len(present) - ended - sum(present)
        if missing or self._slots.has_arrivals():
            self._not_ready = FAILED
            what = (
                f"{missing} of its {self._codec.size} agents asked for no decision with the rest"
                if missing
                else f"it has more agents than the {self._codec.size} that it began with"
            )
            raise StateError(
                f"Behavior {self._behavior!r} does not keep its agents in lock step: {what}. "
                f"Use {self._alternatives}."
            )
