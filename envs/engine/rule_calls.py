"""Calls a task's methods, and refuses results that do not fit its spec or its fields."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from ..errors import InvalidTypeError, InvalidValueError
from ..protocol.arrays import Array
from ..task import Action, Agent, Outcome, Task
from .compiler.tracer import Operand
from .prng import Dice

#: The agent's attributes that the engine works out, and does not store.
PROVIDED = ("member", "age", "playing")


def step(task: Task, agent: Agent, action: Action, dice: Dice) -> Outcome:
    """Update the agent's fields, each of which must keep its form."""
    before = _fields(agent)
    outcome = task.step(agent, action, dice)
    if not isinstance(outcome, Outcome):
        raise InvalidTypeError(f"step() must return Outcome(reward, finished), got {outcome!r}.")
    if agent.playing is not before["playing"]:
        raise InvalidValueError("agent.playing cannot be set: return Outcome(finished=...).")
    for name, new in vars(agent).items():
        if name not in before:
            raise InvalidValueError(f"agent.{name} would be forgotten: set it in start() first.")
        if _form(new) != _form(before[name]):
            raise InvalidValueError(
                f"agent.{name} must stay {_form(before[name])}, as start() made it, but step() "
                f"made it {_form(new)}."
            )
    return outcome


def observe(task: Task, agent: Agent) -> list[Operand]:
    """The agent's signals."""
    before = _fields(agent)
    signals = _listed("observe", task.observe(agent))
    for name, old in before.items():
        if _identities(getattr(agent, name)) != _identities(old):
            message = f"What observe() assigns to agent.{name} is forgotten: assign it in step()."
            warnings.warn(message, stacklevel=2)
    return signals


def legal(task: Task, agent: Agent) -> list[Operand] | None:
    """Whether each option is allowed."""
    given = task.legal(agent)
    if given is None:
        return None
    allowed, branches = _listed("legal", given), task.spec.action_spec.discrete_branches
    if len(allowed) != sum(branches):
        raise InvalidValueError(
            f"legal() must return a condition for each of the {sum(branches)} options in the "
            f"branches {branches}, got {len(allowed)}."
        )
    return allowed


def paint(task: Task, signals: Array) -> list[Array]:
    """The observations of a batch."""
    observations = task.paint(signals)
    wanted = [(len(signals), *spec.shape) for spec in task.spec.observation_specs]
    listed = isinstance(observations, list | tuple)
    shapes = [getattr(obs, "shape", None) for obs in observations] if listed else None
    if shapes == wanted:
        return observations
    if type(task).paint is Task.paint:
        raise InvalidValueError(
            f"observe() returns {signals.shape[1]} values, but the spec's observations have the "
            f"shapes {[shape[1:] for shape in wanted]}. Make the two agree, or write "
            "paint(signals) to turn the one into the other."
        )
    raise InvalidValueError(
        f"paint() must return a list of arrays of the spec's shapes, {wanted} for this batch, got "
        f"{shapes if listed else type(observations).__name__}. Check what observe() returns, too."
    )


def _listed(rule: str, result: Any) -> list[Operand]:
    if not isinstance(result, Iterable):
        raise InvalidTypeError(f"{rule}() must return a list, even of one value, got {result!r}.")
    return list(result)


def _fields(agent: Agent) -> dict[str, Any]:
    return {name: [*held] if isinstance(held, list) else held for name, held in vars(agent).items()}


def _form(field: Any) -> str:
    return f"a list of {len(field)}" if hasattr(field, "__len__") else "a number"


def _identities(field: Any) -> list[int]:
    return [*map(id, field)] if isinstance(field, list) else [id(field)]
