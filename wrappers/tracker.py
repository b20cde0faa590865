"""The slot tracker: dense slots from any object that behaves like a `BaseEnv`."""

from __future__ import annotations

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ..envs.errors import InvalidValueError, StateError, UnknownNameError, unknown
from ..envs.protocol.actions import ActionSpec
from ..envs.protocol.arrays import Array
from ..envs.protocol.foreign import reset_arguments
from ..envs.protocol.slots import Actions, Block, Frame, Seeds, Slots
from ..envs.protocol.specs import own_spec
from .reading import read_batch
from .seating import Seating


class NamedAgents(ABC):
    """An environment whose agents have names of their own, which adapters should keep."""

    @property
    @abstractmethod
    def agent_names(self) -> Mapping[str, str]:
        """The behavior of every possible agent, by the agent's name."""

    @abstractmethod
    def agent_name(self, agent_id: int) -> str:
        """The name behind an id."""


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
        self.seatings: dict[str, Seating] = {}
        self._patience = max_empty_steps
        self._parameters: Any = None  # As they were when the latest arrivals began.
        self._idle: dict[str, tuple[ActionSpec, int]] = {}  # Other behaviors' deciding agents.
        self._begin({})

    @property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return [seating.block for seating in self.seatings.values()]

    @abstractmethod
    def _follows(self, behavior: str) -> bool:
        """Whether this behavior gets slots."""

    @abstractmethod
    def _seat_first(self, seating: Seating) -> None:
        """Seat the agents that an episode begins with."""

    @abstractmethod
    def _after_step(self) -> None:
        """Deal with the arrivals and fleeting agents of a step."""

    def reset(self, seed: Seeds, options: Mapping[str, Any]) -> list[Frame]:
        if seed is not None or options or not self._adopt():
            self._begin(self._reset_arguments(seed, options))
        for seating in self.seatings.values():
            seating.clear(seating.block.size)
            self._seat_first(seating)
        return [seating.frame() for seating in self.seatings.values()]

    def step(self, actions: Sequence[Actions]) -> list[Frame]:
        self._advance(actions)
        self._after_step()
        return [seating.frame() for seating in self.seatings.values()]

    def groups(self, block: int) -> list[int]:
        return list(self.seatings.values())[block].group.tolist()

    def _adopt(self) -> bool:
        """If all have ended, wait for the episode that follows by itself. Tell whether one came."""
        if not self._intact or any(s.slot_of or s.standing for s in self.seatings.values()):
            return False
        if self._any_arrivals() and getattr(self.env, "parameters", None) != self._parameters:
            return False  # It began before the difficulty was changed.
        return self._wait_for_arrivals()

    def _any_arrivals(self) -> bool:
        return any(seating.arrivals for seating in self.seatings.values())

    def _begin(self, arguments: Mapping[str, Any]) -> None:
        self._intact = False
        self.env.reset(**arguments)
        for seating in self.seatings.values():
            seating.clear(seating.block.size)
            seating.standing.clear()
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
        for (behavior, seating), dense in zip_longest(self.seatings.items(), actions):
            if (action := seating.actions(dense)) is not None:
                self.env.set_actions(behavior, action)
        for behavior, (spec, agents) in self._idle.items():
            if agents:
                self.env.set_actions(behavior, spec.empty_action(agents))
        self.env.step()
        self._read()

    def _read(self) -> None:
        specs = self.env.behavior_specs
        for behavior in list(specs):
            if behavior not in self.seatings and behavior not in self._idle:
                spec = own_spec(specs[behavior])
                if self._follows(behavior):
                    self.seatings[behavior] = Seating(behavior, spec)
                else:
                    self._idle[behavior] = (spec.action_spec, 0)
        for behavior, seating in self.seatings.items():
            steps = self.env.get_steps(behavior)
            seating.absorb(*(read_batch(batch, seating.block.spec, behavior) for batch in steps))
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


