"""Everything needed to write a task of one's own."""

from .engine.compiler.tracer import (
    Operand,
    Value,
    clip,
    cos,
    every,
    exp,
    floor,
    group_sum,
    lookup,
    maximum,
    mean,
    minimum,
    sin,
    sqrt,
    where,
)
from .engine.plain import PlainEnvironment, PlainStep
from .engine.prng import Dice
from .protocol.specs import observation_spec
from .rendering.scene import Track
from .task import Action, Agent, Move, Outcome, Player, Task, array_module

__all__ = [
    "Action",
    "Agent",
    "Dice",
    "Move",
    "Operand",
    "Outcome",
    "PlainEnvironment",
    "PlainStep",
    "Player",
    "Task",
    "Track",
    "Value",
    "array_module",
    "clip",
    "cos",
    "every",
    "exp",
    "floor",
    "group_sum",
    "lookup",
    "maximum",
    "mean",
    "minimum",
    "observation_spec",
    "sin",
    "sqrt",
    "where",
]
