"""Runs a task's rules as plain Python, one call for each step, without compiling anything."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import validation
from ..errors import InvalidTypeError, InvalidValueError, StateError
from ..protocol.arrays import Array, as_int32, numeric_array, require_finite, require_options
from ..protocol.masks import split_branches
from ..protocol.slots import as_float_observation
from ..task import Action, Agent, Move, Task
from . import rule_calls
from .compiler.guards import describe_failure
from .compiler.tracer import ALONE, Kind, Operand, Values, cast, through_float32, value
from .prng import EPISODE_STRIDE, Dice, copy_keys


class PlainStep(NamedTuple):
    """What the agent sees after a reset or a step. A `Player` takes `obs` and `allowed`.

    Attributes:
        obs: The observations, as the protocol gives them.
        allowed: A bool array for each branch, or `None` if the task has no masks.
        deciding: Whether the agent asks for a decision.
    """

    obs: list[Array]
    allowed: list[Array] | None
    deciding: bool
    reward: float = 0.0
    group_reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class PlainEnvironment:
    """One agent whose rules are called in every step, so that breakpoints and `print` work in them.

    There its values are constants, which print and convert as numbers do. It plays the episodes
    that `TaskEnvironment(task, seed=seed)` plays.

    Attributes:
        agent: The agent's fields as plain numbers, from the first `reset` on.
    """

    def __init__(self, task: Task, *, seed: int = 0, max_steps: int | None = 100) -> None:
        if not isinstance(task, Task):
            raise InvalidTypeError(f"task must be an instance of a Task, got {task!r}.")
        if task.members > 1:
            raise InvalidValueError(
                f"PlainEnvironment plays one agent, but {type(task).__name__} has {task.members}."
            )
        self.task = task
        self._max_steps = validation.optional_integer("max_steps", max_steps, minimum=1)
        self._key = int(copy_keys(validation.integer("seed", seed), 1, 0)[0])
        self.agent = Agent(playing=False)

    def reset(self) -> PlainStep:
        """Start the next episode."""
        self._key += EPISODE_STRIDE
        task, agent = self.task, Agent(member=value(0), age=value(0), playing=value(True))
        for name in task.tunable:
            setattr(
                agent, name, value((int if task.is_whole(name) else float)(getattr(task, name)))
            )
        with _alone():
            task.start(agent, Dice(value(self._key), 0, 0))
            self.agent = Agent(**{name: _plain(held) for name, held in vars(agent).items()})
            return self._report()

    def step(self, move: Move) -> PlainStep:
        """Take one step. A reward is paid in the step that earns it, even to a silent agent."""
        if not self.agent.playing:
            raise StateError("No episode is under way: call reset().")
        agent, age = self._constants(), self.agent.age + 1
        with _alone():
            dice = Dice(value(self._key), 0, age)
            action = self._action(move, _number(self.task.deciding(agent), bool))
            outcome = rule_calls.step(self.task, agent, action, dice)
            terminated = _number(outcome.finished, bool)
            out_of_time = self._max_steps is not None and age >= self._max_steps
            truncated = not terminated and (out_of_time or _number(outcome.interrupted, bool))
            own, shared = (
                _number(through_float32(pay)) for pay in (outcome.reward, outcome.group_reward)
            )
            fields = {n: _plain(getattr(agent, n), old) for n, old in vars(self.agent).items()}
            self.agent = Agent(**fields | {"age": age, "playing": not (terminated or truncated)})
            return self._report(own, shared, terminated, truncated)

    def _report(
        self, own: float = 0.0, shared: float = 0.0, terminated: bool = False, cut: bool = False
    ) -> PlainStep:
        task, agent = self.task, self._constants()
        deciding = self.agent.playing and _number(task.deciding(agent), bool)
        observed = map(through_float32, rule_calls.observe(task, agent))
        signals = np.array([[*map(_number, observed)]], np.float32)
        obs = [as_float_observation(batch)[0] for batch in rule_calls.paint(task, signals)]
        allowed = None
        if (legal := rule_calls.legal(task, agent)) is not None:
            flat = np.array([terminated or _number(option, bool) for option in legal])
            allowed = split_branches(flat, task.spec.action_spec.discrete_branches)
        return PlainStep(obs, allowed, deciding, own, shared, terminated, cut)

    def _constants(self) -> Agent:
        return Agent(
            **{
                name: Values(map(value, held)) if isinstance(held, list) else value(held)
                for name, held in vars(self.agent).items()
            }
        )

    def _action(self, move: Move, deciding: bool) -> Action:
        if not isinstance(move, Move):
            raise InvalidTypeError(f"step takes a Move, such as Move(discrete=[1]), got {move!r}.")
        size, branches = self.task.spec.action_spec
        continuous = numeric_array("move.continuous", move.continuous).astype(np.float32)
        discrete = as_int32("move.discrete", numeric_array("move.discrete", move.discrete))
        if (continuous.shape, discrete.shape) != ((size,), (len(branches),)):
            raise InvalidValueError(
                f"A move needs {size} continuous and {len(branches)} discrete actions, got {move}."
            )
        require_finite("move.continuous", continuous)
        require_options("move.discrete", discrete, branches)
        if not deciding:
            continuous, discrete = np.zeros_like(continuous), np.zeros_like(discrete)
        return Action([*map(value, continuous)], [*map(value, discrete)])


@contextmanager
def _alone() -> Iterator[None]:
    token = ALONE.set(True)
    try:
        yield
    finally:
        ALONE.reset(token)


def _plain(field: Any, old: Any = None) -> Any:
    """A field as plain numbers, of the types that it had before."""
    if isinstance(field if old is None else old, list):
        return [_plain(*pair) for pair in zip(field, old or [None] * len(field), strict=True)]
    return _number(field, None if old is None else type(old))


def _number(operand: Operand, kind: Kind | None = None) -> Any:
    result = value(operand) if kind is None else cast(operand, kind)
    if result.op == "constant":
        return result.detail
    # All inputs were constants, so an operation that was not worked out is one that failed.
    while failed := [arg for arg in result.args if arg.op != "constant"]:
        result = failed[0]
    raise InvalidValueError(f"{describe_failure(result)} It was given {result.args[-1]}.")
