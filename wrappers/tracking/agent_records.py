"""What each agent has reported, kept until an adapter has shown it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import TimeStep
from ...envs.protocol.specs import BehaviorSpec, ObservationSpec
from .batch_reader import Batch

#: The record of no agent, which an empty slot shows.
BLANK = 0


class AgentRecords:
    """A record for each agent's episode, as a row of some arrays. Released rows are used again.

    Attributes:
        columns: `id`, `group`, `slot` (-1 for none), `decisions` (how many it has asked for),
            `live`, `acting` and `allowed`; and, until they are taken, `reward`, `group_reward`,
            `terminated`, `truncated` and `info`.
        obs: The latest observations.
    """

    def __init__(self, spec: BehaviorSpec) -> None:
        self.obs = [_blank(item) for item in spec.observation_specs]
        self.columns: dict[str, Array] = {
            **{name: np.zeros(1, np.int64) for name in ("group", "decisions")},
            **{name: np.zeros(1) for name in ("reward", "group_reward")},
            **{name: np.zeros(1, bool) for name in ("live", "acting", "terminated", "truncated")},
            "id": np.full(1, np.iinfo(np.int64).min),
            "slot": np.full(1, -1),
            "allowed": np.ones((1, sum(spec.action_spec.discrete_branches)), bool),
            "info": np.full(1, None),
        }
        self._unused: list[int] = []
        self._has_infos = False

    def new(self, agent_id: int) -> int:
        """A blank record for an agent."""
        if not self._unused:
            size = len(self.obs[0])
            doubled = [*range(size), *[BLANK] * size]
            self.obs = [obs[doubled] for obs in self.obs]
            self.columns = {name: column[doubled] for name, column in self.columns.items()}
            self._unused = list(range(size, 2 * size))
        record = self._unused.pop()
        self.columns["id"][record] = agent_id
        return record

    def release(self, records: Iterable[int]) -> None:
        """These records are no longer needed."""
        if released := [int(record) for record in records if record != BLANK]:
            rows = np.array(released)
            for column in self.columns.values():
                column[rows] = column[BLANK]
            self._unused += released

    def update(
        self, deciding: list[int], decisions: Batch, ended: list[int], terminals: Batch
    ) -> None:
        """Take in one step's batches, whose rows belong to these records."""
        columns = self.columns
        columns["acting"][:], columns["allowed"][:] = False, True
        if ended:
            rows = self._copy(ended, terminals)
            columns["live"][rows] = False
            columns["truncated"][rows] = terminals.interrupted
            columns["terminated"][rows] = ~terminals.interrupted
        if deciding:
            rows = self._copy(deciding, decisions)
            columns["live"][rows] = columns["acting"][rows] = True
            columns["decisions"][rows] += 1
            if decisions.allowed is not None:
                columns["allowed"][rows] = decisions.allowed

    def take_step(self, records: Array, masked: bool) -> TimeStep:
        """The records as a time step. Each reward and end is in one such step only."""
        time_step = self._time_step(records, masked)
        for name in ("reward", "group_reward", "terminated", "truncated"):
            self.columns[name][records] = 0
        return time_step

    def first_step(self, records: Array, masked: bool) -> TimeStep:
        """The records without rewards and ends. One whose end is yet to be shown counts as live."""
        time_step: Any = self._time_step(records, masked)
        time_step.live[time_step.terminated | time_step.truncated] = True
        for name in ("reward", "group_reward", "terminated", "truncated"):
            getattr(time_step, name)[:] = 0
        return time_step

    def take_infos(self, records: Array) -> list[Mapping[str, Any] | None] | None:
        """Each record's latest info, once only; or `None` if no batch has had any."""
        if not self._has_infos:
            return None
        infos = self.columns["info"][records].tolist()
        self.columns["info"][records] = None
        return infos

    def _time_step(self, records: Array, masked: bool) -> TimeStep:
        columns = {name: self.columns[name][records] for name in TimeStep._fields[1:]}
        time_step = TimeStep([obs[records] for obs in self.obs], **columns)
        return time_step if masked else time_step._replace(allowed=None)

    def _copy(self, records: list[int], batch: Batch) -> Array:
        rows = np.array(records)
        for kept, new in zip(self.obs, batch.obs, strict=True):
            kept[rows] = new
        self.columns["group"][rows] = batch.group
        self.columns["reward"][rows] += batch.reward
        self.columns["group_reward"][rows] += batch.group_reward
        if batch.info is not None:
            self.columns["info"][rows], self._has_infos = batch.info, True
        return rows


def _blank(spec: ObservationSpec) -> Array:
    """A batch of one observation for a slot without an agent: zeros, as far as its bounds allow."""
    low, high = (
        -np.inf if spec.low is None else spec.low,
        np.inf if spec.high is None else spec.high,
    )
    return np.clip(np.zeros((1, *spec.shape)), low, high).astype(np.float32)
