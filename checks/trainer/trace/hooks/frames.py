"""Finds the trainer's own code in the stack."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterator
from types import FrameType

import torch

_NOT_THE_TRAINERS = (os.path.dirname(os.path.dirname(__file__)), os.path.dirname(torch.__file__))


def caller() -> str:
    """The innermost line outside PyTorch, as "path:line"."""
    for frame in _stack():
        if not frame.f_code.co_filename.startswith(_NOT_THE_TRAINERS):
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
    return ""


def calling_module() -> torch.nn.Module | None:
    """The innermost module whose method is running."""
    owners = (frame.f_locals.get("self") for frame in _stack())
    return next((owner for owner in owners if isinstance(owner, torch.nn.Module)), None)


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
