"""What a task is: the rules of a small game, and what is known about playing it."""

from __future__ import annotations

import math
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .engine.compiler.tracer import Operand, Value, Values, clip, refuse_comparison
from .engine.prng import Dice
from .errors import InvalidTypeError
from .protocol.arrays import Array
from .protocol.specs import BehaviorSpec
from .rendering.scene import Track

AnyTask = TypeVar("AnyTask", bound="Task")

#: The largest value of a tunable int. The engine keeps options as floats, which are exact up to it.
LARGEST_OPTION = 2**53
#: A limit on the actions, the options of all branches, and the entities of the suite's tasks. The
#: rules take some lines for each, and compiling this many takes seconds.
MOST_UNROLLED = 4096
#: A limit on the agents in one copy of a game, for each of whom the rules have entries in tables.
MOST_MEMBERS = 100_000


class Agent(SimpleNamespace):
    """One agent's state. A task gives it fields in `start`: numbers, or lists of numbers.

    The engine adds `member` (its place in its copy of the game, from 0), `age` (the steps that it
    has played), `playing` (false once it has left, or before it enters), and each tunable option as
    it stood when the episode began.
    """


class Action:
    """One agent's action: `continuous` floats within [-1, 1], and an int per `discrete` branch."""

    def __init__(self, continuous: list[Value], discrete: list[Value]) -> None:
        self._unclipped = continuous
        self.continuous = self.clamped(1.0)
        self.discrete: list[Value] = Values(discrete)

    def clamped(self, limit: Operand) -> list[Value]:
        """The continuous part within [-limit, limit], for a limit of at most 1."""
        low = -limit
        return Values(clip(x, low, limit) for x in self._unclipped)

    def __eq__(self, other: object) -> bool:
        refuse_comparison("the whole action")


class Outcome(NamedTuple):
    """What one step brings an agent.

    Attributes:
        reward: Its own reward.
        finished: Whether it has reached a terminal state.
        interrupted: Whether its episode is cut short, as by a time limit.
        group_reward: Its group's reward. All members that are playing must get the same.
    """

    reward: Operand
    finished: Operand = False
    interrupted: Operand = False
    group_reward: Operand = 0.0


class Move(NamedTuple):
    """What a player does: its continuous actions, and an option for each discrete branch."""

    continuous: Sequence[float] = ()
    discrete: Sequence[int] = ()


#: Plays one episode of one agent. It is called with the agent's observations, as the protocol gives
#: them, and with a bool array per branch, True where allowed (or `None` if nothing is masked).
Player: TypeAlias = Callable[[Sequence[Array], "Sequence[Array] | None"], Move]


