"""What the two vector adapters share: a fixed number of rows that restart within a step."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from ...envs import validation
from ...envs.errors import InvalidTypeError, InvalidValueError, StateError
from ...envs.protocol.abilities import TimeLimit
from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Column, TimeStep
from ..spaces.behavior_codec import BehaviorCodec
from ..tracking.rows import Rows, read_max_agents
from .adapter import FAILED, Adapter

#: The arguments that both vector adapters have beside `AdapterOptions`.
ROW_OPTIONS = ("behavior", "max_episode_steps", "max_agents", "allow_idle")


class Restart(NamedTuple):
    """What happened to the free rows after a step.

    Attributes:
        ended: The rows whose agents ended in the step.
        final_observations: Their last observations.
        rows: Those rows, and any that were empty before.
        first: The time step of `rows`, with their new agents.
    """

    ended: list[int]
    final_observations: list[Any]
    rows: Array
    first: TimeStep


class VectorAdapter(Adapter):
    """An adapter with a row for each agent of some behaviors."""

    #: What else to suggest to users whose agents do not stay in their rows.
    _alternatives: str

    def _open_rows(
        self,
        behavior: str | Sequence[str] | None,
        max_episode_steps: int | None,
        max_agents: int | None,
        allow_idle: bool,
        *,
        hold: bool,
    ) -> None:
        limit = validation.optional_integer("max_episode_steps", max_episode_steps, minimum=1)
        if limit is not None and not self._suite:
            raise InvalidValueError(
                "max_episode_steps would have to restart one agent while others play, which this "
                "environment cannot do. Set the limit in the environment itself (Max Step in "
                "Unity), or use ToGymnasium, or ToPettingZooParallel with max_cycles."
            )
        self._rows = Rows(
            _read_behaviors(behavior),
            read_max_agents(max_agents),
            hold,
            validation.flag("allow_idle", allow_idle),
        )
        self._connect_rows(self._rows)
        self._codec = BehaviorCodec(self._slots.blocks[0], self._settings)
        self._set_limit(None if limit is None else TimeLimit(limit, self._slots.independent))

    def _restart_ended(self, time_step: TimeStep) -> Restart | None:
        """Refill the free rows, and put their first observations and masks into `time_step`."""
        ended = np.logical_or(time_step.terminated, time_step.truncated).nonzero()[0]
        restart = None
        if len(ended) or self._slots.has_arrivals():
            final = list(self._codec.observations.each([obs[ended] for obs in time_step.obs]))
            live = time_step.live
            rows = ended if live is None else np.logical_not(live).nonzero()[0]
            restart = Restart(ended.tolist(), final, rows, self._slots.restart(rows))
            for obs, new in zip(time_step.obs, restart.first.obs, strict=True):
                obs[rows] = new
        self._require_full(time_step, *([restart.first] if restart else []))
        self._codec.remember_masks(time_step)
        if restart and restart.first.allowed is not None and self._codec.allowed is not None:
            self._codec.allowed[restart.rows] = restart.first.allowed
        return restart

    def _require_full(self, *time_steps: TimeStep) -> None:
        """Raise if an agent lacks a row, or if a row is idle which the options do not let be."""
        if time_steps[0].live is None:
            return
        rows, size = self._rows, self._codec.size
        present: list[Any] = [own.live if rows.hold else own.acting for own in time_steps]
        missing = size - sum(map(sum, present))
        if self._slots.has_arrivals():
            problem = f"it has more agents than rows, of which there are {size}"
        # A group may come back with fewer members. Their rows wait, as those of finished ones do.
        elif missing and not (rows.allow_idle or (rows.hold and any(self._slots.groups(0)))):
            problem = f"{missing} of its {size} rows had no agent that asked for a decision"
        else:
            return
        self._not_ready = FAILED
        raise StateError(
            f"Behavior {' or '.join(map(repr, self._behaviors))} does not keep its agents in lock "
            f"step: {problem}. Give max_agents, the most that it has at a time, and "
            f"allow_idle=True; or use {self._alternatives}."
        )

    def _acting(self, time_step: TimeStep) -> Column:
        """Whether each row of the time step asks for a decision."""
        if time_step.acting is None:
            return ~np.logical_or(time_step.terminated, time_step.truncated)
        return time_step.acting

    def _draw_rows(self) -> list[Any]:
        """A frame per row, of the copy of the game that it is in."""
        if not self._suite:
            return [self._draw(copy=row) for row in range(self._codec.size)]
        places = [(name, copy) for name in self._behaviors for copy in self._suite._copies(name)]
        return [self._draw(*place) for place in islice(cycle(places), self._codec.size)]


def _read_behaviors(given: object) -> tuple[str, ...]:
    if given is None or isinstance(given, str):
        return () if given is None else (given,)
    names = tuple(given) if isinstance(given, Sequence) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise InvalidTypeError(f"behavior must be a name or a list of names, got {given!r}.")
    if not names or len(set(names)) < len(names):
        raise InvalidValueError(f"behavior must list one or more distinct names, got {given!r}.")
    return names
