"""A probe's tabular MDP as a task for the engine."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from .....envs import validation
from .....envs.errors import InvalidValueError
from .....envs.protocol.actions import ActionSpec
from .....envs.protocol.arrays import Array
from .....envs.protocol.specs import BehaviorSpec
from .....envs.rules import (
    Action,
    Agent,
    Dice,
    Move,
    Operand,
    Outcome,
    Player,
    Task,
    Track,
    Value,
    array_module,
    group_sum,
    lookup,
    mean,
    observation_spec,
    where,
)
from .mdp import Ending, State, TabularMDP
from .solver import expected_return

Number = TypeVar("Number", float, Value)

_ACTION_SIZES = {"discrete": (0, 1), "continuous": (1, 0), "hybrid": (1, 1)}
ACTIONS = tuple(_ACTION_SIZES)

#: Outside this range the two options of some question are worth too nearly the same.
GAMMA_RANGE = (0.8, 0.99)


def checked_gamma(gamma: object) -> float:
    """A discount at which the probes can tell right from wrong."""
    low, high = GAMMA_RANGE
    checked = validation.number("gamma", gamma)
    if not low <= checked <= high:
        raise InvalidValueError(
            f"gamma must be from {low} to {high}, where the probes can tell right from wrong, "
            f"got {gamma}."
        )
    return checked


class Parts(Enum):
    """Which parts of the action play. Each that does has a copy of the table to itself."""

    ONE = "the discrete part if there is one, else the continuous"
    ANY = "each kind of action; one that learns is enough"
    EVERY = "two of each kind; all must learn"


class Game(NamedTuple):
    """A table, and who plays it.

    Attributes:
        table: Builds the table for a given discount.
        actions: The kinds of action that it can be played with. The first is the default.
        parts: Which parts of the action play.
        agents: How many agents play.
    """

    table: Callable[[float], TabularMDP]
    actions: tuple[str, ...] = ACTIONS
    parts: Parts = Parts.ONE
    agents: int = 1


@dataclass(frozen=True)
class ProbeRules(Task):
    """A table as a task. Each part of the action that plays moves through it in a lane of its own.

    A discrete action is an option. A continuous one leans towards an option, and takes it for
    certain at -1 or +1. A trainer that follows its critic's slope can therefore leave a wrong
    answer, where a threshold would strand it on a plateau.

    Attributes:
        game: The table, and who plays it.
        actions: `"discrete"`, `"continuous"` or `"hybrid"`.
        gamma: The discount for which the rewards are laid out.
        variant: Shuffles the observations. An odd one also swaps the two actions.
    """

    game: Game
    actions: str
    gamma: float = 0.9
    variant: int = 0

    revealed: ClassVar[tuple[str, ...]] = ("places",)

    def __post_init__(self) -> None:
        validation.choice("actions", self.actions, self.game.actions)
        self._settle(
            gamma=checked_gamma(self.gamma), variant=validation.integer("variant", self.variant)
        )

    @cached_property
    def table(self) -> TabularMDP:
        return self.game.table(self.gamma)

    @property
    def teams(self) -> tuple[int, ...]:
        return (self.game.agents,)

    @cached_property
    def action_spec(self) -> ActionSpec:
        continuous, discrete = _ACTION_SIZES[self.actions]
        each = 2 if self.game.parts is Parts.EVERY else 1
        return ActionSpec(continuous * each, (2,) * discrete * each)

    @cached_property
    def spec(self) -> BehaviorSpec:
        size = len(self.lanes) * self._width + (self.table.partner is not None)
        return BehaviorSpec([observation_spec("vector_0", (size,), 0.0, 1.0)], self.action_spec)

    @cached_property
    def lanes(self) -> Sequence[int]:
        """The parts that play, as places in the continuous part followed by the discrete."""
        parts = range(self.action_spec.continuous_size + self.action_spec.discrete_size)
        return parts[-1:] if self.game.parts is Parts.ONE else parts

    def is_continuous(self, part: int) -> bool:
        return part < self.action_spec.continuous_size

    def start(self, agent: Agent, dice: Dice) -> None:
        starts = [self.table.rows[name] for name in self.table.starts]
        rows = [lookup(starts, dice.below(len(starts))) for _ in self.lanes]
        if self.table.partner is not None:
            rows = [where(agent.member == 0, rows[0], self.table.rows[self.table.partner])]
            agent.pot = 0.0
        self._place(agent, rows)

    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        options = self.table.options
        taken = [
            2 * row + (self._side(action, part, dice) + self.variant % 2) % 2
            for row, part in zip(agent.rows, self.lanes, strict=True)
        ]
        self._place(agent, [self._next_row(option, dice) for option in taken])
        # Tables that several lanes share end after a fixed number of steps, so any lane can tell.
        finished = lookup([o.ending is Ending.TERMINATED for o in options], taken[0])
        interrupted = lookup([o.ending is Ending.TRUNCATED for o in options], taken[0])
        reward = mean([lookup([o.reward for o in options], option) for option in taken])
        if self.table.partner is None:
            return Outcome(reward, finished, interrupted)
        gift = lookup([o.gift for o in options], taken[0])
        agent.pot += group_sum(where(agent.playing, gift, 0.0))
        all_finished = group_sum(agent.playing & ~finished) == 0
        return Outcome(reward, finished, interrupted, where(all_finished, agent.pot, 0.0))

    def observe(self, agent: Agent) -> Sequence[Operand]:
        slots = [lookup(self._slots[lane], row) for lane, row in enumerate(agent.rows)]
        return slots if self.table.partner is None else [*slots, agent.pot]

    def paint(self, signals: Array) -> list[Array]:
        """One-hot for each lane. With a partner, the gift follows, so that a critic can see it."""
        lanes, xp = len(self.lanes), array_module(signals)
        one_hot = xp.asarray(self._identity)[signals[:, :lanes].astype(int)]
        flat = one_hot.reshape(len(signals), lanes * self._width)
        return [flat if self.table.partner is None else xp.hstack([flat, signals[:, lanes:]])]

    def legal(self, agent: Agent) -> Sequence[Operand] | None:
        allowed = [option.allowed for option in self.table.options]
        if all(allowed):
            return None
        return [lookup(allowed, 2 * agent.rows[0] + self._swap(side)) for side in (0, 1)]

    def states_in(self, state: Array) -> list[list[State]]:
        """Decode the engine's `state()`: for each agent, the state of each of its lanes."""
        return [[self.table.states[row] for row in lanes] for lanes in self._split(state)[0]]

    def one_hot(self, state: Array) -> Array:
        """The engine's `state()` with an element for each state of each lane, as a critic needs."""
        rows, others = self._split(state)
        lit = np.eye(len(self.table.states), dtype=np.float32)[rows].reshape(len(rows), -1)
        return np.hstack([lit, others]).ravel()

    def _split(self, state: Array) -> tuple[Array, Array]:
        """For each agent, the row of each lane, and the rest of its part of the state."""
        lanes = len(self.lanes)
        places, others = np.hsplit(state.reshape(-1, lanes + len(self.revealed)), [lanes])
        return np.rint(places * len(self.table.states)).astype(int), others

    def option_meant(self, state: State, number: float) -> int:
        """The option that one number of an action stands for, or leans towards."""
        return self._swap(int(number > 0))

    def stretched(self, number: Number) -> Number:
        """A continuous action of the protocol, within the bounds that the adapters show."""
        return number

    def expert(self) -> Player:
        """The player that a correct trainer learns. It works out its state from what it sees."""
        partner = () if self.table.partner is None else (self.table.partner,)
        possible = [(*self.table.starts, *partner) for _ in self.lanes]

        def play(obs: Sequence[Array], allowed: Sequence[Array] | None) -> Move:
            numbers = {}
            for lane, part in enumerate(self.lanes):
                states = self._consistent(possible[lane], lane, obs[0], allowed)
                option = states[0].right or 0
                possible[lane] = tuple(name for s in states for name in s.options[option].to)
                numbers[part] = self._number(states[0], part, option)
            return self._move(numbers)

        return play

    def blind(self, seed: int) -> Player:
        """The player of a trainer that has learned nothing: it tosses a coin."""
        coin = random.Random(seed)

        def play(obs: Sequence[Array], allowed: Sequence[Array] | None) -> Move:
            sides = [side for side in (0, 1) if allowed is None or allowed[0][side]]
            states = self.table.states
            return self._move(
                {p: self._number(states[0], p, self._swap(coin.choice(sides))) for p in self.lanes}
            )

        return play

    def optimal_return(self, max_steps: int | None) -> float:
        """The expert's mean return. It is the best once discounted, but not always as it stands."""
        return expected_return(self.table, lambda state: [state.right or 0], max_steps)

    def blind_return(self, max_steps: int | None) -> float:
        def allowed(state: State) -> list[int]:
            return [i for i, option in enumerate(state.options) if option.allowed]

        return expected_return(self.table, allowed, max_steps)

    def track(self, agent: Agent) -> Track:
        names = ", ".join(self.table.states[row].name for row in agent.rows)
        return Track([2 * place - 1 for place in agent.places], note=names)

    def _place(self, agent: Agent, rows: list[Value]) -> None:
        agent.rows = rows
        agent.places = [row / len(self.table.states) for row in rows]

    def _side(self, action: Action, part: int, dice: Dice) -> Value:
        if self.is_continuous(part):
            return where(action.continuous[part] > 2 * dice.uniform() - 1, 1, 0)
        return action.discrete[part - len(action.continuous)]

    def _swap(self, side: int) -> int:
        """Turn an action into an option, or back."""
        return (side + self.variant) % 2

    def _next_row(self, taken: Value, dice: Dice) -> Value:
        options = self.table.options
        rows = [self.table.rows[name] for option in options for name in option.to]
        counts = [len(option.to) for option in options]
        first = lookup([0, *accumulate(counts)], taken)
        return lookup(rows, first + dice.below(lookup(counts, taken)))

    @cached_property
    def _slots(self) -> list[list[int]]:
        """For each lane and row, the element of the observation that lights up."""
        shuffler, sights = random.Random(self.variant // 2), self.table.sights
        orders = [shuffler.sample(sights, len(sights)) for _ in self.lanes]
        return [[order.index(state.shows) for state in self.table.states] for order in orders]

    @cached_property
    def _width(self) -> int:
        """How many elements of the observation a lane has."""
        return len(self.table.sights)

    @cached_property
    def _identity(self) -> Array:
        return np.eye(self._width, dtype=np.float32)

    def _slot_in(self, observation: Array, lane: int) -> int:
        own = observation[lane * self._width : (lane + 1) * self._width]
        return int(own.argmax()) % len(self.table.sights)

    def _consistent(
        self, names: Sequence[str], lane: int, observation: Array, allowed: Sequence[Array] | None
    ) -> list[State]:
        """Those of the named states that look like this observation and mask."""
        slot = self._slot_in(observation, lane)
        shown = [self.table[n] for n in names if self._slots[lane][self.table.rows[n]] == slot]
        mask = [allowed is None or bool(allowed[0][self._swap(i)]) for i in (0, 1)]
        fitting = [state for state in shown if [o.allowed for o in state.options] == mask]
        # An agent that is held after its end sees what no live state shows.
        return fitting or [self.table.states[-1]]

    def _number(self, state: State, part: int, option: int) -> float:
        side = self._swap(option)
        return 2.0 * side - 1.0 if self.is_continuous(part) else side

    def _move(self, numbers: dict[int, float]) -> Move:
        split, branches = self.action_spec.continuous_size, self.action_spec.discrete_size
        flat = [numbers.get(part, 0.0) for part in range(split + branches)]
        return Move(flat[:split], [int(number) for number in flat[split:]])
