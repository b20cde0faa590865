"""The slot tracker: dense slots from any object that behaves like a `BaseEnv`."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ...envs.errors import InvalidValueError, StateError
from ...envs.protocol.abilities import SlotSource, innermost
from ...envs.protocol.actions import ActionSpec, ActionTuple, with_empty_branches
from ...envs.protocol.arrays import Array
from ...envs.protocol.duck_typing import reset_arguments
from ...envs.protocol.leftovers import LeftoverRewards
from ...envs.protocol.slots import Actions, Block, Seeds, Slots, TimeStep
from ...envs.protocol.specs import BehaviorSpec, own_spec
from .batch_reader import Batch, joined, read_batch, without_rewards
from .slot_table import SlotTable

# A table may hold several behaviors, whose ids may clash. Each one's are moved up by this much.
_IDS_PER_BEHAVIOR = 2**40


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
        self.tables: list[SlotTable] = []
        self._patience = max_empty_steps
        self._specs: dict[str, BehaviorSpec] = {}  # Of every behavior that has shown up.
        self._followed: list[list[str]] = []  # The behaviors of each table.
        self._deciding: dict[str, int] = {}  # How many agents of each behavior ask right now.
        self._parameters: Any = None  # As they were when the latest arrivals began.
        self._leftovers = LeftoverRewards()
        self._group_sizes: Counter[int] = Counter()  # At the start of the latest episode.
        self._begin({})

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return [table.block for table in self.tables]

    @abstractmethod
    def _follow(self, behavior: str) -> None:
        """Give a new behavior a table, if it is to have slots."""

    @abstractmethod
    def _assign_first(self, table: SlotTable) -> None:
        """Empty the slots, and give them to the agents that an episode begins with."""

    @abstractmethod
    def _after_step(self) -> None:
        """Deal with the arrivals of a step."""

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        if seed is not None or options or not self._adopt():
            self._begin(self._reset_arguments(seed, options))
        for table in self.tables:
            asked = table.records.columns["decisions"]
            table.dismiss([agent for agent in table.arrivals if not asked[agent]])
        self._group_sizes = self._arriving_groups()
        for table in self.tables:
            self._assign_first(table)
        return [table.first_time_step() for table in self.tables]

    def step(self, actions: Sequence[Actions]) -> list[TimeStep]:
        self._advance(actions)
        self._after_step()
        return [table.time_step() for table in self.tables]

    def groups(self, block: int) -> list[int]:
        return self.tables[block].in_slots("group").tolist()

    def take_infos(
        self, block: int, rows: Array | slice = slice(None)
    ) -> list[Mapping[str, Any] | None] | None:
        return self.tables[block].take_infos(rows)

    def _new_table(self, behavior: str) -> SlotTable:
        inner = innermost(self.env)
        expects_masks = not isinstance(inner, SlotSource) or inner._has_masks
        observations, (continuous, branches) = self._specs[behavior]
        choices = ActionSpec(continuous, tuple(size for size in branches if size))
        return SlotTable(behavior, BehaviorSpec(observations, choices), expects_masks)

    def _adopt(self) -> bool:
        """If all have ended, wait for the episode that follows by itself. Tell whether one came."""
        if not self._intact or any(len(t.live) > len(t.waiting(live=True)) for t in self.tables):
            return False
        if self._any_arrivals() and _difficulty(self.env) != self._parameters:
            return False  # It began before the difficulty was changed.
        return self._wait_for_arrivals()

    def _any_arrivals(self) -> bool:
        return any(table.waiting(live=True) for table in self.tables)

    def _begin(self, arguments: Mapping[str, Any]) -> None:
        self._intact = False
        self.env.reset(**arguments)
        self._leftovers.reset()
        for table in self.tables:
            table.forget_agents()
        self._read()
        if not self._wait_for_arrivals():
            raise gave_up(self._patience)

    def _wait_for_arrivals(self) -> bool:
        for _ in range(self._patience):
            if self._any_arrivals() and not (self._only_revived() and self._others_due()):
                break
            self._advance(())
        return self._any_arrivals()

    def _only_revived(self) -> bool:
        """Whether all who wait have new ids and have asked just once.

        In Unity, an agent that is enabled again gets a new id and asks at once, off its period.
        After that it decides with the others, so waiting for them costs it one empty action.
        """
        for table in self.tables:
            waiting, columns = table.waiting(live=True), table.records.columns
            returned = set(columns["id"][waiting].tolist()) & set(table.in_slots("id").tolist())
            if returned or (columns["decisions"][waiting] > 1).any():
                return False
        return True

    def _others_due(self) -> bool:
        """Whether more agents should arrive before those who wait can begin."""
        arriving = self._arriving_groups()
        return any(group and count < self._group_sizes[group] for group, count in arriving.items())

    def _arriving_groups(self) -> Counter[int]:
        groups = (table.records.columns["group"][table.arrivals] for table in self.tables)
        return Counter(group for own in groups for group in own.tolist())

    def _advance(self, actions: Sequence[Actions]) -> None:
        self._intact = False
        idle = dict(self._deciding)
        for table, behaviors, dense in zip_longest(self.tables, self._followed, actions):
            action, start = table.actions(dense), 0
            for behavior in behaviors:
                rows = slice(start, start := start + idle.pop(behavior, 0))
                if rows.stop > rows.start:
                    own = ActionTuple(action.continuous[rows], action.discrete[rows])
                    declared = self._specs[behavior].action_spec.discrete_branches
                    own = with_empty_branches(own, declared, rows.stop - rows.start)
                    self.env.set_actions(behavior, own)
        for behavior, agents in idle.items():
            if agents:
                empty = self._specs[behavior].action_spec.empty_action(agents)
                self.env.set_actions(behavior, empty)
        self.env.step()
        self._read()

    def _read(self) -> None:
        specs = self.env.behavior_specs
        for behavior in list(specs):
            if behavior not in self._specs:
                self._specs[behavior] = own_spec(specs[behavior])
                self._follow(behavior)
        steps = {behavior: self.env.get_steps(behavior) for behavior in self._specs}
        self._deciding = {behavior: len(own[0].agent_id) for behavior, own in steps.items()}
        self.quiet = not any(len(batch.agent_id) for own in steps.values() for batch in own)
        batches = [self._batches(behaviors, steps) for behaviors in self._followed]
        deciding, ended = (
            [(table, agent) for table, own in enumerate(batches) for agent in own[kind].ids]
            for kind in range(2)
        )
        leftovers = self._leftovers.read(deciding, ended)
        for number, (table, own) in enumerate(zip(self.tables, batches, strict=True)):
            if leftovers:
                own = [without_rewards(b, [(number, a) in leftovers for a in b.ids]) for b in own]
            table.absorb(*own)
        if self._any_arrivals():
            self._parameters = copy.copy(_difficulty(self.env))
        self._intact = True

    def _batches(self, behaviors: list[str], steps: Mapping[str, Any]) -> list[Batch]:
        """The decisions and the terminal steps of one table's behaviors."""
        return [
            joined(
                [
                    read_batch(steps[name][kind], self._specs[name], name, i * _IDS_PER_BEHAVIOR)
                    for i, name in enumerate(behaviors)
                    if name in steps
                ]
            )
            for kind in range(2)
        ]

    def _reset_arguments(self, seed: Seeds, options: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(seed, Sequence):
            raise InvalidValueError(
                "This environment cannot seed its agents one by one: give reset a single seed."
            )
        return reset_arguments(self.env, seed, options)


def _difficulty(env: Any) -> Any:
    """The parameters of new episodes. A Unity scene knows only those that were set."""
    return getattr(env, "parameters", None) or getattr(env, "requested_parameters", None)