class RowTracker(SlotTracker):
    """One behavior in a fixed number of rows, each refilled when its agent has ended."""

    def __init__(self, env: Any, behavior: str | None, max_empty_steps: int) -> None:
        self._behavior = behavior
        self._warned = False
        try:
            super().__init__(env, max_empty_steps)
        except StateError:
            if self.seatings or not self._idle:
                raise
            raise UnknownNameError(unknown("behavior", behavior, self._idle)) from None
        (self._seating,) = self.seatings.values()
        self._seating.clear(len(self._seating.arrivals))

    def has_arrivals(self) -> bool:
        return self._any_arrivals()

    def restart(self, rows: Array) -> Frame:
        # With nobody playing, waiting loses nothing.
        if not self._seating.slot_of and not self._wait_for_arrivals():
            raise gave_up(self._patience)
        self._seating.seat(rows)
        return self._seating.frame(rows)

    def _follows(self, behavior: str) -> bool:
        if self._behavior is None:
            self._behavior = only_behavior(self.env.behavior_specs)
        return behavior == self._behavior

    def _seat_first(self, seating: Seating) -> None:
        seating.seat(range(seating.block.size))

    def _after_step(self) -> None:
        if self._seating.fleeting and not self._warned:
            self._warned = True
            warnings.warn(
                f"An agent of {self._behavior!r} ended without ever asking for a decision. Such an "
                "episode has no step to show, and is left out; ToPettingZooParallel reports it.",
                stacklevel=2,
            )


class RosterTracker(SlotTracker):
    """Every behavior, with a slot for each name. No slot is used twice in an episode."""

    def __init__(self, env: Any, max_agents: int | None, max_empty_steps: int) -> None:
        self._max_agents = max_agents
        self._sized: set[str] = set()
        super().__init__(env, max_empty_steps)
        for seating in self.seatings.values():
            self._size(seating)

    def restart(self, rows: Array) -> Frame:
        raise NotImplementedError("A name cannot return within an episode.")

    def _follows(self, behavior: str) -> bool:
        return True

    def _seat_first(self, seating: Seating) -> None:
        self._size(seating)
        seating.seat(self._slots_for_arrivals(seating))

    def _slots_for_arrivals(self, seating: Seating) -> Sequence[int]:
        return self._unused_slots(seating, [seating.decisions.ids[r] for r in seating.arrivals])

    def _after_step(self) -> None:
        # If the last agent has just ended, the arrivals belong to the next episode.
        goes_on = any(seating.slot_of for seating in self.seatings.values())
        for seating in self.seatings.values():
            self._size(seating)
            if seating.fleeting:
                ids = [seating.terminals.ids[row] for row in seating.fleeting]
                seating.seat_fleeting(self._unused_slots(seating, ids))
            if goes_on and seating.arrivals:
                seating.seat(self._slots_for_arrivals(seating), pay_now=True)

    def _size(self, seating: Seating) -> None:
        """Fix a behavior's number of slots, when its first agents show at the latest."""
        behavior = seating.block.behavior
        if behavior in self._sized:
            return
        size = len(self._names(behavior)) or self._max_agents
        size = size or len(seating.arrivals) + len(seating.fleeting)
        if size:
            self._sized.add(behavior)
        seating.clear(max(size, 1))

    def _names(self, behavior: str) -> list[str]:
        named = self.env.agent_names if isinstance(self.env, NamedAgents) else {}
        return [name for name, own in named.items() if own == behavior]

    def _unused_slots(self, seating: Seating, ids: list[int]) -> Sequence[int]:
        if names := self._names(seating.block.behavior):
            slots = {name: slot for slot, name in enumerate(names)}
            return [slots[self.env.agent_name(agent)] for agent in ids]
        unused = range(seating.slots_used, seating.block.size)[: len(ids)]
        seating.slots_used += len(unused)
        return unused


def only_behavior(specs: Mapping[str, Any]) -> str:
    """The name of the only behavior, or an error that says how to choose."""
    if len(specs) > 1:
        raise InvalidValueError(
            f"The environment has several behaviors, {list(specs)}. Choose one with behavior=, and "
            "the others get empty actions; or use ToPettingZooParallel, which drives them all."
        )
    return next(iter(specs))
