"""What a frame shows, before it becomes text or pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..protocol.arrays import Array


class Track(NamedTuple):
    """How a task wants one agent drawn.

    Attributes:
        positions: A place on [-1, 1] for each rail.
        goal: The wall to mark: -1, +1, or 0 for neither.
        cue_visible: Whether the agent can see its goal now.
        note: A few words beside the agent's name.
        view: What the agent sees, as a (height, width, 3) uint8 image. Its size must not change.
    """

    positions: Sequence[float]
    goal: float = 0.0
    cue_visible: bool = True
    note: str = ""
    view: Array | None = None


class Lane(NamedTuple):
    """A track with its caption."""

    caption: str
    track: Track
    playing: bool


class Scene(NamedTuple):
    """A whole frame."""

    title: str
    lanes: list[Lane]
