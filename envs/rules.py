"""Everything needed to write a task of one's own."""

from .engine.compiler.tracer import (
    Operand,
    Value,
    clip,
    every,
    group_sum,
    lookup,
    maximum,
    mean,
    minimum,
    where,
)
from .engine.prng import Dice
from .protocol.specs import observation_spec
from .rendering.scene import Track
from .task import Action, Agent, Move, Outcome, Player, Task

__all__ = [
    "Action",
    "Agent",
    "Dice",
    "Move",
    "Operand",
    "Outcome",
    "Player",
    "Task",
    "Track",
    "Value",
    "clip",
    "every",
    "group_sum",
    "lookup",
    "maximum",
    "mean",
    "minimum",
    "observation_spec",
    "where",
]
