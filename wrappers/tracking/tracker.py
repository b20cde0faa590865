"""The slot tracker: dense slots from any object that behaves like a `BaseEnv`."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ...envs.errors import InvalidValueError, StateError
from ...envs.protocol.actions import ActionSpec
from ...envs.protocol.duck_typing import reset_arguments
from ...envs.protocol.slots import Actions, Block, Seeds, Slots, TimeStep
from ...envs.protocol.specs import own_spec
from .batch_reader import read_batch
from .slot_table import SlotTable


def gave_up(steps: int) -> StateError:
    """The error for an environment that has gone quiet."""
    return StateError(
        f"No agent asked for a decision in {steps} steps in a row. If the environment is just that "
        "slow, raise max_empty_steps. Call reset() to go on."
    )


class SlotTracker(Slots):
    """Follows agents by id. Subclasses say which behaviors count, and who gets which slot.

    The environment is reset once on construction, to learn its behaviors and agents. The first
    `reset` without seed or options adopts that episode.
    """

    def __init__(self, env: Any, max_empty_steps: int) -> None:
        self.env = env
        self.tables: dict[str, SlotTable] = {}
        self._patience = max_empty_steps
        self._parameters: Any = None  # As they were when the latest arrivals began.
        self._idle: dict[str, tuple[ActionSpec, int]] = {}  # Other behaviors' deciding agents.
        self._begin({})

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return [table.block for table in self.tables.values()]

    @abstractmethod
    def _follows(self, behavior: str) -> bool:
        """Whether this behavior gets slots."""

    @abstractmethod
    def _assign_first(self, table: SlotTable) -> None:
        """Give slots to the agents that an episode begins with."""

    @abstractmethod
    def _after_step(self) -> None:
        """Deal with the agents of a step that are new, or that ended before acting."""

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        if seed is not None or options or not self._adopt():
            self._begin(self._reset_arguments(seed, options))
        for table in self.tables.values():
            table.clear(table.block.size)
            self._assign_first(table)
        return [table.time_step() for table in self.tables.values()]

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        self._advance(actions)
        self._after_step()
        return [table.time_step() for table in self.tables.values()]

    def groups(self, block: int) -> list[int]:
        return list(self.tables.values())[block].group.tolist()

    def _adopt(self) -> bool:
        """If all have ended, wait for the episode that follows by itself. Tell whether one came."""
        if not self._intact or any(s.slot_of or s.unassigned for s in self.tables.values()):
            return False
        if self._any_arrivals() and getattr(self.env, "parameters", None) != self._parameters:
            return False  # It began before the difficulty was changed.
        return self._wait_for_arrivals()

    def _any_arrivals(self) -> bool:
        return any(table.arrivals for table in self.tables.values())

    def _begin(self, arguments: Mapping[str, Any]) -> None:
        self._intact = False
        self.env.reset(**arguments)
        for table in self.tables.values():
            table.clear(table.block.size)
            table.unassigned.clear()
        self._read()
        if not self._wait_for_arrivals():
            raise gave_up(self._patience)

    def _wait_for_arrivals(self) -> bool:
        for _ in range(self._patience):
            if self._any_arrivals():
                break
            self._advance(())
        return self._any_arrivals()

    def _advance(self, actions: Sequence[Actions]) -> None:
        self._intact = False
        for (behavior, table), dense in zip_longest(self.tables.items(), actions):
            if (action := table.actions(dense)) is not None:
                self.env.set_actions(behavior, action)
        for behavior, (spec, agents) in self._idle.items():
            if agents:
                self.env.set_actions(behavior, spec.empty_action(agents))
        self.env.step()
        self._read()

    def _read(self) -> None:
        specs = self.env.behavior_specs
        for behavior in list(specs):
            if behavior not in self.tables and behavior not in self._idle:
                spec = own_spec(specs[behavior])
                if self._follows(behavior):
                    self.tables[behavior] = SlotTable(behavior, spec)
                else:
                    self._idle[behavior] = (spec.action_spec, 0)
        for behavior, table in self.tables.items():
            steps = self.env.get_steps(behavior)
            table.absorb(*(read_batch(batch, table.block.spec, behavior) for batch in steps))
        for behavior, (actions, _) in self._idle.items():
            self._idle[behavior] = (actions, len(self.env.get_steps(behavior)[0].agent_id))
        if self._any_arrivals():
            self._parameters = copy.copy(getattr(self.env, "parameters", None))
        self._intact = True

    def _reset_arguments(self, seed: Seeds, options: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(seed, Sequence):
            raise InvalidValueError(
                "This environment cannot seed its agents one by one: give reset a single seed."
            )
        return reset_arguments(self.env, seed, options)