@dataclass(frozen=True)
class Task(ABC):
    """A game's options, as the fields of a frozen dataclass, and its rules, as methods.

    The rules are `start`, `step`, `observe`, `legal` and `deciding`. They describe one agent, and
    run once, on symbolic values; the engine compiles what they did. So they may loop and branch on
    options as they like, but on an agent's state only through `where`.
    """

    #: The options that `set_parameters` may change. Rules must read them from the agent.
    tunable: ClassVar[tuple[str, ...]] = ()
    #: The agent's fields that `reset`'s options may fix, with the values that each may take.
    presets: ClassVar[Mapping[str, tuple[float, ...]]] = {}
    #: The agent's fields that `state()` shows. They must lie within [-1, 1].
    revealed: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def spec(self) -> BehaviorSpec:
        """The observations and actions of every agent."""

    def is_whole(self, option: str) -> bool:
        """Whether the option is declared as an `int`, whatever it holds at the moment."""
        return self.__dataclass_fields__[option].type in (int, "int")

    def float32_options(self) -> dict[str, float]:
        """What tunable floats become in 32-bit JAX, where the nearest float32 would not do."""
        return {}

    @property
    def teams(self) -> tuple[int, ...]:
        """How many agents a copy of the game has, for each of its behaviors."""
        return (1,)

    @property
    def members(self) -> int:
        """How many agents a copy of the game has in all. It restarts when none of them is left."""
        return sum(self.teams)

    @property
    def grouped(self) -> bool:
        """Whether each team is a group, with a group id."""
        return max(self.teams) > 1

    @property
    def delays(self) -> tuple[int, ...]:
        """The step at which each member enters, in ascending order from 0."""
        return (0,) * self.members

    @abstractmethod
    def start(self, agent: Agent, dice: Dice) -> None:
        """Give the agent its fields for a new episode."""

    @abstractmethod
    def step(self, agent: Agent, action: Action, dice: Dice) -> Outcome:
        """Update the agent's fields. While it is not deciding, `action` is all zeros."""

    @abstractmethod
    def observe(self, agent: Agent) -> Sequence[Operand]:
        """The signals from which `paint` makes the agent's observations."""

    def legal(self, agent: Agent) -> Sequence[Operand] | None:
        """Whether each discrete option is allowed, branch after branch; `None` for no masks."""
        return None

    def deciding(self, agent: Agent) -> Operand:
        """Whether the agent asks for a decision now. It must when it enters."""
        return True

    def paint(self, signals: Array) -> list[Array]:
        """Make the observations of a batch, with NumPy, from its (agents, signals) float32 matrix.

        Each array must be new, or `signals` itself, and float32, or uint8 for an image in [0, 1].
        """
        return [signals]

    @abstractmethod
    def expert(self) -> Player:
        """A new player that earns `optimal_return`."""

    @abstractmethod
    def blind(self, seed: int) -> Player:
        """A new player that earns `blind_return`: the best that lacks the skill under test."""

    @abstractmethod
    def optimal_return(self, max_steps: int | None) -> float:
        """The best return under this time limit: the mean own return plus the group's reward."""

    @abstractmethod
    def blind_return(self, max_steps: int | None) -> float:
        """The blind player's expected return under this time limit."""

    @abstractmethod
    def track(self, agent: Agent) -> Track:
        """How to draw an agent, whose fields are plain numbers here."""

    def _settle(self, **options: object) -> None:
        """Replace fields by their checked forms, from `__post_init__`."""
        for name, checked in options.items():
            object.__setattr__(self, name, checked)


def with_options(task: AnyTask, options: Mapping[str, Any]) -> AnyTask:
    """A copy of the task with these fields replaced, and nothing else lost."""
    if not options:
        return task
    maker = next(cls for cls in type(task).__mro__ if "__init__" in vars(cls))
    if "__dataclass_fields__" not in vars(maker) and not _can_be_rebuilt(task):
        raise InvalidTypeError(
            f"Changing {next(iter(options))} would lose what {maker.__name__}.__init__ was given. "
            "Put @dataclass(frozen=True) on the class, and make each argument a field."
        )
    return replace(task, **options)


def _can_be_rebuilt(task: Task) -> bool:
    try:
        rebuilt = replace(task)
    except TypeError:
        return False
    return all(same_attribute(task, rebuilt, name) for name in vars(task))


def same_attribute(task: Task, other: Task, name: str) -> bool:
    """Whether two tasks are known to hold the same under this name, which may be an array."""
    own, others = getattr(task, name, None), getattr(other, name, None)
    try:
        return own is others or pickle.dumps(own) == pickle.dumps(others)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False


def array_module(array: Any) -> Any:
    """`jax.numpy` for an array of JAX, and else `numpy`: what a `paint` for both computes with."""
    return np if isinstance(array, np.ndarray) else sys.modules["jax.numpy"]


def average(numbers: Iterable[float]) -> float:
    """The mean of plain numbers. `statistics` has one too, but is slow to import."""
    terms = list(numbers)
    return math.fsum(terms) / len(terms)


def steps_played(length: int, max_steps: int | None) -> int:
    """How much of an episode of this length fits into the time limit."""
    return length if max_steps is None else min(length, max_steps)
