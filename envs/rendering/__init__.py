"""Draws agents as text or pixels, with no graphics library."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from .. import validation
from ..protocol.arrays import Array
from .picture import draw_picture
from .scene import Lane, Scene
from .text import draw_text

if TYPE_CHECKING:
    from ..task import Agent, Task

_MOST_AGENTS = 8
_MOST_RAILS = 6


def render(mode: str, task: Task, agents: Iterable[Agent], count: int) -> str | Array:
    """Draw the first few of `count` agents in the mode `"ansi"` or `"rgb_array"`."""
    validation.choice("render mode", mode, ("ansi", "rgb_array"))
    shown = list(islice(agents, _MOST_AGENTS))
    title = f"{type(task).__name__}, step {shown[0].age}"
    if count > len(shown):
        title += f" ({len(shown)} of {count} agents)"
    lanes = []
    for number, agent in enumerate(shown):
        track = task.track(agent)
        if agent.playing:
            status = "" if not track.goal else "cue visible" if track.cue_visible else "cue hidden"
        else:
            status = "not in yet" if agent.age < 0 else "finished"
        caption = ", ".join(filter(None, [f"agent {number}", status, track.note]))
        track = track._replace(positions=track.positions[:_MOST_RAILS])
        lanes.append(Lane(caption, track, agent.playing))
    scene = Scene(title, lanes)
    return draw_text(scene) if mode == "ansi" else draw_picture(scene)
