"""Draws a scene in ASCII, which every console can print."""

from __future__ import annotations

from .scene import Lane, Scene

_CELLS = 21


def draw_text(scene: Scene) -> str:
    """One line per rail: `o` is an agent, `x` one that is out, `G` its goal, `g` a hidden goal."""
    lines = [scene.title]
    for lane in scene.lanes:
        rails = [_rail(lane, position) for position in lane.track.positions] or [""]
        lines += [f"{rails[0]}  {lane.caption}".lstrip(), *rails[1:]]
    return "\n".join(lines) + "\n"


def _rail(lane: Lane, position: float) -> str:
    cells = ["-"] * _CELLS
    cells[_CELLS // 2] = "+"
    cells[round((min(max(position, -1), 1) + 1) / 2 * (_CELLS - 1))] = "o" if lane.playing else "x"
    goal = "G" if lane.track.cue_visible else "g"
    left, right = (goal if lane.track.goal * side > 0 else "|" for side in (-1, 1))
    return left + "".join(cells) + right
