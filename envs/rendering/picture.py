"""Draws a scene as an RGB image."""

from __future__ import annotations

import numpy as np

from ..protocol.arrays import Array
from .font import lettering
from .scene import Lane, Scene

_PAPER = (250, 250, 247)
_INK = (40, 44, 52)
_RAIL = (196, 199, 204)
_AGENT = (31, 104, 214)
_OUT = (132, 137, 146)
_GOAL = (22, 163, 94)

_WIDTH = 480
_MARGIN = 16
_TEXT_ROW = 20
_RAIL_ROW = 28
_WALL = 12
_RADIUS = 9
_VIEW_HEIGHT = 120


def draw_picture(scene: Scene) -> Array:
    """A (height, 480, 3) uint8 image, whose height stays the same through an episode."""
    strips = [_blank(_MARGIN - 4), _text(scene.title, _INK)]
    for lane in scene.lanes:
        strips += [_blank(4), _text(lane.caption, _INK if lane.playing else _OUT)]
        strips += [_rail(lane, position) for position in lane.track.positions]
        strips += [] if lane.track.view is None else [_blank(8), _view(lane.track.view)]
    # Video encoders want sides that divide by 16.
    height = sum(map(len, strips)) + 8
    return np.concatenate([*strips, _blank(8 + -height % 16)])


def _blank(height: int) -> Array:
    return np.tile(np.array(_PAPER, np.uint8), (height, _WIDTH, 1))


def _text(text: str, colour: tuple[int, int, int]) -> Array:
    strip = _blank(_TEXT_ROW)
    ink = lettering(text).repeat(2, axis=0).repeat(2, axis=1)[:, : _WIDTH - _MARGIN]
    strip[4 : 4 + len(ink), _MARGIN : _MARGIN + ink.shape[1]][ink] = colour
    return strip


def _rail(lane: Lane, position: float) -> Array:
    strip, middle = _blank(_RAIL_ROW), _RAIL_ROW // 2
    strip[middle - 1 : middle + 1, _MARGIN:-_MARGIN] = _RAIL
    strip[middle - 5 : middle + 5, _WIDTH // 2 - 1 : _WIDTH // 2 + 1] = _RAIL
    for side, left in ((-1, _MARGIN), (1, _WIDTH - _MARGIN - _WALL)):
        wall = strip[2:-2, left : left + _WALL]
        is_goal = lane.track.goal * side > 0
        wall[:] = _GOAL if is_goal else _RAIL
        if is_goal and not lane.track.cue_visible:
            wall[2:-2, 2:-2] = _PAPER
    reach = _WIDTH / 2 - _MARGIN - _WALL - _RADIUS
    y, x = np.ogrid[:_RAIL_ROW, :_WIDTH]
    centre = _WIDTH / 2 + min(max(position, -1), 1) * reach
    distance = np.hypot(x + 0.5 - centre, y + 0.5 - middle)
    cover = np.clip(_RADIUS + 0.5 - distance, 0, 1)[..., None]  # Smooths the disc's edge.
    strip[:] = np.rint(strip * (1 - cover) + cover * (_AGENT if lane.playing else _OUT))
    return strip


def _view(image: Array) -> Array:
    height, width = image.shape[:2]
    scale = min(_VIEW_HEIGHT / height, (_WIDTH - 2 * _MARGIN) / width)
    rows, columns = ((np.arange(int(n * scale)) / scale).astype(int) for n in (height, width))
    strip, left = _blank(len(rows)), (_WIDTH - len(columns)) // 2
    strip[:, left : left + len(columns)] = image[rows][:, columns]
    return strip
